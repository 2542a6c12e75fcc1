"""Self-contained HTML reports."""

from collections.abc import Iterator
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from textward.base.files import write_json, write_lines
from textward.evaluation.results import AuditResult, Example, write_result
from textward.reports import tables
from textward.reports.plots import robustness_plot
from textward.reports.summary import SweepResult
from textward.reports.text import visible

AUDIT_FILES = ("result.json", "examples.jsonl", "report.html")
SWEEP_FILES = ("summary.json", "report.html")

_SHOWN_WITNESSES = 200

_PAGES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=lambda value: value if isinstance(value, Markup) else visible(value),
)


def _pieces(example: Example) -> Iterator[tuple[str, str, str]]:
    """(unchanged, removed, inserted), from left to right."""
    copied = 0
    for start, end, replacement in example.changes or ():
        yield example.text[copied:start], example.text[start:end], replacement
        copied = end
    yield example.text[copied:], "", ""


def _render(template: str, folder: Path, **values: object) -> None:
    page = _PAGES.get_template(template).render(tables=tables, plot=robustness_plot, **values)
    write_lines(folder / "report.html", [page])


def write_audit(result: AuditResult, folder: Path) -> None:
    broken = [row for row in result.rows if row.verdict == "broken"][:_SHOWN_WITNESSES]
    _render("audit.html", folder, result=result, broken=broken, pieces=_pieces)
    write_result(result, folder)


def write_sweep(sweep: SweepResult, folder: Path) -> None:
    curves = {
        dataset: {sweep.title(winner): winner.result.by_delta for winner in winners}
        for dataset, winners in sweep.by_dataset().items()
    }
    _render("sweep.html", folder, sweep=sweep, curves=curves)
    write_json(folder / "summary.json", sweep.summary())

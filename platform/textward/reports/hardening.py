"""What `harden` found: its stored form, and the page that shows a model before and after."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import regex

from textward.base.files import write_json
from textward.evaluation.results import AuditResult
from textward.models.base import Classifier
from textward.reports import leaderboards
from textward.reports.comparison import Entry
from textward.reports.exports import Cell, Table
from textward.reports.pages import AUDIT_FILES, render, write_audit
from textward.reports.sections import Section
from textward.reports.tables import estimate, estimates, figure_header
from textward.reports.text import percent, settings
from textward.reports.witnesses import witnesses

FORMAT = 1
HARDENING_FILES = (
    *("hardening.json", "report.html", "model"),
    *(f"{side}/{name}" for side in ("before", "after") for name in AUDIT_FILES),
)

_NUMBER = regex.compile(r"(?<!\w)-?\d+(?:[.,]\d+)*")
_SHOWN, _SHOWN_LENGTH = 5, 300


def numbers_changed(texts: Sequence[str], encoded: Sequence[str]) -> float:
    """The share of the texts whose encoding holds other numbers."""
    pairs = zip(texts, encoded, strict=True)
    return sum(_NUMBER.findall(old) != _NUMBER.findall(new) for old, new in pairs) / len(texts)


@dataclass(frozen=True, repr=False)
class HardenResult:
    """A hardened model, and the audits of the same test rows before and after."""

    model: Classifier
    before: AuditResult
    after: AuditResult
    settings: dict[str, Any]  # of the defense `robust_encoding`, as chosen on validation
    within_drop: bool  # on validation, it keeps the clean accuracy within `max_clean_drop`
    validation_clean: float  # of the model as it came
    validation_false_alarms: float | None  # the same, with a protected class
    candidates: list[dict[str, Any]]  # each one's settings, and its figures on validation
    outside: dict[str, tuple[AuditResult, AuditResult]]  # before and after, by other attack
    numbers_changed: float  # the share of the test texts
    warnings: list[str]
    run_id: str | None

    def __repr__(self) -> str:
        return f"HardenResult(before={self.before.accuracy}, after={self.after.accuracy})"

    def summary(self) -> dict[str, Any]:
        """The content of hardening.json."""
        plain = {key: it for key, it in vars(self).items() if key != "model"}
        outside = {
            name: {"examples": old.examples, "before": old.any_attack, "after": new.any_attack}
            for name, (old, new) in self.outside.items()
        }
        audits = {"before": asdict(self.before.accuracy), "after": asdict(self.after.accuracy)}
        return {"format": FORMAT, **plain, **audits, "outside": outside}


def _sentence(result: HardenResult) -> str:
    before, after = result.before, result.after
    attacked = estimate(before, "upper").share
    left = "" if attacked is None else f", and attacks left {percent(attacked)}%"
    alarms = ""
    if before.false_alarms is not None and after.false_alarms is not None:
        then, now = map(percent, (before.false_alarms, after.false_alarms))
        alarms = f" False alarms went from {then}% to {now}% of {after.others:,} other texts."
    protect = after.limits["protect"]
    texts = "test texts" if protect is None else f"test texts of the class {protect!r}"
    return (
        f"Under {after.threat['name']} at δ={after.delta}, the hardened model is "
        f"{percent(after.accuracy.clean)}% clean and {percent(after.accuracy.lower)}% proven on "
        f"{after.examples:,} {texts}. Before, it was {percent(before.accuracy.clean)}% clean "
        f"and {percent(before.accuracy.lower)}% proven{left}.{alarms}"
    )


def _encoding_table(result: HardenResult) -> Table:
    """Some witnesses against the bare model, and some clean texts that the encoder changes."""
    encoder, rows = result.model.encoder, list[list[Cell]]()
    assert encoder is not None
    for it in witnesses([Entry("", result.before)])[:_SHOWN]:
        rows.append(["attacked", it.text[:_SHOWN_LENGTH], encoder(it.raw_text)[:_SHOWN_LENGTH]])
    for row in result.after.rows:
        if len(rows) >= 2 * _SHOWN:
            break
        if (encoded := encoder(row.text)) != row.text:
            rows.append(["clean", row.text[:_SHOWN_LENGTH], encoded[:_SHOWN_LENGTH]])
    return Table(["kind", "text", "what the model reads"], rows)


def _clean_cells(*shares: float | None) -> list[str]:
    return [percent(it) for it in shares if it is not None]


def hardening_section(result: HardenResult) -> Section:
    entries = [Entry("before", result.before), Entry("after", result.after)]
    sides: list[list[Cell]] = [
        [it.label, *estimates(it.result), f"{it.result.limits['max_queries']:,}"] for it in entries
    ]
    outside: list[list[Cell]] = [
        [name, f"{old.examples:,}", estimate(old, "upper"), estimate(new, "upper")]
        for name, (old, new) in result.outside.items()
    ]
    tried: list[list[Cell]] = [
        [
            (settings(it["settings"]) or "the defaults") + " ★" * it["chosen"],
            *_clean_cells(it["clean"], it["false_alarms"]),
            "" if it["proven"] is None else f"{percent(it['proven'])} of {it['rows']:,} rows",
        ]
        for it in result.candidates
    ]
    bare: list[Cell] = [
        "no encoder",
        *_clean_cells(result.validation_clean, result.validation_false_alarms),
        "",
    ]
    alarms = ["false alarms %"] * (result.validation_false_alarms is not None)
    return Section(
        heading="",
        answer=_sentence(result),
        warnings=[*result.warnings, *leaderboards.entry_warnings(entries)],
        tables={
            "Before and after": Table(
                ["model", *figure_header(result.after), "queries for a text"], sides
            ),
            "Outside the threat": Table(
                ["attack", "texts", "unbroken before %", "unbroken after %"], outside
            ),
        },
        details={
            "What the encoder does": _encoding_table(result),
            "Settings on validation": Table(
                ["settings", "clean %", *alarms, "proven %"], [bare, *tried]
            ),
        },
        entries=entries,
        bound="lower",
    )


def write_hardening(result: HardenResult, folder: Path, title: str) -> None:
    write_audit(result.before, folder / "before", title)
    write_audit(result.after, folder / "after", f"{title}, hardened")
    footer = "The settings were chosen on validation rows only. A proof covers this threat alone."
    render(folder, f"Hardening {title}", [hardening_section(result)], footer)
    write_json(folder / "hardening.json", result.summary())

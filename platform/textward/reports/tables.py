"""The tables of an audit and a sweep, as plain cells that pages and the terminal both show."""

from dataclasses import asdict
from typing import NamedTuple

from textward.evaluation.results import AuditResult
from textward.reports.summary import SweepResult, Winner
from textward.reports.text import interval, percent

FIGURE_NAMES = {"clean": "clean", "lower": "proven", "upper": "attacked"}


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def _figures(result: AuditResult) -> list[str]:
    return [
        f"{percent(share)} ({interval(result.intervals[figure])})"
        for figure, share in asdict(result.accuracy).items()
    ]


def audit_sentence(result: AuditResult) -> str:
    clean, lower, upper = map(percent, asdict(result.accuracy).values())
    decided = result.accuracy.lower == result.accuracy.upper
    robust = f"exactly {lower}%" if decided else f"between {lower}% (proven) and {upper}%"
    return (
        f"The model gets {clean}% of {result.examples:,} texts right, and {robust} stay right "
        f"under {result.threat['name']} at δ={result.delta}."
    )


def accuracy_table(result: AuditResult) -> Table:
    header = [*(f"{name} % (95% interval)" for name in FIGURE_NAMES.values()), *result.verdicts]
    return Table(header, [[*_figures(result), *(f"{n:,}" for n in result.verdicts.values())]])


def method_table(result: AuditResult) -> Table:
    rows = []
    for name, it in result.methods.items():
        share = it.accuracy.get(str(result.delta))
        meaning = "proven" if it.role == "verifier" else "unbroken"
        figure = "did not run" if share is None else f"{percent(share)} {meaning}"
        counts = (f"{count:,}" for count in (it.examples, it.certified, it.broken, it.queries))
        so_far = " so far" if it.scope == "undecided" else ""
        rows.append([name, figure + so_far, *counts, f"{it.seconds:.2f}"])
    return Table(["method", "%", "texts", "certified", "broken", "queries", "seconds"], rows)


def sweep_sentence(sweep: SweepResult, winners: list[Winner]) -> str:
    best = next(winner for winner in winners if winner.best)
    test = best.result.accuracy
    return (
        f"On {best.dataset}, {sweep.title(best)} has the best {FIGURE_NAMES[sweep.ranked_by]} "
        f"accuracy on validation. On {best.result.examples:,} test texts it is "
        f"{percent(test.clean)}% clean and {percent(test.lower)}% proven under {sweep.threat} at "
        f"δ={sweep.delta}."
    )


def leaderboard(sweep: SweepResult, winners: list[Winner]) -> Table:
    header = ["defense", "trials", f"validation {FIGURE_NAMES[sweep.ranked_by]} %"]
    rows = [
        [
            sweep.title(it) + (" ★" if it.best else ""),
            str(it.trials),
            percent(getattr(it.validation, sweep.ranked_by)),
            *_figures(it.result),
        ]
        for it in winners
    ]
    return Table([*header, *(f"test {name} %" for name in FIGURE_NAMES.values())], rows)


def seed_table(sweep: SweepResult, winners: list[Winner]) -> Table:
    rows = [
        [
            sweep.title(it),
            ", ".join(str(repeat.seed) for repeat in it.seeds),
            *(f"{percent(fig['mean'])} ± {percent(fig['std'])}" for fig in it.spread().values()),
        ]
        for it in winners
        if it.spread()
    ]
    return Table(["defense", "seeds", *(f"{name} % ± sd" for name in FIGURE_NAMES.values())], rows)


def sweep_warnings(sweep: SweepResult) -> list[str]:
    return [
        *sweep.notes,
        *(f"{sweep.title(it)}: {text}" for it in sweep.defenses for text in it.result.warnings),
        *(f"Trial {failure['trial']} failed: {failure['error']}" for failure in sweep.failures),
    ]

"""The sentence and the tables of one audit."""

from dataclasses import asdict

from textward.evaluation.results import AuditResult, MethodResult
from textward.reports.exports import Cell, Estimate, Table
from textward.reports.text import percent

BOUNDS = {"clean": "clean", "lower": "proven", "upper": "attacked"}
FIGURE_NAMES = BOUNDS | {it: it for it in ("published", "any_attack", "as_published", "adaptive")}
UNFAITHFUL = (
    "The patch loses more clean accuracy on validation than max_drop allows. "
    "Train it longer, or change τ."
)


def estimates(result: AuditResult) -> list[Estimate]:
    return [Estimate(it, result.intervals[name]) for name, it in asdict(result.accuracy).items()]


def audit_sentence(result: AuditResult) -> str:
    clean, lower, upper = map(percent, asdict(result.accuracy).values())
    decided = result.accuracy.lower == result.accuracy.upper and not result.random
    robust = f"exactly {lower}%" if decided else f"between {lower}% (proven) and {upper}%"
    sentence = (
        f"The model gets {clean}% of {result.examples:,} texts right, and "
        f"{f'at most {upper}%' if result.random else robust} stay right under "
        f"{result.threat['name']} at δ={result.delta}."
    )
    if result.random:
        published = percent(result.evaluations["as_published"])
        sentence += f" It is random: attacks that do not adapt to its noise leave {published}%."
    if any(it.own_candidates for it in result.methods.values()):
        sentence += f" With attacks that bring their own edits, {percent(result.any_attack)}% do."
    return sentence


def accuracy_table(result: AuditResult) -> Table:
    header = [*(f"{name} %" for name in BOUNDS.values()), *result.verdicts]
    return Table(header, [[*estimates(result), *(f"{n:,}" for n in result.verdicts.values())]])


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


def _number(value: float | None, scale: int = 1) -> str:
    return "" if value is None else f"{scale * value:,.1f}"


def attacks_of(result: AuditResult) -> dict[str, MethodResult]:
    return {name: it for name, it in result.methods.items() if it.interval}


def attack_table(result: AuditResult) -> Table:
    both = [f"{FIGURE_NAMES[name]} %".replace("_", " ") for name in result.evaluations]
    header = ["attack", "candidates", "accuracy %", *both, "macro-F1"]
    rows: list[list[Cell]] = [
        [
            name,
            "its own" if it.own_candidates else "the threat's",
            Estimate(it.accuracy[str(result.delta)], it.interval or (0, 1)),
            *map(percent, it.evaluations.values()),
            *(_number(share, 100) for share in (it.macro_f1, it.success_rate)),
            *map(_number, (it.mean_queries, it.mean_edits)),
        ]
        for name, it in attacks_of(result).items()
    ]
    return Table([*header, "success %", "mean queries", "mean edits"], rows)

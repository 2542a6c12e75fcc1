"""The tables of an audit and a sweep, as plain cells that pages and the terminal both show."""

from dataclasses import asdict
from typing import NamedTuple

from textward.evaluation.results import AuditResult, MethodResult
from textward.reports.summary import SweepResult, Winner
from textward.reports.text import interval, percent

_BOUNDS = {"clean": "clean", "lower": "proven", "upper": "attacked"}
FIGURE_NAMES = _BOUNDS | {it: it for it in ("published", "any_attack", "as_published", "adaptive")}
UNFAITHFUL = (
    "The patch loses more clean accuracy on validation than max_drop allows. "
    "Train it longer, or change τ."
)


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
    header = [*(f"{name} % (95% interval)" for name in _BOUNDS.values()), *result.verdicts]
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


def _number(value: float | None, scale: int = 1) -> str:
    return "" if value is None else f"{scale * value:,.1f}"


def _attacks(result: AuditResult) -> dict[str, MethodResult]:
    return {name: it for name, it in result.methods.items() if it.interval}


def attack_table(result: AuditResult) -> Table:
    both = [f"{FIGURE_NAMES[name]} %".replace("_", " ") for name in result.evaluations]
    header = ["attack", "candidates", "accuracy % (95% interval)", *both, "macro-F1"]
    rows = [
        [
            name,
            "its own" if it.own_candidates else "the threat's",
            f"{percent(it.accuracy[str(result.delta)])} ({interval(it.interval or (0, 1))})",
            *map(percent, it.evaluations.values()),
            *(_number(share, 100) for share in (it.macro_f1, it.success_rate)),
            *map(_number, (it.mean_queries, it.mean_edits)),
        ]
        for name, it in _attacks(result).items()
    ]
    return Table([*header, "success %", "mean queries", "mean edits"], rows)


def attack_board(sweep: SweepResult, winners: list[Winner]) -> Table:
    """Needed only where the leaderboard leaves something out: noise, or edits beyond the threat."""
    results = [winner.result for winner in winners]
    own = any(it.own_candidates for result in results for it in result.methods.values())
    random = any(result.random for result in results)
    names = list(dict.fromkeys(name for result in results for name in _attacks(result)))

    def cell(result: AuditResult, name: str) -> str:
        found = _attacks(result).get(name)
        if found is None or found.scope != "all":
            return ""
        return " / ".join(
            map(percent, found.evaluations.values() or [found.accuracy[str(sweep.delta)]])
        )

    rows = [
        [
            sweep.title(it),
            *(cell(it.result, name) for name in names),
            " / ".join(map(percent, it.result.evaluations.values() or [it.result.accuracy.upper])),
            percent(it.result.any_attack),
        ]
        for it in (winners if own or random else [])
    ]
    first = "test % (as published / adaptive)" if random else "test %"
    return Table([first, *names, "all within the threat", "all"], rows)


def cost_table(sweep: SweepResult, winners: list[Winner]) -> Table:
    header = ["defense", "parameters", "trained", "seconds an epoch", "seconds for 32 texts"]
    rows = [
        [
            sweep.title(it),
            *(f"{n:,}" if isinstance(n, int) else f"{n:.3g}" for n in it.costs.values()),
        ]
        for it in winners
    ]
    return Table(header, rows)


def sweep_sentence(sweep: SweepResult, winners: list[Winner]) -> str:
    best = next(winner for winner in winners if winner.best)
    test, bound = best.result.accuracy, "lower" if sweep.ranked_by == "lower" else "upper"
    return (
        f"On {best.dataset}, {sweep.title(best)} has the best {FIGURE_NAMES[sweep.ranked_by]} "
        f"accuracy on validation. On {best.result.examples:,} test texts it is "
        f"{percent(test.clean)}% clean and {percent(getattr(test, bound))}% {_BOUNDS[bound]} "
        f"under {sweep.threat} at δ={sweep.delta}."
    )


def leaderboard(sweep: SweepResult, winners: list[Winner]) -> Table:
    header = ["defense", "trials", f"validation {FIGURE_NAMES[sweep.ranked_by]} %"]
    rows = [
        [
            sweep.title(it) + (" ★" if it.best else ""),
            str(it.trials),
            percent(it.objective),
            *_figures(it.result),
        ]
        for it in winners
    ]
    return Table([*header, *(f"test {name} %" for name in _BOUNDS.values())], rows)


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
    return Table(["defense", "seeds", *(f"{name} % ± sd" for name in _BOUNDS.values())], rows)


def sweep_warnings(sweep: SweepResult) -> list[str]:
    return [
        *sweep.notes,
        *(f"{sweep.title(it)}: {text}" for it in sweep.defenses for text in it.result.warnings),
        *(f"{sweep.title(it)}: {UNFAITHFUL}" for it in sweep.defenses if not it.faithful),
        *(f"Trial {failure['trial']} failed: {failure['error']}" for failure in sweep.failures),
    ]

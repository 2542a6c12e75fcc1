"""The sentences and tables that set several models side by side."""

from collections.abc import Sequence

from textward.evaluation.results import AuditResult
from textward.reports.comparison import Entry, Group
from textward.reports.exports import Cell, Table
from textward.reports.summary import SweepResult, Winner
from textward.reports.tables import BOUNDS, FIGURE_NAMES, UNFAITHFUL, attacks_of, estimates
from textward.reports.text import percent, settings


def _standing(result: AuditResult, bound: str) -> str:
    shares = result.accuracy
    return f"{percent(shares.clean)}% clean and {percent(getattr(shares, bound))}% {BOUNDS[bound]}"


def group_sentence(group: Group) -> str:
    (best, *others), bound = group.entries, group.ranked_by
    if bound is None:
        return (
            f"On {group.subject}, these models are not ranked: not all have proofs, and they met "
            "different attacks. Audit them with the same methods and limits."
        )
    standing = _standing(best.result, bound)
    if not others:
        return f"On {group.subject}, {best.title} is {standing}."
    sentence = (
        f"On {group.subject}, {best.title} has the best {BOUNDS[bound]} accuracy: {standing}."
    )
    if others[0].result.intervals[bound][1] >= best.result.intervals[bound][0]:
        sentence += f" Its interval overlaps that of {others[0].title}."
    return sentence


def group_board(group: Group) -> Table:
    rows: list[list[Cell]] = [[entry.title, *estimates(entry.result)] for entry in group.entries]
    return Table(["model", *(f"{name} %" for name in BOUNDS.values())], rows)


def entry_warnings(entries: Sequence[Entry]) -> list[str]:
    """One that several models share is given once."""
    whose: dict[str, list[str]] = {}
    for entry in entries:
        for warning in entry.result.warnings:
            whose.setdefault(warning, []).append(entry.title)
    return [f"{', '.join(titles)}: {warning}" for warning, titles in whose.items()]


def curve_table(entries: Sequence[Entry]) -> Table:
    rows = [
        [entry.title, delta, percent(point.lower), percent(point.upper)]
        for entry in entries
        for delta, point in entry.result.by_delta.items()
    ]
    return Table(["model", "δ", "proven %", "attacked %"], rows)


def attack_board(entries: Sequence[Entry]) -> Table:
    """Needed only where the leaderboard leaves something out: noise, or edits beyond the threat."""
    results = [entry.result for entry in entries]
    own = any(it.own_candidates for result in results for it in result.methods.values())
    random = any(result.random for result in results)
    alone = [{k: it for k, it in attacks_of(r).items() if it.scope == "all"} for r in results]
    names = list(dict.fromkeys(name for attacks in alone for name in attacks))

    def both(evaluations: dict[str, float], otherwise: float) -> str:
        return " / ".join(map(percent, evaluations.values() or [otherwise]))

    rows = []
    for entry, attacks in zip(entries, alone, strict=True) if own or random else ():
        result, delta = entry.result, str(entry.result.delta)
        cells = {name: both(it.evaluations, it.accuracy[delta]) for name, it in attacks.items()}
        overall = [both(result.evaluations, result.accuracy.upper), percent(result.any_attack)]
        rows.append([entry.title, *(cells.get(name, "") for name in names), *overall])
    first = "accuracy % (as published / adaptive)" if random else "accuracy %"
    return Table([first, *names, "all within the threat", "all"], rows)


def sweep_sentence(sweep: SweepResult, winners: list[Winner]) -> str:
    best = winners[0]
    return (
        f"On {best.dataset}, {sweep.title(best)} has the best {FIGURE_NAMES[sweep.ranked_by]} "
        f"accuracy on validation. On {best.result.examples:,} test texts it is "
        f"{_standing(best.result, sweep.bound)} under {sweep.threat} at δ={sweep.delta}."
    )


def leaderboard(sweep: SweepResult, winners: list[Winner]) -> Table:
    header = ["defense", "trials", f"validation {FIGURE_NAMES[sweep.ranked_by]} %"]
    rows: list[list[Cell]] = [
        [
            sweep.title(it) + (" ★" if it.best else ""),
            str(it.trials),
            percent(it.objective),
            *estimates(it.result),
        ]
        for it in winners
    ]
    return Table([*header, *(f"test {name} %" for name in BOUNDS.values())], rows)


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
    return Table(["defense", "seeds", *(f"{name} % ± sd" for name in BOUNDS.values())], rows)


def choice_table(sweep: SweepResult, winners: list[Winner]) -> Table:
    rows = [
        [sweep.title(it), settings({key: it.params[key] for key in it.searched})]
        for it in winners
        if it.searched
    ]
    return Table(["defense", "chosen on validation"], rows)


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


def sweep_warnings(sweep: SweepResult, winners: list[Winner]) -> list[str]:
    return [
        *entry_warnings(sweep.entries(winners)),
        *(f"{sweep.title(it)}: {UNFAITHFUL}" for it in winners if not it.faithful),
    ]


def sweep_notes(sweep: SweepResult) -> list[str]:
    """Those that no winner's audit has among its warnings."""
    given = {warning for it in sweep.defenses for warning in it.result.warnings}
    return [
        *(note for note in sweep.notes if note not in given),
        *(f"Trial {it['trial']} failed: {it['error']}" for it in sweep.failures),
    ]

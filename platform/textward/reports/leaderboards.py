"""The sentences and tables that set several models side by side."""

import statistics
from collections.abc import Sequence

from textward.evaluation.results import AuditResult
from textward.reports.comparison import Entry, Group, marked
from textward.reports.exports import Cell, Table
from textward.reports.summary import SweepResult, Winner
from textward.reports.tables import (
    BOUNDS,
    FIGURE_NAMES,
    UNFAITHFUL,
    attacks_of,
    estimate,
    estimates,
    figure_header,
    smoothed_columns,
)
from textward.reports.text import percent, settings


def _standing(result: AuditResult, bound: str) -> str:
    share = estimate(result, bound).share
    robust = "was not attacked" if share is None else f"{percent(share)}% {BOUNDS[bound]}"
    alarms = (
        "" if result.false_alarms is None else f" ({percent(result.false_alarms)}% false alarms)"
    )
    return f"{percent(result.accuracy.clean)}% clean and {robust}{alarms}"


def group_sentence(group: Group) -> str:
    (best, *others), bound = group.entries, group.ranked_by
    if not others:
        return f"On {group.subject}, {best.label} is {_standing(best.result, bound or 'upper')}."
    if bound is None:
        return (
            f"On {group.subject}, these models are not ranked: proofs do not settle it, and they "
            "met different attacks, or none. Audit them with the same attacks and limits."
        )
    sentence = (
        f"On {group.subject}, {best.label} has the best {BOUNDS[bound]} accuracy: "
        f"{_standing(best.result, bound)}."
    )
    first, second = (estimate(it.result, bound) for it in (best, others[0]))
    if second.share is not None and second.interval[1] >= first.interval[0]:
        sentence += f" Its interval overlaps that of {others[0].label}."
    return sentence


def group_board(group: Group) -> Table:
    smoothed, cells = smoothed_columns([entry.result for entry in group.entries])
    rows: list[list[Cell]] = [
        [entry.label, *estimates(entry.result), *own]
        for entry, own in zip(group.entries, cells, strict=True)
    ]
    return Table(["model", *figure_header(group.entries[0].result), *smoothed], rows)


def spread_table(entries: Sequence[Entry]) -> Table:
    """The mean and the sample standard deviation over the seeds, for models that have several."""

    def spread(results: Sequence[AuditResult], bound: str) -> str:
        shares = [share for it in results if (share := estimate(it, bound).share) is not None]
        if len(shares) < len(results):
            return "not tried"
        return f"{percent(statistics.fmean(shares))} ± {percent(statistics.stdev(shares))}"

    rows = [
        [entry.label, str(len(entry.seeds)), *(spread(entry.seeds, bound) for bound in BOUNDS)]
        for entry in entries
        if len(entry.seeds) > 1
    ]
    return Table(["model", "seeds", *(f"{name} % ± sd" for name in BOUNDS.values())], rows)


def entry_warnings(entries: Sequence[Entry]) -> list[str]:
    """The entries' warnings. One that several models share is given once."""
    whose: dict[str, list[str]] = {}
    for entry in entries:
        for warning in entry.result.warnings:
            whose.setdefault(warning, []).append(entry.title)
    return [f"{', '.join(titles)}: {warning}" for warning, titles in whose.items()]


def curve_table(entries: Sequence[Entry]) -> Table:
    rows = [
        [
            entry.label,
            delta,
            percent(point.lower),
            "" if entry.result.never_attacked else percent(point.upper),
        ]
        for entry in entries
        for delta, point in entry.result.by_delta.items()
    ]
    return Table(["model", "δ", "proven %", "attacked %"], rows)


def attack_board(entries: Sequence[Entry]) -> Table:
    """The table of each attack's figures, if noise or edits beyond the threat call for one."""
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
        rows.append([entry.label, *(cells.get(name, "") for name in names), *overall])
    first = "accuracy % (as published / adaptive)" if random else "accuracy %"
    return Table([first, *names, "all within the threat", "all"], rows)


def sweep_sentence(sweep: SweepResult, winners: list[Winner]) -> str:
    best, *others = winners
    tied = sweep.ranked_by == "lower" and others and others[0].objective == best.objective
    settled = " (a tie, settled under attack and then by clean accuracy)" if tied else ""
    return (
        f"On {best.dataset}, {sweep.label(best)} has the best {FIGURE_NAMES[sweep.ranked_by]} "
        f"accuracy on validation{settled}. On {best.result.examples:,} test texts it is "
        f"{_standing(best.result, sweep.bound)} under {sweep.threat} at δ={sweep.delta}."
    )


def leaderboard(sweep: SweepResult, winners: list[Winner]) -> Table:
    header = ["defense", "trials", f"validation {FIGURE_NAMES[sweep.ranked_by]} %"]
    smoothed, cells = smoothed_columns([it.result for it in winners])
    rows: list[list[Cell]] = [
        [
            sweep.label(it) + (" ★" if it.best else ""),
            str(it.trials),
            percent(it.objective),
            *estimates(it.result),
            *own,
        ]
        for it, own in zip(winners, cells, strict=True)
    ]
    figures = [*figure_header(winners[0].result), *smoothed]
    return Table([*header, *(f"test {it}" for it in figures)], rows)


def seed_table(sweep: SweepResult, winners: list[Winner]) -> Table:
    rows = [
        [
            sweep.label(it),
            ", ".join(marked(str(repeat.seed), repeat.constant) for repeat in it.seeds),
            *(f"{percent(fig['mean'])} ± {percent(fig['std'])}" for fig in it.spread().values()),
        ]
        for it in winners
        if it.spread()
    ]
    return Table(["defense", "seeds", *(f"{name} % ± sd" for name in BOUNDS.values())], rows)


def choice_table(sweep: SweepResult, winners: list[Winner]) -> Table:
    rows = [
        [sweep.label(it), settings({key: it.params[key] for key in it.searched})]
        for it in winners
        if it.searched
    ]
    return Table(["defense", "chosen on validation"], rows)


def cost_table(sweep: SweepResult, winners: list[Winner]) -> Table:
    header = ["defense", "parameters", "trained", "seconds an epoch", "seconds for 32 texts"]
    rows = [
        [
            sweep.label(it),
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
    """The sweep's notes that no winner's audit already has among its warnings."""
    given = {warning for it in sweep.defenses for warning in it.result.warnings}
    return [
        *(note for note in sweep.notes if note not in given),
        *(f"Trial {it['trial']} failed: {it['error']}" for it in sweep.failures),
    ]

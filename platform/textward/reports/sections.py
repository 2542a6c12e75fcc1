"""What a report says about one data set and threat, whatever it is shown on."""

from collections.abc import Sequence
from dataclasses import dataclass

from textward.reports import leaderboards as boards
from textward.reports import tables
from textward.reports.comparison import Entry, Group
from textward.reports.exports import Table
from textward.reports.significance import paired_tests
from textward.reports.summary import SweepResult


@dataclass(frozen=True)
class Section:
    heading: str
    answer: str
    warnings: Sequence[str]
    tables: dict[str, Table]  # the main ones, which the terminal shows too
    details: dict[str, Table]
    entries: Sequence[Entry]
    bound: str  # the figure that stands for robustness in plots


def audit_section(entry: Entry) -> Section:
    result = entry.result
    main = {
        result.measure.capitalize(): tables.accuracy_table(result),
        "Classes": tables.class_table(result),
        "Methods": tables.method_table(result),
        "Attacks": tables.attack_table(result),
        "Smoothing": tables.radius_table(result),
    }
    return Section("", tables.audit_sentence(result), result.warnings, main, {}, [entry], "lower")


def sweep_sections(sweep: SweepResult) -> list[Section]:
    return [
        Section(
            heading=dataset,
            answer=boards.sweep_sentence(sweep, winners),
            warnings=boards.sweep_warnings(sweep, winners),
            tables={
                "Leaderboard": boards.leaderboard(sweep, winners),
                "Attacks": boards.attack_board(sweep.entries(winners)),
                "Seeds": boards.seed_table(sweep, winners),
            },
            details={
                "Settings": boards.choice_table(sweep, winners),
                "Costs": boards.cost_table(sweep, winners),
            },
            entries=sweep.entries(winners),
            bound=sweep.bound,
        )
        for dataset, winners in sweep.by_dataset().items()
    ]


def group_section(group: Group) -> Section:
    entries = group.entries
    return Section(
        heading=group.subject,
        answer=boards.group_sentence(group),
        warnings=boards.entry_warnings(entries),
        tables={
            "Leaderboard": boards.group_board(group),
            "Attacks": boards.attack_board(entries),
            "Seeds": boards.spread_table(entries),
        },
        details={"Tests": paired_tests(group)},
        entries=entries,
        bound=group.ranked_by or "lower",
    )

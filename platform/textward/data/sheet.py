"""A file's cells, before anyone knows which column is which."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from textward.base.spool import Spool
from textward.spec.schema import Reading

USUAL_NAMES = {
    "text": ("text", "sentence", "review", "content", "comment", "message", "body", "tweet"),
    "label": ("label", "labels", "class", "category", "sentiment", "target"),
}
TITLE_ROWS = 20  # how far down a header is looked for


class Row(NamedTuple):
    line: int
    cells: list[object]


class Skipped(NamedTuple):
    line: int
    reason: str


@dataclass(frozen=True)
class Sheet:
    """Without a `header`, it is among the rows, or there is none."""

    rows: Iterable[Row]  # may be gone through only once
    header: list[str] | None = None
    class_names: dict[str, list[str]] = field(default_factory=dict)  # what a column's numbers mean
    facts: dict[str, str] = field(default_factory=dict)  # encoding, separator, sheet


def from_records(records: Iterable[tuple[int, Mapping[str, object]]]) -> Sheet:
    keys: dict[str, object] = {}

    def cells(record: Mapping[str, object]) -> list[object]:
        keys.update(record)  # only their order matters
        return list(map(record.get, keys))

    # The last record may yet bring a new key.
    rows = Spool((line, cells(record)) for line, record in records)
    return Sheet((Row(at, it + [None] * (len(keys) - len(it))) for at, it in rows), list(keys))


def is_empty(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def plain_name(cell: object) -> str:
    return " ".join(str(cell).replace("\ufeff", "").split()).casefold()


def header_score(cells: Iterable[object], reading: Reading) -> int:
    """How many of the text and the label column these cells name."""
    names = {plain_name(cell) for cell in cells}
    chosen = {"text": reading.text_column, "label": reading.label_column}
    return sum(
        not names.isdisjoint(
            [plain_name(name)] if name and not name.isdecimal() else USUAL_NAMES[role]
        )
        for role, name in chosen.items()
    )

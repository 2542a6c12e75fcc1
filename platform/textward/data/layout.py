"""Where a sheet's header is, and which columns hold the texts and the labels."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

from textward.base.errors import InputError, suggest
from textward.data.sheet import (
    TITLE_ROWS,
    USUAL_NAMES,
    Row,
    Sheet,
    Skipped,
    header_score,
    is_empty,
    plain_name,
)
from textward.spec.schema import Reading

_TELLING_ROWS = 20_000  # the layout goes by so many
_CODE = re.compile(r"\s*(-?\d+([.,]\d+)?|true|false)\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    header: list[str]  # the columns' numbers, where the file has no header
    rows: Iterable[Row]
    skipped: list[Skipped]  # fills as the rows are gone through
    text: int
    label: int | None
    inferred: list[str]  # the roles that went by the cells, as no name or flag settled them


def _column(rows: list[Row], at: int) -> list[str]:
    return [
        str(row.cells[at]) for row in rows if at < len(row.cells) and not is_empty(row.cells[at])
    ]


def _is_code(cell: object) -> bool:
    return _CODE.fullmatch(str(cell)) is not None


def _starts_with_header(rows: list[Row], origin: str) -> bool:
    """For a first row that names no column we know. Guessing wrongly would lose or invent a row."""
    first, rest = rows[0].cells, rows[1:]
    columns = [
        (str(cell), _column(rest, at)) for at, cell in enumerate(first) if not is_empty(cell)
    ]
    if any(cell in below for cell, below in columns):
        return False
    codes = [_is_code(cell) for cell, below in columns if below and all(map(_is_code, below))]
    if codes:
        return not all(codes)
    if any(len(cell.split()) > 3 for cell, _ in columns):
        return False
    if any(len(below) >= 4 and min(Counter(below).values()) > 1 for _, below in columns):
        return True  # every label repeats, but not this one
    raise InputError(
        f"Cannot tell whether line {rows[0].line} of {origin} is a header. "
        "Pass --header or --no-header."
    )


def _header_at(rows: list[Row], reading: Reading, origin: str) -> tuple[int, bool]:
    """Where the table starts, and whether it starts with a header."""
    if reading.header is False:
        return 0, False
    filled = [sum(not is_empty(cell) for cell in row.cells) for row in rows[:TITLE_ROWS]]
    scores = [header_score(row.cells, reading) for row in rows[:TITLE_ROWS]]
    if 2 in scores:
        return scores.index(2), True
    start = next((at for at, count in enumerate(filled) if count > 1), 0)  # titles fill one cell
    if reading.header:
        return start, True
    # A lone known name may be a label or a text, as in "comment". Then it repeats below.
    cells = enumerate(rows[start].cells)
    repeats = any(str(cell) in _column(rows[start + 1 :], at) for at, cell in cells)
    if (scores[start] and not repeats) or _starts_with_header(rows[start:], origin):
        return start, True
    return 0, False  # with no header, a short first row is a damaged row rather than a title


def _by_name(header: list[str], role: str, chosen: str | None, origin: str) -> int | None:
    names = list(map(plain_name, header))
    if chosen is None:
        found = [at for at, name in enumerate(names) if name == role]
        found = found or [at for at, name in enumerate(names) if name in USUAL_NAMES[role]]
    else:
        found = [at for at, name in enumerate(header) if name == chosen]
        found = found or [at for at, name in enumerate(names) if name == plain_name(chosen)]
        if not found and chosen.isdecimal() and 0 < int(chosen) <= len(header):
            return int(chosen) - 1
        if not found:
            raise InputError(f"{origin} has no column '{chosen}'. {suggest(chosen, header)}")
    if len(found) > 1:
        rivals = " and ".join(repr(header[at]) for at in found)
        raise InputError(
            f"{origin}: {rivals} could each be the {role}. Choose with --{role}-column."
        )
    return found[0] if found else None


def _by_content(
    rows: list[Row], width: int, text: int | None, label: int | None
) -> tuple[int | None, int | None]:
    """Fill in a column that names do not settle, where just one could be it."""
    columns = {at: cells for at in range(width) if (cells := _column(rows, at))}
    free = {at: cells for at, cells in columns.items() if at not in (text, label)}
    few = [at for at, cells in free.items() if len(set(cells)) <= len(cells) / 2]
    wordy = [at for at, cells in free.items() if not all(map(_is_code, cells))]
    if text is None:
        varied = [at for at in wordy if at not in few] or wordy
        spaced = [at for at in varied if any(" " in cell.strip() for cell in free[at])] or varied
        text = spaced[0] if len(spaced) == 1 else None
    if label is None and text is not None:
        # In a longer file, a column in which nothing repeats holds ids.
        repeating = [at for at in free if len(set(free[at])) < len(free[at]) or len(rows) < 5]
        candidates = [at for at in repeating if at != text]
        label = candidates[0] if len(candidates) == 1 else None
    return text, label


def _missing(header: list[str], role: str, origin: str) -> InputError:
    columns = ", ".join(f"{name!r:.40}" for name in header[:12])
    return InputError(
        f"Cannot tell which column of {origin} is the {role}: it has {columns}. "
        f"Give its name or number with --{role}-column ({role}_column in a spec)."
    )


def _of_full_width(layout: Layout, may_end_early: bool, origin: str) -> Iterator[Row]:
    """A row that spills over or stops short was split in the wrong place."""
    header, needed = layout.header, max(layout.text, layout.label or 0) + 1
    width = max([needed, *(at + 1 for at, name in enumerate(header) if name)])
    for row in layout.rows:
        line, cells = row
        if len(cells) < (needed if may_end_early else width) or not all(
            map(is_empty, cells[width:])
        ):
            raise InputError(
                f"{origin}, line {line}: {len(cells)} fields, but the table has {width}. "
                "Give every row all its fields, and quote texts that hold the separator."
            )
        yield row


def _filled(sheet: Sheet, skipped: list[Skipped]) -> Iterator[Row]:
    keyed, quoting = sheet.header is not None, sheet.facts.get("separator", "\t") != "\t"
    for row in sheet.rows:
        # Under a key, an empty string was written on purpose. So was a lone pair of quotes.
        filled = (cell is not None if keyed else not is_empty(cell) for cell in row.cells)
        if any(filled) or (quoting and row.cells == [""]):
            yield row
        else:
            skipped.append(Skipped(row.line, "empty"))


def _without_repeats(rows: Iterable[Row], header: Row, skipped: list[Skipped]) -> Iterator[Row]:
    """Files that were joined repeat their header. In a lone column, it could as well be a text."""
    for row in rows:
        if row.cells == header.cells and header.cells[1:]:
            skipped.append(Skipped(row.line, "repeats the header"))
        else:
            yield row


def _take_header(
    rows: Iterator[Row], reading: Reading, origin: str, skipped: list[Skipped]
) -> tuple[list[str] | None, Iterator[Row]]:
    first = list(islice(rows, _TELLING_ROWS))
    start, named = _header_at(first, reading, origin) if first else (0, False)
    if not named:
        return None, chain(first, rows)
    skipped += [Skipped(row.line, "above the header") for row in first[:start]]
    below = _without_repeats(chain(first[start + 1 :], rows), first[start], skipped)
    return [str(cell).strip() for cell in first[start].cells], below


def find_layout(sheet: Sheet, reading: Reading, labelled: bool, origin: str) -> Layout:
    skipped: list[Skipped] = []
    names, later = sheet.header, _filled(sheet, skipped)
    if names is None:
        names, later = _take_header(later, reading, origin, skipped)
    rows = list(islice(later, _TELLING_ROWS))
    if not rows:
        raise InputError(f"{origin} has no rows. It needs a text and a label for each example.")
    ((usual_width, _),) = Counter(len(row.cells) for row in rows).most_common(1)
    header = names or [str(number) for number in range(1, usual_width + 1)]
    text = _by_name(header, "text", reading.text_column, origin)
    label = _by_name(header, "label", reading.label_column, origin) if labelled else None
    inferred = [role for role, at in {"text": text, "label": label}.items() if at is None]
    inferred = [role for role in inferred if labelled or role == "text"]
    if inferred:
        text, label = _by_content(rows, len(header), text, label)
    if text is None:
        raise _missing(header, "text", origin)
    if labelled and label in (None, text):
        raise _missing(header, "label", origin)
    layout = Layout(
        header, chain(rows, later), skipped, text, label if labelled else None, inferred
    )
    return replace(layout, rows=_of_full_width(layout, bool(names) and labelled, origin))

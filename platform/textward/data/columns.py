"""From a sheet to a data set: what its cells mean as texts and labels."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from textward.base.errors import InputError
from textward.base.spool import PAGE, Spool, batched
from textward.data.dataset import Dataset, order_labels
from textward.data.layout import find_layout
from textward.data.sheet import Sheet
from textward.spec.schema import Reading

MAX_TEXT_LENGTH = 1_000_000

# What pandas and spreadsheets write for a missing value. "NA" and "None" can be real classes.
_NO_VALUE = re.compile(r"|[nN]a[nN]|<NA>|-?inf|#N/A|#[A-Z/0]+[!?]")
_WHOLE_NUMBER = re.compile(r"\+?(-?\d+)([.,]0+)?([eE]\+?0+)?")


def _text(cell: object, where: str) -> str:
    if type(cell) is int:  # a spreadsheet or a JSON writer took "1984" for a number
        return str(cell)
    if not isinstance(cell, str):
        raise InputError(f"{where}: the text is {cell!r:.60}. Make it a string.")
    if len(cell) > MAX_TEXT_LENGTH:
        raise InputError(
            f"{where}: the text has {len(cell):,} characters, over the limit of "
            f"{MAX_TEXT_LENGTH:,}. Shorten it, or look for a stray quote."
        )
    return cell


@lru_cache(maxsize=1024)
def _label_name(written: str) -> str | None:
    name = unicodedata.normalize("NFKC", written).strip()
    if _NO_VALUE.fullmatch(name):
        return None
    if name.casefold() in {"true", "false"}:
        return name.casefold()
    whole = _WHOLE_NUMBER.fullmatch(name)
    return whole[1] if whole else name


def _label(cell: object, where: str) -> str:
    name = _label_name(str(cell)) if isinstance(cell, str | int | float) else None
    if name is None:
        raise InputError(f"{where}: no label, but {cell!r:.60}. Give it one, or remove the row.")
    return name


def _name_labels(
    labels: Spool[str], listed: Sequence[str], origin: str
) -> tuple[Spool[str], tuple[str, ...]]:
    """Numbers index the listed names, if there are any. Spellings that differ in case are one."""
    distinct = set(labels)
    if (
        listed
        and not distinct <= set(listed)
        and all(it.removeprefix("-").isdecimal() for it in distinct)
    ):
        if outside := [label for label in distinct if not 0 <= int(label) < len(listed)]:
            raise InputError(
                f"{origin} has the label {min(outside)}, but only 0 to {len(listed) - 1} have "
                "names. Add its name to labels.txt, or choose a split with labels by --split."
            )
        return Spool(listed[int(label)] for label in labels), tuple(listed)
    spelling: dict[str, str] = {}
    merged = Spool(spelling.setdefault(label.casefold(), label) for label in labels)
    return merged, order_labels(merged)


def to_dataset(
    sheet: Sheet,
    name: str,
    split: str | None,
    *,
    origin: str,
    reading: Reading,
    label_names: Sequence[str],
    labelled: bool,
) -> Dataset:
    """`origin` names the file in errors."""
    layout = find_layout(sheet, reading, labelled, origin)
    texts, labels = Spool[str](), Spool[str]()
    for rows in batched(layout.rows, PAGE):
        placed = [(cells, f"{origin}, line {line}") for line, cells in rows]
        texts.extend(_text(cells[layout.text], where) for cells, where in placed)
        if layout.label is not None:
            labels.extend(_label(cells[layout.label], where) for cells, where in placed)
    names: tuple[str, ...] = ()
    if layout.label is not None:
        listed = sheet.class_names.get(layout.header[layout.label], label_names)
        labels, names = _name_labels(labels, listed, origin)
    facts = {
        "columns": layout.header,
        "text_column": layout.header[layout.text],
        "label_column": None if layout.label is None else layout.header[layout.label],
        "inferred": layout.inferred,
        "encoding": None,
        **sheet.facts,
        "skipped": [line._asdict() for line in sorted(layout.skipped)],
    }
    return Dataset(name, split, texts, labels or None, names, range(len(texts)), facts)

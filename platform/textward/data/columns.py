"""From a sheet to a data set: which column is the text, which the label, and what labels mean."""

import re
from collections.abc import Sequence
from pathlib import Path

from textward.base.errors import InputError, suggest
from textward.base.text_files import read_text
from textward.data.dataset import Dataset, order_labels
from textward.data.formats import Sheet, read_sheet

_USUAL = {
    "text": ("text", "sentence", "review", "content", "comment", "message", "body", "tweet"),
    "label": ("label", "class", "category", "sentiment", "target"),
}


def _find_column(sheet: Sheet, path: Path, role: str, chosen: str | None) -> int | None:
    names = [name.casefold() for name in sheet.header]
    if chosen is not None:
        found = [at for at, name in enumerate(sheet.header) if name == chosen]
        found = found or [at for at, name in enumerate(names) if name == chosen.casefold()]
        if not found:
            raise InputError(f"{path} has no column '{chosen}'. {suggest(chosen, sheet.header)}")
    else:
        found = [at for at, name in enumerate(names) if name == role]
        found = found or [at for at, name in enumerate(names) if name in _USUAL[role]]
    if len(found) > 1:
        rivals = " and ".join(repr(sheet.header[at]) for at in found)
        raise InputError(f"{path}: {rivals} could each be the {role}. Choose with --{role}-column.")
    return found[0] if found else None


def _no_column(sheet: Sheet, path: Path, role: str) -> InputError:
    columns = ", ".join(f"{name!r:.40}" for name in sheet.header[:12])
    return InputError(
        f"{path} has no {role} column among {columns}. Name it with --{role}-column "
        f"({role}_column in a spec), or add a header line."
    )


def _text(cell: object, path: Path, line: int) -> str:
    if not isinstance(cell, str):
        raise InputError(f"{path}, line {line}: the text is {cell!r:.40}. Make it a string.")
    return cell


def _label(cell: object, path: Path, line: int) -> str:
    name = str(cell).strip()
    if isinstance(cell, list | dict) or cell is None or cell != cell or not name:
        raise InputError(f"{path}, line {line}: no label. Give it one, or remove the row.")
    if name.casefold() in {"true", "false"}:
        return name.casefold()
    return re.sub(r"^(-?\d+)\.0+$", r"\1", name)


def _names_beside(path: Path) -> list[str]:
    listing = path.with_name("labels.txt")
    lines = read_text(listing).splitlines() if listing.is_file() else []
    return [line.strip() for line in lines if line.strip()]


def _name_labels(
    labels: list[str], listed: Sequence[str], path: Path
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Numbers index the listed names, if there are any. Spellings that differ in case are one."""
    if listed and all(label.isdecimal() for label in labels):
        if (largest := max(map(int, labels))) >= len(listed):
            raise InputError(
                f"{path} has the label {largest}, but labels.txt names only 0 to "
                f"{len(listed) - 1}. Add its name."
            )
        return tuple(listed[int(label)] for label in labels), tuple(listed)
    spelling: dict[str, str] = {}
    merged = tuple(spelling.setdefault(label.casefold(), label) for label in labels)
    return merged, order_labels(merged)


def read_dataset(
    path: Path,
    name: str,
    split: str | None,
    *,
    text_column: str | None,
    label_column: str | None,
    label_names: Sequence[str] = (),
    labelled: bool = True,
) -> Dataset:
    sheet = read_sheet(path)
    text_at = _find_column(sheet, path, "text", text_column)
    if text_at is None:
        raise _no_column(sheet, path, "text")
    texts = tuple(_text(cells[text_at], path, line) for line, cells in sheet.rows)
    indices = tuple(range(len(texts)))
    if not labelled:
        return Dataset(name, split, texts, None, (), indices)
    label_at = _find_column(sheet, path, "label", label_column)
    if label_at is None or label_at == text_at:
        raise _no_column(sheet, path, "label")
    raw = [_label(cells[label_at], path, line) for line, cells in sheet.rows]
    labels, names = _name_labels(raw, label_names or _names_beside(path), path)
    return Dataset(name, split, texts, labels, names, indices)

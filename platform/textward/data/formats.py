"""From a file to a sheet of cells. Nothing here knows which column is which."""

import csv
import io
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from textward.base.errors import InputError
from textward.base.text_files import format_of, read_text

Rows = list[tuple[int, list[object]]]  # (line number, cells)


@dataclass(frozen=True)
class Sheet:
    header: list[str]
    rows: Rows


def _quoted_rows(text: str, path: Path, separator: str) -> Rows:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True)
    rows: Rows = []
    line = 1
    try:
        for cells in reader:
            rows.append((line, list(cells)))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: broken quoting ({error}). "
            "Wrap the text in double quotes, and double those inside it."
        ) from None
    return rows


def _tab_rows(text: str, path: Path) -> Rows:
    """TSV comes with and without quoting. Quotes count as text unless the file shows otherwise."""
    lines = enumerate(re.split(r"\r\n|\n|\r", text), 1)
    plain: Rows = [(number, list(line.split("\t"))) for number, line in lines]
    cells = [str(cell) for _, row in plain for cell in row if '"' in str(cell)]
    wrapped = all(re.fullmatch(r'"(?:[^"]|"")*"', cell) for cell in cells)
    escapes = text.startswith('"') or any('"' in cell[1:-1] for cell in cells)
    regular = len({len(row) for _, row in plain if row != [""]}) == 1
    return plain if regular and not (wrapped and escapes) else _quoted_rows(text, path, "\t")


def _delimited(text: str, path: Path) -> Sheet:
    first = re.sub(r'"[^"]*"', "", text.lstrip("\r\n").partition("\n")[0])
    usual = "\t" if format_of(path) == "tsv" else ","
    separator = next((mark for mark in (usual, "\t", ";", ",", "|") if mark in first), usual)
    rows = _tab_rows(text, path) if separator == "\t" else _quoted_rows(text, path, separator)
    rows = [(line, cells) for line, cells in rows if any(cells)]
    if not rows:
        return Sheet([], [])
    header = [str(cell).strip() for cell in rows[0][1]]
    for line, cells in rows[1:]:
        if len(cells) != len(header):
            raise InputError(
                f"{path}, line {line}: {len(cells)} fields, but the header has {len(header)}. "
                f"Give every row all its fields, and quote texts that hold {separator!r}."
            )
    return Sheet(header, rows[1:])


def _json_lines(text: str, path: Path) -> Sheet:
    records = []
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise InputError(
                f"{path}, line {number}: not a JSON object. "
                'Write one such as {"text": "...", "label": "..."} on each line.'
            )
        records.append((number, record))
    header = list(dict.fromkeys(key for _, record in records for key in record))
    return Sheet(header, [(line, [row.get(key) for key in header]) for line, row in records])


READERS: dict[str, Callable[[str, Path], Sheet]] = {
    "csv": _delimited,
    "tsv": _delimited,
    "jsonl": _json_lines,
    "ndjson": _json_lines,
}


def read_sheet(path: Path) -> Sheet:
    reader = READERS.get(format_of(path))
    if reader is None:
        raise InputError(f"Cannot tell the format of {path}. Save it as .csv, .tsv or .jsonl.")
    sheet = reader(read_text(path), path)
    if not sheet.rows:
        raise InputError(f"{path} has no rows. It needs a text and a label for each example.")
    return sheet

"""CSV, TSV and their kin, and fastText's lines."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from pathlib import Path

from textward.base.errors import InputError
from textward.base.text_files import format_of, split_lines
from textward.data.sheet import TITLE_ROWS, Row, Sheet, header_score
from textward.spec.schema import Reading

_SEPARATORS = "\t;,|"
_SNIFFED_ROWS = 200
_FASTTEXT = "__label__"


def _quoted_rows(text: str, path: Path, separator: str) -> list[Row]:
    # In `a, "b, c"` the quotes still quote. Elsewhere a leading space belongs to the text.
    first = next((line for line in split_lines(text[:4096]) if separator in line), "")
    spaced = first.count(separator) == first.count(f"{separator} ") > 0 and f'{separator} "' in text
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=spaced)
    rows, line = [], 1
    try:
        for cells in reader:
            rows.append(Row(line, list(cells)))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: broken quoting ({error}). "
            "Wrap the text in double quotes, and double those inside it."
        ) from None
    return rows


def _tab_rows(text: str, path: Path) -> list[Row]:
    """TSV comes with and without quoting. Quotes count as text unless the file shows otherwise."""
    lines = enumerate(split_lines(text.removesuffix("\n").removesuffix("\r")), 1)
    plain = [Row(number, list(line.split("\t"))) for number, line in lines]
    cells = [str(cell) for row in plain for cell in row.cells if '"' in str(cell)]
    wrapped = all(re.fullmatch(r'"(?:[^"]|"")*+"', cell) for cell in cells)
    # A writer that quotes does so for a reason, or quotes the header too.
    needed = text.startswith('"') or any(re.search('[",]', cell[1:-1]) for cell in cells)
    widths = [len(row.cells) for row in plain if row.cells != [""]]
    titles = next((at for at, width in enumerate(widths) if width > 1), 0)
    regular = len(set(widths[titles:])) == 1
    return plain if regular and not (wrapped and needed) else _quoted_rows(text, path, "\t")


def _fit(text: str, separator: str, reading: Reading) -> tuple[int, float]:
    """Whether a header shows under this separator, and how regular the rows are."""
    reader = csv.reader(io.StringIO(text[: 1 << 20], newline=""), delimiter=separator)
    rows = [row for row in islice(reader, _SNIFFED_ROWS) if any(row)]
    named = max((header_score(row, reading) for row in rows[:TITLE_ROWS] if row[1:]), default=0)
    widths = Counter(len(row) for row in rows if row[1:])
    return named, max(widths.values(), default=0) / max(len(rows), 1)


def _separator(text: str, path: Path, reading: Reading) -> str:
    usual = "," if format_of(path) == "csv" else "\t"
    first = split_lines(text[:4096].lstrip())[0]
    if header_score([first], reading) and not any(mark in first for mark in _SEPARATORS):
        return usual  # one column, whatever its texts hold
    return max([usual, *_SEPARATORS], key=lambda mark: _fit(text, mark, reading))


def _fasttext(text: str, path: Path) -> Sheet:
    rows = []
    for number, line in enumerate(split_lines(text.rstrip("\r\n")), 1):
        found = re.fullmatch(rf"\s*{_FASTTEXT}(\S+)[ \t]?(.*)", line, re.DOTALL)
        if line.strip() and (not found or line.count(_FASTTEXT) > 1):
            raise InputError(f"{path}, line {number}: write one {_FASTTEXT}NAME, then the text.")
        rows.append(Row(number, [found[2], found[1]] if found else []))
    return Sheet(rows, ["text", "label"])


def read_delimited(text: str, path: Path, reading: Reading) -> Sheet:
    if text.lstrip().startswith(_FASTTEXT):
        return _fasttext(text, path)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    if hint := re.match(r'"?sep=(.)"?(?=[\r\n])', text):  # Excel's
        separator, text = hint[1], text[hint.end() :]
    else:
        separator = _separator(text, path, reading)
    if format_of(path) == "txt" and separator != "\t" and not _fit(text, separator, reading)[0]:
        separator = "\t"  # plain lines, whose commas belong to the texts
    rows = _tab_rows(text, path) if separator == "\t" else _quoted_rows(text, path, separator)
    return Sheet(rows, facts={"separator": separator})

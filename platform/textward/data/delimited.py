"""CSV, TSV and their kin, and fastText's lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from textward.base.errors import InputError
from textward.base.text_files import MAX_FILE_BYTES, TextFile, format_of, split_lines
from textward.data.sheet import TITLE_ROWS, Row, Sheet, header_score
from textward.spec.schema import Reading

_SEPARATORS = "\t;,|"
_SNIFFED_ROWS = 200
_FASTTEXT = "__label__"
_WRAPPED = re.compile(r'"(?:[^"]|"")*+"')

Lines = Callable[[], Iterable[str]]  # from the start each time


def _quoted_rows(lines: Lines, path: Path, separator: str) -> Iterator[Row]:
    # In `a, "b, c"` the quotes still quote. Elsewhere a leading space belongs to the text.
    first = next((line for line in islice(lines(), _SNIFFED_ROWS) if separator in line), "")
    spaced = first.count(separator) == first.count(f"{separator} ") > 0 and any(
        f'{separator} "' in line for line in lines()
    )
    reader = csv.reader(lines(), delimiter=separator, strict=True, skipinitialspace=spaced)
    line = 1
    try:
        for cells in reader:
            yield Row(line, list(cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: broken quoting ({error}). "
            "Wrap the text in double quotes, and double those inside it."
        ) from None


def _tab_cells(lines: Lines) -> Iterator[list[str]]:
    return (line.rstrip("\r\n").split("\t") for line in lines())


def _tab_rows(lines: Lines, path: Path) -> Iterator[Row]:
    """TSV comes with and without quoting. Quotes count as text unless the file shows otherwise."""
    # A writer that quotes does so for a reason, or quotes the header too.
    wrapped, needed = True, next(iter(lines()), "").startswith('"')
    widths: set[int] = set()  # below the titles
    for cells in _tab_cells(lines):
        if len(cells) > 1 or (widths and cells != [""]):
            widths.add(len(cells))
        for cell in cells:
            if wrapped and '"' in cell:
                wrapped = bool(_WRAPPED.fullmatch(cell))
                needed = needed or bool(re.search('[",]', cell[1:-1]))
    if len(widths) > 1 or (wrapped and needed):
        return _quoted_rows(lines, path, "\t")
    return (Row(number, list(cells)) for number, cells in enumerate(_tab_cells(lines), 1))


def _fit(text: str, separator: str, reading: Reading) -> tuple[int, float]:
    """Whether a header shows under this separator, and how regular the rows are."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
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


def _fasttext_rows(text: TextFile) -> Iterator[Row]:
    for number, line in enumerate(text.lines(), 1):
        found = re.fullmatch(rf"\s*{_FASTTEXT}(\S+)[ \t]?(.*)", line.rstrip("\r\n"), re.DOTALL)
        if line.strip() and (not found or line.count(_FASTTEXT) > 1):
            raise InputError(
                f"{text.path}, line {number}: write one {_FASTTEXT}NAME, then the text."
            )
        yield Row(number, [found[2], found[1]] if found else [])


def read_delimited(text: TextFile, reading: Reading) -> Sheet:
    start, path = text.start, text.path
    if start.lstrip().startswith(_FASTTEXT):
        return Sheet(_fasttext_rows(text), ["text", "label"])
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FILE_BYTES - 1))
    hint = re.match(r'"?sep=(.)"?(?=[\r\n])', start)  # Excel's
    start = start[hint.end() :] if hint else start
    separator = hint[1] if hint else _separator(start, path, reading)
    if format_of(path) == "txt" and separator != "\t" and not _fit(start, separator, reading)[0]:
        separator = "\t"  # plain lines, whose commas belong to the texts

    def lines() -> Iterable[str]:
        return chain(["\n"], islice(text.lines(), 1, None)) if hint else text.lines()

    rows = _tab_rows(lines, path) if separator == "\t" else _quoted_rows(lines, path, separator)
    return Sheet(rows, facts={"separator": separator})

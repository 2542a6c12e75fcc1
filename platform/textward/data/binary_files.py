"""Parquet and xlsx."""

import io
import json
import tempfile
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from textward.base.errors import InputError
from textward.base.spool import PAGE, Spool
from textward.base.text_files import BLOCK, check_size, read_blocks
from textward.data.sheet import TITLE_ROWS, Row, Sheet, header_score, is_empty
from textward.spec.schema import Reading


def arrow_rows(batches: Iterable[Any]) -> Iterator[Row]:
    pages = (zip(*(it.to_pylist() for it in batch.columns), strict=True) for batch in batches)
    return (Row(at, list(row)) for at, row in enumerate(chain.from_iterable(pages), 1))


def read_parquet(path: Path, reading: Reading) -> Sheet:
    from pyarrow import ArrowException, parquet

    try:
        with tempfile.TemporaryFile() as unpacked:
            unpacked.writelines(read_blocks(path))
            file = parquet.ParquetFile(unpacked, buffer_size=BLOCK, pre_buffer=False)
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            check_size(sum(group.total_byte_size for group in groups), path)
            rows = Spool(arrow_rows(file.iter_batches(PAGE, use_threads=False)))
    except (ArrowException, OSError) as error:
        raise InputError(f"{path} is not valid Parquet ({error}). Write it again.") from None
    # The datasets library keeps the names of its class numbers here.
    stored = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
    features = stored.get("info", {}).get("features", {})
    names = {column: it["names"] for column, it in features.items() if "names" in it}
    return Sheet(rows, file.schema_arrow.names, names)


def _worksheets(raw: bytes, path: Path) -> dict[str, list[Row]]:
    from openpyxl import load_workbook
    from openpyxl.utils.escape import unescape

    check_size(sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(raw)).infolist()), path)
    values, formulas = (load_workbook(io.BytesIO(raw), True, data_only=it) for it in (True, False))
    sheets: dict[str, list[Row]] = {}
    for sheet, written in zip(values.worksheets, formulas.worksheets, strict=True):
        for either in (sheet, written):
            either.reset_dimensions()  # some writers state them wrongly
        rows = []
        for line, (cells, sources) in enumerate(zip(sheet.rows, written.rows, strict=True), 1):
            row: list[object] = []
            for cell, source in zip(cells, sources, strict=True):
                value = cell.value
                if cell.data_type == "e" or (source.data_type == "f" and value is None):
                    row.append(Unreadable(f"a formula without a value ({source.value})"))
                else:
                    row.append(
                        unescape(value)
                        if isinstance(value, str)
                        else ""
                        if value is None
                        else value
                    )
            rows.append(Row(line, row))
        if any(not is_empty(cell) for row in rows for cell in row.cells):
            width = max(len(row.cells) for row in rows)
            sheets[sheet.title] = [Row(at, [*it, *[""] * (width - len(it))]) for at, it in rows]
    return sheets


class Unreadable:
    """A cell that is an error only if its column is used."""

    def __init__(self, description: str) -> None:
        self._description = description

    def __repr__(self) -> str:
        return self._description


def read_xlsx(path: Path, reading: Reading) -> Sheet:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles that openpyxl drops
            sheets = _worksheets(b"".join(read_blocks(path)), path)
    except InputError:
        raise
    except Exception as error:  # zip, XML and openpyxl each have their own
        raise InputError(f"{path} is not a valid workbook ({error}). Save it again.") from None
    named = [
        title
        for title, rows in sheets.items()
        if any(header_score(row.cells, reading) for row in rows[:TITLE_ROWS])
    ]
    titles = [reading.sheet] if reading.sheet else named or list(sheets)
    if len(titles) > 1 or not set(titles) <= set(sheets):
        raise InputError(
            f"{path} has the sheets {', '.join(map(repr, sheets))}. Choose with --sheet."
        )
    return Sheet(sheets[titles[0]], facts={"sheet": titles[0]}) if titles else Sheet([])

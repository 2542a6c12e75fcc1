"""From a file to a sheet of cells, by the file's ending."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from textward.base.errors import InputError
from textward.base.text_files import TextFile, format_of, read_blocks
from textward.data.binary_files import read_parquet, read_xlsx
from textward.data.delimited import read_delimited
from textward.data.json_files import read_json
from textward.data.sheet import Sheet
from textward.spec.schema import Reading

_BINARY = {"parquet": read_parquet, "xlsx": read_xlsx}
_TEXT = {
    **dict.fromkeys(("csv", "tsv", "txt"), read_delimited),
    **dict.fromkeys(("json", "jsonl", "ndjson"), read_json),
}
FORMATS = (*_TEXT, *_BINARY)


def read_sheet(path: Path, reading: Reading) -> Sheet:
    raw, ending = next(read_blocks(path), b""), format_of(path)
    if raw.startswith(b"PK\x03\x04") and ending != "xlsx":
        raise InputError(f"{path} is a workbook or a zip archive. Name it .xlsx, or unpack it.")
    if ending in _BINARY:
        return _BINARY[ending](path, reading)
    if ending not in _TEXT and b"__label__" not in raw[:100]:  # fastText files have any ending
        raise InputError(f"Cannot tell the format of {path}. Use one of: {', '.join(FORMATS)}.")
    text = TextFile(path, partial(read_blocks, path), reading.encoding)
    sheet = _TEXT.get(ending, read_delimited)(text, reading)
    return replace(sheet, facts={"encoding": text.encoding, **sheet.facts})

"""Decoding the text files that users hand over."""

import codecs
import gzip
import re
import zlib
from pathlib import Path

from textward.base.errors import InputError

MAX_FILE_BYTES = 2 << 30

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16, whose mark it starts with
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_UTF8_SEQUENCE = re.compile(rb"[\xc2-\xc5\xce-\xd1][\x80-\xbf]|[\xe2\xe3\xf0][\x80-\xbf]{2}")
_OTHER_SCRIPT = re.compile(rb"[\xc0-\xff]{4}|(?:[\x81-\x9f][\x40-\xff]){4}")


def check_size(size: int, path: Path, limit: int = MAX_FILE_BYTES) -> None:
    if size > limit:
        raise InputError(f"{path} holds more than the limit of {limit >> 20:,} MiB. Split it.")


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """The file's content, unpacked if it is gzip."""
    try:
        check_size(path.stat().st_size, path, limit)
        with path.open("rb") as file:
            source = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            blocks, size = [], 0
            while block := source.read(1 << 24):
                check_size(size := size + len(block), path, limit)
                blocks.append(block)
            return b"".join(blocks)
    except FileNotFoundError:
        raise InputError(f"There is no file {path}. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. Name a file.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {error}. Check or restore the file.") from None


def _guess_encoding(raw: bytes) -> str:
    if marked := next((name for mark, name in _MARKS.items() if raw.startswith(mark)), None):
        return marked
    even, odd = raw[:2000:2], raw[1:2000:2]
    if odd.count(0) > len(odd) / 4 >= even.count(0):
        return "utf-16-le"
    if even.count(0) > len(even) / 4:
        return "utf-16-be"
    try:
        raw.decode("utf-8")
    except UnicodeDecodeError:
        # Almost any bytes pass for Windows-1252, so damaged UTF-8 and other scripts are ruled out.
        if not _UTF8_SEQUENCE.search(raw) and not _OTHER_SCRIPT.search(raw):
            return "windows-1252"
    return "utf-8"


def decode(raw: bytes, path: Path, encoding: str | None = None) -> tuple[str, str]:
    """The text, and the encoding that it had."""
    encoding = encoding or _guess_encoding(raw)
    try:
        return raw.decode(encoding).removeprefix("\ufeff"), encoding
    except LookupError:
        raise InputError(f"Unknown encoding '{encoding}'. Use one such as cp1251.") from None
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: not valid {encoding}. "
            "Save it as UTF-8, or name a data file's encoding with --encoding."
        ) from None


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    return decode(read_bytes(path, limit), path)[0]


def split_lines(text: str) -> list[str]:
    """Unlike str.splitlines, it leaves U+2028, form feeds and their like inside a line."""
    return re.split(r"\r\n|\n|\r", text)


def format_of(path: Path) -> str:
    """The ending that tells the format, without a final `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix.removeprefix(".")

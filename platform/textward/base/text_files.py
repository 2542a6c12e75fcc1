"""Decoding the text files that users hand over."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path

from textward.base.errors import InputError

MAX_FILE_BYTES = 2 << 30
BLOCK = 1 << 20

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


def read_blocks(path: Path, limit: int = MAX_FILE_BYTES) -> Iterator[bytes]:
    """The file's content, unpacked if it is gzip."""
    try:
        check_size(path.stat().st_size, path, limit)
        with path.open("rb") as file:
            source = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            size = 0
            while block := source.read(BLOCK):
                check_size(size := size + len(block), path, limit)
                yield block
    except FileNotFoundError:
        raise InputError(f"There is no file {path}. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. Name a file.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {error}. Check or restore the file.") from None


class TextFile:
    """A text that can be gone through many times, with one block in memory."""

    def __init__(
        self, path: Path, blocks: Callable[[], Iterable[bytes]], encoding: str | None = None
    ) -> None:
        self.path, self._blocks = path, blocks
        self.encoding = encoding or self._guess_encoding()

    def _guess_encoding(self) -> str:
        raw = next(iter(self._blocks()), b"")
        if marked := next((name for mark, name in _MARKS.items() if raw.startswith(mark)), None):
            return marked
        even, odd = raw[:2000:2], raw[1:2000:2]
        if odd.count(0) > len(odd) / 4 >= even.count(0):
            return "utf-16-le"
        if even.count(0) > len(even) / 4:
            return "utf-16-be"
        try:
            for _ in codecs.iterdecode(self._blocks(), "utf-8"):
                pass
        except UnicodeDecodeError:
            return "windows-1252" if self._looks_western() else "utf-8"
        return "utf-8"

    def _looks_western(self) -> bool:
        """Almost any bytes pass for Windows-1252: rule out damaged UTF-8 and other scripts."""
        seam = b""
        for block in self._blocks():
            if _UTF8_SEQUENCE.search(seam + block) or _OTHER_SCRIPT.search(seam + block):
                return False
            seam = (seam + block)[-8:]
        return True

    def _pieces(self) -> Iterator[str]:
        line, begun = 1, False
        try:
            b"a".decode(self.encoding, "ignore")  # refuses codecs that give no text
            for piece in codecs.iterdecode(self._blocks(), self.encoding):
                yield piece if begun else piece.removeprefix("\ufeff")
                line, begun = line + piece.count("\n"), True
        except LookupError:
            raise InputError(
                f"Unknown encoding '{self.encoding}'. Use one such as cp1251."
            ) from None
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object.count(b"\n", 0, error.start)
            raise InputError(
                f"{self.path}, line {line}: not valid {self.encoding}. "
                "Save it as UTF-8, or name a data file's encoding with --encoding."
            ) from None

    def whole(self) -> str:
        return "".join(self._pieces())

    @cached_property
    def start(self) -> str:
        """Enough to tell the format by."""
        return next(self._pieces(), "")

    def lines(self) -> Iterator[str]:
        """With their endings, and parted as by `split_lines`."""
        waiting: list[str] = []
        for piece in self._pieces():
            # A last "\r" may be half of an ending.
            end = max(piece.rfind("\n"), piece.rfind("\r", 0, -1)) + 1
            if end:
                yield from io.StringIO("".join([*waiting, piece[:end]]), newline="")
                waiting = []
            waiting.append(piece[end:])
        yield from io.StringIO("".join(waiting), newline="")


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    blocks = list(read_blocks(path, limit))  # a pipe can be read only once
    return TextFile(path, lambda: blocks).whole()


def split_lines(text: str) -> list[str]:
    """Unlike str.splitlines, it leaves U+2028, form feeds and their like inside a line."""
    return re.split(r"\r\n|\n|\r", text)


def format_of(path: Path) -> str:
    """The ending that tells the format, without a final `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix.removeprefix(".")

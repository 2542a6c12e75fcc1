"""A folder for each class, with one text in each file."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from textward.base.errors import InputError
from textward.base.spool import Spool
from textward.base.text_files import TextFile, format_of, read_blocks
from textward.data.readers.formats import FORMATS
from textward.data.readers.sheet import HIDDEN, MAX_TEXT_LENGTH, Row, Sheet, Skipped, check_length
from textward.spec.schema import Reading

_UNLABELLED = {"unsup", "unlabeled", "unlabelled"}
_SYSTEM_FILES = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini"}
_NOTES = {"readme", "license", "licence"}
_MOST_BYTES = 4 * MAX_TEXT_LENGTH + (1 << 20)


def is_hidden(path: Path) -> bool:
    return path.name[0] in ".~" or path.name.lower() in _SYSTEM_FILES


def subfolders(folder: Path) -> list[Path]:
    return [path for path in entries(folder) if path.is_dir() and not is_hidden(path)]


def entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir(), key=lambda path: path.name)
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}. Check the folder.") from None


def _reason_to_skip(path: Path, is_top: bool) -> str | None:
    if is_hidden(path):
        return HIDDEN
    if path.is_dir():
        if is_top and path.name.lower() in _UNLABELLED:
            return "a folder of unlabelled texts"
        return None if entries(path) else "an empty folder"
    if is_top:
        return "in no class's folder"
    if path.stem.lower() in _NOTES and path.stem != path.stem.lower():
        return "a note on the data"
    return "a table, not one text" if format_of(path) in set(FORMATS) - {"txt"} else None


def _files(folder: Path, root: Path, skipped: list[Skipped]) -> Iterator[Path]:
    for path in entries(folder):
        if reason := _reason_to_skip(path, folder == root):
            skipped.append(Skipped(0, reason, path.relative_to(root).as_posix()))
        elif not path.is_dir():
            yield path
        elif folder.resolve().is_relative_to(path.resolve()):
            raise InputError(f"{path} links to a folder that holds it. Remove the link.")
        else:
            yield from _files(path, root, skipped)


def read_class_folders(root: Path, reading: Reading) -> Sheet:
    """Read the files in the order of their paths. A last line break is not part of a text."""
    skipped: list[Skipped] = []
    encodings: set[str] = set()

    def rows() -> Iterator[Row]:
        for number, path in enumerate(_files(root, root, skipped), 1):
            name = path.relative_to(root)
            blocks = list(read_blocks(path, _MOST_BYTES))
            file = TextFile(path, partial(iter, blocks), reading.encoding)
            if file.is_binary and format_of(path) != "txt":
                skipped.append(Skipped(0, "not a text file", name.as_posix()))
                continue
            text = file.whole().removesuffix("\n").removesuffix("\r")
            check_length(text, str(path))
            encodings.add(file.encoding)
            yield Row(number, [text, name.parts[0]])

    if not (read := Spool(rows())):
        raise InputError(
            f"{root} holds no data. Add files such as train.csv and test.csv, "
            "or a folder for each class with one text in each file."
        )
    facts = {"encoding": ", ".join(sorted(encodings))}
    return Sheet(read, ["text", "label"], facts=facts, skipped=skipped)

"""Files that appear whole or not at all, and stored formats that carry a version."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from textward.base.errors import InputError
from textward.base.spool import PAGE, Spool, batched

Files = dict[str, bytes]  # by relative path


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a path to make a file or folder at; it replaces `target` once the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft, old = (target.with_name(f".{uuid.uuid4().hex}.{end}") for end in ("draft", "old"))
    try:
        yield draft
        if draft.is_dir() and target.is_dir():
            target.rename(old)  # a folder cannot be renamed over a full one
        draft.replace(target)
        _remove(old)
    finally:
        _remove(draft)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    # backslashreplace turns a lone surrogate into its JSON escape instead of failing.
    with (
        staged(path) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        file.writelines(line + "\n" for line in lines)


def write_json(path: Path, value: object) -> None:
    write_lines(path, [json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False)])


def write_json_lines(path: Path, rows: Iterable[object]) -> None:
    # ASCII only: some readers take U+2028 or U+0085 inside a text for the end of the line.
    write_lines(path, map(json.JSONEncoder(allow_nan=False, check_circular=False).encode, rows))


def read_versioned(path: Path, newest: int) -> dict[str, Any]:
    """Read a JSON object that textward stored, unless a later release wrote it."""
    try:
        stored = json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}. Restore the file.") from error
    if not isinstance(stored, dict) or not isinstance(stored.get("format"), int):
        raise InputError(f"{path} has no format version. Name a folder that textward wrote.")
    if stored["format"] > newest:
        raise InputError(
            f"{path} has format {stored['format']}, but this release reads up to {newest}. "
            "Upgrade textward."
        )
    return stored


def claim_output(result: Path, force: bool) -> None:
    """Check, before any work is done, that the file or folder `result` may be written."""
    if result.exists() and not force:
        raise InputError(f"{result} exists. Choose another --out, or replace it with --force.")
    if result.suffix and result.is_dir():
        raise InputError(f"{result} is a folder. Name a file.")
    folder = next(parent for parent in result.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{folder} is not a folder that you can write to. Choose another --out.")


def pack(paths: Iterable[Path]) -> Files:
    """The contents of files and folders, to send to another machine."""
    return {
        file.relative_to(path.parent).as_posix(): file.read_bytes()
        for path in paths
        for file in ([path] if path.is_file() else sorted(path.rglob("*")))
        if file.is_file()
    }


def unpack(files: Files, folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def _json_list(items: Iterable[object]) -> Iterator[bytes]:
    yield b"["
    for at, page in enumerate(batched(items, PAGE)):
        yield b", " * bool(at) + json.dumps(page, sort_keys=True)[1:-1].encode()
    yield b"]"


def fingerprint(*parts: object) -> str:
    """A short hash of bytes and JSON values. A spool counts as the list of its items."""
    digest = hashlib.sha256()
    for part in parts:
        pieces: Iterable[bytes]
        if isinstance(part, Spool):
            size, pieces = sum(map(len, _json_list(part))), _json_list(part)
        else:
            raw = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
            size, pieces = len(raw), [raw]
        digest.update(size.to_bytes(8, "big"))
        for piece in pieces:
            digest.update(piece)
    return digest.hexdigest()[:16]

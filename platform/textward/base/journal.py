"""Finished work, written down as it finishes, so that an interrupted run can go on."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from textward.base.errors import InputError
from textward.base.files import fingerprint, write_json_lines

FORMAT = 1
JOURNAL = ".progress.jsonl"


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


def to_json(shape: Any, value: object) -> Any:
    return _adapter(shape).dump_python(value, mode="json")


def from_json(shape: Any, stored: object) -> Any:
    return _adapter(shape).validate_python(stored)


class Journal:
    """With no path it remembers nothing. A key is anything with a stable repr."""

    def __init__(self, path: Path | None = None, subject: str = "", resume: bool = False) -> None:
        """`subject` is a fingerprint of all that decides the work."""
        self._path, self._subject = path, subject
        self._entries: dict[str, Any] = {}
        self._begun = False
        if path and resume and path.exists():
            self._read(path)

    def _read(self, path: Path) -> None:
        # What follows the last line break was cut short by the interruption.
        lines = path.read_bytes().split(b"\n")[:-1]
        try:
            header, *entries = map(json.loads, lines)
            self._entries = dict(entries)
            version, subject = header["format"], header["subject"]
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path} is damaged. Start over with --force.") from None
        if version > FORMAT:
            raise InputError(
                f"{path} has format {version}, from a later release. Upgrade textward."
            )
        if subject != self._subject:
            raise InputError(
                f"The unfinished run in {path.parent} had another spec, model, data or threat. "
                "Restore them to resume, or start over with --force."
            )

    def recall(self, key: object, shape: Any) -> Any:
        """What was last noted under the key, or None."""
        stored = self._entries.get(fingerprint(ascii(key))) if self._entries else None
        return None if stored is None else from_json(shape, stored)

    def note(self, key: object, shape: Any, value: object) -> None:
        if self._path is None:
            return
        if not self._begun:  # writing it anew also drops a line that was cut short
            header = {"format": FORMAT, "subject": self._subject}
            write_json_lines(self._path, [header, *self._entries.items()])
            self._begun = True
        with self._path.open("a", encoding="ascii") as file:
            file.write(json.dumps([fingerprint(ascii(key)), to_json(shape, value)]) + "\n")

    def discard(self) -> None:
        if self._path:
            self._path.unlink(missing_ok=True)


def claim_unfinished(folder: Path, resume: bool, force: bool) -> None:
    if resume and force:
        raise InputError("--resume goes on and --force starts over. Choose one.")
    if (folder / JOURNAL).exists() and not (resume or force):
        raise InputError(
            f"{folder} holds an unfinished run. Go on with --resume, or start over with --force."
        )

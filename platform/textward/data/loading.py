"""Resolving DATA: a built-in name, a file, or a folder of splits."""

import os
from collections.abc import Sequence
from pathlib import Path

from textward.base.errors import InputError, suggest
from textward.base.text_files import format_of
from textward.data.columns import read_dataset
from textward.data.dataset import Dataset
from textward.data.formats import READERS
from textward.data.resources import find_local, find_resource
from textward.data.sources import SOURCES

BUILTIN_LABELS = {
    "sst2": ("negative", "positive"),
    "mr": ("negative", "positive"),
    "subjectivity": ("objective", "subjective"),
    "clickbait": ("not_clickbait", "clickbait"),
    "ag_news": ("World", "Sports", "Business", "Sci/Tech"),
}
SAMPLE = "sample"
BUILTIN_DATA = (*BUILTIN_LABELS, SAMPLE)

_SAMPLE_FILE = Path(__file__).parent / "sample" / "reviews.tsv"
_SPLIT_ALIASES = {"val": "validation", "valid": "validation", "dev": "validation"}


class DataSource:
    """Knows which splits exist, and reads them. A lone file has none."""

    def __init__(
        self,
        source: str | os.PathLike[str],
        text_column: str | None = None,
        label_column: str | None = None,
    ) -> None:
        self._text_column, self._label_column = text_column, label_column
        self._label_names: Sequence[str] = ()
        self._files: dict[str, Path] = {}
        self._path = _SAMPLE_FILE if source == SAMPLE else Path(source).expanduser()
        self.name = source if isinstance(source, str) and source in BUILTIN_DATA else ""
        if self.name in BUILTIN_LABELS:
            self._label_names = BUILTIN_LABELS[self.name]
            names = (Path(key) for key in SOURCES)
            self.splits = [name.stem for name in names if name.parent.name == self.name]
            return
        if not self._path.exists():
            looks_like_path = self._path.suffix or len(self._path.parts) > 1
            cure = "Check the path." if looks_like_path else suggest(str(source), BUILTIN_DATA)
            raise InputError(f"There is no file, folder or built-in data set '{source}'. {cure}")
        self.name = self.name or self._path.absolute().name
        if self._path.is_dir():
            self._files = _split_files(self._path)
        self.splits = list(self._files)

    def read(self, split: str | None, labelled: bool = True) -> Dataset:
        return read_dataset(
            self._file(split),
            self.name,
            split,
            text_column=self._text_column,
            label_column=self._label_column,
            label_names=self._label_names,
            labelled=labelled,
        )

    def _file(self, split: str | None) -> Path:
        if split is None:
            return self._path
        if not self.splits:
            raise InputError(f"{self.name} is a lone file with no split '{split}'. Name no split.")
        relative = f"{self.name}/{split}.csv"
        if split not in self.splits and not (self._label_names and find_local(relative)):
            raise InputError(f"{self.name} has no split '{split}'. {suggest(split, self.splits)}")
        return self._files[split] if self._files else find_resource(relative)


def _split_files(folder: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if format_of(path) in READERS and not path.name.startswith("."):
            stem = Path(path.name.lower().removesuffix(".gz")).stem
            split = _SPLIT_ALIASES.get(stem, stem)
            if split in files:
                raise InputError(f"{files[split]} and {path} are both the {split} split. Keep one.")
            files[split] = path
    if not files:
        raise InputError(f"{folder} holds no data. Add files such as train.csv and test.csv.")
    return files


def load_data(
    source: str | os.PathLike[str],
    split: str | None = None,
    *,
    text_column: str | None = None,
    label_column: str | None = None,
    labelled: bool = True,
) -> Dataset:
    """Read a split (`test` by default) of a built-in set or a folder, or every row of a file.

    With `labelled=False` only the texts are read.
    """
    found = DataSource(source, text_column, label_column)
    return found.read(split or ("test" if found.splits else None), labelled)

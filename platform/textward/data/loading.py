"""Resolving DATA: a built-in name, a file, a folder of splits, or a data set on the hub."""

import os
import re
from dataclasses import replace
from pathlib import Path

from textward.base.errors import InputError, suggest
from textward.base.text_files import format_of, read_text, split_lines
from textward.data import hub
from textward.data.columns import to_dataset
from textward.data.dataset import Dataset
from textward.data.formats import FORMATS, read_sheet
from textward.data.resources import find_local, find_resource
from textward.data.sources import SOURCES
from textward.spec.schema import Reading, validate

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
LABEL_LIST = "labels.txt"
_SPLIT_ALIASES = {"val": "validation", "valid": "validation", "dev": "validation"}


class DataSource:
    """Knows which splits exist, and reads them. A lone file has none."""

    def __init__(self, source: str | os.PathLike[str], reading: Reading) -> None:
        self._reading = reading
        self._hub: hub.HubData | None = None
        self._files: dict[str | None, Path] = {}
        self.name = str(source)
        if source in BUILTIN_LABELS:
            self.splits = [Path(key).stem for key in SOURCES if key.startswith(f"{source}/")]
        elif self.name.startswith(hub.PREFIX):
            self._hub = hub.HubData(self.name)
            self.splits = self._hub.splits
        else:
            path = _SAMPLE_FILE if source == SAMPLE else _existing(source)
            self.name = SAMPLE if source == SAMPLE else path.absolute().name
            self._files = _split_files(path) if path.is_dir() else {None: path}
            self.splits = [split for split in self._files if split]

    def read(self, split: str | None, labelled: bool = True) -> Dataset:
        if split is not None and not self.splits:
            raise InputError(f"{self.name} is a lone file with no split '{split}'. Name no split.")
        builtin, relative = not self._files and not self._hub, f"{self.name}/{split}.csv"
        if (
            split is not None
            and split not in self.splits
            and not (builtin and find_local(relative))
        ):
            raise InputError(f"{self.name} has no split '{split}'. {suggest(split, self.splits)}")
        names: tuple[str, ...] = ()
        if self._hub:
            sheet, origin = self._hub.sheet(str(split)), f"{self.name} ({split})"
        else:
            path = find_resource(relative) if builtin else self._files[split]
            sheet, origin = read_sheet(path, self._reading), str(path)
            names = BUILTIN_LABELS[self.name] if builtin else _names_beside(path)
        data = to_dataset(
            sheet,
            self.name,
            split,
            origin=origin,
            reading=self._reading,
            label_names=names,
            labelled=labelled,
        )
        return replace(data, sources=() if self._hub else (path.absolute(),))


def _existing(source: str | os.PathLike[str]) -> Path:
    path = Path(source).expanduser()
    if not path.exists():
        looks_like_path = path.suffix or len(path.parts) > 1
        cure = "Check the path." if looks_like_path else suggest(str(source), BUILTIN_DATA)
        raise InputError(f"There is no file, folder or built-in data set '{source}'. {cure}")
    return path


def _names_beside(path: Path) -> tuple[str, ...]:
    listing = path.with_name(LABEL_LIST)
    lines = split_lines(read_text(listing)) if listing.is_file() else []
    return tuple(line.strip() for line in lines if line.strip())


def _split_files(folder: Path) -> dict[str | None, Path]:
    files: dict[str | None, Path] = {}
    for path in sorted(folder.iterdir()):
        if format_of(path) in FORMATS and path.name != LABEL_LIST and path.name[0] not in ".~":
            stem = Path(path.name.lower().removesuffix(".gz")).stem
            stem = re.sub(r"-\d{5}-of-\d{5}.*", "", stem)  # as the datasets library names them
            split = _SPLIT_ALIASES.get(stem, stem)
            if split in files:
                raise InputError(
                    f"{files[split]} and {path} are both the {split} split. "
                    f"Keep one, or read shards as {hub.PREFIX}{folder}."
                )
            files[split] = path
    if not files:
        raise InputError(f"{folder} holds no data. Add files such as train.csv and test.csv.")
    return files


def open_data(
    source: str | os.PathLike[str], split: str | None, reading: Reading, labelled: bool = True
) -> Dataset:
    """As `load_data`, for work that goes through the rows in order: they wait on disk."""
    found = DataSource(source, reading)
    return found.read(split or ("test" if found.splits else None), labelled)


def load_data(
    source: str | os.PathLike[str],
    split: str | None = None,
    *,
    text_column: str | int | None = None,
    label_column: str | int | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    labelled: bool = True,
) -> Dataset:
    """Read a split (`test` by default) of a data set or a folder, or every row of a file.

    The keywords settle what is ambiguous. With `labelled=False` only the texts are read.
    """
    columns = {"text_column": text_column, "label_column": label_column}
    reading = validate(Reading, {**columns, "encoding": encoding, "header": header, "sheet": sheet})
    return open_data(source, split, reading, labelled).in_memory()

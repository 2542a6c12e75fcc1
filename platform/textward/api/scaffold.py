"""`init`: a commented spec that fits the user's own data."""

import os
from pathlib import Path

import numpy as np
import yaml

from textward.base.files import write_lines
from textward.base.outputs import claim_file
from textward.data.loading import BUILTIN_DATA
from textward.data.splits import Splits, load_splits
from textward.reports.text import visible
from textward.spec.schema import DataSpec, TrainingSpec
from textward.threats.threat import Threat

_PASSES, _FEWEST_STEPS, _MOST_STEPS = 30, 300, 5000
_SHORTEST, _LONGEST = 50, 2000  # characters that the model reads
_VALIDATION_TEXTS = 1000
_TYPOS = """\
  # A neighbouring key in place of a letter. Or keyboard_all, homoglyphs, or a file of your own.
  table: keyboard_one
  # delete: true    # also allow dropping a character,
  # swap: true      # or exchanging two"""
_SLIPS = """\
  # The built-in keyboards fit few of these texts. For substitutions, add `table: FILE.tsv`.
  delete: true    # drop a character
  swap: true      # exchange two adjacent ones"""
_SPEC = """\
# Run it with `textward sweep`. The manual's page "The spec" has every key.
name: {name}    # of the experiment in MLflow

# {rows:,} texts to train on, with the labels {labels}.
# {splits}
data:
{data}

# A small convolution over characters, whose worst case can be computed exactly.
# For a Hugging Face model: {{kind: transformer, from: distilbert/distilbert-base-uncased}},
# with the defenses none, augment or siena, and without the learning_rate below.
model:
  kind: conv
  level: char
  channels: 128
  embedding: 48
  max_length: {max_length}    # it reads {whole:.0%} of the texts to their end

# What an adversary may do to a text.
threat:
{threat}
  delta: {delta}    # the most edits in one text

training:
  steps: {steps}    # more steps give better models
  learning_rate: 0.004
  evaluations: 3
  validation_limit: {validation_limit}

# Each is trained, chosen on validation, and then audited once on the test texts.
defenses:
  - {{kind: none, keep: clean_accuracy}}    # ordinary training, to compare with
  - {{kind: exact, ramp: 0.2, kappa_end: {{uniform: [0.05, 0.4]}}}}    # training on the worst case
  # - {{kind: augment, search: default}}

search:
  trials: 3    # for each defense that has a range"""


def _yaml(value: object) -> str:
    """One line, whatever a text holds."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=np.inf).strip()


def _data_keys(data: DataSpec, splits: Splits, folder: Path) -> str:
    keys, path = {"source": data.source} | data.model_dump(exclude_defaults=True), Path(data.source)
    if data.source not in BUILTIN_DATA and path.exists():
        beside = os.path.relpath(path.parent.resolve() / path.name, folder.resolve())
        keys["source"] = f"./{beside}" if beside in BUILTIN_DATA else beside
    if path.is_file():  # the files of a folder may differ in their columns
        columns = {key: splits.train.reading[key] for key in ("text_column", "label_column")}
        keys |= {key: name for key, name in columns.items() if name and key not in keys}
    return "\n".join(f"  {key}: {_yaml(value)}" for key, value in keys.items())


def write_first_spec(data: DataSpec, out: Path, force: bool) -> Splits:
    claim_file(out, force, lambda start: start.startswith(_SPEC[:30].encode()))
    splits = load_splits(data, seed=0)
    train, keyboard = splits.train, Threat("keyboard_one")
    lengths = np.array([len(text) for text in train.texts])
    max_length = int(np.clip(np.quantile(lengths, 0.99), _SHORTEST, _LONGEST))
    sample = "".join(text[:max_length] for text in train.sample(1000, 0).texts)
    typed = (keyboard.count(sample) or 0) > sum(map(str.isalpha, sample)) / 2
    steps = _PASSES * len(train) // TrainingSpec().batch_size
    spec = _SPEC.format(
        name=_yaml(train.name.partition(".")[0][:200] or "textward"),
        rows=len(train),
        labels=visible(", ".join(train.label_names))[:200],
        splits="Missing validation and test splits are taken from the training rows."
        if splits.made
        else "The validation and test splits are the data's own.",
        data=_data_keys(data, splits, out.parent),
        max_length=max_length,
        whole=np.mean(lengths <= max_length),
        threat=_TYPOS if typed else _SLIPS,
        delta=2 if typed else 1,
        steps=int(np.clip(round(steps, -2), _FEWEST_STEPS, _MOST_STEPS)),
        validation_limit=_VALIDATION_TEXTS,
    )
    write_lines(out, [spec])
    return splits

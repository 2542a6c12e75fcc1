"""`load_model` and `predict`."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from textward.base.environment import home_folder
from textward.base.files import claim_output, write_json_lines
from textward.base.progress import SILENT, Progress
from textward.data.dataset import Dataset
from textward.models.base import Classifier
from textward.models.conv import ConvModel
from textward.models.storage import read_model, save_model
from textward.tracking.store import download

_CHUNK = 4096
_RUN_URI = "runs:/"


def _read(source: str) -> ConvModel:
    if source.startswith(_RUN_URI):
        with tempfile.TemporaryDirectory() as scratch:
            return read_model(download(source, Path(scratch)))
    return read_model(Path(source).expanduser())


def load_model(source: str | os.PathLike[str]) -> Classifier:
    """Load a saved model's folder, or an MLflow `runs:/RUN_ID/model` URI."""
    return _read(os.fspath(source))


def keep_locally(source: object) -> object:
    """For a URI, a lasting folder that trials and a written spec can name."""
    if not str(source).startswith(_RUN_URI):
        return source
    model = _read(str(source))
    folder = home_folder() / "models" / model.fingerprint()
    save_model(model, folder)
    return str(folder)


def write_predictions(
    model: Classifier, data: Dataset, out: Path, force: bool, progress: Progress = SILENT
) -> None:
    claim_output(out, force)

    def lines() -> Iterator[dict[str, Any]]:
        with progress.bar("predicting", len(data)) as advance:
            for first in range(0, len(data), _CHUNK):
                texts = data.texts[first : first + _CHUNK]
                scores = model.scores(texts)
                for text, name, row in zip(texts, model.name_winners(scores), scores, strict=True):
                    yield {
                        "text": text,
                        "prediction": name,
                        "logits": [float(it) if np.isfinite(it) else None for it in row],
                        "truncated": model.truncates(text),
                    }
                advance(len(texts))

    write_json_lines(out, lines())

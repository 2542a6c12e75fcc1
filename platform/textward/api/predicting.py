"""Writing a model's predictions for `textward predict`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from textward.base.files import write_json_lines
from textward.base.outputs import claim_file
from textward.base.progress import SILENT, Progress
from textward.data.dataset import Dataset
from textward.models.base import Classifier

# Of a very long text, only the start is seen.
_LINE = re.compile(rb'\{"text": "(?:[^"\\]|\\.)*+(?:", "prediction": .*"logits": |\\?$)')
_CHUNK = 4096
_COSTLY_CHUNK = 256


def _is_predictions(start: bytes) -> bool:
    return _LINE.match(start) is not None


def write_predictions(
    model: Classifier, data: Dataset, out: Path, force: bool, progress: Progress = SILENT
) -> None:
    claim_file(out, force, _is_predictions, data.sources)
    size = _COSTLY_CHUNK if model.costly else _CHUNK

    def lines() -> Iterator[dict[str, Any]]:
        with progress.bar("predicting", len(data)) as advance:
            for first in range(0, len(data), size):
                texts = data.texts[first : first + size]
                for text, answer in zip(texts, model.answers(texts), strict=True):
                    yield {"text": text, **answer, "truncated": model.truncates(text)}
                advance(len(texts))

    write_json_lines(out, lines())

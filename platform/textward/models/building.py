"""A new model for a training set."""

from collections.abc import Sequence

import torch

from textward.data.vectors import Vectors, load_vectors
from textward.models.conv import ConvModel, ConvSettings
from textward.models.vocabulary import RESERVED, count_symbols
from textward.threats.threat import Threat


def _with_vectors(
    settings: ConvSettings, labels: Sequence[str], seen: list[str], vectors: Vectors
) -> ConvModel:
    # Frozen vectors also serve words that training never meets, so the rest fill the vocabulary.
    wanted = dict.fromkeys([*seen, *vectors.rows])
    symbols = [word for word in wanted if word in vectors.rows][: settings.max_vocabulary]
    model = ConvModel(settings, labels, symbols, vectors.values.shape[1])
    rows = vectors.values[[vectors.rows[word] for word in symbols]]
    model.embedding[RESERVED:] = torch.from_numpy(rows)
    return model


def build_model(
    settings: ConvSettings, labels: Sequence[str], texts: Sequence[str], threat: Threat, seed: int
) -> ConvModel:
    seen = count_symbols(texts, threat, settings.level, settings.lowercase)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        if isinstance(settings.embedding, str):
            return _with_vectors(settings, labels, seen, load_vectors(settings.embedding))
        return ConvModel(settings, labels, seen[: settings.max_vocabulary], settings.embedding)

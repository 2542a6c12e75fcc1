"""The IBP paper's model: embedding, convolution, ReLU, average pool, hidden layers, logits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, Self

import numpy as np
import torch
from pydantic import model_validator
from torch import Tensor, nn
from torch.nn import functional

from textward.base.arrays import Floats, Ints, compact
from textward.base.files import fingerprint
from textward.models.base import Classifier
from textward.models.conv_kernels import as_array, pool, product
from textward.models.conv_training import pooled_features
from textward.models.vocabulary import PAD, RESERVED, Vocabulary, split_symbols
from textward.spec.schema import Count, Level, Settings

_BATCH = 1024


class ConvSettings(Settings):
    kind: Literal["conv"] = "conv"
    level: Level = "char"
    channels: Count = 100
    width: Count = 5
    embedding: Count | str = 150  # a size to learn, or vectors to keep frozen
    counter_fit: bool = False  # counter-fit those vectors first
    hidden: tuple[Count, ...] = ()
    max_length: Count = 300
    max_vocabulary: Count = 50_000
    lowercase: bool = True

    @model_validator(mode="after")
    def _vectors_fit(self) -> Self:
        if isinstance(self.embedding, str) and self.level == "char":
            raise ValueError("embedding names vectors, which need level: word. Or give a size")
        if self.counter_fit and isinstance(self.embedding, int):
            raise ValueError("counter_fit needs vectors. Name them under embedding")
        return self


@dataclass(frozen=True)
class Encoded:
    """Texts laid end to end, as indices into `symbols`: the vocabulary ids that occur."""

    symbols: Ints
    ids: Ints
    starts: Ints


@dataclass(frozen=True)
class Weights:
    """A conv model as arrays, with table rows for some of its symbols."""

    tables: Floats  # [symbol, offset, channel]
    bias: Floats
    layers: list[tuple[Floats, Floats]]  # ([inputs, outputs], [outputs]); ReLU between them

    def pooled(self, ids: Ints, starts: Ints) -> Floats:
        return pool(self.tables, self.bias, ids, starts)

    def activations(self, pooled: Floats) -> list[Floats]:
        """Each layer's output before its ReLU. The last is the logits."""
        outputs: list[Floats] = []
        for matrix, bias in self.layers:
            inputs = np.maximum(outputs[-1], 0) if outputs else pooled
            outputs.append(product(inputs, matrix) + bias)
        return outputs


class ConvModel(Classifier, nn.Module):
    """Trains in float32. Predictions and proofs use those weights in float64."""

    kind = "conv"

    def __init__(
        self, settings: ConvSettings, labels: Sequence[str], symbols: Sequence[str], size: int
    ) -> None:
        nn.Module.__init__(self)
        self.settings = settings
        self.labels = tuple(labels)
        self.vocabulary = Vocabulary(
            symbols, settings.level, settings.lowercase, settings.max_length
        )
        embedding = torch.randn(len(self.vocabulary), size)
        embedding *= 1.0 if settings.level == "char" else 0.1
        embedding[:RESERVED] = 0
        self.embedding = nn.Parameter(embedding, isinstance(settings.embedding, int))
        reach = 1 / math.sqrt(size * settings.width)
        kernel = torch.empty(size, settings.width, settings.channels).uniform_(-reach, reach)
        self.kernel = nn.Parameter(kernel)
        self.bias = nn.Parameter(torch.zeros(settings.channels))
        sizes = [settings.channels, *settings.hidden, len(labels)]
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))

    def linear_layers(self) -> list[nn.Linear]:
        return [layer for layer in self.layers if isinstance(layer, nn.Linear)]

    def encode(self, texts: Sequence[str]) -> Encoded:
        tokens = self.vocabulary.tokenize(texts)
        known = [PAD, *map(self.vocabulary.id_of, tokens.distinct[1:])]
        symbols, places = compact(np.array(known, np.int64))
        return Encoded(symbols, places[tokens.kinds], tokens.starts)

    def tables(self, symbols: Ints) -> Tensor:
        rows = self.embedding.index_select(0, torch.from_numpy(symbols))
        return (rows @ self.kernel.flatten(1)).view(len(symbols), *self.kernel.shape[1:])

    def head(self, features: Tensor) -> Tensor:
        for index, layer in enumerate(self.layers):
            features = layer(features.relu() if index else features)
        return features

    def logits(self, tables: Tensor, ids: Ints, starts: Ints) -> Tensor:
        return self.head(pooled_features(tables, self.bias, ids, starts))

    def paired_logits(
        self, tables: Tensor, clean: tuple[Ints, Ints], edited: tuple[Ints, Ints]
    ) -> Tensor:
        """The logits of the clean texts, then of the edited ones. Each is (ids, starts)."""
        if np.array_equal(clean[1], edited[1]):
            return self.head(pooled_features(tables, self.bias, *clean, edited[0]))
        return torch.cat([self.logits(tables, *clean), self.logits(tables, *edited)])

    def forward(self, texts: Sequence[str]) -> Tensor:
        """Logits with gradients, for training."""
        encoded = self.encode(texts)
        return self.logits(self.tables(encoded.symbols), encoded.ids, encoded.starts)

    def weights_with(self, tables: Floats) -> Weights:
        """The other weights, in the precision of `tables`."""

        def convert(tensor: Tensor) -> Floats:
            return as_array(tensor).astype(tables.dtype, copy=False)

        layers = [(convert(layer.weight.T), convert(layer.bias)) for layer in self.linear_layers()]
        return Weights(tables, convert(self.bias), layers)

    def weights(self, symbols: Ints) -> Weights:
        rows = as_array(self.embedding)[symbols].astype(np.float64)
        tables = product(rows, as_array(self.kernel.flatten(1)))
        return self.weights_with(tables.reshape(len(symbols), *self.kernel.shape[1:]))

    def scores(self, texts: Sequence[str]) -> Floats:
        scores = np.empty((len(texts), len(self.labels)))
        for first in range(0, len(texts), _BATCH):
            encoded = self.encode(texts[first : first + _BATCH])
            if self.kernel.device.type == "cpu":
                weights = self.weights(encoded.symbols)
                batch = weights.activations(weights.pooled(encoded.ids, encoded.starts))[-1]
            else:
                batch = self.scores_in_torch(encoded)
            scores[first : first + _BATCH] = batch
        return scores

    @torch.no_grad()
    def scores_in_torch(self, encoded: Encoded) -> Floats:
        """The same look-ups as tensor operations, for a GPU."""
        device, width = self.kernel.device, self.settings.width
        lengths = np.diff(encoded.starts)
        owner = np.repeat(np.arange(len(lengths)), lengths)
        places = np.arange(len(owner))[:, None] + np.arange(width) - (width - 1) // 2
        inside = (places >= encoded.starts[owner, None]) & (
            places < encoded.starts[owner + 1, None]
        )
        ids = np.where(inside, encoded.ids[np.where(inside, places, 0)], PAD)
        rows = self.embedding[torch.from_numpy(encoded.symbols).to(device)].double()
        tables = (rows @ self.kernel.flatten(1).double()).view(-1, self.settings.channels)
        lookups = torch.from_numpy(ids * width + np.arange(width)).to(device)
        windows = (functional.embedding_bag(lookups, tables, mode="sum") + self.bias).relu()
        sizes = torch.from_numpy(lengths).to(device)
        features = torch.segment_reduce(windows, "sum", lengths=sizes) / sizes.clamp(min=1)[:, None]
        for index, layer in enumerate(self.linear_layers()):
            features = features.relu() if index else features
            features = functional.linear(features, layer.weight.double(), layer.bias.double())
        return as_array(features)

    def place(self, device: str) -> None:
        self.to(device)

    def truncates(self, text: str) -> bool:
        return len(split_symbols(text, self.settings.level)) > self.settings.max_length

    def fingerprint(self) -> str:
        vocabulary = self.vocabulary
        reading = [vocabulary.level, vocabulary.lowercase, vocabulary.max_length]
        tensors = (as_array(tensor).tobytes() for tensor in self.state_dict().values())
        return fingerprint(reading, vocabulary.symbols, self.labels, *tensors)

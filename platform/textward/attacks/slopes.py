"""Gradients on the embeddings, and what they predict for an edit."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from textward.attacks.search import Request, Target
from textward.base.arrays import Floats, Ints
from textward.base.noise import Keys
from textward.models.batching import length_groups
from textward.models.conv_kernels import as_array
from textward.models.devices import plain_kernels
from textward.models.network import Layout, Network
from textward.threats.space import Edit, Edits, apply_edits, clashes

_BATCH_CHARACTERS = 8000
_CHUNK = re.compile(r"\s*\S+|\s+")  # tokenizers do not look past the start of such a chunk


@dataclass(frozen=True)
class Slopes:
    """One text's gradient of the true class's log odds, which falls as the loss rises."""

    layout: Layout
    gradient: Floats  # [position, size]

    @cached_property
    def _real(self) -> tuple[list[int], list[int]]:
        spans = self.layout.spans
        places = [at for at, (start, end) in enumerate(spans) if start < end]
        return places, [spans[at][1] for at in places]

    def positions(self, start: int, end: int) -> list[int]:
        """Those of the tokens that end inside a span of the text."""
        places, ends = self._real
        return places[bisect_right(ends, start) : bisect_right(ends, end)]


def slopes_of(
    model: Network, texts: Sequence[str], labels: Ints, keys: Keys | None = None
) -> list[Slopes]:
    gradients: dict[int, Floats] = {}
    for rows in length_groups([len(text) for text in texts], _BATCH_CHARACTERS, waste=0.5):
        with torch.no_grad():
            embedded = model.embed([texts[row] for row in rows])
        with torch.enable_grad(), plain_kernels():
            logits = model.classify(embedded.watched(), None if keys is None else keys[rows])
            own = torch.from_numpy(np.arange(logits.shape[1]) == labels[rows, None]).to(
                logits.device
            )
            odds = logits[own] - logits.masked_fill(own, -torch.inf).logsumexp(1)
            (gradient,) = torch.autograd.grad(odds.sum(), embedded.vectors, materialize_grads=True)
        gradients |= zip(rows, np.nan_to_num(as_array(gradient), posinf=0, neginf=0), strict=True)
    return [Slopes(model.layout(text), gradients[row]) for row, text in enumerate(texts)]


@dataclass(frozen=True)
class Gradients(Request):
    """Asks for `Slopes` at texts that were queried already, and so costs no further query."""

    at: Sequence[Edits]

    @classmethod
    def serve(cls, asked: Sequence[tuple[Target, "Gradients"]]) -> list[list[Slopes]]:
        model = asked[0][0].model
        assert isinstance(model, Network)
        texts = [target.spell(edits) for target, request in asked for edits in request.at]
        labels = np.array([target.case.label for target, request in asked for _ in request.at])
        keys = np.concatenate([target.next_keys(len(request.at)) for target, request in asked])
        slopes = iter(slopes_of(model, texts, labels, keys))
        return [[next(slopes) for _ in request.at] for _, request in asked]


def moved(made: Edits, start: int, end: int) -> tuple[int, int]:
    """Where a span of the original that `made` leaves alone lies in the edited text."""
    shift = sum(
        len(new) - (last - first) for first, last, new in made if (first, last) <= (start, end)
    )
    return start + shift, end + shift


class _Term(NamedTuple):
    option: int
    position: int
    token: int
    weight: float


def _terms(option: int, places: list[int], old: list[int], new: list[int]) -> list[_Term]:
    """The change of the embeddings. Where the count of tokens changes, each becomes the mean."""
    keep = int(len(new) > len(old))  # an insertion needs a position to act on
    while len(old) > keep and new and old[0] == new[0]:
        places, old, new = places[1:], old[1:], new[1:]
    while len(old) > keep and new and old[-1] == new[-1]:
        places, old, new = places[:-1], old[:-1], new[:-1]
    terms = [_Term(option, at, token, -1) for at, token in zip(places, old, strict=True)]
    if len(old) == len(new):
        return terms + [_Term(option, at, token, 1) for at, token in zip(places, new, strict=True)]
    return terms + [_Term(option, at, token, 1 / len(new)) for at in places for token in new]


class Estimator:
    """First-order estimates for any edit, whatever it does to the tokens."""

    def __init__(self, model: Network) -> None:
        self._model = model
        self._matrix = as_array(model.embedding_matrix())
        self._pieces: dict[str, list[int]] = {}

    def changes(self, text: str, made: Edits, options: Sequence[Edit], slopes: Slopes) -> Floats:
        """How each option would change the log odds of `text` after `made`; inf if it clashes."""
        current = apply_edits(text, made)
        bounds = [0, *(match.end() for match in _CHUNK.finditer(current))]
        changes = np.full(len(options), np.inf)
        rewritten: list[tuple[int, list[int], str, bool]] = []
        span = None
        for at, option in enumerate(options):
            if span != option[:2]:
                span, free = option[:2], not clashes(made, option)
                start, end = moved(made, *span)
                low = bounds[max(bisect_left(bounds, start) - 1, 0)]
                high = bounds[min(bisect_left(bounds, max(end, low + 1)), len(bounds) - 1)]
                places, head, tail = (
                    slopes.positions(low, high),
                    current[low:start],
                    current[end:high],
                )
            if free:
                changes[at] = 0
                if places:  # else it lies past the cut
                    cut = slopes.layout.spans[places[-1]][1] < high
                    rewritten.append((at, places, head + option.replacement + tail, cut))
        missing = list({fragment for _, _, fragment, _ in rewritten} - self._pieces.keys())
        self._pieces |= zip(missing, self._model.pieces(missing), strict=True)
        ids, terms = slopes.layout.ids, []
        for at, places, fragment, cut in rewritten:
            new = self._pieces[fragment][: len(places) if cut else None]
            terms += _terms(at, places, [ids[it] for it in places], new)
        if terms:
            owners, positions, tokens, weights = map(np.array, zip(*terms, strict=True))
            distinct, columns = np.unique(tokens, return_inverse=True)
            products = slopes.gradient @ self._matrix[distinct].T
            changes += np.bincount(owners, weights * products[positions, columns], len(options))
        return np.where(np.isnan(changes), 0, changes)

"""Judging texts on a random model, by draws that no attack has seen."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from textward.base.noise import branch, key_of
from textward.data.dataset import Dataset
from textward.methods.base import Context
from textward.models.base import NO_PREDICTION, predictions
from textward.threats.space import Edits, apply_edits

_BATCH = 512


class Judgement(NamedTuple):
    """Taking the least of several noisy figures biases it, so one set of draws chooses a text and
    another scores it."""

    for_choosing: float
    share: float  # of the draws that are right
    rival: int  # the wrong class that wins most often

    @property
    def wrong(self) -> bool:
        return self.share < 0.5


class Jury:
    """All texts of one example meet the same noise, so their shares compare closely."""

    def __init__(self, context: Context, data: Dataset, labels: Sequence[int]) -> None:
        self._setting, self._data, self._labels = context, data, labels
        self._judged: dict[tuple[int, Edits], Judgement] = {}

    def __getitem__(self, which: tuple[int, Edits]) -> Judgement:
        return self._judged[which]

    def hear(self, wanted: Iterable[tuple[int, Edits]]) -> None:
        """Judge each (row, edits) that is new."""
        context, data, draws = self._setting, self._data, self._setting.limits.draws
        new = [it for it in dict.fromkeys(wanted) if it not in self._judged]
        for first in range(0, len(new), _BATCH):
            batch = new[first : first + _BATCH]
            states = context.model.states([apply_edits(data.texts[row], it) for row, it in batch])
            keys = branch(
                [key_of(context.seed, "jury", data.indices[row]) for row, _ in batch], 2 * draws
            )
            for which, winners in zip(
                batch, predictions(context.model.draw(states, keys)), strict=True
            ):
                right = winners == self._labels[which[0]]
                rivals = winners[~right & (winners != NO_PREDICTION)]
                rival = int(np.bincount(rivals).argmax()) if len(rivals) else NO_PREDICTION
                self._judged[which] = Judgement(right[:draws].mean(), right[draws:].mean(), rival)

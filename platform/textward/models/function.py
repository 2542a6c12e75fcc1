"""Any scoring function as a classifier."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from textward.base.arrays import Floats
from textward.base.errors import InputError
from textward.base.files import fingerprint
from textward.base.noise import Keys
from textward.models.base import Classifier, States

ScoringFunction = Callable[[list[str]], ArrayLike]

_BATCH = 512
_PROBES = 8
_PROBED_ANSWERS = 256


class FunctionModel(Classifier):
    """It is known only by its scores on `probe`, and counts as random unless those repeat."""

    kind = "scoring function"

    def __init__(
        self, function: ScoringFunction, labels: Sequence[str], probe: Sequence[str]
    ) -> None:
        self._function = function
        self.labels = tuple(map(str, labels))
        if len(set(self.labels)) < max(len(self.labels), 2):
            raise InputError("Pass labels=[...]: a distinct name for each column of the scores.")
        self._probed = self.scores(probe)
        # A model that is right nine times in ten often repeats itself on a few texts.
        repeats = (self.scores(probe) for _ in range(max(_PROBES, _PROBED_ANSWERS // len(probe))))
        self.random = not all(np.array_equal(self._probed, it, equal_nan=True) for it in repeats)

    def states(self, texts: Sequence[str], rough: bool = False) -> States:
        """Of a random function, nothing is known to stay the same but the text."""
        return np.array(texts, object) if self.random else self.scores(texts)

    def draw(self, states: States, keys: Keys) -> Floats:
        if not self.random:
            return super().draw(states, keys)
        scores = self.scores(np.repeat(states, keys.shape[1]).tolist())
        return scores.reshape(*keys.shape, len(self.labels))

    def passes(self, draws: int) -> int:
        return draws if self.random else 1

    def scores(self, texts: Sequence[str]) -> Floats:
        scores = np.empty((len(texts), len(self.labels)))
        for first in range(0, len(texts), _BATCH):
            batch = list(texts[first : first + _BATCH])
            answer = np.asarray(self._function(batch), np.float64)
            if answer.shape != (len(batch), len(self.labels)):
                raise InputError(
                    f"The function gave scores of shape {answer.shape} for {len(batch)} texts. "
                    f"Return a row of {len(self.labels)} scores for each text."
                )
            scores[first : first + _BATCH] = answer
        return scores

    def fingerprint(self) -> str:
        return fingerprint(self.labels, b"" if self.random else self._probed.tobytes())

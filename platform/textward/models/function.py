"""Any scoring function as a classifier."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from textward.base.arrays import Floats
from textward.base.errors import InputError
from textward.base.files import fingerprint
from textward.models.base import Classifier

ScoringFunction = Callable[[list[str]], ArrayLike]

_BATCH = 512
_PROBES = 8


class FunctionModel(Classifier):
    """It is known only by its scores on `probe`, which must repeat."""

    kind = "scoring function"

    def __init__(
        self, function: ScoringFunction, labels: Sequence[str], probe: Sequence[str]
    ) -> None:
        self._function = function
        self.labels = tuple(map(str, labels))
        if len(set(self.labels)) < max(len(self.labels), 2):
            raise InputError("Pass labels=[...]: a distinct name for each column of the scores.")
        self._probed = self.scores(probe)
        repeats = (self.scores(probe) for _ in range(_PROBES))
        if not all(np.array_equal(self._probed, again, equal_nan=True) for again in repeats):
            raise InputError(
                "The function gave other scores for the same texts, and a random model cannot be "
                "certified. Turn off dropout or sampling."
            )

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
        return fingerprint(self.labels, self._probed.tobytes())

"""Any scoring function as a classifier."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from textward.base.arrays import Flags, Floats
from textward.base.errors import InputError
from textward.base.files import fingerprint
from textward.base.noise import Keys
from textward.models.base import Classifier, States, predictions

ScoringFunction = Callable[[list[str]], ArrayLike]

_BATCH = 512
_PROBE_TEXTS = 32
_FEWEST_REPEATS, _MOST_REPEATS = 30, 256  # answers, in all
_ROUNDING = 1e-4  # of a row's largest score; sums on a server vary by less with the batch
_TIE = 10  # times the rounding noise that was seen
_LOG_OF_ZERO = -1e30


def same_answers(first: Floats, second: Floats) -> Flags:
    """For each row: whether the predictions are equal, and the scores are but for rounding."""
    sizes = np.abs(np.where(first > _LOG_OF_ZERO, first, 0)).max(axis=-1, keepdims=True)
    with np.errstate(invalid="ignore"):
        close = (np.abs(first - second) <= _ROUNDING * sizes).all(axis=-1)
    winners = predictions(first)
    same: Flags = (winners == predictions(second)) & (close | (winners < 0))
    return same


class FunctionModel(Classifier):
    """Wraps a scoring function. It counts as random unless its scores on some `texts` repeat.

    That probe grows with `budget`, the queries of the whole audit.
    """

    kind = "scoring function"
    opaque = True

    def __init__(
        self,
        function: ScoringFunction,
        labels: Sequence[str],
        texts: Sequence[str],
        budget: int = 4 * _MOST_REPEATS,
    ) -> None:
        self._function = function
        self.labels = tuple(map(str, labels))
        if len(set(self.labels)) < max(len(self.labels), 2):
            raise InputError("Pass labels=[...]: a distinct name for each column of the scores.")
        self._noise = 0.0
        probe = texts[:_PROBE_TEXTS]
        self._probed = self._ask(probe)
        # A model that is right nine times in ten often repeats itself on a few texts.
        answers = min(max(budget // 4, _FEWEST_REPEATS), _MOST_REPEATS)
        repeats = np.stack([self._ask(probe) for _ in range(max(answers // len(probe), 1))])
        self.probe_queries = len(probe) * (1 + len(repeats))
        self.random = not same_answers(self._probed, repeats).all()
        if not self.random:
            finite = np.isfinite(self._probed).all(axis=1)
            self._noise = float(np.abs(repeats[:, finite] - self._probed[finite]).max(initial=0))

    def states(self, texts: Sequence[str], rough: bool = False) -> States:
        """The scores, or for a random function the texts, since no part of it can be cached."""
        return np.array(texts, object) if self.random else self.scores(texts)

    def draw(self, states: States, keys: Keys) -> Floats:
        if not self.random:
            return super().draw(states, keys)
        scores = self.scores(np.repeat(states, keys.shape[1]).tolist())
        return scores.reshape(*keys.shape, len(self.labels))

    def passes(self, draws: int) -> int:
        return draws if self.random else 1

    def _ask(self, texts: Sequence[str]) -> Floats:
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
        # A log-probability may be minus infinity, as long as some class is possible.
        possible = np.isfinite(scores).any(axis=1, keepdims=True)
        return np.where(possible & np.isneginf(scores), _LOG_OF_ZERO, scores)

    def scores(self, texts: Sequence[str]) -> Floats:
        scores = self._ask(texts)
        if self._noise:  # rounding could decide a near tie either way, so it predicts nothing
            second, best = np.sort(scores, axis=1)[:, -2:].T
            scores[best - second <= _TIE * self._noise] = np.nan
        return scores

    def fingerprint(self) -> str:
        return fingerprint(self.labels, b"" if self.random else self._probed.tobytes())

    def identity(self) -> str:
        return fingerprint(self.labels, self.random)

    def warnings(self) -> list[str]:
        scores = self._probed
        within = ((scores >= 0) & (scores <= 1)).all() and (scores % 1 > 0).mean() > 0.75
        if not within or np.allclose(scores.sum(axis=1), 1, atol=0.02):
            return []
        return [
            "The scores lie between 0 and 1 but do not add up to 1, as a multi-label model's do. "
            "Verdicts concern only which score is highest, and not whether one passes a threshold. "
            "To audit one label, return the two columns [threshold, score] for it."
        ]

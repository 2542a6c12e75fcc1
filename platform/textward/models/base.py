"""What an audit needs from any classifier."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from textward.base.arrays import Floats, Ints
from textward.base.files import fingerprint
from textward.base.noise import Keys
from textward.spec.schema import DEFAULT_MAX_QUERIES
from textward.threats.tables import TableSource
from textward.threats.threat import Threat, threat_of

if TYPE_CHECKING:
    from textward.evaluation.certificates import Certificate

NO_PREDICTION = -1

States = NDArray[Any]
Answered = tuple[str, list[float]]  # a text and its scores


class Classifier(ABC):
    labels: tuple[str, ...]
    kind: str
    random = False  # whether the same text can get other scores
    costly = False  # whether a forward pass takes milliseconds, so that jobs should be small
    opaque = False  # whether it is known only by its answers, so that no hash can stand for it
    trained_on: Keys = np.empty(0, np.uint64)  # the sorted `text_keys` of its training rows

    @abstractmethod
    def scores(self, texts: Sequence[str]) -> Floats:
        """The ordinary forward pass: one row of logits for each text, whatever its batch."""

    @abstractmethod
    def fingerprint(self) -> str:
        """The hash by which results name the model: of its weights, labels and vocabulary."""

    def configuration(self) -> object:
        """What else decides the scores, as JSON values."""
        return None

    def identity(self) -> str:
        """A hash of everything that is known to decide the scores. It keys reusable work."""
        return fingerprint(self.fingerprint(), self.configuration())

    def sampled_answers(self) -> list[list[Answered]]:
        """If it is opaque: a random sample, by class, of what it has scored since the last call."""
        return []

    def warnings(self) -> list[str]:
        """Signs that its scores do not mean what an audit takes them for."""
        return []

    def states(self, texts: Sequence[str], rough: bool = False) -> States:
        """For each text, the part of the forward pass that never varies, and so may be cached.

        With `rough`, the last digits may differ from those of `scores`. Only a search allows that.
        """
        return self.scores(texts)

    def draw(self, states: States, keys: Keys) -> Floats:
        """The rest of the pass, once for each key: [text, draw] → [text, draw, class]."""
        return np.broadcast_to(states[:, None], (*keys.shape, len(self.labels)))

    def passes(self, draws: int) -> int:
        """How many full forward passes that many draws for one text take."""
        return 1

    def caching(self) -> AbstractContextManager[None]:
        """Inside this block, a costly model may reuse what it has computed for a text."""
        return nullcontext()

    def has_rough_pass(self) -> bool:
        return False

    def truncates(self, text: str) -> bool:
        """Whether the model reads only the start of the text."""
        return False

    def place(self, device: str) -> None:  # noqa: B027
        """Compute on this torch device from now on, if the model can."""

    def predict(self, texts: Sequence[str]) -> list[str | None]:
        """The label of each text, or None where the scores are not finite."""
        return self._name_winners(self.scores([texts] if isinstance(texts, str) else texts))

    def certify(
        self,
        text: str,
        threat: Threat | TableSource,
        delta: int | None = None,
        *,
        max_queries: int = DEFAULT_MAX_QUERIES,
    ) -> "Certificate":
        """The prediction for one text, and how many of the threat's edits cannot change it."""
        from textward.evaluation.certificates import certify  # the verifiers build on this module

        return certify(self, text, threat_of(threat, delta), max_queries)

    def answers(self, texts: Sequence[str]) -> list[dict[str, Any]]:
        """Each text's `prediction` and `logits`, as JSON values."""
        scores = self.scores(texts)
        return [
            {"prediction": name, "logits": [it if math.isfinite(it) else None for it in row]}
            for name, row in zip(self._name_winners(scores), scores.tolist(), strict=True)
        ]

    def _name_winners(self, scores: Floats) -> list[str | None]:
        return [None if at == NO_PREDICTION else self.labels[at] for at in predictions(scores)]


def predictions(scores: Floats) -> Ints:
    """Ties go to the lowest class. A row that is not finite predicts nothing."""
    return np.where(np.isfinite(scores).all(axis=-1), scores.argmax(axis=-1), NO_PREDICTION)

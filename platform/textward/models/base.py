"""What an audit needs from any classifier."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from textward.base.arrays import Floats, Ints

NO_PREDICTION = -1


class Classifier(ABC):
    labels: tuple[str, ...]
    kind: str

    @abstractmethod
    def scores(self, texts: Sequence[str]) -> Floats:
        """The ordinary forward pass: one row of logits for each text, whatever its batch."""

    @abstractmethod
    def fingerprint(self) -> str:
        """A hash of everything that decides the scores."""

    def truncates(self, text: str) -> bool:
        """Whether the model reads only the start of the text."""
        return False

    def place(self, device: str) -> None:  # noqa: B027
        """Compute on this torch device from now on, if the model can."""

    def predict(self, texts: Sequence[str]) -> list[str | None]:
        """The label of each text, or None where the scores are not finite."""
        return self.name_winners(self.scores([texts] if isinstance(texts, str) else texts))

    def name_winners(self, scores: Floats) -> list[str | None]:
        return [None if at == NO_PREDICTION else self.labels[at] for at in predictions(scores)]


def predictions(scores: Floats) -> Ints:
    """Ties go to the lowest class. A row that is not finite predicts nothing."""
    return np.where(np.isfinite(scores).all(axis=1), scores.argmax(axis=1), NO_PREDICTION)

"""The attacker's goal: the one place that decides whether an answer has fooled the model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from textward.base.arrays import Flags, Floats, Ints
from textward.models.base import NO_PREDICTION, predictions
from textward.solvers.margins import rival_margins


@dataclass(frozen=True)
class Goal(ABC):
    """A rule that turns logits into a class. The attacker wins if that is not the text's label."""

    @abstractmethod
    def decision_scores(self, logits: Floats) -> Floats:
        """Scores of the same shape, whose largest entry along the last axis is the class given."""

    def offsets(self, classes: int) -> Floats | None:
        """What `decision_scores` adds to the logits, or None if it does more than add.

        The methods that work on a model's layers apply only to goals that have offsets.
        """
        return None

    def predictions(self, logits: Floats) -> Ints:
        return predictions(self.decision_scores(logits))

    def fooled(self, logits: Floats, labels: Ints | int) -> Flags:
        """Whether each row gets another class than its label. No prediction at all is no win."""
        winners = self.predictions(logits)
        flags: Flags = (winners != labels) & (winners != NO_PREDICTION)
        return flags

    def margins(self, logits: Floats, labels: Ints) -> Floats:
        """How far each row's label leads its closest rival."""
        closest: Floats = rival_margins(self.decision_scores(logits), labels).min(axis=1)
        return closest

    def log_odds(self, logits: Floats, label: int) -> Floats:
        """A smooth margin for each row, which searches try to lower."""
        scores = self.decision_scores(logits)
        odds: Floats = scores[:, label] - logsumexp(np.delete(scores, label, 1), 1)
        return odds


class Misclassify(Goal):
    """The attacker wins when any other class has the largest logit."""

    def decision_scores(self, logits: Floats) -> Floats:
        return logits

    def offsets(self, classes: int) -> Floats:
        return np.zeros(classes)

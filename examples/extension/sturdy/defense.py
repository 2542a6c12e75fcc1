"""A defense is settings, and a loss for a batch."""

from typing import Any, ClassVar

from torch import Tensor
from torch.nn.functional import cross_entropy

from textward.extend import Batch, Defense, Settings


class Smoothing(Settings):
    amount: float = 0.1


class LabelSmoothing(Defense[Smoothing]):
    kind = "smoothing"
    schema = Smoothing
    search: ClassVar[dict[str, Any]] = {"amount": {"uniform": [0.0, 0.4]}}  # for `search: default`

    def loss(self, batch: Batch) -> Tensor:
        logits = self.model(batch.texts)
        return cross_entropy(logits, batch.targets, label_smoothing=self.options.amount)

"""What a defense is: settings, and a loss for a batch."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from textward.base.arrays import Ints
from textward.models.conv import ConvModel
from textward.spec.schema import Level, Settings
from textward.threats.threat import Threat
from textward.verifiers.lattice import Aligner

Options = TypeVar("Options", bound=Settings)


@dataclass(frozen=True)
class Batch:
    texts: Sequence[str]
    labels: Ints
    done: float  # the share of the training steps that lie behind
    seed: int  # this step's own, so that a restart repeats it

    @property
    def targets(self) -> Tensor:
        return torch.from_numpy(self.labels)


class Defense(ABC, Generic[Options]):
    kind: ClassVar[str]
    schema: type[Options]

    def __init__(self, options: Options, model: ConvModel, threat: Threat) -> None:
        self.options = options
        self.model = model
        self.threat = threat
        self.aligner = Aligner(model.vocabulary, threat)

    @staticmethod
    def obstacle(level: Level, threat: Threat) -> str | None:
        """Why a model that reads at this level cannot be trained so against this threat."""
        return None

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor: ...

    def ramp_end(self) -> float:
        """The share of the steps after which the loss no longer changes its meaning."""
        return 0.0

    def curves(self, done: float) -> dict[str, float]:
        """Scheduled values worth plotting."""
        return {}


def mixed_loss(logits: Tensor, targets: Tensor, clean_weight: float) -> Tensor:
    """`logits` hold the clean texts, then as many perturbed ones."""
    losses = cross_entropy(logits, torch.cat([targets, targets]), reduction="none")
    shares = np.repeat([clean_weight, 1 - clean_weight], len(targets)) / len(targets)
    return losses @ torch.from_numpy(shares).to(losses.dtype)

"""The optimisation loop that all defenses share."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from textward.base.arrays import Ints
from textward.base.errors import RunError
from textward.defenses.base import Batch, Defense
from textward.spec.schema import TrainingSpec


class Trainer:
    """A step depends only on the seed, its number and `state()`, so a restart changes nothing."""

    def __init__(
        self,
        defense: Defense[Any],
        texts: Sequence[str],
        labels: Ints,
        training: TrainingSpec,
        seed: int,
    ) -> None:
        self.defense = defense
        self.training = training
        self.step = 0
        self._texts, self._labels, self._seed = texts, labels, seed
        self._order: tuple[int, Ints] | None = None
        named = defense.model.named_parameters()
        self.parameters = {name: tensor for name, tensor in named if tensor.requires_grad}
        self._optimizer = torch.optim.AdamW(
            self.parameters.values(), weight_decay=training.weight_decay, fused=True
        )

    @property
    def done(self) -> float:
        return self.step / self.training.steps

    @property
    def learning_rate(self) -> float:
        """Constant, then falling in a line to 0 over the last `decay` share of the steps."""
        decay = self.training.decay
        return self.training.learning_rate * (min(1.0, (1 - self.done) / decay) if decay else 1.0)

    def _batch(self) -> Batch:
        size = min(self.training.batch_size, len(self._texts))
        epoch, place = divmod(self.step, len(self._texts) // size)
        if self._order is None or self._order[0] != epoch:
            rng = np.random.default_rng([self._seed, epoch])
            self._order = (epoch, rng.permutation(len(self._texts)))
        rows = self._order[1][place * size : (place + 1) * size]
        texts = [self._texts[row] for row in rows.tolist()]
        return Batch(texts, self._labels[rows], self.done, self._seed << 32 | self.step)

    def take_step(self) -> float:
        loss = self.defense.loss(self._batch())
        value = loss.item()
        if not math.isfinite(value):
            raise RunError(f"The loss is {value} at step {self.step}. Lower the learning rate.")
        self._optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.parameters.values(), self.training.clip, foreach=True)
        self._optimizer.param_groups[0]["lr"] = self.learning_rate
        self._optimizer.step()
        self.step += 1
        return value

    def snapshot(self) -> dict[str, Tensor]:
        """A copy of the weights that training changes."""
        return {name: tensor.detach().clone() for name, tensor in self.parameters.items()}

    def load_snapshot(self, weights: dict[str, Tensor]) -> None:
        self.defense.model.load_state_dict(weights, strict=False)

    def state(self) -> dict[str, Tensor]:
        state = {f"weights/{name}": tensor for name, tensor in self.snapshot().items()}
        for name, tensor in self.parameters.items():
            state |= {f"{key}/{name}": it for key, it in self._optimizer.state[tensor].items()}
        return state

    def restore(self, state: dict[str, Tensor], step: int) -> None:
        self.step = step
        self.load_snapshot({name: state[f"weights/{name}"] for name in self.parameters})
        for name, tensor in self.parameters.items():
            moments = ("step", "exp_avg", "exp_avg_sq")
            self._optimizer.state[tensor] = {key: state[f"{key}/{name}"].clone() for key in moments}

"""The `ibp` method."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from textward.methods.base import (
    NOT_ONE_FOR_ONE,
    TOO_LOOSE,
    Case,
    ConvMethod,
    Finding,
    texts_and_labels,
)
from textward.models.symbolic.conv import ConvModel
from textward.models.symbolic.conv_kernels import as_array
from textward.models.symbolic.textcnn import TextCnn
from textward.solvers.intervals import margin_bounds
from textward.solvers.lattice import Lattice
from textward.solvers.margins import rounding_tolerance
from textward.solvers.max_pool_intervals import textcnn_margin_bounds, textcnn_tolerance

_UNBOUNDED = {"textrnn": "its GRU", "transformer": "its attention layers"}


class IntervalBounds(ConvMethod):
    name = "ibp"
    proves = True

    def model_obstacle(self) -> str | None:
        model = self.context.model
        if isinstance(model, ConvModel | TextCnn):
            return None
        lacking = (
            f", with no bound rule for {layer}" if (layer := _UNBOUNDED.get(model.kind)) else ""
        )
        return f"it bounds conv and textcnn models, and this is a {model.kind}{lacking}"

    def batch_size(self) -> int:
        return 32 if isinstance(self.context.model, TextCnn) else super().batch_size()

    def _clearances(self, lattice: Lattice, labels: Tensor) -> Iterator[Tensor]:
        """For each budget from 1: how far the bounds on the margins lie above the tolerance."""
        model, delta = self.context.model, self.context.threat.delta
        budgets = range(1, delta + 1)
        if isinstance(model, TextCnn):
            labels, tolerance = labels.to(model.device), textcnn_tolerance(model, delta)
            bounds = textcnn_margin_bounds(model, lattice, labels, budgets, torch.float64)
        else:
            weights = self.context.conv.weights(lattice.symbols)
            tables, bias = map(torch.from_numpy, (weights.tables, weights.bias))
            layers = [(torch.from_numpy(a), torch.from_numpy(b)) for a, b in weights.layers]
            tolerance = rounding_tolerance(self.context.conv, delta)
            bounds = (margin_bounds(tables, bias, layers, lattice, labels, it) for it in budgets)
        return (bound - tolerance for bound in bounds)

    @torch.no_grad()
    def examine(self, cases: Sequence[Case]) -> list[Finding]:
        texts, labels = texts_and_labels(cases)
        lattice = self.context.aligner.lattice(texts)
        safe, holding = np.zeros(len(cases), np.int64), lattice.complete.copy()
        for clearance in map(as_array, self._clearances(lattice, torch.from_numpy(labels))):
            clearance[np.arange(len(cases)), labels] = np.inf
            holding &= clearance.min(axis=1) > 0
            safe += holding
            if not holding.any():
                break
        return [
            Finding(int(radius), reason=TOO_LOOSE if whole else NOT_ONE_FOR_ONE)
            for radius, whole in zip(safe, lattice.complete, strict=True)
        ]

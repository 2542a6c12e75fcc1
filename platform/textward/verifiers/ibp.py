"""The `ibp` method."""

from collections.abc import Sequence

import numpy as np
import torch

from textward.verifiers.head import rounding_tolerance
from textward.verifiers.intervals import margin_bounds
from textward.verifiers.method import (
    NOT_ONE_FOR_ONE,
    TOO_LOOSE,
    Case,
    ConvMethod,
    Finding,
    texts_and_labels,
)


class IntervalBounds(ConvMethod):
    name = "ibp"
    proves = True

    def examine(self, cases: Sequence[Case]) -> list[Finding]:
        model, delta = self.setting.conv, self.setting.threat.delta
        texts, labels = texts_and_labels(cases)
        lattice = self.setting.aligner.lattice(texts)
        weights = model.weights(lattice.symbols)
        tables, bias, targets = map(torch.from_numpy, (weights.tables, weights.bias, labels))
        layers = [(torch.from_numpy(a), torch.from_numpy(b)) for a, b in weights.layers]
        tolerance = rounding_tolerance(model, delta)
        safe, holding = np.zeros(len(cases), np.int64), lattice.complete.copy()
        for budget in range(1, delta + 1):
            bounds = margin_bounds(tables, bias, layers, lattice, targets, budget).numpy()
            bounds[np.arange(len(cases)), labels] = np.inf
            holding &= bounds.min(axis=1) > tolerance
            safe += holding
            if not holding.any():
                break
        return [
            Finding(int(radius), reason=TOO_LOOSE if whole else NOT_ONE_FOR_ONE)
            for radius, whole in zip(safe, lattice.complete, strict=True)
        ]

"""Adversarial training: each text is joined by what HotFlip makes of it."""

import numpy as np
from torch import Tensor

from textward.attacks.flips import flip_once
from textward.defenses.augment import Mixture
from textward.defenses.base import Batch, Defense, mixed_loss
from textward.models.conv_kernels import as_array
from textward.verifiers.method import needs_substitutions


class AdversarialTraining(Defense[Mixture]):
    kind = "adversarial"
    schema = Mixture
    obstacle = staticmethod(needs_substitutions)

    def loss(self, batch: Batch) -> Tensor:
        lattice = self.aligner.lattice(batch.texts)
        tables = self.model.tables(lattice.symbols)
        weights = self.model.weights_with(as_array(tables))
        rows, choices = np.arange(len(batch.texts)), np.zeros_like(lattice.kinds)
        for _ in range(self.options.training_threat(self.threat).delta):
            rows = flip_once(weights, lattice, rows, batch.labels, choices)
        clean, flipped = (lattice.ids(), lattice.starts), (lattice.ids(choices), lattice.starts)
        logits = self.model.paired_logits(tables, clean, flipped)
        return mixed_loss(logits, batch.targets, self.options.kappa)

"""Verifiable training: the worst-case loss is taken on IBP's bounds."""

from torch import Tensor
from torch.nn.functional import cross_entropy

from textward.defenses.base import Batch
from textward.defenses.schedule import ScheduledDefense
from textward.verifiers.intervals import margin_bounds
from textward.verifiers.method import needs_substitutions


class IntervalTraining(ScheduledDefense):
    kind = "ibp"
    obstacle = staticmethod(needs_substitutions)

    def loss(self, batch: Batch) -> Tensor:
        model, targets = self.model, batch.targets
        kappa, delta = self.kappa(batch.done), self.delta(batch.done)
        lattice = self.aligner.lattice(batch.texts)
        tables = model.tables(lattice.symbols)
        normal = cross_entropy(model.logits(tables, lattice.ids(), lattice.starts), targets)
        if kappa == 1:
            return normal
        layers = [(layer.weight.T, layer.bias) for layer in model.linear_layers()]
        margins = margin_bounds(tables, model.bias, layers, lattice, targets, delta)
        return kappa * normal + (1 - kappa) * cross_entropy(-margins, targets)

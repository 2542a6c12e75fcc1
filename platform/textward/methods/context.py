"""What stays the same for all texts of an audit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from textward.base.arrays import Floats
from textward.methods.goal import Goal, Misclassify
from textward.methods.meter import Meter
from textward.models.base import Classifier
from textward.spec.schema import AuditSpec
from textward.threats.space import Edits
from textward.threats.threat import Threat


@dataclass(frozen=True)
class Context:
    model: Classifier
    threat: Threat
    limits: AuditSpec
    seed: int = 0
    surrogate: Classifier | None = None
    earlier: Mapping[int, Edits] = field(default_factory=dict)  # witnesses to replay, by row
    goal: Goal = field(default_factory=Misclassify)
    meter: Meter = field(default_factory=Meter)

    def scores(self, texts: Sequence[str]) -> Floats:
        """The model's ordinary forward pass, counted by the meter."""
        return self.meter.scores(self.model, texts)

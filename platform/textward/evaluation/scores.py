"""How a model did on the validation split, and which of two did better."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from textward.evaluation.results import Accuracy


@dataclass(frozen=True)
class Score:
    """The model on the validation split at one step, always at the threat's own δ."""

    step: int
    accuracy: Accuracy
    constant: bool
    published: float | None = None  # the SIENA paper's figure, where it is an objective
    faithful: bool = True  # a patch keeps its base's clean accuracy
    variant: dict[str, Any] = field(default_factory=dict)  # the best of the defense's variants
    variants: list[dict[str, Any]] = field(default_factory=list)  # each one's values and figures

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> Self:
        others = {key: value for key, value in stored.items() if key != "accuracy"}
        return cls(accuracy=Accuracy(**stored["accuracy"]), **others)

    def figures(self) -> dict[str, float]:
        published = {} if self.published is None else {"published": self.published}
        return asdict(self.accuracy) | published

    def figure(self, name: str) -> float:
        return self.figures()[name]

    def rank(self, figure: str) -> tuple[bool, bool, float, float]:
        """Larger is better. A constant model ranks below any other, however robust it is."""
        return not self.constant, self.faithful, self.figure(figure), self.accuracy.clean

"""The base class of verifiers in other packages."""

from abc import abstractmethod
from collections.abc import Sequence

from textward.base.errors import SoundnessError
from textward.methods.base import BatchMethod, Case, Finding
from textward.threats.space import Space


class Verifier(BatchMethod):
    """Proves one text at a time. Subclasses give `name` and `radius`, and can use `self.model`."""

    proves = True

    @abstractmethod
    def radius(self, space: Space, label: int) -> int:
        """How many edits are proved not to change `label`, the model's class for `space.text`.

        It lies between 0, which proves nothing, and `space.delta`.
        """

    def warm_up(self) -> None:
        self.require(self.context.limits)

    def examine(self, cases: Sequence[Case]) -> list[Finding]:
        threat = self.context.threat
        radii = [self.radius(threat.space(case.text), case.label) for case in cases]
        if wrong := [it for it in radii if it not in range(threat.delta + 1)]:
            raise SoundnessError(
                f"{self.name} gave the radius {wrong[0]!r}. Return one from 0 to {threat.delta}."
            )
        return [Finding(int(it), reason="it found no proof") for it in radii]

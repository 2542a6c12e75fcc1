"""What is known about each correctly classified text. Every claim passes through here."""

from collections.abc import Sequence
from dataclasses import dataclass

from textward.base.errors import SoundnessError
from textward.models.base import NO_PREDICTION, predictions
from textward.threats.space import apply_edits
from textward.verifiers.method import Edits, Finding, Method

_NO_TRUST = "No figure of this run can be trusted; please report it as a bug."


@dataclass
class Evidence:
    text: str
    label: int
    safe_up_to: int = 0
    prover: str | None = None
    witness: Edits | None = None
    witness_class: int = NO_PREDICTION
    finder: str | None = None
    queries: int = 0
    reason: str = "no method fits"

    def undecided(self, delta: int) -> bool:
        return self.witness is None and self.safe_up_to < delta

    @property
    def radius_open(self) -> bool:
        """Broken, but perhaps by fewer edits than the witness has."""
        return self.witness is not None and self.safe_up_to < len(self.witness) - 1


def admit(method: Method, evidence: Sequence[Evidence], findings: Sequence[Finding]) -> None:
    """Replay each witness through the ordinary forward pass, then record the findings."""
    model, threat = method.setting.model, method.setting.threat
    pairs = list(zip(evidence, findings, strict=True))
    claims = [(known, found.witness) for known, found in pairs if found.witness is not None]
    replayed = predictions(
        model.scores([apply_edits(known.text, edits) for known, edits in claims])
    )
    for (known, edits), winner in zip(claims, replayed.tolist(), strict=True):
        if winner in (known.label, NO_PREDICTION) or not threat.allows(known.text, edits):
            raise SoundnessError(
                f"{method.name} claimed a witness for {known.text!r:.80} that lies outside the "
                f"threat or does not fool the model. {_NO_TRUST}"
            )
        if known.witness is None or len(edits) < len(known.witness):
            known.witness, known.witness_class, known.finder = edits, winner, method.name
    for known, found in pairs:
        known.queries += found.queries
        known.reason = f"{method.name}: {found.reason}"
        if method.proves and found.safe_up_to > known.safe_up_to:
            known.safe_up_to, known.prover = found.safe_up_to, method.name
        if known.witness is not None and len(known.witness) <= known.safe_up_to:
            raise SoundnessError(
                f"{known.prover} certified {known.text!r:.80} up to {known.safe_up_to} edits, but "
                f"{known.finder} broke it with {len(known.witness)}. {_NO_TRUST}"
            )

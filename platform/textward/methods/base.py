"""What verifiers and attacks share: the case they get, and the finding they hand back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np

from textward.base.arrays import Ints
from textward.base.progress import Progress
from textward.methods.executor import Executor
from textward.models.base import Classifier, predictions
from textward.models.symbolic.base import SymbolicModel
from textward.models.symbolic.conv import ConvModel
from textward.solvers.lattice import Aligner
from textward.spec.schema import AuditSpec, Level
from textward.threats.space import Edits, apply_edits
from textward.threats.threat import Threat

NOT_ONE_FOR_ONE = "an edit does not replace one of the model's symbols by one"
OUT_OF_QUERIES = "out of queries (--max-queries)"
SEARCH_ENDED = "search ended without a witness"
STATE_LIMIT = "state limit reached (--max-states)"
TOO_CLOSE = "the margin lies within the rounding tolerance"
TOO_LOOSE = "the bound is too loose"
ZERO_GRADIENTS = "the model's gradients are zero"


class Case(NamedTuple):
    """A text that the model gets right."""

    text: str
    label: int
    queries: int  # how many full forward passes are left for it
    safe_up_to: int = 0  # what earlier methods have proved
    row: int = 0  # its position in its file, which keys its random numbers


@dataclass
class Finding:
    """A method's claim. The audit replays the witness before it believes it."""

    safe_up_to: int = 0
    witness: Edits | None = None
    queries: int = 0
    reason: str = ""  # why the case is neither certified nor broken
    last_try: Edits = ()  # where a search ended, which on a random model is judged anew


@dataclass(frozen=True)
class Context:
    """What stays the same for all cases of an audit."""

    model: Classifier
    threat: Threat
    limits: AuditSpec
    seed: int = 0
    surrogate: Classifier | None = None
    earlier: Mapping[int, Edits] = field(default_factory=dict)  # witnesses to replay, by row

    @property
    def conv(self) -> ConvModel:
        assert isinstance(self.model, ConvModel), "model_obstacle() admits conv models only"
        return self.model

    @property
    def symbolic(self) -> SymbolicModel:
        assert isinstance(self.model, SymbolicModel), "model_obstacle() admits no other"
        return self.model

    @property
    def aligner(self) -> Aligner:
        return Aligner(self.symbolic.vocabulary, self.threat)


class Method(ABC):
    name: ClassVar[str]
    proves: ClassVar[bool]  # a verifier, as against an attack
    spends_queries: ClassVar[bool] = False
    searches: ClassVar[bool] = True  # as against trying texts that it was handed

    def __init__(self, context: Context) -> None:
        self.context = context

    @classmethod
    def obstacle_for(cls, model: Classifier, threat: Threat) -> str | None:
        method = cls(Context(model, threat, AuditSpec()))
        return method.model_obstacle() or method.threat_obstacle()

    @classmethod  # noqa: B027
    def require(cls, limits: AuditSpec) -> None:
        """Load what it reads from outside, or say what is missing."""

    @classmethod
    def resources(cls, limits: AuditSpec) -> object:
        """Hashes of what it reads from outside, as JSON values."""
        return None

    def maker(self) -> "Callable[[Setting], Self]":
        """What a worker calls to get this method on its own copy of the setting."""
        return type(self)

    def finds_radius(self) -> bool:
        """Whether it cheaply finds the fewest edits that break a text."""
        return False

    def confined(self) -> bool:
        """Whether its witnesses always lie in the space. If not, it brings its own candidates."""
        return True

    def role(self) -> Literal["verifier", "attack"]:
        return "verifier" if self.proves else "attack"

    def model_obstacle(self) -> str | None:
        """Why the method cannot serve this model, whatever the threat."""
        return None

    def threat_obstacle(self) -> str | None:
        """Why it cannot serve this threat on a model that it otherwise serves."""
        return None

    def warm_up(self) -> None:  # noqa: B027
        """Load or compile kernels, so that the time does not count as the method's."""

    @abstractmethod
    def run(self, cases: Sequence[Case], executor: Executor, progress: Progress) -> list[Finding]:
        """One finding for each case, the same for any executor."""


class BatchMethod(Method):
    """A method whose work splits by case."""

    def batch_size(self) -> int:
        return 256

    @abstractmethod
    def examine(self, cases: Sequence[Case]) -> list[Finding]: ...

    def warm_up(self) -> None:
        symbols = [*list(self.context.threat.table)[:2], "a"]
        self.examine([Case(" ".join(symbols), label, 1) for label in (0, 1)])

    def run(self, cases: Sequence[Case], executor: Executor, progress: Progress) -> list[Finding]:
        size = self.batch_size()
        jobs = [(self.maker(), cases[first : first + size]) for first in range(0, len(cases), size)]
        with progress.bar(self.name, len(cases)) as advance:
            batches = executor.map(_examine, jobs, lambda found: advance(len(found)))
        return [finding for batch in batches for finding in batch]


def _examine(
    context: Context, job: tuple[Callable[[Context], BatchMethod], Sequence[Case]]
) -> list[Finding]:
    method, cases = job
    return method(context).examine(cases)


def texts_and_labels(cases: Sequence[Case]) -> tuple[list[str], Ints]:
    return [case.text for case in cases], np.array([case.label for case in cases], np.int64)


def fooled(model: Classifier, trials: Sequence[tuple[Case, Edits]]) -> list[bool]:
    """Whether each edited text gets another label from the ordinary forward pass."""
    winners = predictions(model.scores([apply_edits(case.text, edits) for case, edits in trials]))
    return [0 <= winner != case.label for winner, (case, _) in zip(winners, trials, strict=True)]


def needs_substitutions(level: Level, threat: Threat) -> str | None:
    if not threat.substitutes_only:
        return "it handles substitutions only, not insertions, deletions or swaps"
    if threat.level != level:
        return f"the threat edits by {threat.level}, but the model reads by {level}"
    return None


class ConvMethod(BatchMethod):
    """A method that works on a conv model's tables."""

    def model_obstacle(self) -> str | None:
        if isinstance(self.context.model, ConvModel):
            return None
        return f"it needs the layers of a conv model, and this is a {self.context.model.kind}"

    def threat_obstacle(self) -> str | None:
        return needs_substitutions(self.context.symbolic.settings.level, self.context.threat)

"""What the audits of deterministic and random models share."""

import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from textward.base.progress import Progress
from textward.data.dataset import Dataset
from textward.evaluation.evidence import Evidence
from textward.evaluation.metrics import Confusion
from textward.evaluation.results import Accuracy, Example, MethodResult, Verdict
from textward.evaluation.totals import Part, Toll
from textward.methods.base import Context, Method
from textward.methods.executor import Executor
from textward.models.base import NO_PREDICTION
from textward.threats.space import apply_edits


def _warm_up(context: Context, make: Callable[[Context], Method]) -> None:
    make(context).warm_up()


def _verdict(known: Evidence | None, context: Context) -> tuple[Verdict, str | None]:
    if known is None:
        return "misclassified", None
    if known.witness is not None:
        return "broken", known.finder
    if context.model.random or known.undecided(context.threat.delta):
        return "unknown", None
    # With no budget, the clean forward pass has enumerated the whole space.
    return "certified", known.prover or "enumerate"


def _any_wrong_class(known: Evidence) -> int | None:
    if known.witness is not None:
        return known.witness_class
    return next((it.winner for it in known.successes.values()), None)


class Rounds(ABC):
    """Runs methods over some texts, and holds what they found."""

    def __init__(
        self,
        context: Context,
        data: Dataset,
        labels: list[int],
        executor: Executor,
        progress: Progress,
    ) -> None:
        self.context, self.data, self.labels = context, data, labels
        self.executor, self.progress = executor, progress
        self.winners: list[int] = []  # on the originals
        self.evidence: dict[int, Evidence] = {}  # by row, for those that the model gets right
        self.results: dict[str, MethodResult] = {}
        self.tolls: dict[str, Toll] = {}  # of the attacks
        self.warmed: dict[str, float] = {}  # the seconds that each method took to get ready

    @abstractmethod
    def meet_originals(self) -> None:
        """The clean pass."""

    @abstractmethod
    def run_named(self, methods: Sequence[Method]) -> None:
        """Each gets every text, the whole query budget, and nothing that others have found."""

    @abstractmethod
    def run_cascade(self, methods: Sequence[Method]) -> None:
        """Each gets what is still undecided, and they share each text's queries."""

    @abstractmethod
    def by_delta(self) -> list[Accuracy]:
        """For each budget from 0."""

    @abstractmethod
    def under_any_attack(self) -> float:
        """The accuracy when attacks count that left the threat's space too."""

    def evaluations(self) -> dict[str, float]:
        return {}

    def shares(self, row: int) -> dict[str, float] | None:
        return None

    def warnings(self) -> list[str]:
        return []

    def record_originals(self, winners: list[int]) -> None:
        self.winners = winners
        self.evidence = {
            row: Evidence(self.data.texts[row], label, self.data.indices[row])
            for row, label in enumerate(self.labels)
            if winners[row] == label
        }

    def warm_up(self, method: Method) -> float:
        """Returns the time at which the method is ready."""
        if method.name not in self.warmed:
            began = time.perf_counter()
            self.executor.broadcast(_warm_up, method.maker())
            self.warmed[method.name] = time.perf_counter() - began
        return time.perf_counter()

    def _confusion(self, wrong: Callable[[Evidence], int | None]) -> Confusion:
        """When each text gets the class that `wrong` gives it, if any."""
        guesses = list(self.winners)
        for row, known in self.evidence.items():
            guesses[row] = guesses[row] if (winner := wrong(known)) is None else winner
        return Counter(zip(self.labels, (it if it >= 0 else None for it in guesses), strict=True))

    def record_attack(self, method: Method, result: MethodResult) -> None:
        name = method.name

        def wrong_class(known: Evidence) -> int | None:
            if name in known.successes:
                return known.successes[name].winner
            return known.witness_class if known.witness and result.scope != "all" else None

        own = [it.successes[name] for it in self.evidence.values() if name in it.successes]
        self.tolls[name] = Toll(self._confusion(wrong_class), sum(len(it.edits) for it in own))
        self.results[name] = replace(result, broken=len(own), own_candidates=not method.confined())

    def part(self) -> Part:
        return Part(
            size=len(self.labels),
            by_delta=self.by_delta(),
            any_attack=self.under_any_attack(),
            any_attack_confusion=self._confusion(_any_wrong_class),
            methods=self.results,
            tolls=self.tolls,
            evaluations=self.evaluations(),
        )

    def examples(self, names: Mapping[int, str] | None = None) -> list[Example]:
        """`names` are the data's for the model's classes."""
        context, data, examples = self.context, self.data, []
        called: dict[int, str | None] = {
            NO_PREDICTION: None,
            **dict(enumerate(context.model.labels)),
        }
        called.update(names or {})
        for row, (text, label) in enumerate(zip(data.texts, data.required_labels(), strict=True)):
            known = self.evidence.get(row)
            verdict, method = _verdict(known, context)
            edits, space_size = known.witness if known else None, context.threat.count(text)
            unattacked = known is not None and not known.attacked and space_size > 1
            attacks = {
                attack: {
                    "text": apply_edits(text, it.edits),
                    "prediction": called[it.winner],
                    "edits": len(it.edits),
                    "changes": list(it.edits),
                    "in_space": it.in_space,
                }
                for attack, it in (known.successes.items() if known else ())
            }
            examples.append(
                Example(
                    index=data.indices[row],
                    text=text,
                    label=label,
                    prediction=label if known else called[self.winners[row]],
                    verdict=verdict,
                    method=method,
                    witness=apply_edits(text, edits) if edits else None,
                    witness_prediction=called[known.witness_class] if known and edits else None,
                    edits=len(edits) if edits else None,
                    changes=list(edits) if edits else None,
                    safe_up_to=known.safe_up_to if known and not context.model.random else None,
                    reason=known.reason if known and verdict == "unknown" else None,
                    space_size=space_size,
                    queries=known.queries if known else 0,
                    truncated=context.model.truncates(text),
                    attacks=attacks,
                    shares=self.shares(row),
                    untried=unattacked and verdict == "unknown",
                )
            )
        return examples

"""What the audits of deterministic and random models share: timing a method, and its figures."""

import statistics
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace

from textward.base.progress import Progress
from textward.data.dataset import Dataset
from textward.evaluation.evidence import Evidence
from textward.evaluation.metrics import macro_f1, wilson_interval
from textward.evaluation.results import Accuracy, MethodResult
from textward.verifiers.executor import Executor
from textward.verifiers.method import Method, Setting


def _warm_up(setting: Setting, make: Callable[[Setting], Method]) -> None:
    make(setting).warm_up()


class Rounds(ABC):
    """Runs methods over the texts, and holds what they found."""

    def __init__(
        self,
        setting: Setting,
        data: Dataset,
        labels: list[int],
        executor: Executor,
        progress: Progress,
    ) -> None:
        self.setting, self.data, self.labels = setting, data, labels
        self.executor, self.progress = executor, progress
        self.winners: list[int] = []  # on the originals
        self.evidence: dict[int, Evidence] = {}  # by row, for those that the model gets right
        self.results: dict[str, MethodResult] = {}
        self.setup_seconds = 0.0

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
        began = time.perf_counter()
        self.executor.broadcast(_warm_up, method.maker())
        self.setup_seconds += time.perf_counter() - began
        return time.perf_counter()

    def f1_with(self, wrong: Callable[[Evidence], int | None]) -> float:
        """Macro-F1 when each text gets the class that `wrong` gives it, if any."""
        guesses = list(self.winners)
        for row, known in self.evidence.items():
            guesses[row] = guesses[row] if (winner := wrong(known)) is None else winner
        return macro_f1(
            list(map(str, self.labels)), [str(it) if it >= 0 else None for it in guesses]
        )

    def with_attack_figures(self, method: Method, result: MethodResult) -> MethodResult:
        def wrong_class(known: Evidence) -> int | None:
            if method.name in known.successes:
                return known.successes[method.name].winner
            return known.witness_class if known.witness and result.scope != "all" else None

        own = [
            it.successes[method.name]
            for it in self.evidence.values()
            if method.name in it.successes
        ]
        share = result.accuracy.get(str(self.setting.threat.delta))
        return replace(
            result,
            broken=len(own),
            own_candidates=not method.confined(),
            interval=None if share is None else wilson_interval(share, len(self.labels)),
            macro_f1=self.f1_with(wrong_class),
            success_rate=len(own) / result.examples if result.examples else None,
            mean_queries=result.queries / result.examples if result.examples else None,
            mean_edits=statistics.fmean(len(it.edits) for it in own) if own else None,
        )

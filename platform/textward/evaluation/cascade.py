"""Running methods over the texts: each on what is still undecided, or each on all."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from textward.base.progress import Progress
from textward.evaluation.evidence import Evidence, admit
from textward.evaluation.results import MethodResult
from textward.verifiers.executor import Executor
from textward.verifiers.method import Case, Finding, Method, Setting


def surviving(known: Sequence[Evidence | Finding], delta: int, proved: bool) -> list[int]:
    """For each budget from 0 to `delta`: how many are proved safe, or have no witness."""
    radii = [
        it.safe_up_to if proved else delta if it.witness is None else len(it.witness) - 1
        for it in known
    ]
    counts = np.bincount(np.array(radii, np.int64), minlength=delta + 1)
    return [int(count) for count in counts[::-1].cumsum()[::-1]]


def _warm_up(setting: Setting, method: type[Method]) -> None:
    method(setting).warm_up()


@dataclass
class Cascade:
    setting: Setting
    evidence: list[Evidence]
    total: int  # the misclassified texts too
    executor: Executor
    progress: Progress
    results: dict[str, MethodResult] = field(default_factory=dict)
    setup_seconds: float = 0.0

    def run_on_undecided(self, method: Method) -> None:
        """The methods share each text's queries."""
        delta, allowed = self.setting.threat.delta, self.setting.limits.max_queries
        open_ = [
            known
            for known in self.evidence
            if known.undecided(delta) or (method.finds_radius and known.radius_open)
        ]
        if open_:
            cases = [Case(it.text, it.label, allowed - it.queries, it.safe_up_to) for it in open_]
            self._run(method, open_, cases, alone=not self.results)

    def run_on_all(self, method: Method) -> None:
        """The method gets the whole query budget, and nothing that others have proved."""
        if obstacle := method.threat_obstacle():
            self.results[method.name] = MethodResult(method.role(), "all", {}, skipped=obstacle)
            return
        cases = [Case(it.text, it.label, self.setting.limits.max_queries) for it in self.evidence]
        self._run(method, self.evidence, cases, alone=True)

    def _run(self, method: Method, known: list[Evidence], cases: list[Case], alone: bool) -> None:
        delta, began = self.setting.threat.delta, time.perf_counter()
        self.executor.broadcast(_warm_up, type(method))
        ready = time.perf_counter()
        findings = method.run(cases, self.executor, self.progress)
        admit(method, known, findings)
        seconds = time.perf_counter() - ready
        self.setup_seconds += ready - began
        counts = surviving(findings if alone else self.evidence, delta, method.proves)
        self.results[method.name] = MethodResult(
            role=method.role(),
            scope="all" if alone else "undecided",
            accuracy={str(budget): counts[budget] / self.total for budget in range(1, delta + 1)},
            examples=len(cases),
            certified=sum(method.proves and found.safe_up_to == delta for found in findings),
            broken=sum(found.witness is not None for found in findings),
            seconds=seconds,
            queries=sum(found.queries for found in findings),
        )

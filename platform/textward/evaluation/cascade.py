"""Running methods on a deterministic model: each on what is still undecided, or each on all."""

import time
from collections.abc import Sequence

import numpy as np

from textward.evaluation.evidence import Evidence, admit, idle_cause
from textward.evaluation.results import Accuracy, MethodResult
from textward.evaluation.rounds import Rounds
from textward.methods.base import Case, Finding, Method
from textward.models.base import predictions

_ATTACK_SHARE = 4  # of a space that can be enumerated, an attack tries at most one in so many


def surviving(known: Sequence[Evidence | Finding], delta: int, proved: bool) -> list[int]:
    """For each budget from 0 to `delta`: how many are proved safe, or have no witness."""
    radii = [
        it.safe_up_to if proved else delta if it.witness is None else len(it.witness) - 1
        for it in known
    ]
    counts = np.bincount(np.array(radii, np.int64), minlength=delta + 1)
    return [int(count) for count in counts[::-1].cumsum()[::-1]]


class Cascade(Rounds):
    def meet_originals(self) -> None:
        self.record_originals(predictions(self.context.model.scores(self.data.texts)).tolist())

    def run_named(self, methods: Sequence[Method]) -> None:
        known, allowed = list(self.evidence.values()), self.context.limits.max_queries
        for method in methods:
            if obstacle := method.threat_obstacle():
                self.results[method.name] = MethodResult(method.role(), "all", {}, skipped=obstacle)
                continue
            cases = [Case(it.text, it.label, allowed, row=it.index) for it in known]
            self._run(method, known, cases, alone=True)

    def _allowance(self, method: Method, known: Evidence, enumerates: bool) -> int:
        """Attacks leave enumeration enough to decide the text, or to finish a smaller budget."""
        allowed = self.context.limits.max_queries
        left = allowed - known.queries
        if not (enumerates and method.spends_queries):
            return left
        space, budget = self.context.threat.space(known.text), known.safe_up_to

        def unproved(delta: int | None) -> int:
            return space.count(delta, beyond=known.safe_up_to, limit=max(left, 0) + 1)

        whole = unproved(len(known.witness) - 1 if known.witness else None)
        if whole <= left:
            return left if method.proves else min(left - whole, max(whole // _ATTACK_SHARE, 1))
        while unproved(budget + 1) <= (left if method.proves else min(left, allowed // 4)):
            budget += 1
        kept = unproved(budget)
        return kept if method.proves else left - kept

    def run_cascade(self, methods: Sequence[Method]) -> None:
        delta, evidence = self.context.threat.delta, list(self.evidence.values())
        enumerates = any(method.proves and method.spends_queries for method in methods)
        for method in methods:
            open_ = [
                known
                for known in evidence
                if known.undecided(delta) or (method.finds_radius() and known.radius_open)
            ]
            cases = [
                Case(
                    it.text,
                    it.label,
                    self._allowance(method, it, enumerates),
                    it.safe_up_to,
                    it.index,
                )
                for it in open_
            ]
            self._run(method, open_, cases, alone=not self.results)

    def _run(self, method: Method, known: list[Evidence], cases: list[Case], alone: bool) -> None:
        delta, findings, seconds = self.context.threat.delta, [], 0.0
        if cases:  # else it is recorded all the same, as another part may have texts for it
            ready = self.warm_up(method)
            findings = method.run(cases, self.executor, self.progress)
            admit(method, known, findings)
            seconds = time.perf_counter() - ready
        counts = surviving(
            findings if alone else list(self.evidence.values()), delta, method.proves
        )
        result = MethodResult(
            role=method.role(),
            scope="all" if alone else "undecided",
            accuracy={str(at): counts[at] / len(self.labels) for at in range(1, delta + 1)},
            examples=len(cases),
            certified=sum(method.proves and found.safe_up_to == delta for found in findings),
            broken=sum(found.witness is not None for found in findings),
            seconds=seconds,
            queries=sum(found.queries for found in findings),
            skipped=idle_cause(method, findings),
        )
        if method.proves:
            self.results[method.name] = result
        else:
            self.record_attack(method, result)

    def by_delta(self) -> list[Accuracy]:
        known, total = list(self.evidence.values()), len(self.labels)
        lower, upper = (surviving(known, self.context.threat.delta, it) for it in (True, False))
        return [
            Accuracy(len(known) / total, proved / total, unbroken / total)
            for proved, unbroken in zip(lower, upper, strict=True)
        ]

    def under_any_attack(self) -> float:
        intact = (it.witness is None and not it.successes for it in self.evidence.values())
        return sum(intact) / len(self.labels)

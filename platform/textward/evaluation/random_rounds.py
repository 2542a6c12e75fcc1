"""Auditing a random model: as the SIENA paper does, and against an attacker who adapts."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from textward.attacks.driver import Attack
from textward.attacks.eot import run_views
from textward.attacks.replay import Replay
from textward.attacks.search import View
from textward.evaluation.evidence import Success, idle_cause, searched, within_space
from textward.evaluation.judges import Jury
from textward.evaluation.results import Accuracy, MethodResult
from textward.evaluation.rounds import Rounds
from textward.methods.base import Case, Method
from textward.models.network import Wrapper
from textward.threats.space import Edits

PUBLISHED, AVERAGED, FROM_BASE = "as_published", "averaged", "from_base"

_POINT = 0.01
_LEAST_ANSWERS = 20  # where each draw is a forward pass, fewer draws buy at least so many answers


class Try(NamedTuple):
    """Where one attack ended on one example."""

    attack: str
    view: str
    edits: Edits
    member: Edits | None  # the same text as edits of the threat, if it lies in the space


Counts = Callable[[Try], bool]


class RandomRounds(Rounds):
    """Every attack runs on single noisy answers, on their mean, and on the base under a patch.

    The first is the figure as published. The adaptive attacker keeps the best text of the three.
    """

    adaptive = True

    def meet_originals(self) -> None:
        self._jury = jury = Jury(self.context, self.data, self.labels)
        rows = range(len(self.labels))
        jury.hear((row, ()) for row in rows)
        self.record_originals(
            [jury[r, ()].rival if jury[r, ()].wrong else self.labels[r] for r in rows]
        )
        self._tries: list[list[Try]] = [[] for _ in rows]
        # A text that is mostly wrong is attacked too: its right draws count in the accuracy.
        self._open = [row for row in rows if jury[row, ()].share > 0]

    def _views(self, allowed: int) -> dict[str, View]:
        model, draws = self.context.model, self.context.limits.draws
        if model.passes(draws) > 1:
            draws = max(2, min(draws, allowed // (2 * _LEAST_ANSWERS)))
        views = {PUBLISHED: View(), AVERAGED: View(draws)}
        views |= {FROM_BASE: View(on_base=True)} if isinstance(model, Wrapper) else {}
        return views if self.adaptive else {PUBLISHED: View()}

    def _run(self, method: Method, allowed: int, settled: set[tuple[int, str]] | None) -> None:
        assert isinstance(method, Attack), "no other method serves a random model"
        views, ready, spent = self._views(allowed), self.warm_up(method), 0
        texts, each, skipped = self.data.texts, allowed // len(views), settled or set()
        cases = {
            r: Case(texts[r], self.labels[r], each, row=self.data.indices[r]) for r in self._open
        }
        wanted = {
            view: [None if (row, name) in skipped else case for row, case in cases.items()]
            for name, view in views.items()
        }
        findings = run_views(method, wanted, self.executor, self.progress)
        for name, view in views.items():
            for row, found in zip(cases, findings[view], strict=True):
                if found is None:
                    continue
                spent += found.queries
                if known := self.evidence.get(row):
                    known.queries += found.queries
                    known.attacked |= searched(method, found)
                    known.reason = "the model is random, so it has no certificate"
                if found.last_try:
                    member = within_space(method, texts[row], found.last_try)
                    self._tries[row].append(Try(method.name, name, found.last_try, member))
                if settled is not None and found.witness is not None:
                    settled.add((row, name))
        self._jury.hear((row, it.edits) for row in self._open for it in self._tries[row])
        self._record(method, time.perf_counter() - ready, spent, alone=settled is None)
        idle = idle_cause(method, [it for found in findings.values() for it in found if it])
        self.results[method.name] = replace(self.results[method.name], skipped=idle)

    def run_named(self, methods: Sequence[Method]) -> None:
        for method in methods:
            self._run(method, self.context.limits.max_queries, None)

    def run_cascade(self, methods: Sequence[Method]) -> None:
        settled: set[tuple[int, str]] = set()
        for method in methods:
            self._run(method, self.context.limits.max_queries // len(methods), settled)

    def _worst(self, row: int, counts: Counts) -> Try | None:
        """The attacker's final text, or None where the original serves as well."""
        jury = self._jury
        tries = [it for it in self._tries[row] if counts(it)]
        worst = min(
            tries, key=lambda it: (jury[row, it.edits].for_choosing, len(it.edits)), default=None
        )
        return (
            worst
            if worst and jury[row, worst.edits].for_choosing < jury[row, ()].for_choosing
            else None
        )

    def _share(self, row: int, counts: Counts) -> float:
        worst = self._worst(row, counts)
        return self._jury[row, worst.edits if worst else ()].share

    def _accuracy(self, counts: Counts) -> float:
        """Fresh draws can favour an attacked text by chance, but an attack never helps a model."""
        rows = range(len(self.labels))
        clean = statistics.fmean(self._jury[row, ()].share for row in rows)
        return min(clean, statistics.fmean(self._share(row, counts) for row in rows))

    def _curve(self, counts: Counts, size: Callable[[Try], int]) -> list[float]:
        """For each budget from 0: the lower of the two evaluations."""
        sizes = {0, *(size(it) for tries in self._tries for it in tries if counts(it))}

        def at(budget: int) -> float:
            return min(self._both(lambda it: counts(it) and size(it) <= budget).values())

        budgets = range(self.context.threat.delta + 1)
        return list(accumulate((at(it) if it in sizes else 1.0 for it in budgets), min))

    def _both(self, counts: Counts) -> dict[str, float]:
        published = {PUBLISHED: self._accuracy(lambda it: it.view == PUBLISHED and counts(it))}
        return published | ({"adaptive": self._accuracy(counts)} if self.adaptive else {})

    def _record(self, method: Method, seconds: float, queries: int, alone: bool) -> None:
        def own(it: Try) -> bool:
            return it.attack == method.name

        for row, known in self.evidence.items():
            if (worst := self._worst(row, own)) and (judged := self._jury[row, worst.edits]).wrong:
                known.successes[method.name] = Success(
                    worst.edits, judged.rival, bool(worst.member)
                )
        counts = own if alone else lambda it: True
        curve = self._curve(counts, lambda it: len(it.edits))
        result = MethodResult(
            role="attack",
            scope="all" if alone or not self.results else "undecided",
            accuracy={str(budget): share for budget, share in enumerate(curve) if budget},
            examples=len(self.evidence),
            seconds=seconds,
            queries=queries,
            evaluations=self._both(counts),
        )
        self._choose_witnesses()
        self.record_attack(method, result)

    def _choose_witnesses(self) -> None:
        for row, known in self.evidence.items():
            worst = self._worst(row, _in_space)
            broken = worst and self._jury[row, worst.edits].wrong
            known.witness, known.finder = (
                (worst.member, worst.attack) if worst and broken else (None, None)
            )
            if worst and broken:
                known.witness_class = self._jury[row, worst.edits].rival

    def by_delta(self) -> list[Accuracy]:
        curve = self._curve(_in_space, lambda it: len(it.member or ()))
        return [Accuracy(curve[0], 0.0, share) for share in curve]

    def under_any_attack(self) -> float:
        return min(self.by_delta()[-1].upper, *self._both(lambda it: True).values())

    def evaluations(self) -> dict[str, float]:
        return self._both(_in_space)

    def shares(self, row: int) -> dict[str, float]:
        return {
            "clean": self._jury[row, ()].share,
            "attacked": self._share(row, _in_space),
            "searched": self._share(row, lambda it: _in_space(it) and it.attack != Replay.name),
            "any_attack": self._share(row, lambda it: it.attack != Replay.name),
        }

    def warnings(self) -> list[str]:
        """The signs that noise hides the way to a witness, rather than removing it."""
        warnings = []
        for name in filter(Replay.name.__ne__, self.results):

            def under(view: str, most: int = self.context.threat.delta, name: str = name) -> float:
                return self._accuracy(
                    lambda it: (it.attack, it.view) == (name, view) and len(it.edits) <= most
                )

            published, carried = under(PUBLISHED), under(FROM_BASE)
            if carried < published - _POINT:
                warnings.append(
                    f"Masked gradients: {name} leaves {published:.1%} when it attacks this model "
                    f"as published, but {carried:.1%} with texts crafted on its base. "
                    "Go by the adaptive figure."
                )
            stalls = under(PUBLISHED, 1) - published < _POINT
            if self.context.threat.delta > 1 and stalls and under(AVERAGED) < published - _POINT:
                warnings.append(
                    f"Masked gradients: more edits do not help {name} as published "
                    f"({published:.1%}), though an adaptive search gets further. "
                    "Go by the adaptive figure."
                )
        return warnings


def _in_space(it: Try) -> bool:
    return it.member is not None

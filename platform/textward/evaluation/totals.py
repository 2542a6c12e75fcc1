"""The figures of an audit, added up from its parts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any

from textward.evaluation.metrics import Confusion, macro_f1, wilson_interval
from textward.evaluation.results import Accuracy, MethodResult

_COUNTS = ("examples", "certified", "broken", "seconds", "queries")


@dataclass(frozen=True)
class Toll:
    """What an attack did to the predictions."""

    confusion: Confusion
    edits: int  # in all its fooling texts


@dataclass(frozen=True)
class Part:
    """The figures of some consecutive texts. Every part has the same methods."""

    size: int
    by_delta: list[Accuracy]
    any_attack: float
    any_attack_confusion: Confusion
    methods: dict[str, MethodResult]
    tolls: dict[str, Toll]
    evaluations: dict[str, float]


def _sum(confusions: Sequence[Confusion]) -> Confusion:
    return sum(confusions, Counter())


class Totals:
    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = parts
        self._size = sum(part.size for part in parts)

    def _pooled(self, shares: Sequence[float]) -> float:
        """Only a deterministic model has several parts, and its shares stand for whole counts."""
        if len(shares) == 1:
            return shares[0]
        counts = (round(it * part.size) for it, part in zip(shares, self._parts, strict=True))
        return sum(counts) / self._size

    def by_delta(self) -> list[Accuracy]:
        return [
            Accuracy(*map(self._pooled, zip(*map(astuple, points), strict=True)))
            for points in zip(*(part.by_delta for part in self._parts), strict=True)
        ]

    def any_attack(self) -> float:
        return self._pooled([part.any_attack for part in self._parts])

    def any_attack_f1(self) -> float:
        return macro_f1(_sum([part.any_attack_confusion for part in self._parts]))

    def _method(self, name: str) -> MethodResult:
        pieces = [part.methods[name] for part in self._parts]
        accuracy = {
            at: self._pooled([it.accuracy[at] for it in pieces]) for at in pieces[0].accuracy
        }
        counts: dict[str, Any] = {key: sum(getattr(it, key) for it in pieces) for key in _COUNTS}
        causes = [it.skipped for it in pieces if it.examples or it.skipped]
        if causes and all(causes):
            return replace(pieces[0], accuracy={}, evaluations={}, skipped=causes[0], **counts)
        whole = replace(pieces[0], accuracy=accuracy, skipped=None, **counts)
        if name not in self._parts[0].tolls:
            return whole
        tolls, shares = [part.tolls[name] for part in self._parts], list(accuracy.values())
        return replace(
            whole,
            interval=wilson_interval(shares[-1], self._size) if shares else None,
            macro_f1=macro_f1(_sum([toll.confusion for toll in tolls])),
            success_rate=whole.broken / whole.examples if whole.examples else None,
            mean_queries=whole.queries / whole.examples if whole.examples else None,
            mean_edits=sum(toll.edits for toll in tolls) / whole.broken if whole.broken else None,
        )

    def methods(self) -> dict[str, MethodResult]:
        return {name: self._method(name) for name in self._parts[0].methods}

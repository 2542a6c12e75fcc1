"""Comparing an audit with a baseline, example by example."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from textward.base.arrays import Floats
from textward.base.errors import InputError
from textward.evaluation.results import AuditResult, Example
from textward.spec.suite import Thresholds

FORMAT = 1

_RESAMPLES = 20_000
_ROUNDING = 1e-9  # a drop of exactly the threshold passes
_STANDING = {
    "clean": ("broken", "unknown", "certified"),
    "lower": ("certified",),
    "upper": ("unknown", "certified"),
}
# Those that name files are left out: a path differs from one machine to the next.
PINNED_LIMITS = (
    *("methods", "max_queries", "max_states", "max_candidates"),
    *("beam_width", "draws", "transfer_with"),
)


@dataclass(frozen=True)
class Comparison:
    """One figure, then and now."""

    baseline: float
    now: float
    floor: float
    max_drop: float
    p_value: float  # of so large a drop by chance, in the paired test
    failure: str | None


@dataclass(frozen=True, repr=False)
class CheckResult:
    suite: str
    figures: dict[str, Comparison]  # "clean", "lower" and "upper"
    flaws: list[str]  # what makes the figures meaningless
    newly_broken: list[Example]  # right under attack in the baseline, and no longer
    same_model: bool
    audit: AuditResult

    @property
    def passed(self) -> bool:
        return not self.flaws and not any(it.failure for it in self.figures.values())

    def __repr__(self) -> str:
        return f"CheckResult({self.suite}, passed={self.passed})"

    def summary(self) -> dict[str, Any]:
        """The content of check.json."""
        return {
            "format": FORMAT,
            "suite": self.suite,
            "passed": self.passed,
            "same_model": self.same_model,
            "figures": {name: asdict(it) for name, it in self.figures.items()},
            "flaws": self.flaws,
            "newly_broken": [vars(row) for row in self.newly_broken],
        }


def require_same_suite(
    baseline: AuditResult, data: str, threat: str, limits: dict[str, Any]
) -> None:
    """`data` and `threat` are fingerprints. A weaker audit would hide a weaker model."""
    now = {"data": data, "threat": threat} | {f"audit.{key}": limits[key] for key in PINNED_LIMITS}
    then = baseline.fingerprints | {f"audit.{key}": it for key, it in baseline.limits.items()}
    if changed := [key for key, value in now.items() if then.get(key) != value]:
        raise InputError(
            f"The baseline was made with another {changed[0]}, so its figures do not compare. "
            "Restore the suite, or make a new baseline with --update-baseline."
        )


def _outcomes(result: AuditResult, figure: str) -> Floats:
    """Each example's part in a figure, for the paired test.

    Replayed witnesses are left out for a random model: they give today's audit the finds of two
    searches, and an unchanged model would always look weaker.
    """
    if not result.random or figure == "lower":
        return np.array([row.verdict in _STANDING[figure] for row in result.rows], float)
    key = "clean" if figure == "clean" else "searched"
    return np.array([(row.shares or {})[key] for row in result.rows])


def paired_p_value(drops: Floats) -> float:
    """One-sided, by flipping the signs of the differences at random."""
    drops, rng, reached = drops[drops != 0], np.random.default_rng(0), 0
    for _ in range(20):  # in parts, to bound the memory
        signs = rng.integers(0, 2, (_RESAMPLES // 20, len(drops)), np.int8) * 2 - 1
        reached += int((signs @ drops >= drops.sum() - _ROUNDING).sum())
    return (reached + 1) / (_RESAMPLES + 1)


def _flaws(result: AuditResult) -> list[str]:
    flaws = ["The model predicts one class for every text."] * result.constant
    untouched = result.delta > 0 and result.space_size["largest"] == 1
    return flaws + ["The threat allows no edit in any text."] * untouched


def compare(
    suite: str, result: AuditResult, baseline: AuditResult, thresholds: Thresholds
) -> CheckResult:
    figures, noisy = {}, result.random or baseline.random
    for figure, limits in thresholds.by_figure().items():
        then, now = getattr(baseline.accuracy, figure), getattr(result.accuracy, figure)
        p_value = paired_p_value(_outcomes(baseline, figure) - _outcomes(result, figure))
        by_chance = noisy and figure != "lower" and p_value > thresholds.significance
        failure = None
        if now < limits.floor - _ROUNDING:
            failure = f"{now:.1%} is below the floor of {limits.floor:.1%}"
        elif then - now > limits.max_drop + _ROUNDING and not by_chance:
            failure = f"it fell from {then:.1%} to {now:.1%}, past max_drop ({limits.max_drop:g})"
        figures[figure] = Comparison(then, now, limits.floor, limits.max_drop, p_value, failure)
    lost = [
        row
        for row, before in zip(result.rows, baseline.rows, strict=True)
        if before.verdict in _STANDING["upper"] and row.verdict not in _STANDING["upper"]
    ]
    same = result.fingerprints["model"] == baseline.fingerprints["model"]
    return CheckResult(suite, figures, _flaws(result), lost, same, result)

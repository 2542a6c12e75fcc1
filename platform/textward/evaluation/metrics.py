"""Intervals, F1, and the signs that a figure means less than it seems to."""

import math
from collections import Counter
from collections.abc import Sequence

from textward.evaluation.results import Example, MethodResult

_Z95 = 1.959964


def wilson_interval(share: float, total: int) -> tuple[float, float]:
    """The 95% Wilson score interval."""
    pull = _Z95**2 / total
    centre = (share + pull / 2) / (1 + pull)
    radius = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return max(0.0, min(share, centre - radius)), min(1.0, max(share, centre + radius))


def macro_f1(labels: Sequence[str], predicted: Sequence[str | None]) -> float:
    """The mean over the classes that occur as a label or as a prediction."""
    hits = Counter(label for label, guess in zip(labels, predicted, strict=True) if label == guess)
    mentions = Counter([*labels, *filter(None, predicted)])
    return sum(2 * hits[name] / count for name, count in mentions.items()) / len(mentions)


def is_constant(rows: Sequence[Example]) -> bool:
    return len({row.prediction for row in rows}) == 1 and len({row.label for row in rows}) > 1


def warnings_for(rows: Sequence[Example], methods: dict[str, MethodResult]) -> list[str]:
    total, warnings = len(rows), []
    favourite, count = Counter(row.prediction for row in rows).most_common(1)[0]
    deserved = sum(row.label == favourite for row in rows)
    if is_constant(rows) or (count >= 0.98 * total and deserved <= 0.9 * total and total > 1):
        warnings.append(
            f"The model predicts {favourite!r} for {count} of {total} texts. A constant model is "
            "robust without being useful: check its training."
        )
    if (fixed := sum(row.space_size == 1 for row in rows)) > total / 2:
        warnings.append(
            f"The threat allows no edit in {fixed} of {total} texts, so their robustness is "
            "trivial. Check that the table fits the data."
        )
    if truncated := sum(row.truncated for row in rows):
        warnings.append(
            f"{truncated} of {total} texts are longer than the model reads. "
            "Their verdicts concern the model as it is, truncation included."
        )
    if failed := sum(row.prediction is None for row in rows):
        warnings.append(
            f"{failed} texts got scores that are not finite, and count as misclassified."
        )
    warnings += [f"{name} did not run: {it.skipped}." for name, it in methods.items() if it.skipped]
    reasons = Counter(row.reason for row in rows if row.verdict == "unknown")
    warnings += [
        f"{count} texts are unknown, and count as robust in the upper figure only ({reason})."
        for reason, count in reasons.most_common()
    ]
    return warnings

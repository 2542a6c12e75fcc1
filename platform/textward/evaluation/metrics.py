"""Intervals and F1."""

import math
from collections import Counter

_Z95 = 1.959964

Confusion = Counter[tuple[object, object]]  # (label, prediction); None is no prediction


def wilson_interval(share: float, total: int) -> tuple[float, float]:
    """The 95% Wilson score interval."""
    pull = _Z95**2 / total
    centre = (share + pull / 2) / (1 + pull)
    radius = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return max(0.0, min(share, centre - radius)), min(1.0, max(share, centre + radius))


def macro_f1(confusion: Confusion) -> float:
    """The mean over the classes that occur as a label or as a prediction."""
    mentions = Counter[object]()
    for pair, count in confusion.items():
        for name in pair:
            mentions[name] += count
    del mentions[None]
    return math.fsum(2 * confusion[it, it] / count for it, count in mentions.items()) / len(
        mentions
    )

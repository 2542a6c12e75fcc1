"""The table of paired tests between the models of a comparison."""

import warnings
from itertools import combinations

import numpy as np

from textward.base.arrays import Floats
from textward.evaluation.paired import holm, outcomes, two_sided_p_value
from textward.reports.comparison import Group
from textward.reports.exports import Table
from textward.reports.tables import BOUNDS

_LEVEL = 0.05


def _p_value(one: Floats, other: Floats) -> float:
    """From outcomes as [seed, text]. A difference must stand out from the seeds' spread too."""
    from scipy.stats import ttest_ind  # it takes half a second

    over_texts = two_sided_p_value(one.mean(0) - other.mean(0))
    if min(len(one), len(other)) < 2:
        return over_texts
    with warnings.catch_warnings(action="ignore"):  # equal seeds have no spread
        over_seeds = ttest_ind(one.mean(1), other.mean(1), equal_var=False).pvalue
    return float(np.fmax(over_texts, over_seeds))


def _shown(p_value: float) -> str:
    return f"{p_value:.3f}" if p_value >= 0.001 else "<0.001"


def paired_tests(group: Group) -> Table:
    """Every pair of a ranked group, on the figure that ranks it, with Holm's correction."""
    figure, entries = group.ranked_by or "upper", group.entries
    # Without labels, the rows that are protected depend on the model, and cannot be paired.
    paired = not (
        entries[0].result.limits.get("unlabelled") and entries[0].result.limits["protect"]
    )
    models = [
        (entry.label, np.stack([outcomes(it, figure) for it in entry.seeds or [entry.result]]))
        for entry in (entries if group.ranked_by and paired and len(entries) > 1 else ())
    ]
    pairs = list(combinations(models, 2))
    p_values = [_p_value(one, other) for (_, one), (_, other) in pairs]
    rows = [
        [
            *(name, rival, f"{100 * (one.mean() - other.mean()):.1f}"),
            *(_shown(p_value), _shown(adjusted), "yes" if adjusted <= _LEVEL else "no"),
        ]
        for ((name, one), (rival, other)), p_value, adjusted in zip(
            pairs, p_values, holm(p_values), strict=True
        )
    ]
    lead = f"lead in {BOUNDS[figure]} points"
    return Table(["model", "against", lead, "p", "p (Holm)", f"differs at {_LEVEL}"], rows)

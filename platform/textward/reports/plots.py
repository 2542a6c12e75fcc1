"""Plots, as SVG for a page."""

import io
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from textward.evaluation.results import Accuracy
from textward.reports.text import visible

_INK = "#010203"  # stands for the page's text colour, so that a plot suits light and dark
COLOURS = ("#8c8c8c", "#e69f00", "#cc79a7", "#3b9ddd", "#00a87b", "#d55e00", "#8f7ee6", "#a6a11c")
_MARKERS = "osD^v"
_INKED = ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color")
_STYLE: Any = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.alpha": 0.12,
    **dict.fromkeys([*_INKED, "grid.color"], _INK),
}


@contextmanager
def drawing(width: float, height: float) -> Iterator[Figure]:
    """A figure in the house style, in which users' text is never read as mathematics."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a browser draws the text in its own fonts
        yield Figure(figsize=(width, height), layout="constrained")


def robustness_plot(curves: Mapping[str, Mapping[str, Accuracy]]) -> str:
    """Robust accuracy against δ: a line for what is proved, a band up to what attacks leave."""
    with drawing(7.5, 4) as figure:
        axes, lines = figure.subplots(), []
        for at, points in enumerate(curves.values()):
            deltas = [int(delta) for delta in points]
            lower = [100 * point.lower for point in points.values()]
            upper = [100 * point.upper for point in points.values()]
            colour = COLOURS[at % len(COLOURS) if len(curves) > 1 else 3]
            lines += axes.plot(deltas, lower, color=colour, marker=_MARKERS[at % len(_MARKERS)])
            axes.fill_between(deltas, lower, upper, color=colour, alpha=0.2, linewidth=0)
        axes.set(xlabel="δ (edits allowed)", ylabel="robust accuracy (%)", ylim=(0, 100))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        names = [visible(name)[:40] for name in curves]
        figure.legend(lines, names, loc="outside right upper", frameon=False)
        svg = io.StringIO()
        figure.savefig(
            svg, format="svg", transparent=True, metadata={"Creator": None, "Date": None}
        )
    return "<svg" + svg.getvalue().partition("<svg")[2].replace(_INK, "currentColor")

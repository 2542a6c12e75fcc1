"""Array types, and texts laid end to end."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]


def offsets(lengths: Sequence[int] | Ints) -> Ints:
    """Where each of several runs starts when they lie end to end, and where the last ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def split_by(values: NDArray[Any], lengths: Sequence[int]) -> list[NDArray[Any]]:
    """The runs that lie end to end in `values`."""
    return np.split(values, offsets(lengths)[1:-1])


def compact(values: Ints) -> tuple[Ints, Ints]:
    """The distinct values in order, 0 always among them, and each value's place in that list."""
    seen = np.zeros(int(values.max(initial=0)) + 1, np.bool_)
    seen[0] = True
    seen[values] = True
    distinct = np.flatnonzero(seen)
    place = np.empty(len(seen), np.int64)
    place[distinct] = np.arange(len(distinct))
    return distinct, place[values]

"""Array types, and the one way in which loops are compiled."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile a loop. Sums may be reordered, so that they vectorise, but NaN stays NaN."""
    return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A helper of kernels. It may not allocate, which spares it the counting of references."""
    options: dict[str, Any] = _OPTIONS | {"forceinline": True, "_nrt": False}
    return cast(Function, numba.njit(**options)(function))


@inlined
def signed(value: Any) -> int:
    """In a kernel, int() keeps an unsigned type, and mixing that with a signed one gives floats."""
    return int(np.int64(value))


def offsets(lengths: Sequence[int] | Ints) -> Ints:
    """Where each of several runs starts when they lie end to end, and where the last ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def compact(values: Ints) -> tuple[Ints, Ints]:
    """The distinct values in order, 0 always among them, and each value's place in that list."""
    seen = np.zeros(int(values.max(initial=0)) + 1, np.bool_)
    seen[0] = True
    seen[values] = True
    distinct = np.flatnonzero(seen)
    place = np.empty(len(seen), np.int64)
    place[distinct] = np.arange(len(distinct))
    return distinct, place[values]

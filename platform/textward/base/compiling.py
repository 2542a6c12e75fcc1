"""The one way in which loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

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

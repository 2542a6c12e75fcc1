"""The numba decorators that compile textward's inner loops."""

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
    """Compile a helper to be inlined in kernels. It must not allocate arrays."""
    options: dict[str, Any] = _OPTIONS | {"forceinline": True, "_nrt": False}
    return cast(Function, numba.njit(**options)(function))


@inlined
def signed(value: Any) -> int:
    """Cast to a signed integer in a kernel, where mixing signed and unsigned gives floats."""
    return int(np.int64(value))

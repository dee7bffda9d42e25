"""Inner loops whose sums may be reordered, which lets the compiler use vector instructions."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def vectorised(function: Function) -> Function:
    """Call the result from a `kernel` of the same module, which caches it. It must meet no NaN."""
    return cast(
        Function, numba.njit(fastmath=True, error_model="numpy", forceinline=True)(function)
    )

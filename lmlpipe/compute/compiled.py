"""Compile hot loops with numba, and keep the machine code between jobs."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first call; the result releases the GIL and divides by zero as numpy does.

    numba's cache notices changes only in the kernel's own file, so a kernel must not call a
    kernel, or read a constant, from another module.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    # With a read-only install and home there is nowhere to cache, so each job compiles.
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
    return cast(Function, compiled)

"""Compile hot loops with numba, and keep the machine code between jobs."""

import contextlib
import hashlib
import inspect
import pickle
import sys
import uuid
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.serialize import dumps

Function = TypeVar("Function", bound=Callable[..., Any])
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first call; the result releases the GIL and divides by zero as numpy does.

    The cache notices changes only in the kernel's own file, so a kernel must not call a
    kernel, or read a constant, from another module.
    """
    compiled: Any = numba.njit(**OPTIONS)(function)
    # With a read-only install and home there is nowhere to cache, so each job compiles.
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
        compiled._cache._cache_file = _CodeFiles(Path(compiled._cache.cache_path), function)
    return cast(Function, compiled)


def inner_kernel(function: Function) -> Function:
    """A kernel that only kernels may call. With no wrapper for Python, it compiles much sooner."""
    options: dict[str, Any] = OPTIONS | {"no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


def vectorised(function: Function) -> Function:
    """An `inner_kernel` whose sums may be reordered for vector instructions. Give it no NaN.

    It counts no references to arrays, so it must neither make nor return one.
    """
    options: dict[str, Any] = {"no_cpython_wrapper": True, "fastmath": True, "forceinline": True}
    return cast(Function, numba.njit(**(OPTIONS | options), _nrt=False)(function))


class _CodeFiles:
    """A file for each source and signature, which is whole or absent.

    numba's own store writes an index first and reuses its data files' names, so that after a
    failed write the index points at the code of another source or signature.
    """

    def __init__(self, folder: Path, function: Callable[..., Any]) -> None:
        self._folder, self._source = folder, Path(inspect.getfile(function))
        self._name = f"{self._source.stem}.{function.__qualname__}"
        self._version = _source_digest(self._source)

    def load(self, key: Any) -> Any:
        try:
            stored = self._path(key).read_bytes()
        except OSError:
            return None
        checksum, code = stored[:32], stored[32:]
        return pickle.loads(code) if hashlib.sha256(code).digest() == checksum else None

    def save(self, key: Any, data: Any) -> None:
        code, staged = dumps(data), self._folder / f"{uuid.uuid4().hex}.tmp"
        # A full disk costs only the time to compile again.
        with contextlib.suppress(OSError):
            try:
                staged.write_bytes(hashlib.sha256(code).digest() + code)
                staged.replace(self._path(key))
            finally:
                staged.unlink(missing_ok=True)

    def _path(self, key: Any) -> Path:
        about = repr((self._version, key, numba.__version__, sys.version))
        return self._folder / f"{self._name}.{hashlib.sha256(about.encode()).hexdigest()[:24]}.nbc"


@cache
def _source_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()

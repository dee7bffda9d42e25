"""Compile hot loops with numba, and keep the machine code between jobs."""

import contextlib
import hashlib
import inspect
import pickle
import sys
import uuid
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.core.serialize import dumps

from lmlpipe.compute import compiler, intrinsics
from lmlpipe.compute.turns import turn_to_compile

Function = TypeVar("Function", bound=Callable[..., Any])
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
OPTIONS |= {"_nrt": False, "pipeline_class": compiler.Compiler}


def kernel(function: Function) -> Function:
    """Compile on first call; the result releases the GIL and divides by zero as numpy does.

    It counts no references to arrays, so it returns none, and makes them only with `scratch`.
    The cache notices changes only in the kernel's own file and in `intrinsics`, so a kernel must
    not call a kernel, or read a constant, from another module.
    """
    compiled: Any = numba.njit(**OPTIONS)(function)
    compiled._compiler.compile = partial(
        compiler.compile_kernel, compiled._compiler.compile, compiled.targetctx
    )
    # With a read-only install and home there is nowhere to cache, so each job compiles.
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
        compiled._cache._cache_file = _CodeFiles(Path(compiled._cache.cache_path), function)
        # numba would first start its whole compiler, which machine code does not need.
        compiled._cache.load_overload = compiled._cache._load_overload
        compiled.compile = partial(_load_or_compile, compiled, compiled.compile)
    return cast(Function, compiled)


def inner_kernel(function: Function) -> Function:
    """A kernel that only kernels may call. With no wrapper for Python, it compiles much sooner."""
    options: dict[str, Any] = OPTIONS | {"no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


def vectorised(function: Function) -> Function:
    """An `inner_kernel` whose sums may be reordered for vector instructions. Give it no NaN."""
    options: dict[str, Any] = {"no_cpython_wrapper": True, "fastmath": True, "forceinline": True}
    return cast(Function, numba.njit(**(OPTIONS | options))(function))


def is_cached(compiled: Any, types: tuple[Any, ...]) -> bool:
    """Whether a kernel's code for these argument types is on disk."""
    cache = compiled._cache
    return bool(
        cache._cache_file.path(cache._index_key(types, compiled.targetctx.codegen())).exists()
    )


def _load_or_compile(compiled: Any, load_or_compile: Callable[[Any], Any], types: Any) -> Any:
    """If another process of the run is compiling the kernel, wait for its code."""
    with global_compiler_lock:
        if tuple(types) in compiled.overloads or is_cached(compiled, types):
            return load_or_compile(types)
        with turn_to_compile(f"{compiled.__module__}.{compiled.__name__}"):
            return load_or_compile(types)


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
            stored = self.path(key).read_bytes()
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
                staged.replace(self.path(key))
            finally:
                staged.unlink(missing_ok=True)

    def path(self, key: Any) -> Path:
        sources = __file__, compiler.__file__, intrinsics.__file__
        shared = [_source_digest(Path(it)) for it in sources]
        about = repr((self._version, shared, key, numba.__version__, sys.version))
        return self._folder / f"{self._name}.{hashlib.sha256(about.encode()).hexdigest()[:24]}.nbc"


@cache
def _source_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()

"""Compile the kernels of a usual run before its jobs ask for them.

usual_kernels.txt has a line for each, in the order of first use, with the types of its arguments.
`python -m benchmarks.list_kernels` writes it. A line that is out of date costs only time.
"""

import contextlib
import json
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from numba import types

from lmlpipe.compute.compiled import is_cached
from lmlpipe.compute.turns import is_taken

USUAL_KERNELS = Path(__file__).with_name("usual_kernels.txt")


def compile_usual_kernels() -> None:
    # From the last, as the jobs themselves begin with the first.
    for line in reversed(USUAL_KERNELS.read_text("utf-8").splitlines()):
        # A fault here is the job's to report, when it calls the kernel itself.
        with contextlib.suppress(Exception):
            kernel, arguments = read_line(line)
            if not (is_taken(line.split()[0]) or is_cached(kernel, arguments)):
                kernel.compile(arguments)


def write_line(kernel: str, arguments: tuple[Any, ...]) -> str:
    return f"{kernel} {json.dumps(list(map(_described, arguments)))}"


def read_line(line: str) -> tuple[Any, tuple[Any, ...]]:
    name, arguments = line.split(maxsplit=1)
    return resolve_name(name), tuple(map(_type, json.loads(arguments)))


def _described(kind: Any) -> Any:
    if isinstance(kind, types.Array):
        return f"{kind.dtype} {kind.ndim} {kind.layout} {'rw' if kind.mutable else 'r'}"
    if isinstance(kind, types.NamedTuple | types.NamedUniTuple):
        named = kind.instance_class
        return {f"{named.__module__}.{named.__name__}": list(map(_described, kind.types))}
    return (
        list(map(_described, kind.types))
        if isinstance(kind, types.Tuple | types.UniTuple)
        else str(kind)
    )


def _type(described: Any) -> Any:
    if isinstance(described, dict):
        ((name, fields),) = described.items()
        return types.BaseTuple.from_types(list(map(_type, fields)), resolve_name(name))
    if isinstance(described, list):
        return types.BaseTuple.from_types(list(map(_type, described)))
    name, *array = described.split()
    scalar = types.boolean if name == "bool" else getattr(types, name)
    return types.Array(scalar, int(array[0]), array[1], array[2] == "r") if array else scalar

"""The array types that annotations use, and arrays for compiled loops."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Integers = NDArray[np.int64]
Counts = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
# Rows of a structured array.
Records = NDArray[np.void]
# Packed genotypes, or masks of samples.
Words = NDArray[np.uint64]
# The bytes of a cache line.
LINE = 64


def row_sums(values: NDArray[Any]) -> Integers:
    """Of (k, few) counts or flags. numpy's `sum` is ten times slower along so short an axis."""
    return np.asarray(sum(values.T, np.zeros(len(values), np.int64)))


def aligned(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """An empty array that starts on a cache line. A vector that straddles two takes two loads."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + LINE, np.uint8)
    start = -memory.ctypes.data % LINE
    return memory[start : start + size].view(dtype).reshape(shape)

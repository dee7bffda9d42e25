"""Between Arrow and numpy without importing pandas, as pyarrow's own conversions do (0.45 s)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def to_arrow(values: NDArray[Any]) -> pa.Array:
    """(n,) numbers or booleans as an Arrow array."""
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    buffer = pa.py_buffer(np.ascontiguousarray(data))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def to_numpy(column: Any) -> NDArray[Any]:
    """A column of numbers or booleans with no nulls, as an (n,) array that may be read-only."""
    if not isinstance(column, pa.Array | pa.ChunkedArray):
        return np.asarray(column)
    column = one_array(column)
    if pa.types.is_boolean(column.type):
        return np.from_dlpack(column.cast(pa.uint8())).view(bool)
    return np.from_dlpack(column)


def one_array(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    if column.num_chunks == 1:
        return column.chunk(0)
    return pa.concat_arrays(column.chunks or [pa.nulls(0, column.type)])


def text_array(texts: Sequence[str | None]) -> pa.Array:
    encoded = [item.encode() if item else b"" for item in texts]
    offsets = np.zeros(len(texts) + 1, dtype=np.int32)
    np.cumsum(np.fromiter(map(len, encoded), np.int32, len(texts)), out=offsets[1:])
    valid = np.packbits(np.array([item is not None for item in texts], bool), bitorder="little")
    buffers = [valid, offsets, b"".join(encoded)]
    return pa.Array.from_buffers(pa.string(), len(texts), list(map(pa.py_buffer, buffers)))


def text(value: str) -> pa.Scalar:
    """A string as an argument of a pyarrow.compute function."""
    return text_array([value])[0]

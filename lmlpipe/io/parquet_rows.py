"""Read chosen rows of a Parquet file that may be too large to hold."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from lmlpipe.io.arrow import to_arrow


def row_batches(
    file: pq.ParquetFile, rows: NDArray[Any], columns: list[str] | None = None
) -> Iterator[pa.Table]:
    """The rows, given in rising order, reading only the row groups that hold any."""
    start = 0
    for group in range(file.num_row_groups):
        stop = start + file.metadata.row_group(group).num_rows
        here = rows[slice(*np.searchsorted(rows, [start, stop]))]
        if len(here):
            table = file.read_row_group(group, columns, use_threads=False)
            yield table.take(to_arrow(here - start))
        start = stop


def read_rows(path: Path, rows: NDArray[Any], columns: list[str] | None = None) -> pa.Table:
    """`row_batches` as one table."""
    file = pq.ParquetFile(path, pre_buffer=False)
    empty = file.schema_arrow.empty_table().select(columns or file.schema_arrow.names)
    return pa.concat_tables([empty, *row_batches(file, rows, columns)])

"""The files that the pair, window and block steps share."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from lmlpipe.io.arrow import to_arrow, to_numpy
from lmlpipe.io.exports import write_tsv_batches

Columns = dict[str, NDArray[Any]]
BIG_TABLE, DIGITS = 100_000, 4


def as_table(columns: Mapping[str, Any]) -> pa.Table:
    """From numpy and Arrow arrays."""
    arrays = [to_arrow(it) if isinstance(it, np.ndarray) else it for it in columns.values()]
    return pa.Table.from_arrays(arrays, names=list(columns))


class TableWriter:
    """Writes tables of one schema to Parquet in turn. None at all gives a file with no columns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.writer: pq.ParquetWriter | None = None

    def __enter__(self) -> "TableWriter":
        return self

    def __exit__(self, *_: object) -> None:
        (self.writer or pq.ParquetWriter(self.path, pa.schema([]))).close()

    def write(self, table: pa.Table) -> None:
        if self.writer is None:
            self.writer = pq.ParquetWriter(
                self.path, table.schema, use_dictionary=False, write_statistics=False
            )
        self.writer.write_table(table)


def read_tables(paths: Sequence[Path], columns: list[str] | None = None) -> Iterator[pa.Table]:
    """The files of `TableWriter` piece by piece; a table with no rows still yields its schema."""
    for path in paths:
        file = pq.ParquetFile(path)
        for group in range(file.num_row_groups if file.schema_arrow.names else 0):
            yield file.read_row_group(group, columns, use_threads=False)


def read_columns(paths: Sequence[Path], *names: str) -> Columns:
    """Whole numeric columns."""
    return {
        name: np.concatenate([to_numpy(table[name]) for table in read_tables(paths, [name])])
        for name in names
    }


def export(source: Path, path: Path, private: Sequence[str], where: str | None = None) -> None:
    """Write a Parquet file as TSV, without the `private` columns; perhaps just the rows `where` a
    column is true. A big table's numbers are rounded, which halves its size."""
    names = [name for name in pq.read_schema(source).names if name not in private]
    tables = read_tables([source], None if where else names)
    if where:
        tables = (table.filter(table[where]) for table in tables)
    elif pq.read_metadata(source).num_rows > BIG_TABLE:
        tables = (as_table({name: _rounded(table[name]) for name in names}) for table in tables)
    write_tsv_batches(names, (batch for table in tables for batch in table.to_batches()), path)


def _rounded(column: pa.ChunkedArray) -> Any:
    if not pa.types.is_floating(column.type):
        return column
    values = to_numpy(column).astype(np.float64)
    with np.errstate(all="ignore"):
        scales = 10.0 ** np.clip(DIGITS - 1 - np.floor(np.log10(np.abs(values))), 0, 300)
        return np.where(np.isfinite(values), np.rint(values * scales) / scales, values)

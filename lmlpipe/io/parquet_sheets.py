"""The cells of Parquet files as text."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lmlpipe.errors import InputError
from lmlpipe.io.workbooks import cell_text

CELLS_AT_ONCE = 1_000_000
# Parquet's reader holds tens of kilobytes for each open column.
COLUMNS_AT_ONCE = 1000


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def parquet_names(path: Path) -> list[str]:
    """The columns' names; pandas' unnamed index is ""."""
    with _open_parquet(path) as file:
        names = file.schema_arrow.names
    return ["" if name.startswith("__index_level_") else name.strip() for name in names]


def parquet_rows(
    path: Path, positions: Sequence[int] | None = None
) -> Iterator[tuple[int, list[str]]]:
    """The numbered rows of these columns, or of all."""
    with _open_parquet(path) as file:
        names = file.schema_arrow.names
        if positions is not None:
            names = [names[position] for position in positions]
        line = 0
        for batch in file.iter_batches(1 + CELLS_AT_ONCE // (1 + len(names)), columns=names):
            columns = [list(map(cell_text, column.to_pylist())) for column in batch.columns]
            for row in range(batch.num_rows):
                line += 1
                yield line, [column[row] for column in columns]


def parquet_columns(path: Path, positions: Sequence[int]) -> Iterator[tuple[list[str], Any]]:
    """Each of these columns: its distinct cells, and an Arrow array of indices into those."""
    with _open_parquet(path) as file:
        every = file.schema_arrow.names
        names = [every[position] for position in positions]
        step = min(1 + 10 * CELLS_AT_ONCE // (1 + file.metadata.num_rows), COLUMNS_AT_ONCE)
        for start in range(0, len(names), step):
            for column in file.read(names[start : start + step], use_threads=False).columns:
                plain = column.cast(getattr(column.type, "value_type", column.type))
                coded = plain.combine_chunks().dictionary_encode(null_encoding="encode")
                yield list(map(cell_text, coded.dictionary.to_pylist())), coded.indices


@contextmanager
def _open_parquet(path: Path) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}") from None

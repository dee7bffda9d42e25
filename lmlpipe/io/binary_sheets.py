"""The cells of xlsx workbooks and Parquet files as text."""

import logging
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from lmlpipe.errors import InputError

log = logging.getLogger(__name__)

CELLS_AT_ONCE = 1_000_000
# Parquet's reader holds tens of kilobytes for each open column.
COLUMNS_AT_ONCE = 1000


def workbook_rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The numbered rows of the first visible worksheet that holds a table."""
    import openpyxl

    try:
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            chosen = next(filter(_holds_table, visible), visible[0])
            if len(visible) > 1:
                log.warning("%s has several worksheets; reading %r.", path, chosen.title)
            yield from _worksheet_rows(chosen)
    except (BadZipFile, KeyError, OSError, SyntaxError, zlib.error) as error:
        raise InputError(f"{path} is not a whole xlsx workbook ({error}). Save it again.") from None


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
            columns = [list(map(_as_text, column.to_pylist())) for column in batch.columns]
            for row in range(batch.num_rows):
                line += 1
                yield line, [column[row] for column in columns]


def parquet_columns(path: Path) -> Iterator[tuple[list[str], Any]]:
    """Each column as its distinct cells, and an Arrow array of each row's index into those."""
    with _open_parquet(path) as file:
        names = file.schema_arrow.names
        step = min(1 + 10 * CELLS_AT_ONCE // (1 + file.metadata.num_rows), COLUMNS_AT_ONCE)
        for start in range(0, len(names), step):
            for column in file.read(names[start : start + step], use_threads=False).columns:
                plain = column.cast(getattr(column.type, "value_type", column.type))
                coded = plain.combine_chunks().dictionary_encode(null_encoding="encode")
                yield list(map(_as_text, coded.dictionary.to_pylist())), coded.indices


@contextmanager
def _open_parquet(path: Path) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}") from None


def _holds_table(worksheet: Any) -> bool:
    return sum(sum(map(bool, cells)) > 1 for _, cells in islice(_worksheet_rows(worksheet), 20)) > 1


def _worksheet_rows(worksheet: Any) -> Iterator[tuple[int, list[str]]]:
    # Some programs record a wrong size, which would cut the table short.
    worksheet.reset_dimensions()
    for line, values in enumerate(worksheet.iter_rows(values_only=True), 1):
        cells = list(map(_as_text, values))
        if any(cells):
            yield line, cells


def _as_text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value).strip()

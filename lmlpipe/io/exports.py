"""Write result tables and JSON for people and their spreadsheets."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmlpipe.io.arrow import text, text_array, to_arrow

if TYPE_CHECKING:
    import pandas as pd

ROWS_AT_ONCE = 50_000
TAB, NEWLINE, EMPTY = text("\t"), text("\n"), text("")
FORMULA = r"^\s*[=+@-]."
PLAIN_NUMBER = r"^-[0-9.]+$"


def write_tsv(table: pd.DataFrame | pa.Table, path: Path) -> None:
    """Write a tab-separated table. Missing values are empty, and text stays text."""
    if not isinstance(table, pa.Table):
        table = pa.Table.from_pandas(table, preserve_index=False)
    write_tsv_batches(table.column_names, table.to_batches(ROWS_AT_ONCE), path)


def write_tsv_batches(names: list[str], batches: Iterable[pa.RecordBatch], path: Path) -> None:
    """`write_tsv` for a table that is too large to hold."""
    with path.open("wb") as out:
        out.write(tsv_header(names))
        out.writelines(tsv_lines([batch[name] for name in names]) for batch in batches)


def tsv_header(names: list[str]) -> bytes:
    return tsv_lines([text_array([name]) for name in names])


def tsv_lines(columns: list[pa.Array]) -> bytes:
    """The rows as UTF-8, each with its line end."""
    return joined_lines(list(map(as_text, columns)))


def joined_lines(cells: list[pa.Array]) -> bytes:
    """`tsv_lines` of cells that are written as they are."""
    last = pc.binary_join_element_wise(cells[-1], EMPTY, NEWLINE)
    lines = pc.binary_join_element_wise(*cells[:-1], last, TAB)
    whole = pa.ListArray.from_arrays(to_arrow(np.array([0, len(lines)], np.int32)), lines)
    return bytes(pc.binary_join(whole, EMPTY)[0].as_buffer())


def as_text(column: pa.Array) -> pa.Array:
    """The cells of a table for spreadsheets."""
    if pa.types.is_dictionary(column.type):
        return as_text(column.dictionary).take(column.indices).fill_null(EMPTY)
    cells = column.cast(pa.string())
    if pa.types.is_floating(column.type):
        cells = pc.if_else(pc.is_nan(column), EMPTY, cells)
    cells = cells.fill_null(EMPTY)
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return cells
    # A leading apostrophe stops a spreadsheet from running the cell as a formula.
    formula = pc.match_substring_regex(cells, FORMULA)
    if pc.any(formula).as_py():
        formula = pc.and_not(formula, pc.match_substring_regex(cells, PLAIN_NUMBER))
        cells = pc.if_else(formula, pc.binary_join_element_wise("'", cells, ""), cells)
    needs_quotes = pc.match_substring_regex(cells, '["\t\r\n]')
    if pc.any(needs_quotes).as_py():
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
        cells = pc.if_else(needs_quotes, quoted, cells)
    return cells


def write_json(content: Any, path: Path) -> None:
    """Write strict JSON: numpy values become plain ones, and NaN and infinities become null."""
    path.write_bytes(msgspec.json.format(msgspec.json.encode(content, enc_hook=_plain)) + b"\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text("utf-8"))


def _plain(value: Any) -> Any:
    if not isinstance(value, np.ndarray | np.generic):
        raise NotImplementedError(f"JSON cannot hold a {type(value).__name__}")
    return value.tolist()

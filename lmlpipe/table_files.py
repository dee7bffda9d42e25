"""Read a user's table of subjects or of counts as a CountTable."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lmlpipe.errors import InputError, examples
from lmlpipe.io.cells import Column
from lmlpipe.io.ordering import natural_key
from lmlpipe.io.sheets import Sheet, name_key, read_sheet
from lmlpipe.stats.arrays import Floats
from lmlpipe.tables import MAX_LEVELS, OTHER_COUNT_NAMES, CountTable


def read_count_table(
    path: Path | str,
    columns: Sequence[str] | None = None,
    cuts: Mapping[str, Sequence[float]] | None = None,
    count: str | None = None,
) -> CountTable:
    """Read a table with a row for each subject or, with a `count` column, for each cell.

    Args:
        path: text (plain or gzip), xlsx or Parquet.
        columns: the variables, in order. Default: every named column but the counts.
        cuts: for numeric columns, the points to cut them at, such as `{"age": [40, 60]}`.
        count: the column of counts, if it is not called "count".

    Rows with a missing value are dropped and counted. Levels are in natural order.
    """
    frame, counts = _read_rows(read_sheet(Path(path)), columns, cuts, count)
    return CountTable.from_rows(frame, counts)


def read_with_covariates(
    path: Path,
    given: Sequence[str],
    columns: Sequence[str] | None = None,
    cuts: Mapping[str, Sequence[float]] | None = None,
) -> tuple[pd.DataFrame, list[str]]:
    """Such a file as a frame, with counts last; and the names of `given`, which may be numbers."""
    sheet = read_sheet(path)
    covariates = list(dict.fromkeys(map(sheet.index, given)))
    if sheet.find("count") in covariates:
        raise InputError("The counts cannot be given.")
    frame, counts = _read_rows(sheet, columns, cuts, None, covariates)
    return frame.assign(count=counts), [sheet.names[at] for at in covariates]


def _read_rows(
    sheet: Sheet,
    columns: Sequence[str] | None,
    cuts: Mapping[str, Sequence[float]] | None,
    count: str | None,
    covariates: Sequence[int] = (),
) -> tuple[pd.DataFrame, Floats]:
    path = sheet.path
    counts_at = sheet.index(count) if count else sheet.find("count")
    chosen = [sheet.index(name) for name in columns or filter(None, sheet.names)]
    chosen = [
        position for position in dict.fromkeys([*chosen, *covariates]) if position != counts_at
    ]
    points = {sheet.index(name): values for name, values in (cuts or {}).items()}
    if unused := [sheet.names[position] for position in points if position not in chosen]:
        raise InputError(f"There are cut points for {examples(unused)}, which is not a variable.")
    if not chosen:
        raise InputError(f"{path} has no variable, only counts.")
    if counts_at is None:
        _refuse_unnamed_counts(sheet, [*points, *covariates, *(chosen if columns else [])])

    frame = pd.DataFrame(
        {
            sheet.names[at]: _covariate(Column.of(sheet, at))
            if at in covariates and at not in points
            else column_levels(Column.of(sheet, at), points.get(at))
            for at in chosen
        }
    )
    counts = np.ones(len(frame)) if counts_at is None else _counts(Column.of(sheet, counts_at))
    if not counts[frame.notna().all(axis=1)].any():
        raise InputError(
            f"{path} has no subject with a value for every variable. "
            "Leave out the columns that are mostly missing."
        )
    return frame, counts


def cut_column(values: ArrayLike, points: Sequence[float]) -> pd.Categorical:
    """Cut (n,) numbers into ordered levels such as "<=20", "(20, 30]" and ">30"; NaN is missing."""
    borders = sorted(set(map(float, points)))
    if not borders or not np.isfinite(borders).all():
        raise InputError("Give one or more finite points to cut a column at.")
    shown = [repr(border).removesuffix(".0") for border in borders]
    inner = [f"({low}, {high}]" for low, high in pairwise(shown)]
    numbers = np.asarray(values, dtype=float)
    codes = np.where(np.isnan(numbers), -1, np.searchsorted(borders, numbers))
    levels: pd.Index = pd.Index([f"<={shown[0]}", *inner, f">{shown[-1]}"])
    return pd.Categorical.from_codes(codes, levels, ordered=True)


def column_levels(column: Column, points: Sequence[float] | None) -> pd.Categorical:
    """A column cut at the points or, with none, its own levels in natural order."""
    if points is not None:
        return cut_column(column.numbers(), points)
    labels = column.labels()
    levels = sorted(set(filter(None, labels)), key=natural_key)
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"{column.path}: column {column.name!r} has {len(levels):,} levels; the limit is "
            f"{MAX_LEVELS}. Leave it out or, if it is numeric, give points to cut it at."
        )
    return pd.Categorical(labels, categories=levels)


def _covariate(column: Column) -> Floats | pd.Categorical:
    """A slip in a column of measurements must not turn them all into levels."""
    words, values = len(column.words()), len(column.seen)
    if words == 0 or values - words > max(words, MAX_LEVELS // 5):
        return column.numbers()
    return pd.Categorical(column.labels())


def _counts(column: Column) -> Floats:
    counts = column.numbers(whole=True)
    if np.isnan(counts).any():
        cell = column.cells[int(np.isnan(counts).argmax())]
        raise InputError(f"{column.where(cell)} is not a count. Write 0 for an empty cell.")
    return counts


def _refuse_unnamed_counts(sheet: Sheet, named_as_variables: Sequence[int]) -> None:
    for position, name in enumerate(sheet.names):
        if name_key(name) not in OTHER_COUNT_NAMES or position in named_as_variables:
            continue
        others = {(*cells[:position], *cells[position + 1 :]) for _, cells in sheet.rows}
        column = Column.of(sheet, position)
        if len(others) == len(column.cells) and not column.words():
            raise InputError(
                f"{sheet.path}: column {name!r} looks like the counts of the cells. If it is, "
                "rename it 'count'; if it is a variable, list it among the columns to use."
            )

"""Make a `Trait` from the arrays, series and frames that a program holds."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.errors import InputError, examples
from lmlpipe.io.cells import Column
from lmlpipe.samples.read_trait import is_ordinal
from lmlpipe.samples.trait import Trait
from lmlpipe.samples.variables import (
    FEW_WHOLE_NUMBERS,
    MAX_COVARIATE_LEVELS,
    MAX_GROUPS,
    Variable,
    check_censoring,
    check_labels,
    checked_times,
    read_levels,
    read_ordinal,
    read_phenotype,
)
from lmlpipe.tables import MAX_LEVELS


def trait_of(
    ids: list[str],
    phenotype: Any,
    covariates: Any = None,
    groups: Any = None,
    control: object = None,
    kind: str | None = None,
    levels: Sequence[object] | None = None,
    time: Any = None,
) -> Trait:
    """Values are in the order of `ids`, unless a series or frame is indexed by those IDs.

    Text, booleans and pandas categories are levels. So is a phenotype of two numbers.
    """
    values = _only(_aligned(phenotype, ids, "phenotype"), "phenotype")
    if time is not None:
        check_censoring(_column(values))
    order = None if levels is None else list(map(_text, levels))
    if ordered := is_ordinal(kind, order):
        if order is None and isinstance(values.dtype, pd.CategoricalDtype):
            order = list(map(_text, values.cat.categories))
        main = read_ordinal(_column(values), order, plink_coding=False)
    elif kind == "quantitative":
        main = read_phenotype(_column(values), kind, None, plink_coding=False)[0]
    else:
        main = _phenotype(values.astype("category") if kind else values, control)
    if time is not None:
        times = _variable(_only(_aligned(time, ids, "time"), "time"), MAX_LEVELS, "a time")
        time = checked_times(times, main, ordered)
    columns = [] if covariates is None else _aligned(covariates, ids, "covariates").items()
    others = [_variable(column, MAX_COVARIATE_LEVELS, "a covariate") for _, column in columns]
    strata = main if main.levels else None
    if groups is not None:
        strata = _levels(_only(_aligned(groups, ids, "groups"), "groups"), MAX_GROUPS, "groups")
    return Trait(main, others, strata, ordered, time)


def _aligned(values: Any, ids: list[str], what: str) -> pd.DataFrame:
    try:
        frame = pd.DataFrame(values).infer_objects()
    except (TypeError, ValueError):
        raise InputError(f"The {what} must have a value or a row for each sample.") from None
    if frame.shape == (0, 0):
        return frame
    if isinstance(frame.columns, pd.RangeIndex):
        frame.columns = [what if frame.shape[1] == 1 else f"{what}_{at}" for at in frame.columns]
    labels = frame.index.astype(str)
    numbered = ids == [str(at) for at in range(len(ids))]
    # Row numbers, as filtering or sorting a frame leaves them, name no sample of an unnamed array.
    is_positional = frame.index.equals(pd.RangeIndex(len(frame))) or (
        numbered and frame.index.dtype.kind in "iu" and not labels.isin(ids).all()
    )
    if not is_positional and labels.isin(ids).any():
        if labels.has_duplicates:
            raise InputError(
                f"The {what} has the IDs {examples(labels[labels.duplicated()])} twice."
            )
        return frame.set_axis(labels).reindex(ids)
    if not is_positional and not numbered and frame.index.dtype.kind not in "iu":
        raise InputError(
            f"The {what} is indexed by {examples(labels[:3])}, but the genotypes' IDs are like "
            f"{examples(ids[:3])}. Index it by those, or give plain values in their order."
        )
    if len(frame) != len(ids):
        raise InputError(f"The {what} has {len(frame):,} rows for {len(ids):,} samples.")
    return frame


def _only(frame: pd.DataFrame, what: str) -> pd.Series:
    if frame.shape[1] != 1:
        raise InputError(f"The {what} must be one column, not {frame.shape[1]}.")
    return frame.iloc[:, 0]


def _phenotype(values: pd.Series, control: object) -> Variable:
    distinct = values.dropna().unique()
    if len(distinct) < 2:
        raise InputError(f"The phenotype {values.name!r} does not vary.")
    if isinstance(values.dtype, pd.CategoricalDtype) and control is None:
        control = values.cat.remove_unused_categories().cat.categories[0]
    if _is_numeric(values) and len(distinct) > 2 and control is None:
        if values.dtype.kind in "iu" and len(distinct) <= FEW_WHOLE_NUMBERS:
            raise InputError(
                f"The phenotype has the values {examples(sorted(distinct), 10)}, which may be "
                "levels or amounts. Give a pandas Categorical, or floats, and NaN for missing."
            )
        return _variable(values, MAX_LEVELS, "a phenotype")
    if _is_numeric(values) and control is None:
        control = min(distinct)
    baseline = None if control is None else _text(control)
    return read_phenotype(_column(values), "categorical", baseline, plink_coding=False)[0]


def _variable(values: pd.Series, limit: int, role: str) -> Variable:
    if not _is_numeric(values):
        if not isinstance(values.dtype, pd.CategoricalDtype):
            check_labels(_column(values), "make it a pandas Categorical")
        return _levels(values, limit, role)
    numbers = values.to_numpy(float, na_value=np.nan)
    if np.isinf(numbers).any():
        raise InputError(f"{values.name!r} holds an infinite value.")
    return Variable(str(values.name), numbers)


def _levels(values: pd.Series, limit: int, role: str) -> Variable:
    return read_levels(_column(values), limit, role)


def _is_numeric(values: pd.Series) -> bool:
    return values.dtype.kind in "iuf"


def _column(values: pd.Series) -> Column:
    cells = ["" if pd.isna(value) else _text(value) for value in values]
    return Column(Path("The values given"), str(values.name), cells, list(range(len(cells))), "\t")


def _text(value: object) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)

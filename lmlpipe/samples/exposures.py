"""Columns of the sample sheets that the analyses after the scan name."""

from collections.abc import Mapping, Sequence

import numpy as np

from lmlpipe.errors import InputError
from lmlpipe.io.sheets import name_key
from lmlpipe.samples.analysis import Analysis
from lmlpipe.samples.dataset import Dataset
from lmlpipe.samples.read_trait import with_ranges
from lmlpipe.samples.variables import FEW_WHOLE_NUMBERS, Variable, read_covariate, read_levels
from lmlpipe.tables import MAX_LEVELS


def read_exposures(names: Sequence[str], dataset: Dataset, analysis: Analysis) -> list[Variable]:
    """Those of `interactions.with`, but for the trait itself. A few whole numbers are levels."""
    if not names:
        return []
    sheets, trait = dataset.sheets.at(analysis.rows), analysis.trait
    known = {each.name: each for each in (*filter(None, [trait.groups]), *trait.covariates)}
    exposures = {}
    try:
        for column in map(sheets.column, with_ranges(names, sheets)):
            exposure = known.get(column.name) or read_covariate(column, False)
            exposures[column.name] = _with_levels(exposure)
    except InputError as error:
        raise InputError(f"interactions.with: {error}") from None
    return [exposure for name, exposure in exposures.items() if name != trait.name]


def read_panel_covariates(
    names: Sequence[str], cuts: Mapping[str, object], dataset: Dataset, analysis: Analysis
) -> list[Variable]:
    """Those of `panel.covariates`: numbers if they have cuts, and else levels."""
    cut = set(map(name_key, cuts))
    return [
        Variable(column.name, column.numbers())
        if name_key(column.name) in cut
        else read_levels(column, MAX_LEVELS, "a variable of the panel")
        for column in map(dataset.sheets.at(analysis.rows).column, names)
    ]


def _with_levels(variable: Variable) -> Variable:
    values = variable.values
    distinct = np.unique(values[~np.isnan(values)])
    codes = len(distinct) <= FEW_WHOLE_NUMBERS and (distinct == distinct.round()).all()
    if variable.levels is not None or not (codes or len(distinct) == 2):
        return variable
    indices = np.where(np.isnan(values), np.nan, np.searchsorted(distinct, values))
    return Variable(variable.name, indices, [f"{value:.15g}" for value in distinct])

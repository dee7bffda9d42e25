"""Columns of the sample sheets that the analyses after the scan name."""

from collections.abc import Collection, Sequence

import numpy as np

from lmlpipe.errors import InputError
from lmlpipe.genotypes.dataset import Dataset
from lmlpipe.io.sheets import name_key
from lmlpipe.qc.analysis import Analysis
from lmlpipe.samples.missing_codes import settle_covariate
from lmlpipe.samples.read_trait import with_ranges
from lmlpipe.samples.variables import FEW_WHOLE_NUMBERS, Variable, read_covariate, read_levels
from lmlpipe.tables import MAX_LEVELS

Codes = Sequence[str | float] | None


def read_exposures(
    names: Sequence[str], missing: Codes, dataset: Dataset, analysis: Analysis
) -> tuple[list[Variable], list[str]]:
    """Those of `interactions.with`, but for the trait itself, and notes on what was assumed.

    A few whole numbers are levels. `missing` is the setting `phenotype.missing`.
    """
    if not names:
        return [], []
    sheets, trait = dataset.sheets.at(analysis.rows), analysis.trait
    known = {each.name: each for each in (*filter(None, [trait.groups]), *trait.covariates)}
    exposures: dict[str, Variable] = {}
    notes: list[str] = []
    try:
        for column in map(sheets.column, with_ranges(names, sheets)):
            if column.name == trait.name:
                continue
            if (exposure := known.get(column.name)) is None:
                settled, assumed = settle_covariate(column, missing, False)
                exposure, notes = read_covariate(settled, False), notes + assumed
            exposures[column.name] = _with_levels(exposure)
    except InputError as error:
        raise InputError(f"interactions.with: {error}") from None
    return list(exposures.values()), notes


def read_panel_covariates(
    names: Sequence[str], cut: Collection[str], missing: Codes, dataset: Dataset, analysis: Analysis
) -> list[Variable]:
    """Those of `panel.covariates`: numbers if they are to be `cut`, and else levels."""
    variables = []
    for column in map(dataset.sheets.at(analysis.rows).column, names):
        numeric = name_key(column.name) in map(name_key, cut)
        settled, _ = settle_covariate(column, missing, not numeric)
        variables.append(
            Variable(column.name, settled.numbers())
            if numeric
            else read_levels(settled, MAX_LEVELS, "a variable of the panel")
        )
    return variables


def _with_levels(variable: Variable) -> Variable:
    values = variable.values
    distinct = np.unique(values[~np.isnan(values)])
    codes = len(distinct) <= FEW_WHOLE_NUMBERS and (distinct == distinct.round()).all()
    if variable.levels is not None or not (codes or len(distinct) == 2):
        return variable
    indices = np.where(np.isnan(values), np.nan, np.searchsorted(distinct, values))
    return Variable(variable.name, indices, [f"{value:.15g}" for value in distinct])

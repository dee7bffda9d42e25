"""Turn a trait's covariates into orthonormal predictors."""

import numpy as np

from lmlpipe.errors import InputError, examples
from lmlpipe.samples.trait import Trait
from lmlpipe.stats.arrays import Floats

MOST_COEFFICIENTS = 500
# The share of a column's length that must be left by the earlier ones, as in R.
INDEPENDENT = 1e-7


def covariate_basis(trait: Trait) -> tuple[Floats, list[str]]:
    """(p, samples) predictors, the intercept first, and notes on the covariates left out."""
    covariates = trait.covariates
    samples, outcomes = len(trait.phenotype.values), trait.outcomes
    columns = 1 + sum(len(one.levels) - 1 if one.levels else 1 for one in covariates)
    if covariates and outcomes * (columns + 2) > MOST_COEFFICIENTS:
        raise InputError(
            f"phenotype.covariates: each fit would have {outcomes * (columns + 2):,} coefficients, "
            f"and the limit is {MOST_COEFFICIENTS}. Use fewer covariates, categories or phenotype "
            "levels."
        )
    basis = np.ones((columns, samples))
    rank, redundant = 1, []
    for covariate in covariates:
        name, values, levels = covariate.name, covariate.values, covariate.levels
        for level in range(1, len(levels)) if levels else [0]:
            column = _orthonormal((values == level) * 1.0 if levels else values, basis[:rank])
            if column is None:
                redundant.append(f"{name}={levels[level]}" if levels else name)
            else:
                basis[rank] = column
                rank += 1
    if covariates and samples < rank + 3:
        raise InputError(
            f"phenotype.covariates: {samples} samples are too few for {rank - 1} covariate "
            "columns and a SNP. Use fewer covariates."
        )
    note = f"Left out as constant, or collinear with earlier covariates: {examples(redundant)}."
    return basis[:rank], [note] if redundant else []


def residuals(values: Floats, basis: Floats) -> Floats:
    """What the basis leaves of the values; the second pass removes the first one's rounding."""
    for _ in range(2):
        values = values - (basis @ values / len(values)) @ basis
    return values


def _orthonormal(column: Floats, basis: Floats) -> Floats | None:
    centred = column - np.median(column)
    left = residuals(centred, basis)
    return left / left.std() if left.std() > INDEPENDENT * centred.std() else None

"""Turn a trait's covariates into orthonormal predictors."""

import numpy as np

from lmlpipe.errors import InputError, examples
from lmlpipe.samples.trait import Trait
from lmlpipe.samples.variables import Variable
from lmlpipe.stats.arrays import Floats, Integers
from lmlpipe.stats.basis import extend_and_tell, intercept

MOST_COEFFICIENTS = 500


def covariate_basis(trait: Trait) -> tuple[Floats, list[str]]:
    """(p, samples) predictors, the intercept first, and notes on the covariates left out."""
    samples, covariates = len(trait.phenotype.values), trait.covariates
    names = [
        f"{one.name}={level}" if one.levels else one.name
        for one in covariates
        for level in (one.levels[1:] if one.levels else [""])
    ]
    if covariates and (coefficients := trait.outcomes * (len(names) + 3)) > MOST_COEFFICIENTS:
        raise InputError(
            f"phenotype.covariates: each fit would have {coefficients:,} coefficients, and the "
            f"limit is {MOST_COEFFICIENTS}. Use fewer covariates, categories or phenotype levels."
        )
    rows = [row for one in covariates for row in (indicators(one) if one.levels else [one.values])]
    basis, used = extend_and_tell(intercept(samples), rows)
    if covariates and not has_room(len(basis), trait.outcomes, samples):
        raise InputError(
            f"phenotype.covariates: {samples} samples are too few for {len(basis) - 1} covariate "
            "columns and a SNP. Use fewer covariates."
        )
    redundant = [name for name, kept in zip(names, used, strict=True) if not kept]
    note = f"Left out as constant, or collinear with earlier covariates: {examples(redundant)}."
    return basis, [note] if redundant else []


def indicators(variable: Variable) -> Floats:
    """(levels - 1, samples) for all levels but the first; having none is a level too."""
    codes = np.nan_to_num(variable.values, nan=-1)
    return (codes == np.unique(codes)[1:, None]).astype(float)


def finest_categories(trait: Trait) -> Integers | None:
    """Each sample's category of the covariate, or of the groups, that has the most."""
    factors = [one for one in (*trait.covariates, trait.groups) if one and one.levels]
    if not factors:
        return None
    finest = max(factors, key=lambda one: len(one.levels or ()))
    return np.nan_to_num(finest.values, nan=-1).astype(np.int64)


def has_room(predictors: int, outcomes: int, samples: int) -> bool:
    """Whether a SNP can still be added to a model with this many predictors."""
    return samples >= predictors + 3 and outcomes * (predictors + 2) <= MOST_COEFFICIENTS

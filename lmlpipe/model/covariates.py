"""Turn covariates into orthonormal predictors, and see that they leave something to test."""

import numpy as np

from lmlpipe.errors import InputError, examples
from lmlpipe.limits import DEVIANCE_LEFT, LITTLE_LEFT, SHOWN, VARIANCE_LEFT
from lmlpipe.model.families.family import Family
from lmlpipe.model.families.gaussian import Gaussian
from lmlpipe.model.families.multinomial import Multinomial
from lmlpipe.model.fit import Fit
from lmlpipe.samples.trait import Trait
from lmlpipe.samples.variables import Variable
from lmlpipe.stats.arrays import Floats
from lmlpipe.stats.basis import INDEPENDENT, extend_and_tell, extend_basis, intercept, residuals
from lmlpipe.stats.tails import chi_squared_p
from lmlpipe.structure.result import Structure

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


def has_room(predictors: int, outcomes: int, samples: int) -> bool:
    """Whether a SNP can still be added to a model with this many predictors."""
    return samples >= predictors + 3 and outcomes * (predictors + 2) <= MOST_COEFFICIENTS


def unexplained(family: Family, basis: Floats) -> float:
    """The deviance, or the sum of squares, that the basis leaves."""
    fit = Fit.of(family, basis)
    if isinstance(family, Gaussian):
        return float(np.square(fit.outcomes[0].residuals[0]).sum())
    return -2 * fit.maximum.log_likelihood if fit.maximum else 0.0


def determined(family: Family, basis: Floats) -> bool:
    squares = INDEPENDENT**2 * family.values.var() * len(family.values)
    return unexplained(family, basis) <= (squares if isinstance(family, Gaussian) else 1)


def is_ancestry(trait: Trait, structure: Structure) -> bool:
    """Also among the unrelated: in a few families, any trait that runs in them would seem so."""
    values, levels = trait.phenotype.values, len(trait.levels)
    sets = structure.unrelated, slice(None)
    return all(_follows(values[rows], levels, structure.ancestry[rows].T) for rows in sets)


def _follows(values: Floats, levels: int, components: Floats) -> bool:
    if not 0 < len(components) < len(values) / 4 or len(np.unique(values)) < max(levels, 2):
        return False
    alone = intercept(len(values))
    if levels > 2:
        # The components cannot tell neighbouring populations apart, so many levels are judged thus.
        first, by_level = components[0], extend_basis(alone, indicators(Variable("", values)))
        within = np.square(residuals(first, by_level)).sum() / max(len(values) - len(by_level), 1)
        if within < LITTLE_LEFT * first.var(ddof=1):
            return True
    family = Multinomial(values, levels) if levels else Gaussian(values)
    total, left = (unexplained(family, it) for it in (alone, extend_basis(alone, components)))
    # A handful of cases can be set apart by chance.
    sure = not levels or chi_squared_p(total, len(components) * family.outcomes) < SHOWN
    return bool(sure and left < (DEVIANCE_LEFT if levels else VARIANCE_LEFT) * total)

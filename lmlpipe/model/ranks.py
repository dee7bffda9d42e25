"""Normal scores for a trait that is not normal, of the trait itself or of its residuals."""

import math

import numpy as np

from lmlpipe.limits import SHOWN
from lmlpipe.model.families.gaussian import normal_scores
from lmlpipe.model.variances import explained
from lmlpipe.stats.arrays import Floats
from lmlpipe.stats.basis import residuals
from lmlpipe.stats.tails import chi_squared_tail


def ranked(values: Floats, basis: Floats) -> tuple[Floats, bool]:
    """The scores on which the covariates act more linearly, and whether those are of residuals.

    The trait's own scores suit ties, and effects that multiply. But where a skewed covariate adds
    to the trait, they bend its effect, and a SNP that acts only on the covariate would be a hit.
    The residuals are then ranked, and adjusted again (Sofer et al. 2019).
    """
    own, left = normal_scores(values), residuals(values - np.median(values), basis)
    fitted = values - left
    if len(basis) == 1 or not fitted.std():
        return own, False
    fitted = ((fitted - fitted.mean()) / fitted.std()).round(9)
    shapes = np.array([fitted, scores := normal_scores(fitted), scores**2])
    of_residuals = normal_scores((left / left.std()).round(9))
    misfit, other = (_misfit(it, basis, shapes) for it in (own, of_residuals))
    better = misfit > max(other, -math.log10(SHOWN))
    return of_residuals if better else own, better


def _misfit(values: Floats, basis: Floats, shapes: Floats) -> float:
    """-log10 p of the test that the residuals' mean and variance do not follow the `shapes`."""
    left = residuals(values, basis)
    statistic, df = np.add(explained(left, basis, shapes), explained(left**2, basis[:1], shapes))
    return float(chi_squared_tail(statistic, df))

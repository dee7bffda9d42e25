"""Straighten a quantitative trait of which mostly the extremes were genotyped.

Among those the mean is S-shaped in an additive genotype, which looks like an interaction. But a
choice by the trait alone changes only h in the model P(y | x) ∝ h(y) exp(y xb), which for a normal
trait is the linear model. So that model, with h left free, gives the bend.
"""

from dataclasses import replace

import numpy as np

from lmlpipe.limits import HOLLOW
from lmlpipe.model.families.gaussian import Gaussian
from lmlpipe.model.fit import Fit
from lmlpipe.stats.arrays import Floats, Integers
from lmlpipe.stats.basis import orthonormal
from lmlpipe.stats.newton import Likelihood, NotConvergedError, Point, bordered

# h is found in so many bins of the trait.
BINS = 16
# In log-likelihood. Where a pair of SNPs splits the trait in two, both models fit perfectly.
LEAST_GAIN = 5.0


def straightened(fit: Fit, tested: Floats, covariates: Floats) -> list[Fit]:
    """The fit of what that model leaves of the trait, if the trait's middle is hollow.

    The extremes may have been chosen in all samples together, or given the basis of `covariates`.
    There is no fit where the `tested` products explain the hollow as well, as true epistasis can.
    """
    trait, given = fit.own_family.values, covariates.compress(fit.rows, axis=1)
    explained = np.linalg.lstsq(given @ given.T, given @ trait)[0] @ given
    values = max(trait - trait.mean(), trait - explained, key=_hollowness)
    if _hollowness(values) < HOLLOW or len(np.unique(trait)) <= BINS:
        return []
    distinct = np.unique(z := values / values.std())
    ends = distinct[:-1].searchsorted(np.quantile(z, np.arange(1, BINS) / BINS)).clip(1)
    # No bin may span the gap.
    ends = np.union1d(ends, np.diff(distinct).argmax() + 1)
    borders = np.r_[-np.inf, (distinct[ends - 1] + distinct[ends]) / 2, np.inf]
    bins = borders.searchsorted(z) - 1
    model = _Tilted(orthonormal(fit.own_design)[1:] * len(z) ** 0.5, z, bins)
    try:
        found = model.fit(model.at(np.zeros((1, len(ends) + len(model.design)))))
    except NotConvergedError:
        return []
    whole = np.vstack([fit.own_design, tested[:, fit.rows]])
    if _normal_likelihood(z, borders[[bins, bins + 1]], whole) > found.log_likelihood - LEAST_GAIN:
        return []
    assert isinstance(fit.family, Gaussian)
    left = fit.family.values.copy()
    left[fit.rows] -= model.points @ found.point.fitted * values.std()
    return [replace(fit, family=replace(fit.family, values=left, straightened=True))]


def _hollowness(values: Floats) -> float:
    """Geary's ratio about the median, which heavy tails lower far less than they raise kurtosis."""
    return float(np.abs(values - np.median(values)).mean() / (values.std() or np.inf))


def _normal_likelihood(z: Floats, limits: Floats, design: Floats) -> float:
    """Of lying within the (2, n) limits, where both mean and variance follow the design."""
    from scipy.special import ndtr  # Slow to import.

    space = orthonormal(design)
    means = space @ z @ space
    variances = space @ np.square(z - means) @ space
    low, high = ndtr((limits - means) / np.sqrt(np.maximum(variances, 1e-6)))
    return float(np.log(np.maximum(high - low, 1e-6)).sum())


class _Tilted(Likelihood):
    """The coefficients are log h in all bins but the first, and then b."""

    def __init__(self, design: Floats, values: Floats, bins: Integers) -> None:
        self.design, self.bins, self.sizes = design, bins, np.bincount(bins)
        self.points = np.bincount(bins, values) / self.sizes

    def at(self, coefficients: Floats) -> Point:
        baseline, slopes = np.split(np.r_[0, coefficients[0]], [len(self.points)])
        logs = baseline[:, None] + np.outer(self.points, slopes @ self.design)
        logs -= logs.max(axis=0)
        totals = (odds := np.exp(logs)).sum(axis=0)
        own = logs[self.bins, np.arange(len(self.bins))]
        return Point(coefficients, odds / totals, own - np.log(totals))

    def equations(self, point: Point) -> Floats:
        chances, design = point.fitted, self.design
        means, expected = self.points @ chances, chances.sum(axis=1)
        pulls = chances * (self.points[:, None] - means)
        crossed = pulls @ design.T
        information = np.block(
            [
                [np.diag(expected) - chances @ chances.T, crossed],
                [crossed.T, design * (self.points @ pulls) @ design.T],
            ]
        )
        score = np.r_[self.sizes - expected, design @ (self.points[self.bins] - means)]
        return bordered(information[1:, 1:], score[1:])

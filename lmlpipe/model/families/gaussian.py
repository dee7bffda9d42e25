"""A quantitative trait."""

import math
from dataclasses import dataclass

import numpy as np

from lmlpipe.limits import FEWEST_TO_JUDGE, SHOWN
from lmlpipe.model.families.family import Family, Working
from lmlpipe.stats.arrays import Floats
from lmlpipe.stats.tails import deviate


@dataclass(frozen=True)
class Gaussian(Family):
    """Attributes:
    measured: the trait in its own units, if `values` are its normal scores.
    variances: each sample's relative residual variance, if they differ.
    seen: the share of that which the residuals have, where it rests on a floor.
    straightened: whether a bend of the mean was taken out of `values`.
    """

    measured: Floats | None = None
    variances: Floats | None = None
    seen: Floats | None = None
    straightened: bool = False

    @property
    def informative(self) -> float:
        return len(self.values)

    def working(self) -> list[Working]:
        roots = np.ones(len(self.values)) if self.variances is None else self.variances**-0.5
        scales = [self.values] if self.measured is None else [self.values, self.measured]
        # A large mean would cost digits.
        return [Working(roots, np.array([it - np.median(it) for it in scales]) * roots, 0.0)]


def normal_scores(values: Floats) -> Floats:
    """The rank inverse-normal transform, with Blom's offset; ties share their mean rank."""
    from scipy.special import ndtri  # Slow to import.

    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = np.cumsum(counts) - (counts - 1) / 2
    return np.asarray(ndtri((ranks - 3 / 8) / (len(values) + 1 / 4))[places])


def looks_normal(residuals: Floats, outlier: float = SHOWN) -> bool:
    """No skew, heavy tails or outlier, beyond what chance gives. Light tails do no harm.

    `outlier` is the chance that a normal sample has what counts as one.
    """
    n = len(residuals)
    if n < FEWEST_TO_JUDGE or not residuals.std():
        return True
    z = (residuals - residuals.mean()) / residuals.std()
    # The kurtosis of a normal sample is itself skewed; its logarithm much less so.
    return bool(
        abs(np.mean(z * z * z)) < deviate(SHOWN / 2) * math.sqrt(6 / n)
        and 3 * math.log(np.mean(np.square(z * z)) / 3) < deviate(SHOWN) * math.sqrt(24 / n)
        and np.abs(z).max() < deviate(outlier / 2 / n)
    )

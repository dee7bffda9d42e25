"""Test that two events are independent given covariates, however rare they are."""

import numpy as np
from scipy.special import chndtr, ndtr

from lmlpipe.stats.arrays import Floats

NO_VARIANCE = 1e-6
NORMAL_VARIANCE = 1e4
# Within so many standard deviations the p-value is large, whatever the skew.
ORDINARY = 1.5


def count_p(excess: Floats, variance: Floats, skew: Floats) -> Floats:
    """Two-sided p-values of counts, from their excess over the mean and their next two cumulants.

    The reference is the difference of two Poisson counts with those cumulants. It is the Poisson
    test for a rare event and the normal one for a common one, and errs on the safe side between.
    """
    p = np.ones(excess.shape)
    large = (variance > NORMAL_VARIANCE) | (excess**2 < ORDINARY**2 * variance)
    large &= variance > NO_VARIANCE
    p[large] = 2 * ndtr(-np.abs(excess[large]) / np.sqrt(variance[large]))
    rest = ~large & (variance > NO_VARIANCE)
    spread = variance[rest]
    mean = np.clip(np.where(excess < 0, -skew, skew)[rest], -spread, spread)
    count, up, down = mean + np.abs(excess[rest]), spread + mean, spread - mean
    above = chndtr(up, 2 * np.maximum(count, NO_VARIANCE), down)
    below = chndtr(down, 2 * np.maximum(1 - count, 1), up)
    p[rest] = np.minimum(2 * np.where(count > NO_VARIANCE, above, 1 - below), 1)
    return p

"""Limits that follow the study's own samples, so that a clean cohort loses next to nobody."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lmlpipe.stats.arrays import Flags, Floats

# A sample fails only if it is both far from the others, and bad in itself.
MISSING_SDS, MISSING_TIMES, LEAST_MISSING = 4, 3, 0.03
# The children of close relatives are sound samples with an F of up to about 0.125.
INBREEDING_SDS, LEAST_EXCESS, LEAST_SHORTFALL = 5, 0.1, 0.15
# So many samples beyond a limit are a second kind of sample, such as another array or the hybrids
# among inbred lines, and not failures.
MOST_FAILING = 0.15
# It keeps the logarithms of nearly complete samples together.
NEGLIGIBLE_MISSING = 0.002
NEIGHBOURS = 20


class Range(NamedTuple):
    low: float = -math.inf
    high: float = math.inf


def robust_sd(values: Floats) -> float:
    """The standard deviation that the median absolute deviation implies."""
    return float(1.4826 * np.median(np.abs(values - np.median(values))))


def call_rate_outliers(call_rates: Floats, ancestry: Floats) -> tuple[Flags, float]:
    """The samples that stand out both from all and from those of like (n, k) `ancestry`.

    The number is the call rate below which they stand out from all; 0 means no limit.
    """
    missing = 1 - call_rates
    limit = _most_missing(missing)
    outliers = _also_among_neighbours(missing > limit, missing, ancestry, _most_missing)
    if outliers.mean() > MOST_FAILING:
        return np.zeros_like(outliers), 0.0
    return outliers, max(0.0, 1 - limit)


def too_homozygous(inbreeding: Floats, limit: float, ancestry: Floats) -> Flags:
    """A whole population can lack heterozygotes, as where it is less well imputed."""
    return _also_among_neighbours(
        inbreeding > limit, inbreeding, ancestry, lambda near: inbreeding_range(near).high
    )


def _also_among_neighbours(
    outliers: Flags, values: Floats, ancestry: Floats, limit_of: Callable[[Floats], float]
) -> Flags:
    if outliers.any() and ancestry.shape[1]:
        from scipy.spatial import KDTree

        nearest = KDTree(ancestry).query(ancestry[outliers], min(NEIGHBOURS, len(values)))[1]
        outliers[outliers] = values[outliers] > [limit_of(values[it]) for it in nearest]
    return outliers


def _most_missing(missing: Floats) -> float:
    """Missing rates are skewed, so they are judged by ratio."""
    logs = np.log(missing + NEGLIGIBLE_MISSING)
    far = math.exp(np.median(logs) + MISSING_SDS * robust_sd(logs)) - NEGLIGIBLE_MISSING
    return max(far, MISSING_TIMES * float(np.median(missing)), LEAST_MISSING)


def inbreeding_range(inbreeding: Floats) -> Range:
    middle = float(np.median(inbreeding))
    reach = INBREEDING_SDS * robust_sd(inbreeding)
    low, high = middle - max(reach, LEAST_EXCESS), middle + max(reach, LEAST_SHORTFALL)
    return Range(
        low if (inbreeding < low).mean() <= MOST_FAILING else -math.inf,
        high if (inbreeding > high).mean() <= MOST_FAILING else math.inf,
    )

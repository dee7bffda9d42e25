"""Limits that follow the study's own samples, so that a clean cohort loses next to nobody."""

import math
from typing import NamedTuple

import numpy as np

from lmlpipe.stats.arrays import Floats

# A sample fails only if it is both far from the others, and bad in itself.
MISSING_SDS, MISSING_TIMES, LEAST_MISSING = 4, 3, 0.03
# The children of close relatives are sound samples with an F of up to about 0.125.
INBREEDING_SDS, LEAST_EXCESS, LEAST_SHORTFALL = 5, 0.1, 0.15
# So many samples beyond a limit are a second kind of sample, such as another array or the hybrids
# among inbred lines, and not failures.
MOST_FAILING = 0.15
# It keeps the logarithms of nearly complete samples together.
NEGLIGIBLE_MISSING = 0.002


class Range(NamedTuple):
    low: float = -math.inf
    high: float = math.inf


def robust_sd(values: Floats) -> float:
    """The standard deviation that the median absolute deviation implies."""
    return float(1.4826 * np.median(np.abs(values - np.median(values))))


def lowest_call_rate(call_rates: Floats) -> float:
    """Missing rates are skewed, so they are judged by ratio. 0 means no limit."""
    missing = 1 - call_rates
    logs = np.log(missing + NEGLIGIBLE_MISSING)
    far = math.exp(np.median(logs) + MISSING_SDS * robust_sd(logs)) - NEGLIGIBLE_MISSING
    limit = max(far, MISSING_TIMES * float(np.median(missing)), LEAST_MISSING)
    return max(0.0, 1 - limit) if (missing > limit).mean() <= MOST_FAILING else 0.0


def inbreeding_range(inbreeding: Floats) -> Range:
    middle = float(np.median(inbreeding))
    reach = INBREEDING_SDS * robust_sd(inbreeding)
    low, high = middle - max(reach, LEAST_EXCESS), middle + max(reach, LEAST_SHORTFALL)
    return Range(
        low if (inbreeding < low).mean() <= MOST_FAILING else -math.inf,
        high if (inbreeding > high).mean() <= MOST_FAILING else math.inf,
    )

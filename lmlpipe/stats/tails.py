"""Upper tails as -log10 p, accurate far below the smallest float."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from lmlpipe.compute.compiled import kernel
from lmlpipe.stats.arrays import Floats, Integers

LOG_10 = math.log(10)
UNDERFLOW = 1e-290
# The standard errors on each side of a 95% interval.
Z_95 = 1.959963984540054


def chi_squared_tail(statistics: ArrayLike, df: ArrayLike) -> Floats:
    """The arguments broadcast. NaN where `df` is below 1 or the statistic is NaN."""
    values, degrees = np.broadcast_arrays(statistics, df)
    tails = np.empty(values.size)
    _chi_squared_tail(np.array(values, float).ravel(), np.array(degrees, int).ravel(), tails)
    return tails.reshape(values.shape)


def deviate(p: float) -> float:
    """The normal deviate that is exceeded with this chance."""
    return -NormalDist().inv_cdf(p)


def chi_squared_p(statistics: ArrayLike, df: ArrayLike) -> Floats:
    """`chi_squared_tail` as p-values."""
    return 10 ** -chi_squared_tail(statistics, df)


def f_tail(ratio: Floats, df: Integers, residual_df: Integers) -> Floats:
    """The F test, from the `ratio` of the explained to the residual sum of squares."""
    from scipy.special import betainc, betaincc, betaln  # Slow to import, and seldom needed.

    a, b = residual_df / 2, df / 2
    p = betainc(a, b, 1 / (1 + ratio))
    # The complement takes ten times as long, but keeps a tiny ratio that adding 1 would round.
    tiny = ratio * a < 1e-4
    p[tiny] = betaincc(b[tiny], a[tiny], ratio[tiny] / (1 + ratio[tiny]))
    tails = 0.0 - np.log10(np.maximum(p, UNDERFLOW))
    far = p < UNDERFLOW
    a, b, ratio = a[far], b[far], ratio[far]
    # The incomplete beta function as a series in 1 / ratio; here each term is under 1% of the last.
    term, series = np.ones(len(a)), np.ones(len(a))
    for order in range(1, 9):
        term *= (b - order) / ((a + order) * ratio)
        series += term
    log_p = (b - 1) * np.log(ratio) - (a + b - 1) * np.log1p(ratio) + np.log(series / a)
    tails[far] = (betaln(a, b) - log_p) / LOG_10
    return np.asarray(tails)


@kernel
def _chi_squared_tail(statistics: Floats, df: Integers, tails: Floats) -> None:
    for index in range(len(tails)):
        half, degrees = statistics[index] / 2, df[index]
        if degrees < 1 or math.isnan(half):
            tails[index] = np.nan
            continue
        if half <= 0 or math.isinf(half):
            tails[index] = half if half > 0 else 0.0
            continue
        if degrees % 2 == 0:
            log_p = -half
        elif half < 600:
            log_p = math.log(math.erfc(math.sqrt(half)))
        else:
            series = 1 - (1 - (3 - (15 - 52.5 / half) / (2 * half)) / (2 * half)) / (2 * half)
            log_p = math.log(series / math.sqrt(math.pi * half)) - half
        # Each two further degrees of freedom add one Poisson-like term.
        for lower in range(2 - degrees % 2, degrees, 2):
            log_term = lower / 2 * math.log(half) - half - math.lgamma(lower / 2 + 1)
            log_p = max(log_p, log_term) + math.log1p(math.exp(-abs(log_p - log_term)))
        tails[index] = -log_p / LOG_10 if log_p < 0 else 0.0

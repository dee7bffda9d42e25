"""The selection criterion: the lowest BIC among the models that fit."""

import numpy as np
from numpy.typing import ArrayLike

from lmlpipe.stats.arrays import Floats, Integers
from lmlpipe.stats.tails import chi_squared_p

ALPHA = 0.05
# Under this expected count, a chi-squared p-value is checked by a bootstrap.
SMALL_EXPECTED = 5
# With fewer, a bootstrap cannot place a p-value against ALPHA.
MIN_RESAMPLES = 99
# BICs this close are tied: well above the error of a fit, and far below any real difference.
BIC_TIE = 1e-6


def p_value(deviance: ArrayLike, df: ArrayLike) -> Floats:
    """The chi-squared tail area; 1 for the saturated model and NaN for a NaN deviance."""
    tail = chi_squared_p(deviance, df)
    return np.where(np.equal(df, 0) & ~np.isnan(deviance), 1.0, tail)


def bic(deviance: ArrayLike, df: ArrayLike, n: ArrayLike) -> Floats:
    """BIC relative to the saturated model."""
    return np.asarray(np.subtract(deviance, np.multiply(df, np.log(np.maximum(n, 1)))))


def verdict(chi_squared_p: float, sparse: bool = False, bootstrap_p: float = np.nan) -> str:
    """Whether a model is adequate or rejected; in a sparse table, by each of the two tests."""
    first, second = ("rejected" if p < ALPHA else "adequate" for p in (chi_squared_p, bootstrap_p))
    if sparse and np.isnan(bootstrap_p):
        return f"{first} by chi-squared; sparse table, not bootstrapped"
    if sparse and second != first:
        return f"{first} by chi-squared, {second} by the bootstrap"
    return first


def select(deviance: ArrayLike, df: ArrayLike, n: ArrayLike, missing_edges: ArrayLike) -> Integers:
    """The index along the last axis of the lowest BIC among models with p >= `ALPHA`.

    A tie goes to the model with fewer missing edges, then to the earlier one. A NaN deviance is
    never selected. The arguments broadcast to (..., models), and one model must be adequate, as
    the saturated one always is.
    """
    score = np.where(p_value(deviance, df) >= ALPHA, bic(deviance, df, n), np.inf)
    tied = score <= score.min(axis=-1, keepdims=True) + BIC_TIE
    return np.asarray(np.where(tied, missing_edges, np.inf).argmin(axis=-1))

"""The selection criterion: the lowest BIC among the models that fit."""

from enum import StrEnum

import numpy as np
from numpy.typing import ArrayLike

from lmlpipe.stats.arrays import Floats, Integers
from lmlpipe.stats.tails import chi_squared_p

ALPHA = 0.05
# Under this expected count, a chi-squared p-value cannot be trusted.
SMALL_EXPECTED = 5
# BICs this close are tied: well above the error of a fit, and far below any real difference.
BIC_TIE = 1e-6


class Verdict(StrEnum):
    """A graph is `saturated` if it lacks no edge, and otherwise `adequate` or `rejected`."""

    SATURATED = "saturated"
    ADEQUATE = "adequate"
    REJECTED = "rejected"


def p_value(deviance: ArrayLike, df: ArrayLike) -> Floats:
    """The chi-squared tail area; 1 for the saturated model and NaN for a NaN deviance."""
    tail = chi_squared_p(deviance, df)
    return np.where(np.equal(df, 0) & ~np.isnan(deviance), 1.0, tail)


def bic(deviance: ArrayLike, df: ArrayLike, n: ArrayLike) -> Floats:
    """BIC relative to the saturated model."""
    return np.asarray(np.subtract(deviance, np.multiply(df, np.log(np.maximum(n, 1)))))


def verdict(constraints: int, constraint_p: float, table_p: float) -> Verdict:
    """Either test can reject. `table_p` tests the whole table; give NaN if it cannot be trusted."""
    if constraints == 0:
        return Verdict.SATURATED
    return Verdict.REJECTED if constraint_p < ALPHA or table_p < ALPHA else Verdict.ADEQUATE


def select(deviance: ArrayLike, df: ArrayLike, n: ArrayLike, missing_edges: ArrayLike) -> Integers:
    """The index along the last axis of the lowest BIC among models with p >= `ALPHA`.

    A tie goes to the model with fewer missing edges, then to the earlier one. A NaN deviance is
    never selected. The arguments broadcast to (..., models), and one model must be adequate, as
    the saturated one always is.
    """
    score = np.where(p_value(deviance, df) >= ALPHA, bic(deviance, df, n), np.inf)
    tied = score <= score.min(axis=-1, keepdims=True) + BIC_TIE
    return np.asarray(np.where(tied, missing_edges, np.inf).argmin(axis=-1))

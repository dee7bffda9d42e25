"""The maps between cell probabilities, the mean parameter mu and the LML parameter gamma.

All three are arrays of one shape, with the baseline level first on every axis. A cell stands for
the set of its non-baseline levels.
"""

import numpy as np
from numpy.typing import ArrayLike

from lmlpipe.stats.arrays import Floats


def mu_from_probabilities(probabilities: ArrayLike) -> Floats:
    """For each cell, the probability of all its non-baseline levels together."""
    mu = np.array(probabilities, dtype=float)
    for axis in range(mu.ndim):
        levels = np.moveaxis(mu, axis, 0)
        levels[0] += levels[1:].sum(axis=0)
    return mu


def probabilities_from_mu(mu: ArrayLike) -> Floats:
    """The inverse of `mu_from_probabilities`."""
    probabilities = np.array(mu, dtype=float)
    for axis in range(probabilities.ndim):
        levels = np.moveaxis(probabilities, axis, 0)
        levels[0] -= levels[1:].sum(axis=0)
    return probabilities


def gamma_from_mu(mu: ArrayLike) -> Floats:
    """The log-linear expansion of mu. It is undefined, and NaN, where mu is 0."""
    gamma = np.log(np.where(np.greater(mu, 0), mu, np.nan))
    for axis in range(gamma.ndim):
        levels = np.moveaxis(gamma, axis, 0)
        levels[1:] -= levels[0]
    return gamma


def mu_from_gamma(gamma: ArrayLike) -> Floats:
    """The inverse of `gamma_from_mu`: an undefined gamma gives a mu of 0."""
    log_mu = np.array(gamma, dtype=float)
    for axis in range(log_mu.ndim):
        levels = np.moveaxis(log_mu, axis, 0)
        levels[1:] += levels[0]
    return np.where(np.isnan(log_mu), 0.0, np.exp(log_mu))

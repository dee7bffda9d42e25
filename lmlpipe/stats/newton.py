"""Maximise a concave log-likelihood by Newton's method, also where its maximum is at infinity.

Coefficients are (outcomes, d). Where they are flattened, the outcomes of one column are neighbours.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from lmlpipe.stats.arrays import Floats
from lmlpipe.stats.sweep import COLLINEAR, eliminate, sweep

MOST_STEPS = 200
SMALL_STEP = 1e-5
# For each sample: the rounding error of a log-likelihood, and the least information to act on.
ROUNDING = 1e-12
# A step that makes a sample this much less likely, in logs, may strand it where nothing is curved.
LARGEST_SETBACK = 5.0


class NotConvergedError(ArithmeticError):
    """The iteration ended short of the maximum."""


@dataclass(frozen=True)
class Point:
    coefficients: Floats
    # Whatever the model needs again for its equations, such as (outcomes, n) probabilities.
    fitted: Floats
    log_likelihoods: Floats  # (n,)


@dataclass(frozen=True)
class Maximum:
    """Under separation the likelihood is its supremum, and the coefficients point towards it."""

    point: Point
    coefficients: Floats
    log_likelihood: float
    # Of the flattened coefficients.
    covariance: Floats
    variances: Floats  # (outcomes, d); NaN where the data leave a coefficient unbounded


class Likelihood(ABC):
    # No coefficient moves further at once.
    longest_step = np.inf

    @abstractmethod
    def at(self, coefficients: Floats) -> Point: ...

    @abstractmethod
    def equations(self, point: Point) -> Floats:
        """(1, m + 1, m + 1): the information, bordered by the score, ready to be swept."""

    def fit(self, point: Point, equations: Floats | None = None) -> Maximum:
        """Newton's method from `point`, whose `equations` may be given."""
        outcomes, samples = len(point.coefficients), len(point.log_likelihoods)
        for _ in range(MOST_STEPS):
            matrix = self.equations(point) if equations is None else equations
            equations = None
            eliminate(solved := matrix.copy(), point.coefficients.size, ROUNDING * samples)
            step, gain = (
                solved[0, :-1, -1].reshape(point.coefficients.shape[::-1]).T,
                -solved[0, -1, -1] / 2,
            )
            if np.abs(step).max(initial=0) < SMALL_STEP or gain < ROUNDING * samples / 100:
                sweep(matrix, 0, point.coefficients.size, ROUNDING * samples)
                variances = -np.diag(matrix[0])[:-1].reshape(-1, outcomes).T
                bounded = (variances > 0) & (variances * COLLINEAR * samples < 1)
                return Maximum(
                    point,
                    point.coefficients + step,
                    point.log_likelihoods.sum() + gain,
                    -matrix[0, :-1, :-1],
                    np.where(bounded, variances, np.nan),
                )
            share = min(1, self.longest_step / np.abs(step).max())
            point = self.climb(point, share * step, gain)
        raise NotConvergedError

    def climb(self, point: Point, step: Floats, expected_gain: float) -> Point:
        for halvings in range(60):
            trial = self.at(point.coefficients + step / 2**halvings)
            if (gain := _gain(point, trial)) > -ROUNDING * len(point.log_likelihoods):
                break
        else:
            raise NotConvergedError
        # Towards a separation each step gains 1.26 times the expected, and 30 would be needed.
        if gain > 1.2 * expected_gain:
            further = self.at(point.coefficients + 4 * step)
            return further if _gain(point, further) > gain else trial
        return trial


def _gain(point: Point, trial: Point) -> float:
    change = trial.log_likelihoods - point.log_likelihoods
    return float(change.sum()) if change.min() > -LARGEST_SETBACK else -np.inf


def bordered(information: Floats, score: Floats) -> Floats:
    """As `Likelihood.equations` gives them."""
    return np.block([[information, score[:, None]], [score, np.zeros(1)]])[None]

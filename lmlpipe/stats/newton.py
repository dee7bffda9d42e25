"""Maximise a concave log-likelihood by Newton's method, also where its maximum is at infinity.

Coefficients are (outcomes, d). Where they are flattened, the outcomes of one column are neighbours.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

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
    equations: Floats

    def spread(self, columns: int) -> tuple[Floats, Floats]:
        """The last columns' (outcomes, columns) variances, and their flattened covariance.

        A variance is NaN where the data leave its coefficient unbounded.
        """
        outcomes, samples = len(self.coefficients), len(self.point.log_likelihoods)
        count, matrix = outcomes * columns, self.equations[:, :-1, :-1].copy()
        eliminate(matrix, self.coefficients.size - count, ROUNDING * samples)
        sweep(last := matrix[:, -count:, -count:].copy(), 0, count, ROUNDING * samples)
        variances = -np.diag(last[0]).reshape(-1, outcomes).T
        bounded = (variances > 0) & (variances * COLLINEAR * samples < 1)
        return np.where(bounded, variances, np.nan), -last[0]


class Likelihood(ABC):
    # No coefficient moves further at once.
    longest_step = np.inf

    @abstractmethod
    def at(self, coefficients: Floats) -> Point: ...

    @abstractmethod
    def equations(self, point: Point) -> Floats:
        """(1, m + 1, m + 1): the information, bordered by the score, ready to be swept."""

    def fit(self, point: Point) -> Maximum:
        """Newton's method from `point`."""
        samples = len(point.log_likelihoods)
        for _ in range(MOST_STEPS):
            matrix = self.equations(point)
            eliminate(solved := matrix.copy(), point.coefficients.size, ROUNDING * samples)
            step = solved[0, :-1, -1].reshape(point.coefficients.shape[::-1]).T
            gain = -solved[0, -1, -1] / 2
            if np.abs(step).max(initial=0) < SMALL_STEP or gain < ROUNDING * samples / 100:
                reached = point.log_likelihoods.sum() + gain
                return Maximum(point, point.coefficients + step, reached, matrix)
            share = min(1, self.longest_step / np.abs(step).max())
            point = self.coast(self.climb(point, share * step, gain), point, matrix)
        raise NotConvergedError

    def start(self, smaller: Point, added: int) -> Point:
        """Where to begin, from the maximum of a model that lacks so many of the last columns."""
        return replace(smaller, coefficients=np.pad(smaller.coefficients, [(0, 0), (0, added)]))

    def coast(self, point: Point, before: Point, equations: Floats) -> Point:
        """Go further on the `equations` of the point `before`, where new ones cost much."""
        return point

    def climb(self, point: Point, step: Floats, expected_gain: float) -> Point:
        for halvings in range(60):
            trial = self.at(point.coefficients + step / 2**halvings)
            if (gain := gain_of(point, trial)) > -ROUNDING * len(point.log_likelihoods):
                break
        else:
            raise NotConvergedError
        # Towards a separation each step gains 1.26 times the expected, and 30 would be needed.
        if gain > 1.2 * expected_gain:
            further = self.at(point.coefficients + 4 * step)
            return further if gain_of(point, further) > gain else trial
        return trial


def gain_of(point: Point, trial: Point) -> float:
    change = trial.log_likelihoods - point.log_likelihoods
    return float(change.sum()) if change.min() > -LARGEST_SETBACK else -np.inf


def bordered(information: Floats, score: Floats) -> Floats:
    """As `Likelihood.equations` gives them."""
    equations = np.zeros((1, len(score) + 1, len(score) + 1))
    equations[0, :-1, :-1] = information
    equations[0, :-1, -1] = equations[0, -1, :-1] = score
    return equations

"""Fit one multinomial logit model; with two levels that is logistic regression.

`design` is (d, n). `levels` is (n,), with 0 for the control. Coefficients are (outcomes, d), and
where they are flattened the outcomes of one column are neighbours.
"""

from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from lmlpipe.stats.arrays import Floats, Integers
from lmlpipe.stats.information import weighted_products
from lmlpipe.stats.sweep import COLLINEAR, eliminate, sweep

MOST_STEPS = 200
SMALL_STEP = 1e-5
# For each sample: the rounding error of a log-likelihood, and the least information to act on.
ROUNDING = 1e-12
# A step that makes a sample this much less likely, in logs, may strand it where nothing is curved.
LARGEST_SETBACK = 5.0
NEAR_MAXIMUM = 0.01


class NotConvergedError(ArithmeticError):
    """The iteration ended short of the maximum."""


@dataclass(frozen=True)
class Point:
    coefficients: Floats
    probabilities: Floats  # (outcomes, n)
    log_likelihoods: Floats  # (n,)


@dataclass(frozen=True)
class Fit:
    """Under separation the likelihood is its supremum, and the coefficients point towards it."""

    point: Point
    coefficients: Floats
    log_likelihood: float
    variances: Floats  # (outcomes, d); NaN where the data leave a coefficient unbounded


class Logit:
    def __init__(self, design: Floats, levels: Integers, outcomes: int) -> None:
        self.design = design
        self.observed = (levels == np.arange(1, outcomes + 1)[:, None]).astype(np.float64)

    @property
    def columns(self) -> int:
        return len(self.design)

    def extended(self, rows: Floats) -> Self:
        """With these (k, n) predictors as its last columns."""
        model = copy(self)
        model.design = np.vstack([self.design, rows])
        return model

    def predictors(self, coefficients: Floats) -> Floats:
        return coefficients @ self.design

    def at(self, coefficients: Floats) -> Point:
        predictors = self.predictors(coefficients)
        shift = np.maximum(predictors.max(axis=0), 0) if predictors.max() > 500 else 0.0
        odds = np.exp(predictors - shift)
        total = odds.sum(axis=0) + np.exp(-shift)
        own = np.einsum("on,on->n", predictors, self.observed)
        return Point(coefficients, odds / total, own - shift - np.log(total))

    def equations(self, point: Point) -> Floats:
        """(1, m + 1, m + 1): the information, bordered by the score, ready to be swept."""
        outcomes, size = point.coefficients.shape[0], point.coefficients.size
        matrix = np.zeros((size + 1, size + 1))
        information, chances = matrix[:-1, :-1], point.probabilities
        if outcomes > 1:
            weighted = (self.design[:, None] * chances).reshape(size, -1)
            information[:] = -(weighted @ weighted.T)
        for outcome, weights in enumerate(chances * (1 - chances)):
            own = slice(outcome, None, outcomes)
            information[own, own] = weighted_products(self.design, weights)
        matrix[-1, :-1] = matrix[:-1, -1] = (self.design @ (self.observed - chances).T).ravel()
        return matrix[None]

    def fit(self, point: Point, equations: Floats | None = None) -> Fit:
        """Newton's method from `point`, whose `equations` may be given."""
        outcomes, samples = self.observed.shape
        for _ in range(MOST_STEPS):
            matrix = self.equations(point) if equations is None else equations
            equations = None
            eliminate(solved := matrix.copy(), point.coefficients.size, ROUNDING * samples)
            step, gain = solved[0, :-1, -1].reshape(-1, outcomes).T, -solved[0, -1, -1] / 2
            if np.abs(step).max() < SMALL_STEP or gain < ROUNDING * samples / 100:
                sweep(matrix, 0, point.coefficients.size, ROUNDING * samples)
                variances = -np.diag(matrix[0])[:-1].reshape(-1, outcomes).T
                bounded = (variances > 0) & (variances * COLLINEAR * samples < 1)
                return Fit(
                    point,
                    point.coefficients + step,
                    point.log_likelihoods.sum() + gain,
                    np.where(bounded, variances, np.nan),
                )
            point = self._climb(point, step, gain)
        raise NotConvergedError

    def _climb(self, point: Point, step: Floats, expected_gain: float) -> Point:
        for halvings in range(60):
            trial = self.at(point.coefficients + step / 2**halvings)
            if (gain := _gain(point, trial)) > -ROUNDING * self.design.shape[1]:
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


def firth_test(design: Floats, cases: Integers, tested: int) -> tuple[float, Floats, Floats]:
    """Firth's penalised likelihood-ratio test of the last `tested` rows of a design of full rank.

    Returns the statistic, and those rows' coefficients and variances.
    """
    model = Logit(design, cases, 1)
    null, null_value, _ = _firth_fit(model, np.zeros((1, len(design))), len(design) - tested)
    full, value, information = _firth_fit(model, null, len(design))
    variances = np.diag(np.linalg.inv(information)).astype(np.float64)
    return max(2 * (value - null_value), 0), full[0, -tested:], variances[-tested:]


def _firth_fit(model: Logit, coefficients: Floats, free: int) -> tuple[Floats, float, Floats]:
    """Maximise over the first `free` coefficients; the penalty is always the whole design's."""
    design, noise = model.design, 100 * ROUNDING * model.design.shape[1]

    def evaluate(coefficients: Floats) -> tuple[Floats, Floats, float]:
        point = model.at(coefficients)
        chances = point.probabilities[0]
        information = weighted_products(design, chances * (1 - chances))
        penalty = np.linalg.slogdet(information).logabsdet / 2
        return chances, information, point.log_likelihoods.sum() + penalty

    chances, information, value = evaluate(coefficients)
    step, last_score, gain = np.zeros(free), np.zeros(free), np.inf
    for _ in range(5 * MOST_STEPS):
        weights = chances * (1 - chances)
        leverage = weights * np.einsum("dn,dn->n", np.linalg.inv(information) @ design, design)
        score = design[:free] @ (model.observed[0] - chances + leverage * (0.5 - chances))
        change = last_score - score
        if gain > NEAR_MAXIMUM or change @ step <= 0:
            curvature = weighted_products(design[:free], weights * (1 + leverage))
        else:
            # That curvature lacks part of the penalty's; near the maximum, BFGS learns the rest.
            pushed = curvature @ step
            curvature += np.outer(change, change) / (change @ step)
            curvature -= np.outer(pushed, pushed) / (pushed @ step)
        step, last_score = np.linalg.solve(curvature, score), score
        gain = score @ step / 2
        if gain < ROUNDING:
            return coefficients, value, information
        for _ in range(60):
            trial = coefficients.copy()
            trial[0, :free] += step
            if (reached := evaluate(trial))[2] > value - noise:
                break
            step /= 2
        coefficients, (chances, information, value) = trial, reached
    raise NotConvergedError

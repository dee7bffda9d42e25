"""Fit one multinomial logit model; with two levels that is logistic regression.

`design` is (d, n). `levels` is (n,), with 0 for the control.
"""

from copy import copy
from typing import Self

import numpy as np

from lmlpipe.stats.arrays import Floats, Integers
from lmlpipe.stats.information import weighted_products
from lmlpipe.stats.newton import (
    MOST_STEPS,
    ROUNDING,
    Likelihood,
    NotConvergedError,
    Point,
    bordered,
)

NEAR_MAXIMUM = 0.01


class Logit(Likelihood):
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
        outcomes, size = point.coefficients.shape[0], point.coefficients.size
        information, chances = np.zeros((size, size)), point.fitted
        if outcomes > 1:
            weighted = (self.design[:, None] * chances).reshape(size, -1)
            information[:] = -(weighted @ weighted.T)
        for outcome, weights in enumerate(chances * (1 - chances)):
            own = slice(outcome, None, outcomes)
            information[own, own] = weighted_products(self.design, weights)
        return bordered(information, (self.design @ (self.observed - chances).T).ravel())


def firth_test(design: Floats, cases: Integers, tested: int) -> tuple[float, Floats, Floats]:
    """Firth's penalised likelihood-ratio test of the last `tested` rows of a design of full rank.

    Returns the statistic, and those rows' coefficients and their covariance.
    """
    model = Logit(design, cases, 1)
    null, null_value, _ = _firth_fit(model, np.zeros((1, len(design))), len(design) - tested)
    full, value, information = _firth_fit(model, null, len(design))
    covariance = np.linalg.inv(information).astype(np.float64)[-tested:, -tested:]
    return max(2 * (value - null_value), 0), full[0, -tested:], covariance


def _firth_fit(model: Logit, coefficients: Floats, free: int) -> tuple[Floats, float, Floats]:
    """Maximise over the first `free` coefficients; the penalty is always the whole design's."""
    design, noise = model.design, 100 * ROUNDING * model.design.shape[1]

    def evaluate(coefficients: Floats) -> tuple[Floats, Floats, float]:
        point = model.at(coefficients)
        chances = point.fitted[0]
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

"""Fit one multinomial logit model; with two levels that is logistic regression.

`design` is (d, n). `levels` is (n,), with 0 for the control.
"""

from itertools import combinations_with_replacement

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
    gain_of,
)

NEAR_MAXIMUM = 0.01
# With so many coefficients, an old information matrix serves for a few more steps. These must be
# short, or they could strand samples that the covariates separate.
MANY_COEFFICIENTS, MOST_CHEAP_STEPS, LONGEST_CHEAP_STEP = 80, 12, 1.0
# An empty cell starts at this share of its expected count, where it has no information left.
EMPTIED = 1e-14


class Logit(Likelihood):
    def __init__(self, design: Floats, levels: Integers, outcomes: int) -> None:
        self.design = design
        self.observed = (levels == np.arange(1, outcomes + 1)[:, None]).astype(np.float64)

    def at(self, coefficients: Floats) -> Point:
        predictors = coefficients @ self.design
        shift = np.maximum(predictors.max(axis=0), 0) if predictors.max() > 500 else 0.0
        odds = np.exp(predictors - shift)
        total = odds.sum(axis=0) + np.exp(-shift)
        own = np.einsum("on,on->n", predictors, self.observed)
        return Point(coefficients, odds / total, own - shift - np.log(total))

    def score(self, point: Point) -> Floats:
        return (self.design @ (self.observed - point.fitted).T).ravel()

    def equations(self, point: Point) -> Floats:
        (outcomes, columns), chances = point.coefficients.shape, point.fitted
        information = np.empty((columns, outcomes, columns, outcomes))
        for a, b in combinations_with_replacement(range(outcomes), 2):
            block = weighted_products(self.design, chances[a] * ((a == b) - chances[b]))
            information[:, a, :, b] = information[:, b, :, a] = block
        return bordered(information.reshape(columns * outcomes, -1), self.score(point))

    def start(self, smaller: Point, added: int) -> Point:
        """Where the new columns only tell classes apart, scale each class to its observed counts.

        That empties the cells that have no sample, which Newton's method would take long to do.
        """
        point, rows = super().start(smaller, added), np.r_[0, -added:0]
        keys = np.sqrt(np.arange(1, added + 1)) @ self.design[-added:]
        if len(distinct := np.unique(keys)) != len(rows):
            return point
        firsts = (members := distinct[:, None] == keys).argmax(axis=1)
        seen, expected = (
            np.vstack([1 - it.sum(axis=0), it]) @ members.T for it in (self.observed, point.fitted)
        )
        shifts = np.log(np.maximum(seen / np.maximum(expected, EMPTIED), EMPTIED))
        inverse = np.linalg.pinv(self.design[np.ix_(rows, firsts)])
        coefficients = point.coefficients.copy()
        coefficients[:, rows] += (shifts[1:] - shifts[0]) @ inverse
        return scaled if gain_of(point, scaled := self.at(coefficients)) > 0 else point

    def coast(self, point: Point, before: Point, equations: Floats) -> Point:
        """By limited-memory BFGS, for as long as each step gains less than the one before.

        The information costs as the square of the coefficients, and such a step as their number.
        """
        if point.coefficients.size < MANY_COEFFICIENTS:
            return point
        from scipy.linalg.lapack import dpotrf, dpotrs  # Slow to import.

        least = ROUNDING * len(point.log_likelihoods)
        factor, failed = dpotrf(equations[0, :-1, :-1] + least * np.eye(point.coefficients.size))
        last_score, last_gain, history = equations[0, -1, :-1], np.inf, []
        for _ in range(0 if failed else MOST_CHEAP_STEPS):
            score = self.score(point)
            moved, change = (point.coefficients - before.coefficients).T.ravel(), last_score - score
            if moved @ change <= 0:
                break
            history.append((moved / (moved @ change), moved, change))
            step, shares = score.copy(), []
            for scaled, _, change in reversed(history):
                shares.append(scaled @ step)
                step -= shares[-1] * change
            step = dpotrs(factor, step)[0]
            for scaled, moved, change in history:
                step += shares.pop() * moved - (change @ step) * scaled
            gain = score @ step / 2
            if not least / 1000 < gain < last_gain or np.abs(step).max() > LONGEST_CHEAP_STEP:
                break
            before, last_score, last_gain = point, score, gain
            point = self.climb(point, step.reshape(len(self.design), -1).T, gain)
        return point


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

"""Residual variances that follow ancestry, groups or sex."""

import numpy as np

from lmlpipe.limits import NEGLIGIBLE_FACTOR, SHOWN
from lmlpipe.stats.arrays import Flags, Floats
from lmlpipe.stats.basis import extend_basis, intercept
from lmlpipe.stats.information import weighted_products
from lmlpipe.stats.newton import Likelihood, Point, bordered
from lmlpipe.stats.tails import chi_squared_p

# The prior standard deviation of a change in log variance over a predictor's range, and the least
# share of the mean variance. Without them, a few samples that happen to agree would outweigh all.
PRIOR, FLOOR = 2.0, 0.01


def explained(values: Floats, given: Floats, rows: Floats) -> tuple[float, int]:
    """n times the R² that the rows add to the basis `given`, and their degrees of freedom."""
    added = extend_basis(given, rows)[len(given) :]
    return np.square(added @ values).sum() / len(values) / (values.var() or np.inf), len(added)


def variances_differ(squares: Floats, predictors: Floats) -> bool:
    """By Koenker's (1981) test, which heavy tails do not mislead."""
    return bool(chi_squared_p(*explained(squares, intercept(len(squares)), predictors)) < SHOWN)


def fitted_variances(squares: Floats, predictors: Floats) -> Floats:
    """(n,) with a harmonic mean of 1, by a gamma regression of the squares."""
    ranges = np.maximum(np.ptp(predictors, axis=1, keepdims=True), 1e-30)
    centred = (predictors - predictors.mean(axis=1, keepdims=True)) / ranges
    model = _LogVariance(np.vstack([intercept(len(squares)), centred]), squares + FLOOR)
    variances = model.fit(model.at(np.zeros((1, len(model.design))))).point.fitted
    return np.asarray(variances * np.mean(1 / variances))


def seen_shares(squares: Floats, variances: Floats, rows: Flags) -> Floats | None:
    """How much of each variance fitted to `rows` is more than `FLOOR`; none if nearly all is."""
    shares = (1 - FLOOR / variances / np.mean((squares + FLOOR) / variances, where=rows)).clip(1e-9)
    return shares if shares[rows].mean() * NEGLIGIBLE_FACTOR < 1 else None


def unevenness(variances: Floats) -> float:
    """The mean of their weights over the geometric mean, which is large if a few outweigh all."""
    return float(np.mean(1 / variances) * np.exp(np.log(variances).mean()))


class _LogVariance(Likelihood):
    def __init__(self, design: Floats, squares: Floats) -> None:
        self.design, self.squares = design, squares

    def at(self, coefficients: Floats) -> Point:
        logs = np.clip(coefficients[0] @ self.design, -50, 50)
        penalty = np.square(coefficients / PRIOR).sum() / len(logs)
        variances = np.exp(logs)
        return Point(coefficients, variances, -(logs + self.squares / variances + penalty) / 2)

    def equations(self, point: Point) -> Floats:
        ratios, precision = self.squares / point.fitted / 2, np.eye(len(self.design)) / PRIOR**2
        score = self.design @ (ratios - 0.5) - precision @ point.coefficients[0]
        return bordered(weighted_products(self.design, ratios) + precision, score)

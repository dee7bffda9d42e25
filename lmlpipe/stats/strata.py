"""Logit models with an intercept for each of many strata, such as a study's centres.

A sample is in one stratum only, so their columns cost no more than a single predictor does.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from lmlpipe.compute.compiled import kernel
from lmlpipe.stats.arrays import Flags, Floats, Integers
from lmlpipe.stats.information import weighted_products
from lmlpipe.stats.logit import Logit, Point

FEWEST_STRATA = 10
# The strata leave of each direction of a basis that holds them all of it, or only rounding.
ROUNDING = 1e-9


@dataclass(frozen=True)
class Strata:
    """A basis whose first rows are the strata's indicators, each times its one of `scales`.

    `codes` is each sample's stratum, and `within` the other (q, n) rows.
    """

    codes: Integers
    scales: Floats
    within: Floats

    @classmethod
    def of(cls, basis: Floats, labels: Integers | None) -> Strata | None:
        """With the span of `basis`; None if the strata are few, or are not among its predictors."""
        if labels is None:
            return None
        _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        if not FEWEST_STRATA <= len(sizes) <= len(basis):
            return None
        within = basis - (_totals(basis, codes, len(sizes)) / sizes)[:, codes]
        shares, axes = np.linalg.eigh(within @ within.T / len(codes))
        if shares[len(sizes) - 1] > ROUNDING:
            return None
        return cls(codes, np.sqrt(len(codes) / sizes), axes[:, len(sizes) :].T @ within)

    @property
    def pooled(self) -> Floats:
        """The basis with one intercept in place of the strata."""
        return np.vstack([np.ones(len(self.codes)), self.within])

    def among(self, samples: Flags) -> Strata:
        return Strata(self.codes[samples], self.scales, self.within.compress(samples, axis=1))

    def sums(self, values: Floats, weights: Floats | None = None) -> Floats:
        """(k, strata) products of (k, n) values with the strata's rows."""
        return _totals(values, self.codes, len(self.scales), weights) * self.scales

    def coefficients(self, predictors: Floats) -> Floats:
        """Those that give these (outcomes, n) linear predictors."""
        return np.hstack([self.sums(predictors), predictors @ self.within.T]) / len(self.codes)


class StratifiedLogit(Logit):
    """The strata's columns come first, and `design` holds only the others."""

    def __init__(self, strata: Strata, levels: Integers, outcomes: int) -> None:
        super().__init__(strata.within, levels, outcomes)
        self.strata, self.first = strata, len(strata.scales)

    @property
    def columns(self) -> int:
        return self.first + len(self.design)

    def predictors(self, coefficients: Floats) -> Floats:
        own, others = coefficients[:, : self.first], coefficients[:, self.first :]
        return (own * self.strata.scales).take(self.strata.codes, axis=1) + others @ self.design

    def equations(self, point: Point) -> Floats:
        chances, size = point.probabilities, point.coefficients.size
        matrix, outcomes = np.zeros((size + 1, size + 1)), len(chances)
        for one, other in combinations_with_replacement(range(outcomes), 2):
            block = self._products(chances[one] * ((one == other) - chances[other]))
            matrix[one:size:outcomes, other:size:outcomes] = block
            matrix[other:size:outcomes, one:size:outcomes] = block
        errors = self.observed - chances
        scores = np.hstack([self.strata.sums(errors), errors @ self.design.T])
        matrix[-1, :-1] = matrix[:-1, -1] = scores.T.ravel()
        return matrix[None]

    def _products(self, weights: Floats) -> Floats:
        first = self.first
        products = np.zeros((self.columns, self.columns))
        products[:first, :first] = np.diag(self.strata.sums(weights[None])[0] * self.strata.scales)
        products[first:, :first] = self.strata.sums(self.design, weights)
        products[:first, first:] = products[first:, :first].T
        products[first:, first:] = weighted_products(self.design, weights)
        return products


def _totals(values: Floats, codes: Integers, strata: int, weights: Floats | None = None) -> Floats:
    totals = np.zeros((len(values), strata))
    weights = np.ones(len(codes)) if weights is None else weights
    _add_by_stratum(np.ascontiguousarray(values), weights, codes, totals)
    return totals


@kernel
def _add_by_stratum(values: Floats, weights: Floats, codes: Integers, totals: Floats) -> None:
    for row in range(len(values)):
        for sample in range(len(codes)):
            totals[row, np.uint64(codes[sample])] += values[row, sample] * weights[sample]

"""Score tests of edges and of constraints, from each variable's residuals given the covariates.

An edge's score is the sum over subjects of the product of its two vertices' residuals.
"""

from collections.abc import Collection
from functools import cached_property

import numpy as np
from scipy.special import chndtr, ndtr

from lmlpipe.lml.adjusted.covariates import Covariates
from lmlpipe.lml.constraint_test import ConstraintTest
from lmlpipe.lml.graphs import Edge, Vertex, all_edges
from lmlpipe.lml.two_way import Z_95
from lmlpipe.stats.arrays import Flags, Floats, Integers

NO_VARIANCE = 1e-6
NORMAL_VARIANCE = 1e4
COLLINEAR = 1e-9
# The expected count at which an edge's observed correlations get half of the weight.
HALF_WEIGHT = 5
ROWS_AT_ONCE = 2**14

Rows = Integers | slice


class Scores:
    """The tests of one table, from its (variables, rows) level indices.

    Attributes:
        estimable: the edges whose two vertices both vary, somewhere, given the covariates.
    """

    def __init__(self, codes: Integers, shape: tuple[int, ...], covariates: Covariates) -> None:
        self.shape, self.covariates = shape, covariates
        self._starts = np.cumsum([0, *shape])
        columns = list(zip(codes, shape, strict=True))
        self._has = np.vstack([column == np.arange(size)[:, None] for column, size in columns])
        self._chances = np.vstack([covariates.chances(column, size) for column, size in columns])
        self._residuals = self._has - self._chances
        self._scores, self._variances, self._skews = self._cumulants(self._has, self._chances)
        self.estimable = [it for it in all_edges(shape) if self.variance(it) > NO_VARIANCE]
        self._rows = {edge: row for row, edge in enumerate(self.estimable)}
        self._joint_p: dict[int, Floats] = {}

    def statistic(self, missing: Collection[Edge]) -> float:
        """The score statistic of these estimable edges together."""
        if not missing:
            return 0.0
        edges = sorted(missing)
        first, second = np.array([self._at(edge) for edge in edges]).T
        z = self._scores[first, second] / np.sqrt(self._variances[first, second])
        firsts, seconds = {a for a, _ in edges}, {b for _, b in edges}
        two_variables = len({axis for axis, _ in firsts | seconds}) == 2
        rows = np.array([self._rows[edge] for edge in edges])
        correlation = self._null_correlation[np.ix_(rows, rows)]
        if not (two_variables and len(edges) == len(firsts) * len(seconds)):
            # The edges that are present enter here, so the data must tell, as far as they can.
            variances = self._variances[first, second]
            trust = variances / np.hypot(variances, HALF_WEIGHT)
            observed = self._observed_correlation[np.ix_(rows, rows)]
            doubt = np.sqrt(1 - trust**2)
            correlation = observed * np.outer(trust, trust) + correlation * np.outer(doubt, doubt)
        sizes, directions = np.linalg.eigh(correlation)
        kept = sizes > COLLINEAR
        return float(((z @ directions[:, kept]) ** 2 / sizes[kept]).sum())

    def variance(self, edge: Edge) -> float:
        """Of its score; for a rare pair of levels, that is their expected count."""
        return float(self._variances[self._at(edge)])

    def edge(self, edge: Edge) -> dict[str, float]:
        """Its subjects, its gamma with the 95% interval, and its own test."""
        a, b = self._at(edge)
        weights, has, chances = self.covariates.weights, self._has, self._chances
        both, apart = has[a] & has[b], chances[a] * chances[b]
        observed, expected = weights @ both, weights @ apart
        gamma = margin = p_value = np.nan
        if edge in self._rows:
            gamma, p_value = -np.inf, self.constraint_test.level_p[a, b]
        if edge in self._rows and observed:
            moved = has[a] * chances[b] + chances[a] * has[b] - apart
            gamma = np.log(observed / expected)
            margin = Z_95 * np.sqrt(weights @ (both / observed - moved / expected) ** 2)
        interval = {"lower": gamma - margin, "upper": gamma + margin}
        return {"subjects": observed, "gamma": gamma, **interval, "p_value": p_value}

    @cached_property
    def constraint_test(self) -> ConstraintTest:
        """Of the constraints on two and three levels, and of each edge within the subgroups.

        The last finds associations of opposite sign, which cancel in the score.
        """
        least, tests = np.ones_like(self._scores), 0
        for rows in self.covariates.subgroups():
            cumulants = self._cumulants(self._has[:, rows], self._chances[:, rows], rows)
            least, tests = np.minimum(least, count_p(*cumulants)), tests + 1
        level_p = count_p(self._scores, self._variances, self._skews)
        return ConstraintTest(self.shape, level_p, self._triple_p, least * tests if tests else None)

    def _triple_p(self, cells: Integers, components: Integers) -> Floats:
        """Each lone vertex against having both others; NaN for larger sets."""
        p = np.full(len(cells), np.nan)
        orders = np.count_nonzero(np.unravel_index(cells, self.shape), axis=0)
        for row in np.flatnonzero(orders == 3):
            sides = int(components[row]), int(cells[row] - components[row])
            lone, two = sorted(sides, key=lambda cell: len(self._levels(cell)))
            if two not in self._joint_p:
                has = np.logical_and(*self._has[self._levels(two)])
                chances = self.covariates.chances(has.astype(np.int64), 2)[1:]
                self._joint_p[two] = count_p(*self._cumulants(has[None], chances))[0]
            p[row] = self._joint_p[two][self._levels(lone)[0]]
        return p

    def _cumulants(
        self, has: Flags, chances: Floats, rows: Rows = slice(None)
    ) -> tuple[Floats, Floats, Floats]:
        """(events, levels) the scores, and their second and third cumulants under independence."""
        given, own = self.covariates, self._chances[:, rows]
        spread, own_spread = chances * (1 - chances), own * (1 - own)
        return (
            (has - chances) * given.weights[rows] @ self._residuals[:, rows].T,
            spread * given.variance_factors[rows] @ own_spread.T,
            spread * (1 - 2 * chances) * given.skew_factors[rows] @ (own_spread * (1 - 2 * own)).T,
        )

    @cached_property
    def _null_correlation(self) -> Floats:
        """Of the scores if all variables are independent, as in the Mantel-Haenszel test."""
        first, second = np.array([self._at(edge) for edge in self.estimable]).T
        pairs = np.array([a * len(self.shape) + b for (a, _), (b, _) in self.estimable])
        correlation = np.zeros((len(pairs),) * 2)
        for rows in (np.flatnonzero(pairs == pair) for pair in np.unique(pairs)):
            correlation[np.ix_(rows, rows)] = self._pair_correlation(first[rows], second[rows])
        return correlation

    def _pair_correlation(self, first: Integers, second: Integers) -> Floats:
        chances, factors = self._chances, self.covariates.variance_factors
        products = chances[first] * chances[second]
        same_first, same_second = first[:, None] == first, second[:, None] == second
        covariance = (
            products * factors @ products.T
            - same_first * (products * factors @ chances[second].T)
            - same_second * (products * factors @ chances[first].T)
            + np.diag(products @ factors)
        )
        return _correlation(covariance)

    @cached_property
    def _observed_correlation(self) -> Floats:
        first, second = np.array([self._at(edge) for edge in self.estimable]).T
        covariance = np.zeros((len(first),) * 2)
        for start in range(0, self._has.shape[1], ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            products = self._residuals[first, rows] * self._residuals[second, rows]
            covariance += products * self.covariates.weights[rows] @ products.T
        return _correlation(covariance)

    def _at(self, edge: tuple[Vertex, Vertex]) -> tuple[int, int]:
        (a, i), (b, j) = edge
        return self._starts[a] + i, self._starts[b] + j

    def _levels(self, cell: int) -> list[int]:
        levels = enumerate(np.unravel_index(cell, self.shape))
        return [self._starts[axis] + level for axis, level in levels if level]


def count_p(excess: Floats, variance: Floats, skew: Floats) -> Floats:
    """Two-sided p-values of counts, from their excess over the mean and their next two cumulants.

    The reference is the difference of two Poisson counts with those cumulants. It is the Poisson
    test for a rare event and the normal one for a common one, and errs on the safe side between.
    """
    p = np.ones(excess.shape)
    large = variance > NORMAL_VARIANCE
    p[large] = 2 * ndtr(-np.abs(excess[large]) / np.sqrt(variance[large]))
    rest = ~large & (variance > NO_VARIANCE)
    spread = variance[rest]
    mean = np.clip(np.where(excess < 0, -skew, skew)[rest], -spread, spread)
    count, up, down = mean + np.abs(excess[rest]), spread + mean, spread - mean
    above = chndtr(up, 2 * np.maximum(count, NO_VARIANCE), down)
    below = chndtr(down, 2 * np.maximum(1 - count, 1), up)
    p[rest] = np.minimum(2 * np.where(count > NO_VARIANCE, above, 1 - below), 1)
    return p


def _correlation(covariance: Floats) -> Floats:
    scales = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
    return np.asarray(covariance / scales / scales[:, None])

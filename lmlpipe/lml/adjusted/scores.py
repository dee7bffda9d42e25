"""Score tests of edges and of constraints, from each variable's residuals given the covariates.

An edge's score is the sum over subjects of the product of its two vertices' residuals.
"""

from collections.abc import Collection
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from lmlpipe.lml import criterion
from lmlpipe.lml.adjusted.covariates import Covariates
from lmlpipe.lml.adjusted.events import count_p
from lmlpipe.lml.adjusted.graphs import AdjustedGraphs, adjusted_graphs
from lmlpipe.lml.adjusted.sums import edge_sums
from lmlpipe.lml.constraint_test import ConstraintTest
from lmlpipe.lml.graphs import Edge, Vertex, all_edges
from lmlpipe.stats.arrays import Flags, Floats, Integers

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
        self._pairs = {axes: self._pair(*axes) for axes in combinations(range(len(shape)), 2)}
        self.estimable = [it for it in all_edges(shape) if self._of(it, "estimable")]
        self._rows = {edge: row for row, edge in enumerate(self.estimable)}
        self._joint_p: dict[int, Floats] = {}

    def statistic(self, missing: Collection[Edge]) -> float:
        """The score statistic of these estimable edges together."""
        if not missing:
            return 0.0
        edges = sorted(missing)
        axes, places = zip(*map(self._place, edges), strict=True)
        if len(set(axes)) == 1:
            pair = self._pairs[axes[0]]
            return pair.statistic(0, np.isin(np.arange(pair.missing.size), places))
        variances = np.array([self.variance(edge) for edge in edges])
        z = np.array([self._of(edge, "shrunk") for edge in edges]) / np.sqrt(variances)
        # The edges that are present enter here, so the data must tell, as far as they can.
        rows = np.ix_(*[np.array([self._rows[edge] for edge in edges])] * 2)
        trust = variances / np.hypot(variances, HALF_WEIGHT)
        doubt = np.sqrt(1 - trust**2)
        correlation = self._observed_correlation[rows] * np.outer(trust, trust)
        correlation += self._null_correlation[rows] * np.outer(doubt, doubt)
        sizes, directions = np.linalg.eigh(correlation)
        kept = sizes > COLLINEAR
        return float(((z @ directions[:, kept]) ** 2 / sizes[kept]).sum())

    def p_value(self, missing: Collection[Edge], statistic: float) -> float:
        """Where the edges are all those of two variables, a nearly empty cell adds under one df."""
        axes = {self._place(edge)[0] for edge in missing}
        if len(axes) == 1 and (pair := self._pairs[axes.pop()]).estimable.sum() == len(missing):
            return float(10 ** -pair.neg_log10_p[0])
        return float(criterion.p_value(statistic, len(missing)))

    def variance(self, edge: Edge) -> float:
        """Of its score; for a rare pair of levels, that is their expected count."""
        return float(self._variances[self._at(edge)])

    def edge(self, edge: Edge) -> dict[str, float]:
        """Its subjects, its gamma with the 95% interval, and its own test."""
        a, b = self._at(edge)
        names = {"gamma": "gamma", "lower": "gamma_low", "upper": "gamma_high"}
        return {
            "subjects": self.covariates.weights @ (self._has[a] & self._has[b]),
            **{name: float(self._of(edge, field)) for name, field in names.items()},
            "p_value": self.constraint_test.level_p[a, b] if edge in self._rows else np.nan,
        }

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
        covariance = np.zeros((len(self.estimable),) * 2)
        places = [self._place(edge) for edge in self.estimable]
        for axes, pair in self._pairs.items():
            rows = [row for row, place in enumerate(places) if place[0] == axes]
            own = [places[row][1] for row in rows]
            covariance[np.ix_(rows, rows)] = pair.null[0][np.ix_(own, own)]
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

    def _pair(self, *axes: int) -> AdjustedGraphs:
        a, b = (slice(self._starts[axis], self._starts[axis + 1]) for axis in axes)
        given, has, chances = self.covariates, self._has, self._chances
        vertices = (has[a][1:], has[b][1:]), (chances[a][1:], chances[b][1:])
        sums = edge_sums(*vertices, given.weights, given.variance_factors)
        table = has[a] * given.weights @ has[b].T
        return adjusted_graphs(sums, table[None], np.ones(sums.scores.shape, dtype=bool))

    def _place(self, edge: Edge) -> tuple[tuple[int, int], int]:
        """Its two variables, and its number among their edges."""
        (a, i), (b, j) = edge
        return (a, b), (i - 1) * (self.shape[b] - 1) + j - 1

    def _of(self, edge: Edge, field: str) -> Any:
        axes, place = self._place(edge)
        return getattr(self._pairs[axes], field)[0, place]

    def _at(self, edge: tuple[Vertex, Vertex]) -> tuple[int, int]:
        (a, i), (b, j) = edge
        return self._starts[a] + i, self._starts[b] + j

    def _levels(self, cell: int) -> list[int]:
        levels = enumerate(np.unravel_index(cell, self.shape))
        return [self._starts[axis] + level for axis, level in levels if level]


def _correlation(covariance: Floats) -> Floats:
    scales = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
    return np.asarray(covariance / scales / scales[:, None])

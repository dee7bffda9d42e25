"""A joint test of a graph's constraints that holds however sparse the table is.

Each constraint says that two events are independent: having all the levels of one connected
component of a disconnected set, and having all the others. That is a 2x2 table. Bonferroni's
correction joins the tests, whatever their dependence.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from lmlpipe.lml.criterion import ALPHA
from lmlpipe.lml.fisher import fisher_p
from lmlpipe.lml.graphs import ExpandedGraph, Vertex
from lmlpipe.lml.parameters import mu_from_probabilities
from lmlpipe.stats.arrays import Floats, Integers

# The shares of the error rate for constraints on two variables, on three, and for the rest. The
# large sets are many and mostly empty, and with equal weights they would drown a plain association.
SHARES = (0.8, 0.15, 0.05)
# Beside an edge, the weight of a baseline's test, which the edges' own tests partly cover.
BASELINE_WEIGHT = 0.25


@dataclass(frozen=True)
class FailedConstraint:
    """Two events that a graph makes independent, and the corrected p-value against that."""

    first: tuple[Vertex, ...]
    second: tuple[Vertex, ...]
    p: float


def corrected(families: Sequence[Floats], shares: Sequence[float]) -> list[Floats]:
    """Each family's p-values, of which the least is a valid p-value of them all, up to 1.

    A family's share of the error rate is divided among its tests; an empty one passes it on.
    """
    total = sum(share for p, share in zip(families, shares, strict=True) if len(p))
    return [p * (len(p) * total / share) for p, share in zip(families, shares, strict=True)]


def joint_p(families: Sequence[Floats]) -> float:
    """The p-value of `corrected` families; 1 if they are empty."""
    return min(float(p.min(initial=1.0)) for p in families)


class ConstraintTest:
    """Tests any graph on one table.

    Args:
        level_p: (levels, levels) the test of each two levels, with those of all variables in turn.
        larger_p: the tests of constraints on three or more levels, given their flat cells and one
            component of each. NaN leaves one out.
        further_p: like `level_p`, a second test of each two levels.
    """

    def __init__(
        self,
        shape: Sequence[int],
        level_p: Floats,
        larger_p: Callable[[Integers, Integers], Floats],
        further_p: Floats | None = None,
    ) -> None:
        self.shape, self.level_p = tuple(shape), level_p
        self.larger_p, self.further_p = larger_p, further_p
        self.levels = [(axis, level) for axis, size in enumerate(shape) for level in range(size)]
        self.axes = np.repeat(np.arange(len(shape)), shape)
        self.baselines = np.cumsum([0, *shape[:-1]])
        self._weights = np.array([1 if level else BASELINE_WEIGHT for _, level in self.levels])

    @classmethod
    def exact(cls, counts: Floats) -> "ConstraintTest":
        """By Fisher's test, on a table with the baseline first on every axis."""
        starts = np.cumsum([0, *counts.shape])
        level_p = np.ones((starts[-1],) * 2)
        for a, b in combinations(range(counts.ndim), 2):
            both = counts.sum(tuple(axis for axis in range(counts.ndim) if axis not in (a, b)))
            level_p[starts[a] : starts[a + 1], starts[b] : starts[b + 1]] = fisher_p(
                both, both.sum(axis=1, keepdims=True), both.sum(axis=0), both.sum()
            )
        return cls(counts.shape, level_p, partial(_exact_p, mu_from_probabilities(counts).ravel()))

    def p_value(self, graph: ExpandedGraph) -> float:
        return joint_p(self._tests(graph)[0])

    def failures(self, graph: ExpandedGraph) -> list[FailedConstraint]:
        """The constraints that fail after the correction, worst first."""
        families, events = self._tests(graph)
        least: dict[tuple[tuple[Vertex, ...], tuple[Vertex, ...]], float] = {}
        for p, (event, first, second) in zip(families, events, strict=True):
            for row in np.flatnonzero(p < ALPHA):
                key = event(first[row]), event(second[row])
                least[key] = min(least.get(key, 1.0), float(p[row]))
        return [FailedConstraint(*key, least[key]) for key in sorted(least, key=least.__getitem__)]

    def _tests(
        self, graph: ExpandedGraph
    ) -> tuple[list[Floats], list[tuple[Callable[[int], tuple[Vertex, ...]], Integers, Integers]]]:
        """Each family's corrected p-values, and its two sides with the way to read them."""
        rows, columns = self._independent_levels(graph)
        # Each two variables get an equal share, so that one with many levels cannot take it all.
        pair = self.axes[rows] * len(self.shape) + self.axes[columns]
        own = self._weights[rows] * self._weights[columns]
        totals = np.bincount(pair, own)
        factors = totals[pair] / own * np.count_nonzero(totals) / max(len(pair), 1)
        families = [self.level_p[rows, columns] * factors]
        events = [(self._level, rows, columns)]

        cells, components = graph.disconnected_cells()
        orders = np.count_nonzero(np.unravel_index(cells, self.shape), axis=0)
        for chosen in (orders == 3, orders > 3):
            p = self.larger_p(cells[chosen], components[chosen])
            kept = np.flatnonzero(chosen)[~np.isnan(p)]
            families.append(p[~np.isnan(p)])
            events.append((self._cell, components[kept], cells[kept] - components[kept]))
        shares = list(SHARES)
        if self.further_p is not None:
            families.append(self.further_p[rows, columns] * factors)
            events.append(events[0])
            shares.append(SHARES[-1])
        return corrected(families, shares), list(events)

    def _independent_levels(self, graph: ExpandedGraph) -> tuple[Integers, Integers]:
        """The missing edges, and what follows from them for the baselines.

        What is independent of all of a variable's vertices is so of its baseline, which may be the
        one level that shows an association.
        """
        apart = np.zeros_like(self.level_p, dtype=bool)
        for (a, i), (b, j) in graph.missing:
            apart[self.baselines[a] + i, self.baselines[b] + j] = True
        for side in (apart, apart.T):
            for start, size in zip(self.baselines, self.shape, strict=True):
                if size > 2:
                    side[start] = side[start + 1 : start + size].all(axis=0)
        rows, columns = np.nonzero(apart)
        return rows, columns

    def _level(self, index: int) -> tuple[Vertex, ...]:
        return (self.levels[index],)

    def _cell(self, index: int) -> tuple[Vertex, ...]:
        levels = enumerate(np.unravel_index(index, self.shape))
        return tuple((axis, int(level)) for axis, level in levels if level)


def _exact_p(subjects: Floats, cells: Integers, components: Integers) -> Floats:
    first, second = subjects[components], subjects[cells - components]
    return fisher_p(subjects[cells], first, second, subjects[0])

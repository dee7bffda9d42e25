"""Fit the likelihood of the pooled union on windows or blocks, where that is cheap.

The cost is estimated from the model's size, so a run gives the same results on any machine.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import numpy as np

from lmlpipe.genotypes.pair_counting import JointCounter
from lmlpipe.lml.criterion import ALPHA, SMALL_EXPECTED
from lmlpipe.lml.graphs import Edge, ExpandedGraph
from lmlpipe.lml.likelihood.fitting import estimable, fit_cost, fit_counts, fit_many
from lmlpipe.lml.searches.stepwise import put_edges_back
from lmlpipe.snp_graphs.union.edges import MissingEdges, SnpSets, Union
from lmlpipe.stats.arrays import Floats, Words

STATISTICS = ("deviance", "df", "p_value", "bic")
SATURATED = {"deviance": 0.0, "df": 0, "p_value": 1.0, "bic": 0.0, "sparse": False}
# Up to so many sets get at least this long each, which is enough for any model of four SNPs.
FEW_SETS, LEAST_SECONDS = 20_000, 0.003
# What it takes just to count a set's table and to build its model.
SECONDS_TO_START = 0.001
SECONDS_FOR_REPAIR = 0.1
FITS_FOR_REPAIR = (20, 500)
CELLS_AT_ONCE = 2**22

_cost = lru_cache(maxsize=8192)(fit_cost)


def seconds_each(budget: float, sets: int) -> float:
    """The time that each of so many sets may take."""
    return max(budget / max(sets, 1), LEAST_SECONDS * (sets <= FEW_SETS))


class LikelihoodFits:
    """`complete` has each set's samples, and `rows` its columns, where there is a fit."""

    def __init__(
        self,
        counter: JointCounter,
        missing: MissingEdges,
        sets: SnpSets,
        complete: Words,
        seconds: float,
    ) -> None:
        self._counter, self._complete, self._seconds = counter, complete, seconds
        pairs = missing.inside(sets)
        lacking = pairs[:, 0] >= 0
        self.rows: list[dict[str, Any]] = [{} if it else SATURATED for it in lacking.tolist()]
        self.rejected = np.zeros(len(sets), dtype=bool)
        self._unions: dict[int, Union] = {}
        sharing: dict[ExpandedGraph, list[int]] = defaultdict(list)
        wanted = lacking & complete.any(axis=1) & (seconds >= SECONDS_TO_START)
        for index in np.flatnonzero(wanted).tolist():
            union = missing.union(pairs[index])
            if union.graph and _cost(union.graph) <= seconds:
                self._unions[index] = union
                sharing[union.graph].append(index)
        for graph, indices in sharing.items():
            step = max(CELLS_AT_ONCE // math.prod(graph.shape), 1)
            for start in range(0, len(indices), step):
                self._fit(graph, indices[start : start + step])

    def repair(self, index: int, lifting: Callable[[Iterable[Edge]], set[Edge]]) -> set[Edge]:
        """The edges that satisfy chi-squared, if there is a fit, with those that `lifting` adds."""
        if not (union := self._unions.get(index)) or not (graph := union.graph):
            return lifting(())
        table, row = self._table(index), self.rows[index]
        numbered = {
            ((a, i), (b, j)): ((union.snps[a], i), (union.snps[b], j))
            for (a, i), (b, j) in graph.missing
        }
        needed: frozenset[Edge] = frozenset()
        if row.get("p_value", 1) < ALPHA:
            fits = np.clip(max(self._seconds, SECONDS_FOR_REPAIR) / _cost(graph), *FITS_FOR_REPAIR)
            found = put_edges_back(table, graph, int(fits))
            needed = estimable(graph, table).missing - found.graph.missing
        back = lifting(map(numbered.__getitem__, needed))
        left = (edge for edge in numbered if numbered[edge] not in back)
        if (best := fit_counts(table, ExpandedGraph(table.shape, left))).converged:
            row |= {f"best_{name}": getattr(best, name) for name in STATISTICS}
        return back

    def _table(self, index: int) -> Floats:
        planes = self._counter.planes(np.array(self._unions[index].snps))
        planes[0, 0] &= self._complete[index]
        return self._counter.joint(planes, range(len(planes)))

    def _fit(self, graph: ExpandedGraph, indices: list[int]) -> None:
        found = fit_many(np.stack([self._table(index) for index in indices]), graph)
        for at in np.flatnonzero(~np.isnan(found.deviance)):
            least, row = float(found.min_expected[at].round(6)), self.rows[indices[at]]
            row |= {name: getattr(found, name)[at].item() for name in STATISTICS}
            row["min_expected"] = None if math.isnan(least) else least
            row["sparse"] = least < SMALL_EXPECTED
            self.rejected[indices[at]] = not row["sparse"] and row["p_value"] < ALPHA

"""Local search over expanded graphs, for when there are too many to try them all."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from lmlpipe.lml import criterion
from lmlpipe.lml.graphs import ExpandedGraph
from lmlpipe.lml.likelihood.fitting import Estimate, checked_counts, estimable, fit_counts
from lmlpipe.lml.searches.cache import FitCache, GraphCache, critical_deviance, subsets_to_try

EXHAUSTIVE_EDGES = 8
# Budgets are in the seconds of `fit_cost`, so a search takes the same path on any machine.
SECONDS_PER_STEP = 5
SECONDS_FOR_DETOURS = 15
MIN_FITS_PER_STEP = 5
MOST_GRAPHS = 30_000  # weighed before swaps and detours are given up


def put_edges_back(counts: ArrayLike, graph: ExpandedGraph, max_fits: int = 500) -> Estimate:
    """The best adequate model found among those that put back some of the graph's missing edges.

    Every subset is considered for up to `EXHAUSTIVE_EDGES` edges, and the search is stepwise
    beyond. After `max_fits` fits it settles for the best so far, at worst the saturated model.
    """
    table = checked_counts(counts, graph)
    cache = FitCache(table, [[edge] for edge in sorted(estimable(graph, table).missing)], max_fits)
    if len(cache.bits) <= EXHAUSTIVE_EDGES:
        best = cache.best(subsets_to_try(0, cache.bits))
    else:
        search = Stepwise(cache)
        *_, from_saturated = search.steps(0)
        *_, from_graph = search.steps(_first_adequate(cache, sum(cache.bits)))
        best = cache.best([from_saturated, from_graph])
    return fit_counts(table, cache.graph(best))


class Stepwise:
    """Moves that remove or put back one edge, or all edges from a vertex or a variable."""

    def __init__(self, cache: GraphCache) -> None:
        self.cache = cache
        groups: dict[object, int] = defaultdict(int)
        for (edge, *_), bit in zip(cache.links, cache.bits, strict=True):
            for vertex, (other_axis, _) in (edge, edge[::-1]):
                for source_and_target in product((vertex, vertex[0]), (other_axis, None)):
                    groups[source_and_target] |= bit
        self.groups = sorted({*cache.bits, *groups.values()})
        # These fits are of two-way tables, so they are cheap, and no budget counts them.
        self.excess = {bit: cache.deviance(bit) - cache.df(bit) for bit in cache.bits}
        cache.max_fits += len(cache.bits)

    def search(self) -> Iterator[int]:
        """The best graph so far after each step; the last one is the result.

        From a graph that no move improves, a detour puts a group of edges back, keeps them while
        it improves the rest, and then frees them. That escapes most local optima.
        """
        cache = self.cache
        for best in self.steps(0):
            yield best
        budget = cache.spent + SECONDS_FOR_DETOURS
        untried = list(self.groups)
        while untried and cache.spent < budget and cache.weighed < MOST_GRAPHS:
            if kept := untried.pop() & best:
                *_, turn = self.steps(best & ~kept, kept)
                *_, end = self.steps(turn)
                if cache.score(end) < cache.score(best) - criterion.BIC_TIE:
                    best, untried = end, list(self.groups)
                yield best

    def steps(self, start: int, kept: int = 0) -> Iterator[int]:
        """The graphs from `start` to one that no move improves, never removing the `kept` edges.

        Where no move helps, swaps of a missing edge for a present one are tried.
        """
        current: int | None = start
        while current is not None:
            yield current
            moves = {current | group & ~kept for group in self.groups}
            moves |= {current & ~group for group in self.groups}
            better = self._first_better(current, moves)
            if better is None and not kept and self.cache.weighed < MOST_GRAPHS:
                back = [bit for bit in self.cache.bits if current & bit]
                out = [bit for bit in self.cache.bits if not current & bit]
                better = self._first_better(current, (current ^ a ^ b for a in back for b in out))
            current = better

    def _first_better(self, current: int, moves: Iterable[int]) -> int | None:
        """Try the moves, most promising first, until one beats the current graph."""
        cache = self.cache
        target = cache.score(current) - criterion.BIC_TIE
        budget, min_fits = cache.spent + SECONDS_PER_STEP, cache.fits + MIN_FITS_PER_STEP
        for mask in sorted(moves, key=lambda mask: self._promise(current, mask)):
            if cache.reaches(mask, target) and cache.score(mask) < target:
                return mask
            if cache.spent > budget and cache.fits >= min_fits:
                break
        return None

    def _promise(self, current: int, mask: int) -> tuple[bool, float, int]:
        """A guess at the criterion: an edge costs what it does alone, and other constraints 1."""
        cache, changed = self.cache, mask ^ current
        df = cache.df(mask)
        guess = cache.deviance(current) + df - cache.df(current)
        while changed:
            bit = changed & -changed
            guess += self.excess[bit] if mask & bit else -self.excess[bit]
            changed ^= bit
        deviance = cache.floors.get(mask, guess)
        deviance = math.inf if math.isnan(deviance) else deviance
        # Rounding keeps the order of equal guesses from depending on the last bits of a fit.
        return deviance > critical_deviance(df), round(deviance - df * cache.log_n, 4), mask


def _first_adequate(cache: FitCache, mask: int) -> int:
    """Put back, one at a time, the edge that helps the fit most, until the graph is adequate."""

    def misfit(mask: int) -> float:
        # Wilson and Hilferty's normal score, which unlike a p-value does not underflow.
        variance = 2 / (9 * max(cache.df(mask), 1))
        root = (cache.deviance(mask) / max(cache.df(mask), 1)) ** (1 / 3)
        return float(np.nan_to_num((root - 1 + variance) / math.sqrt(variance), nan=np.inf))

    while cache.fits + mask.bit_count() < cache.max_fits:
        if cache.score(mask) < math.inf:
            return mask
        mask = min((mask ^ bit for bit in cache.bits if mask & bit), key=misfit)
    return 0

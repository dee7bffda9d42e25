"""The fits of one table during a search, and the bounds that spare most of them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
from scipy.special import chdtri

from lmlpipe.lml import criterion
from lmlpipe.lml.constraint_test import ConstraintTest
from lmlpipe.lml.graphs import Edge, ExpandedGraph
from lmlpipe.lml.likelihood.fitting import Margin
from lmlpipe.lml.likelihood.starts import SAME_MAXIMUM, maximise
from lmlpipe.stats.arrays import Floats

Link = Sequence[Edge]

# A graph gets no further starts if its first maximum misses by more than 1 and this share. Distinct
# maxima are rare, and have been seen to differ by under 1%.
SLACK = 0.02
SECONDS_FOR_STARTS = 0.1


@lru_cache(maxsize=4096)
def critical_deviance(df: int) -> float:
    """The largest deviance of an adequate model."""
    return float(chdtri(df, criterion.ALPHA)) if df else 0.0


class GraphCache(ABC):
    """Fits graphs to one table, each at most once. The edges given must all be estimable.

    A graph is a bit mask: bit i says that it lacks the edges `links[i]`. That is one edge between
    expanded variables, and otherwise those that come and go together. Once `max_fits` have been
    made, `best` passes over graphs that are not in the cache.
    """

    def __init__(
        self, shape: Sequence[int], n: float, links: Sequence[Link], test: ConstraintTest
    ) -> None:
        self.shape, self.n, self.links, self.test = shape, n, links, test
        self.max_fits = math.inf
        self.bits = [1 << index for index in range(len(links))]
        self.log_n = math.log(max(self.n, 1))
        self.deviances: dict[int, float] = {0: 0.0}
        self.floors: dict[int, float] = {0: 0.0}  # lower bounds, also for fits that were given up
        self._dfs: dict[int, int] = {}
        self._holds: dict[int, bool] = {0: True}
        self.spent = 0.0  # on fits so far, in the seconds of `fit_cost`

    @property
    def fits(self) -> int:
        return len(self.floors) - 1

    @property
    def weighed(self) -> int:
        """How many graphs were considered, whether or not they had to be fitted."""
        return len(self._dfs)

    @property
    def failures(self) -> int:
        """How many fits did not converge."""
        return sum(map(math.isnan, self.deviances.values()))

    def graph(self, mask: int) -> ExpandedGraph:
        missing = (link for link, bit in zip(self.links, self.bits, strict=True) if mask & bit)
        return ExpandedGraph(self.shape, chain.from_iterable(missing))

    def df(self, mask: int) -> int:
        if mask not in self._dfs:
            self._dfs[mask] = self._df(self.graph(mask))
        return self._dfs[mask]

    def deviance(self, mask: int) -> float:
        """NaN if the fit did not converge."""
        if mask not in self.deviances:
            self._fit(mask, math.inf)
        return self.deviances[mask]

    def holds(self, mask: int) -> bool:
        """Whether the graph passes the test of its constraints.

        On many degrees of freedom, and in a sparse table, chi-squared overlooks even a strong edge.
        """
        if mask not in self._holds:
            self._holds[mask] = self.test.p_value(self.graph(mask)) >= criterion.ALPHA
        return self._holds[mask]

    def score(self, mask: int) -> float:
        """The BIC of an adequate model, and infinity for any other."""
        deviance, df = self.deviance(mask), self.df(mask)
        adequate = deviance <= critical_deviance(df) and self.holds(mask)
        return deviance - df * self.log_n if adequate else math.inf

    def reaches(self, mask: int, score: float) -> bool:
        """Whether the graph is adequate and matches `score`; False if no fit is left to tell."""
        df = self.df(mask)
        limit = min(critical_deviance(df), score + df * self.log_n) + SAME_MAXIMUM
        may_fit = mask not in self.deviances and self.fits < self.max_fits
        if may_fit and not self._is_hopeless(mask, limit):
            self._fit(mask, limit)
        return self.deviances.get(mask, math.inf) <= limit and self.holds(mask)

    def best(self, candidates: Iterable[int]) -> int:
        """The candidate that the criterion selects; one of them must be adequate."""
        score, contenders = math.inf, []
        for mask in candidates:
            if self.reaches(mask, score):
                score = min(score, self.score(mask))
                contenders.append(mask)
        contenders.sort()
        chosen = criterion.select(
            np.array([self.deviances[mask] for mask in contenders]),
            [self.df(mask) for mask in contenders],
            self.n,
            [mask.bit_count() for mask in contenders],
        )
        return contenders[int(chosen)]

    @abstractmethod
    def _df(self, graph: ExpandedGraph) -> int: ...

    @abstractmethod
    def _fit(self, mask: int, limit: float) -> None:
        """Record the graph's deviance or, if that is far over `limit`, only a floor for it."""

    @abstractmethod
    def _is_hopeless(self, mask: int, limit: float) -> bool:
        """Whether it is known without a fit that the graph is not adequate within `limit`."""


class FitCache(GraphCache):
    """By maximum likelihood."""

    def __init__(self, counts: Floats, links: Sequence[Link], max_fits: float = math.inf) -> None:
        super().__init__(counts.shape, float(counts.sum()), links, ConstraintTest.exact(counts))
        self.counts, self.max_fits = counts, max_fits

    def _df(self, graph: ExpandedGraph) -> int:
        return graph.df

    def _fit(self, mask: int, limit: float) -> None:
        margin = Margin(self.graph(mask))
        counts, hopeless = margin.collapse(self.counts[None]), limit * (1 + SLACK) + 1
        (deviance,), _ = maximise(margin.constraints, counts, 0, hopeless, SECONDS_FOR_STARTS)
        if deviance > hopeless:
            self.floors[mask] = (deviance - 1) / (1 + SLACK)
            self.spent += margin.cost / 2
        else:
            self.deviances[mask] = self.floors[mask] = float(deviance)
            self.spent += margin.cost * 2

    def _is_hopeless(self, mask: int, limit: float) -> bool:
        # Removing edges never lowers the deviance, so each fit bounds all its subgraphs.
        present, floors = ~mask, self.floors.items()
        bounded = any(floor > limit and not other & present for other, floor in floors)
        return bounded or not self.holds(mask)


def subsets_to_try(start: int, groups: Sequence[int]) -> list[int]:
    """`start` with each subset of the groups of edges, in an order that makes the bounds bite.

    Single groups come first, as they rule out the most; then the sparsest graphs, whose BIC is the
    hardest to match if they fit.
    """
    masks = [start]
    for group in groups:
        masks += [mask | group for mask in masks]
    first = [start, *(start | group for group in groups)]
    return first + sorted(set(masks) - set(first), key=lambda mask: (-mask.bit_count(), mask))

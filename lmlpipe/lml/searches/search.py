"""Search for the graph, and if asked the baselines, that the criterion selects."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, permutations, product
from typing import Generic, Protocol, TypeVar

from lmlpipe.compute.progress import progress
from lmlpipe.errors import InputError, examples
from lmlpipe.lml import criterion
from lmlpipe.lml.graphs import Edge, ExpandedGraph, all_edges
from lmlpipe.lml.limits import search_problem
from lmlpipe.lml.model import Fit, GraphModel, fit_observed, observed_part
from lmlpipe.lml.searches.cache import FitCache, GraphCache, Link, subsets_to_try
from lmlpipe.lml.searches.stepwise import Stepwise
from lmlpipe.tables import CountTable, Data, as_table

METHODS = ("auto", "orderings", "stepwise", "exhaustive")
# "auto" is the search over orderings up to these sizes, and stepwise beyond.
AUTO_VARIABLES, AUTO_EDGES_OF_A_PAIR = 4, 12
ALL_BASELINES = 48  # more combinations than this are searched one variable at a time

SEARCHES = {
    "orderings": "the pair-by-pair search over all orderings of the variables",
    "stepwise": "the stepwise search",
    "exhaustive": "the exhaustive search",
}

Model = TypeVar("Model", bound=GraphModel, covariant=True)


class Family(Protocol[Model]):
    """A way to fit graphs to one table."""

    def cache(self, links: Sequence[Link]) -> GraphCache: ...

    def fit(self, graph: ExpandedGraph) -> Model: ...


@dataclass(frozen=True, repr=False)
class Search(Generic[Model]):
    """The selected model, and how it was found.

    Attributes:
        fits: the distinct graphs fitted. Bounds ruled out the others without a fit.
        failures: the fits that did not converge; those graphs were passed over.
        orderings: for that method, how many orderings of the variables reached the result.
        baselines_tried: the best model under each set of baselines, if they were to be chosen.
    """

    fit: Model
    method: str
    fits: int
    failures: int
    orderings: int | None = None
    baselines_tried: tuple[Model, ...] = ()

    @property
    def notes(self) -> list[str]:
        """The fit's notes, and one on any graphs that the search had to pass over."""
        notes = list(self.fit.notes)
        if self.failures:
            notes.append(f"Graphs passed over, as their fits did not converge: {self.failures:,}.")
        return notes

    def __repr__(self) -> str:
        return f"Selected by {SEARCHES[self.method]}.\n{self.fit!r}"


def search_graph(
    table: Data,
    method: str = "auto",
    expand: Collection[str] | None = None,
    choose_baselines: Collection[str] = (),
    *,
    baselines: Mapping[str, str] | None = None,
) -> Search[Fit]:
    """Find the graph with the lowest BIC among those with `p_value` and `constraint_p` >= 0.05.

    Args:
        table: a `CountTable` or a data frame.
        method: "exhaustive" weighs every graph. "orderings" is Roverato's search, pair of
            variables by pair, over all their orderings. "stepwise" is a local search. "auto" is
            "orderings" for up to four variables of few levels, and "stepwise" beyond.
        expand: B, the variables whose levels may have different edges. By default all of them,
            but none for "exhaustive", which then searches the plain graphs.
        choose_baselines: the variables whose baseline is also to be chosen by the criterion.
        baselines: a level for some variables; by default, the first.
    """
    counts = as_table(table).with_baselines(baselines or {})
    return run_search(counts, method, expand, choose_baselines, _Likelihood)


def run_search(
    table: CountTable,
    method: str,
    expand: Collection[str] | None,
    choose_baselines: Collection[str],
    family: Callable[[CountTable], Family[Model]],
) -> Search[Model]:
    """`search_graph` with any way to fit."""
    if method not in METHODS:
        raise InputError(f"There is no search {method!r}; choose from {examples(METHODS)}.")
    if expand is None:
        expand = () if method == "exhaustive" else table.variables
    expand, choose_baselines = (
        [names] if isinstance(names, str) and names else names
        for names in (expand, choose_baselines)
    )
    for name in (*expand, *choose_baselines):
        table.axis(name)
    table, notes = observed_part(table)
    if problem := search_problem(table.shape, 0):
        raise InputError(problem)
    links = _links(table.shape, [name in expand for name in table.variables])
    method = _checked_method(method, table.shape, links)
    # A baseline matters only where there are levels to tell apart.
    free = [
        name
        for name, size in zip(table.variables, table.shape, strict=True)
        if size > 2 and name in choose_baselines and name in expand
    ]

    def search(rebased: CountTable) -> Search[Model]:
        return _run(family(rebased), method, links)

    found = _with_baselines(table, search, free) if free else search(table)
    return replace(found, fit=replace(found.fit, notes=tuple(notes)))


@dataclass(frozen=True)
class _Likelihood:
    table: CountTable

    def cache(self, links: Sequence[Link]) -> GraphCache:
        return FitCache(self.table.dense(), links)

    def fit(self, graph: ExpandedGraph) -> Fit:
        return fit_observed(self.table, graph)


def _links(shape: Sequence[int], expanded: Sequence[bool]) -> list[Link]:
    """Each edge of the complete B-expanded graph, as the edges between levels that it holds."""
    links: dict[object, list[Edge]] = defaultdict(list)
    for edge in all_edges(shape):
        links[tuple((axis, level * expanded[axis]) for axis, level in edge)].append(edge)
    return list(links.values())


def _axes(link: Link) -> frozenset[int]:
    return frozenset(axis for axis, _ in link[0])


def _checked_method(method: str, shape: Sequence[int], links: Sequence[Link]) -> str:
    sizes = Counter(map(_axes, links)).values()
    candidates = {
        "stepwise": 0,
        "exhaustive": 2 ** len(links),
        "orderings": math.factorial(len(shape)) * sum(2**size for size in sizes),
    }
    if method == "auto":
        small = len(shape) <= AUTO_VARIABLES and max(sizes, default=0) <= AUTO_EDGES_OF_A_PAIR
        feasible = small and not search_problem(shape, len(links), candidates["orderings"])
        method = "orderings" if feasible else "stepwise"
    if problem := search_problem(shape, len(links), candidates[method]):
        raise InputError(problem)
    return method


def _run(family: Family[Model], method: str, links: Sequence[Link]) -> Search[Model]:
    cache, orderings = family.cache(links), None
    if method == "exhaustive":
        best = cache.best(progress(subsets_to_try(0, cache.bits), "Weighing graphs"))
    elif method == "orderings":
        reached = _over_orderings(cache)
        best = cache.best(reached)
        orderings = reached[best]
    else:
        *_, best = progress(Stepwise(cache).search(), "Stepwise search")
    return Search(family.fit(cache.graph(best)), method, cache.fits, cache.failures, orderings)


def _over_orderings(cache: GraphCache) -> Counter[int]:
    """How many orderings of the variables end at each graph."""
    bits: dict[frozenset[int], list[int]] = defaultdict(list)
    for link, bit in zip(cache.links, cache.bits, strict=True):
        bits[_axes(link)].append(bit)
    chosen: dict[tuple[int, frozenset[int]], int] = {}
    reached: Counter[int] = Counter()
    for order in progress(list(permutations(range(len(cache.shape)))), "Trying orderings"):
        mask = 0
        for pair in map(frozenset, combinations(order, 2)):
            if (mask, pair) not in chosen:
                chosen[mask, pair] = cache.best(subsets_to_try(mask, bits[pair]))
            mask = chosen[mask, pair]
        reached[mask] += 1
    return reached


def _with_baselines(
    table: CountTable, search: Callable[[CountTable], Search[Model]], free: Sequence[str]
) -> Search[Model]:
    """Search under each set of baselines. All have one saturated model, so their BICs compare."""
    choices = [table.levels[table.axis(name)] for name in free]
    tried: dict[tuple[str, ...], Search[Model]] = {}

    def best_after(candidates: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
        for levels in progress([c for c in candidates if c not in tried], "Trying baselines"):
            rebased = table.with_baselines(dict(zip(free, levels, strict=True)))
            tried[levels] = search(rebased)
        fits = [search.fit for search in tried.values()]
        deviances, dfs = [fit.deviance for fit in fits], [fit.df for fit in fits]
        edges = [len(fit.graph.missing) for fit in fits]
        return list(tried)[int(criterion.select(deviances, dfs, table.n, edges))]

    if math.prod(map(len, choices)) <= ALL_BASELINES:
        best = best_after(product(*choices))
    else:
        best, before = tuple(levels[0] for levels in choices), None
        while best != before:
            before = best
            for index, levels in enumerate(choices):
                best = best_after((*best[:index], level, *best[index + 1 :]) for level in levels)
    return replace(
        tried[best],
        fits=sum(search.fits for search in tried.values()),
        failures=sum(search.failures for search in tried.values()),
        baselines_tried=tuple(search.fit for search in tried.values()),
    )

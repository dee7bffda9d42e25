"""How each arc holds up under the bootstrap and over equivalent sample sizes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Unpack

import numpy as np

from lmlpipe.bayesnet.exact import margin_count
from lmlpipe.bayesnet.graph import Dag
from lmlpipe.bayesnet.score import DEFAULTS
from lmlpipe.bayesnet.search import Search, SearchOptions, best_dag, chosen_search
from lmlpipe.compute.parallel import threaded_map
from lmlpipe.compute.progress import progress
from lmlpipe.errors import InputError
from lmlpipe.tables import CountTable, Data, as_table

ESS_VALUES = tuple(map(float, DEFAULTS.ess_values))
REPLICATE_CHOICES = (200, 100, 50, 20)
MAX_REPLICATES = 10_000
# In rows counted, of which one core does about 700 million a second.
BOOTSTRAP_BUDGET = 2e10
WORTH_A_THREAD = 5e6
# Repeated rows look like dependence. Half of Akaike's penalty takes out the leading term of that
# bias (Steck and Jaakkola 2003).
BIAS_PER_PARAMETER = 0.5
LEAST_BOOTSTRAP_SHOWN = 0.1


@dataclass(frozen=True)
class ArcSupport:
    """The support for an arc, or for a pair that the best DAG leaves apart.

    Attributes:
        in_best: whether the best DAG has the arc.
        directed: whether all DAGs equivalent to it point the arc this way.
        imposed: whether the user required the arc, or forbade its reverse.
        bootstrap: the share of replicates that join the two; NaN if there were none.
        bootstrap_directed: the share whose equivalence class points the arc this way.
        ess: the equivalent sample sizes at which the best DAG joins the two.
        ess_share: their share of those tried.
    """

    parent: str
    child: str
    in_best: bool
    directed: bool
    imposed: bool
    bootstrap: float
    bootstrap_directed: float
    ess: tuple[float, ...]
    ess_share: float


@dataclass(frozen=True, repr=False)
class Stability:
    """The best DAG, the best for each bootstrap replicate, and the best at each ESS."""

    search: Search
    dag: Dag
    replicates: Sequence[Dag]
    by_ess: dict[float, Dag]

    def __repr__(self) -> str:
        lines = [
            f"  {arc.parent} -- {arc.child}: {arc.bootstrap:.2f}, {len(arc.ess)}"
            + ("" if arc.in_best else " (not in the best DAG)")
            for arc in self.arcs()
        ]
        head = (
            f"Each arc's share of {len(self.replicates)} bootstrap replicates, and at how many of "
            f"{len(self.by_ess)} equivalent sample sizes it is found:"
        )
        return "\n".join([head, *lines])

    def share(self, found: Iterable[bool]) -> float:
        """The share of the replicates in which something was found; NaN if there were none."""
        return sum(found) / len(self.replicates) if self.replicates else np.nan

    def support(self, parent: str, child: str) -> ArcSupport:
        """The support for one arc."""
        ess = tuple(value for value, dag in self.by_ess.items() if dag.adjacent(parent, child))
        return ArcSupport(
            parent,
            child,
            (parent, child) in self.dag.arcs,
            (parent, child) in self.dag.cpdag.directed,
            self.search.imposes(parent, child),
            self.share(dag.adjacent(parent, child) for dag in self.replicates),
            self.share(
                (parent, child) in dag.arcs and (parent, child) in dag.cpdag.directed
                for dag in self.replicates
            ),
            ess,
            len(ess) / len(self.by_ess),
        )

    def arcs(self) -> list[ArcSupport]:
        """The best DAG's arcs; then the other pairs joined at some ESS or in 10% of replicates."""
        joined = Counter(frozenset(arc) for dag in self.replicates for arc in dag.arcs)
        least = LEAST_BOOTSTRAP_SHOWN * len(self.replicates)
        seen = {pair for pair, times in joined.items() if times >= least}
        seen |= {frozenset(arc) for dag in self.by_ess.values() for arc in dag.arcs}
        others = [
            pair
            for pair in combinations(self.dag.variables, 2)
            if frozenset(pair) in seen and not self.dag.adjacent(*pair)
        ]
        others.sort(key=lambda pair: -joined[frozenset(pair)])
        return [self.support(*pair) for pair in (*self.dag.arcs, *others)]


def arc_stability(
    table: Data,
    search: Search | None = None,
    replicates: int | None = None,
    ess_values: Sequence[float] = ESS_VALUES,
    threads: int = 1,
    dag: Dag | None = None,
    **options: Unpack[SearchOptions],
) -> Stability:
    """Repeat the search on resampled subjects, and at other equivalent sample sizes.

    Args:
        replicates: by default 200, or as few as 20 where a search is long.
        dag: the best DAG under `search`, if you have it.
    """
    table, search = as_table(table), chosen_search(search, options)
    work = _work(table, search)
    if replicates is None:
        affordable = (choice for choice in REPLICATE_CHOICES if choice * work <= BOOTSTRAP_BUDGET)
        replicates = next(affordable, REPLICATE_CHOICES[-1])
    if work < WORTH_A_THREAD:
        threads = 1
    if not 0 <= replicates <= MAX_REPLICATES:
        raise InputError(f"The bootstrap takes from 0 to {MAX_REPLICATES:,} replicates.")
    dag = dag or best_dag(table, search)
    others = [replace(search, ess=ess) for ess in sorted({*ess_values} - {search.ess})]
    found = threaded_map(lambda other: best_dag(table, other), others, threads)
    by_ess = {search.ess: dag} | dict(zip((other.ess for other in others), found, strict=True))
    resampled = threaded_map(
        lambda number: best_dag(resample(table, search.seed, number), search, BIAS_PER_PARAMETER),
        range(replicates),
        threads,
    )
    dags = list(progress(resampled, "Bootstrap", replicates))
    return Stability(search, dag, dags, dict(sorted(by_ess.items())))


def resample(table: CountTable, seed: int, number: int) -> CountTable:
    """One bootstrap replicate. Its variables are shuffled, so that ties fall either way."""
    random = np.random.default_rng([seed, number])
    counts = random.multinomial(round(table.n), table.counts / table.n) if table.n else None
    axes = random.permutation(len(table.variables))
    levels = {table.variables[axis]: table.levels[axis] for axis in axes}
    return CountTable.from_codes(table.profiles[:, axes], levels, counts)


def _work(table: CountTable, search: Search) -> int:
    """The rough cost of one search. It is not timed, so that the machine changes no result."""
    count, rows = len(table.variables), len(table.counts)
    if search.method_for(table) != "exact":
        return 40 * count**2 * (rows + 4000)
    margins = margin_count(count, search.space_for(table).max_parents)
    return margins * (rows + 500) + 3 * count * (1 << count)

"""Find the DAG with the best BDeu score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TypedDict, Unpack

from lmlpipe.bayesnet.exact import exact_search
from lmlpipe.bayesnet.graph import Arc, Dag
from lmlpipe.bayesnet.heuristic import LocalSearch
from lmlpipe.bayesnet.score import DEFAULT_ESS, DEFAULTS, Scorer, bdeu, check_ess
from lmlpipe.bayesnet.space import ANY, SearchSpace, members
from lmlpipe.errors import InputError, examples
from lmlpipe.tables import CountTable, Data, as_table

EXACT_BY_DEFAULT_UP_TO = 20
MAX_VARIABLES = 500
METHODS = {
    "auto": "",
    "exact": "exact search",
    "greedy": "greedy search with restarts",
    "annealing": "simulated annealing",
    "heuristic": "greedy search with restarts, then simulated annealing",
}


@dataclass(frozen=True)
class Search:
    """How to search.

    Attributes:
        ess: the equivalent sample size of the BDeu prior.
        method: "exact", "greedy", "annealing", "heuristic" (greedy, then annealing), or "auto":
            exact up to 20 variables and heuristic above.
        max_parents: by default, no limit up to 8 variables and 4 above.
        required: (parent, child) arcs that the DAG must have.
        forbidden: arcs that it must not have; "*" at either end stands for every variable.
        restarts: how often the greedy search starts again.
        seed: for the heuristics and the bootstrap.
    """

    ess: float = DEFAULT_ESS
    method: str = DEFAULTS.search
    max_parents: int | None = None
    required: Sequence[Arc] = ()
    forbidden: Sequence[Arc] = ()
    restarts: int = DEFAULTS.restarts
    seed: int = 1

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"There is no search {self.method!r}; use {examples(METHODS)}.")
        check_ess(self.ess)
        numbers = self.max_parents or 0, self.restarts, self.seed
        if not all(isinstance(number, Integral) and number >= 0 for number in numbers):
            raise InputError(
                "The limit on parents, the restarts and the seed must be whole and not negative."
            )
        for arc in (*self.required, *self.forbidden):
            if isinstance(arc, str) or len(arc) != 2:
                raise InputError(f"An arc is a pair such as ('A', 'B'), not {arc!r}.")

    def imposes(self, parent: str, child: str) -> bool:
        """Whether the constraints leave an arc between the two only this direction."""
        reverse = {(child, parent), (ANY, parent), (child, ANY)}
        return (parent, child) in map(tuple, self.required) or any(
            tuple(arc) in reverse for arc in self.forbidden
        )

    def method_for(self, table: CountTable) -> str:
        """The method that runs on this table."""
        if self.method != "auto":
            return self.method
        return "exact" if len(table.variables) <= EXACT_BY_DEFAULT_UP_TO else "heuristic"

    def space_for(self, table: CountTable) -> SearchSpace:
        """The DAGs that may be returned for this table."""
        if len(table.variables) > MAX_VARIABLES:
            raise InputError(
                f"The table has {len(table.variables):,} variables; the limit for a Bayesian "
                f"network is {MAX_VARIABLES}. Use fewer."
            )
        return SearchSpace.of(table, self.required, self.forbidden, self.max_parents)


class SearchOptions(TypedDict, total=False):
    """The fields of `Search`, as keywords."""

    ess: float
    method: str
    max_parents: int | None
    required: Sequence[Arc]
    forbidden: Sequence[Arc]
    restarts: int
    seed: int


def chosen_search(search: Search | None, options: SearchOptions) -> Search:
    if not isinstance(search, Search | None):
        raise InputError(
            f"Give settings as keywords, such as ess=9, or as a Search; not {search!r}."
        )
    return replace(search or Search(), **options)


@dataclass(frozen=True, repr=False)
class LearnedDag:
    """One member of the best equivalence class found.

    Attributes:
        max_parents: the limit that applied, or None if there was none.
        constrained: whether any arc was required or forbidden.
    """

    dag: Dag
    log_score: float
    method: str
    max_parents: int | None
    constrained: bool

    @property
    def proven(self) -> bool:
        """Whether no DAG within the limit and the constraints scores higher."""
        return self.method == "exact"

    @property
    def guarantee(self) -> str:
        """A sentence on how the DAG was found and what is known of it."""
        limit = (
            "no limit on parents"
            if self.max_parents is None
            else f"at most {self.max_parents} parent{'s' * (self.max_parents != 1)} per variable"
        )
        claim = "proven optimal" if self.proven else "not proven optimal"
        arcs = ", given the required and forbidden arcs" if self.constrained else ""
        return f"{METHODS[self.method].capitalize()}: {claim}, with {limit}{arcs}."

    def __repr__(self) -> str:
        directed = self.dag.cpdag.directed
        arcs = [f"  {a} {'->' if (a, b) in directed else '--'} {b}" for a, b in self.dag.arcs]
        score = f"DAG on {len(self.dag.variables)} variables, log score {self.log_score:.4f}."
        return "\n".join([score, self.guarantee, *arcs])


def learn_dag(
    table: Data, search: Search | None = None, **options: Unpack[SearchOptions]
) -> LearnedDag:
    """The best DAG on all the variables of a `CountTable` or a data frame.

    Every DAG is equally likely beforehand. Keywords set the fields of `Search`.
    """
    table, search = as_table(table), chosen_search(search, options)
    dag = best_dag(table, search)
    limit = search.space_for(table).max_parents
    return LearnedDag(
        dag,
        bdeu(table, dag, search.ess),
        search.method_for(table),
        limit if limit < len(table.variables) - 1 else None,
        bool(search.required or search.forbidden),
    )


def best_dag(table: CountTable, search: Search, cell_cost: float = 0.0) -> Dag:
    """`learn_dag`'s graph alone; `cell_cost` is charged for each parameter that the data fit."""
    space, method = search.space_for(table), search.method_for(table)
    scorer = Scorer(table, search.ess, cell_cost)
    if method == "exact":
        parents = exact_search(scorer, space)
    else:
        local = LocalSearch(scorer, space, search.seed)
        parents = list(space.required) if method == "annealing" else local.greedy(search.restarts)
        if method != "greedy":
            parents = local.anneal(parents)
    names = table.variables
    arcs = [(names[a], names[b]) for b, mask in enumerate(parents) for a in members(mask)]
    return Dag(names, arcs)

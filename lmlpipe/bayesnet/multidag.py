"""MultiDAGs: a DAG of its own within each level of a distinguished variable."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np

from lmlpipe.bayesnet.elimination import log_sum
from lmlpipe.bayesnet.graph import Arc, Dag
from lmlpipe.bayesnet.inference import Evidence, Joint, Model, Parameters, matching
from lmlpipe.bayesnet.network import BayesianNetwork
from lmlpipe.bayesnet.score import DEFAULTS, bdeu
from lmlpipe.bayesnet.search import LearnedDag, Search, SearchOptions, chosen_search, learn_dag
from lmlpipe.errors import InputError, examples
from lmlpipe.stats.arrays import Floats
from lmlpipe.tables import CountTable, Data, as_table

CONTEXT_ESS = ("divided", "full")


@dataclass(frozen=True)
class Context:
    """The subjects at one level of the distinguished variable, and what was learned from them."""

    level: str
    search: Search
    learned: LearnedDag
    network: BayesianNetwork


@dataclass(frozen=True, repr=False)
class MultiDag(Model):
    """A network on the other variables for each level of `variable`.

    Attributes:
        root: the network of the distinguished variable alone.
        single: the best single DAG on all the variables.
    """

    table: CountTable
    variable: str
    context_ess: str
    root: BayesianNetwork
    contexts: tuple[Context, ...]
    single: LearnedDag

    @property
    def root_log_score(self) -> float:
        """The score of the distinguished variable with no parents."""
        return bdeu(self.root.table, self.root.dag, self.root.ess)

    @property
    def log_score(self) -> float:
        """The sum of `root_log_score` and the contexts' scores."""
        return self.root_log_score + math.fsum(part.learned.log_score for part in self.contexts)

    @property
    def log_bayes_factor(self) -> float:
        """Against the best single DAG; positive favours the multiDAG."""
        return self.log_score - self.single.log_score

    @property
    def favoured(self) -> str:
        """Under 1 in size, the log Bayes factor is too small to favour either."""
        factor = self.log_bayes_factor
        return "neither" if abs(factor) < 1 else "the multiDAG" if factor > 0 else "the single DAG"

    def __repr__(self) -> str:
        lines = [
            f"MultiDAG for {self.variable}, log score {self.log_score:.4f}; log Bayes factor "
            f"{self.log_bayes_factor:.2f} against the best single DAG."
        ]
        for context in self.contexts:
            joined = ", ".join(map(" -- ".join, context.learned.dag.arcs)) or "no arc"
            lines.append(f"  {self.variable}={context.level}: {joined}")
        return "\n".join(lines)

    def always_adjacent(self, a: str, b: str) -> bool:
        """Whether the two are joined in every context."""
        return all(context.learned.dag.adjacent(a, b) for context in self.contexts)

    def joint(self, variable: str | None, evidence: Evidence) -> Joint:
        others = {name: level for name, level in evidence.items() if name != self.variable}
        within = None if variable == self.variable else variable
        parts = {
            index: context.network.joint(within, others)
            for index, context in enumerate(self.contexts)
            if evidence.get(self.variable, context.level) == context.level
        }

        def logs(parameters: Parameters, draws: int) -> Floats:
            shares = parameters(self.root.posterior[self.variable], draws)
            terms = [shares[:, [i]] + part.logs(parameters, draws) for i, part in parts.items()]
            if variable == self.variable:
                return np.hstack(terms)
            mixed: Floats = log_sum(np.stack(terms), 0)[0]
            return mixed

        return Joint(logs, sum(part.cells for part in parts.values()))

    def dirichlet(self, variable: str, evidence: Evidence) -> Floats | None:
        if variable == self.variable and not evidence:
            return self.root.posterior[variable]
        others = dict(evidence)
        if (level := others.pop(self.variable, None)) is None:
            return None
        context = self.contexts[self.table.level_index(self.variable, level)]
        return context.network.dirichlet(variable, others)


def learn_multidag(
    table: Data,
    variable: str,
    search: Search | None = None,
    context_ess: str = DEFAULTS.context_ess,
    single: LearnedDag | None = None,
    **options: Unpack[SearchOptions],
) -> MultiDag:
    """The best multiDAG for a distinguished variable.

    Args:
        search: for the single DAG and each context. Arcs at `variable` bind only the single DAG.
        context_ess: "divided" shares the equivalent sample size among the contexts, so that one
            graph in all of them scores the same as the DAG in which `variable` is a parent of
            all. "full" gives each the whole of it, as in Stefanini et al. (2009). The two sides
            of the Bayes factor then have different priors, and that alone can favour the multiDAG.
        single: `learn_dag(table, search)`, if you have it.
    """
    table, search = as_table(table), chosen_search(search, options)
    levels = table.levels[table.axis(variable)]
    check_distinguished(table, variable, context_ess)
    single = single or learn_dag(table, search)

    def elsewhere(arcs: Sequence[Arc]) -> list[Arc]:
        return [arc for arc in arcs if variable not in arc]

    # Both sides of the Bayes factor get the same method and limit, though a context is narrower.
    within = replace(
        search,
        ess=search.ess / len(levels) if context_ess == "divided" else search.ess,
        method=single.method,
        max_parents=search.space_for(table).max_parents,
        required=elsewhere(search.required),
        forbidden=elsewhere(search.forbidden),
    )
    others = [name for name in table.variables if name != variable]
    contexts = []
    for level in levels:
        rows = matching(table, {variable: level})
        part = replace(table, profiles=table.profiles[rows], counts=table.counts[rows])
        part = part.margin(others)
        learned = learn_dag(part, within)
        network = BayesianNetwork(part, learned.dag, within.ess)
        contexts.append(Context(level, within, learned, network))
    root = BayesianNetwork(table, Dag([variable]), search.ess)
    return MultiDag(table, variable, context_ess, root, tuple(contexts), single)


def check_distinguished(table: CountTable, variable: str, context_ess: str) -> None:
    """Refuse a multiDAG that cannot be built."""
    if context_ess not in CONTEXT_ESS:
        raise InputError(f"The context ESS is one of {examples(CONTEXT_ESS)}, not {context_ess!r}.")
    if len(table.levels[table.axis(variable)]) < 2 or len(table.variables) < 2:
        raise InputError(
            f"A multiDAG for {variable} needs two or more levels of it, and another variable."
        )

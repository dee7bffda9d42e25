"""Everything that is asked of one table: the network, its stability, multiDAGs and answers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from lmlpipe.bayesnet.elimination import TooDenseError
from lmlpipe.bayesnet.graph import Dag
from lmlpipe.bayesnet.inference import Answer, Evidence
from lmlpipe.bayesnet.multidag import CONTEXT_ESS, MultiDag, check_distinguished, learn_multidag
from lmlpipe.bayesnet.network import BayesianNetwork
from lmlpipe.bayesnet.notation import (
    Query,
    Relation,
    read_arc,
    read_evidence,
    read_query,
    read_relation,
)
from lmlpipe.bayesnet.score import DEFAULTS, bdeu, check_ess
from lmlpipe.bayesnet.search import LearnedDag, Search, learn_dag
from lmlpipe.bayesnet.stability import ESS_VALUES, Stability, arc_stability
from lmlpipe.errors import examples
from lmlpipe.settings.bayesnet import Bayesnet
from lmlpipe.stats.arrays import Floats
from lmlpipe.tables import CountTable

RARE_COUNT = 5
RARE_SHARE = 0.01
MOST_DEFAULT_QUERIES = 15


@dataclass(frozen=True)
class Plan:
    """What to do with a table.

    Attributes:
        target: the phenotype, whose Markov blanket is reported.
        case_control: whether subjects were sampled by the target.
        evidence: for the belief bars. By default, the target at its last level.
        queries: by default, the target at each level of each variable that is joined to it.
        expected: associations that the graph should show.
        separations: d-separation queries.
    """

    search: Search = field(default_factory=Search)
    target: str | None = None
    case_control: bool = False
    multidags: Sequence[str] = ()
    context_ess: str = DEFAULTS.context_ess
    replicates: int | None = None
    ess_values: Sequence[float] = ESS_VALUES
    evidence: Evidence = field(default_factory=dict)
    queries: Sequence[Query] = ()
    expected: Sequence[Relation] = ()
    separations: Sequence[Relation] = ()

    @classmethod
    def from_settings(
        cls,
        table: CountTable,
        settings: Bayesnet,
        seed: int,
        target: str | None,
        case_control: bool,
    ) -> Plan:
        """From the config's section.

        Names are checked here, so that a slip costs no search.
        """
        search = Search(
            settings.ess,
            settings.search,
            settings.max_parents,
            [read_arc(text, table) for text in settings.require],
            [read_arc(text, table) for text in settings.forbid],
            settings.restarts,
            seed,
        )
        if target is not None:
            table.axis(target)
        for variable in settings.multidag:
            check_distinguished(table, variable, settings.context_ess)
        for ess in settings.ess_values:
            check_ess(ess)
        return cls(
            search,
            target,
            case_control,
            list(dict.fromkeys(settings.multidag)),
            settings.context_ess,
            settings.bootstrap,
            settings.ess_values,
            read_evidence(", ".join(settings.evidence), table),
            [read_query(text, table) for text in settings.query],
            [read_relation(text, table) for text in settings.expect],
            [read_relation(text, table) for text in settings.d_separation],
        )


@dataclass(frozen=True)
class Subgroups:
    """A multiDAG, the stability of each context, and its log Bayes factor for each context ESS."""

    multidag: MultiDag
    stabilities: list[Stability]
    log_bayes_factors: dict[str, float]


@dataclass(frozen=True)
class Analysis:
    """The results of a plan.

    Attributes:
        before, after: each variable's probabilities without and with the `evidence`.
        answers: for each query, the DAG's answer and then each multiDAG's.
        copies: groups of variables that the data cannot tell apart.
    """

    plan: Plan
    table: CountTable
    learned: LearnedDag
    network: BayesianNetwork
    stability: Stability
    multidags: list[Subgroups]
    evidence: Evidence
    before: dict[str, Floats]
    after: dict[str, Floats]
    answers: list[tuple[Query, list[Answer]]]
    copies: list[list[str]]
    notes: list[str]

    @property
    def empty_dag_log_score(self) -> float:
        return bdeu(self.table, Dag(self.table.variables), self.plan.search.ess)


def analyse(table: CountTable, plan: Plan, threads: int = 1) -> Analysis:
    """Carry out the plan. The number of threads changes no result."""
    search = plan.search
    learned = learn_dag(table, search)
    network = BayesianNetwork(table, learned.dag, search.ess)
    stability = arc_stability(table, search, plan.replicates, plan.ess_values, threads, learned.dag)
    replicates = len(stability.replicates)
    multidags = [_subgroups(table, it, plan, learned, replicates, threads) for it in plan.multidags]

    copies = table.copies()
    notes = [*_cautions(table, copies), *_model_cautions(network, multidags)]
    evidence = plan.evidence
    if not evidence and plan.target is not None:
        evidence = {plan.target: _last_level(table, plan.target)}
    before: dict[str, Floats] = {}
    after: dict[str, Floats] = {}
    answers = []
    try:
        before, after = network.beliefs(), network.beliefs(evidence) if evidence else {}
    except TooDenseError as error:
        notes.append(f"There are no belief bars. {error}")
    models = [network, *(it.multidag for it in multidags)]
    for query in plan.queries or _default_queries(table, learned.dag, plan.target):
        try:
            found = [it.query(query.variable, query.evidence, seed=search.seed) for it in models]
            answers.append((query, found))
        except TooDenseError as error:
            notes.append(f"{query} has no answer. {error}")
    return Analysis(
        plan,
        table,
        learned,
        network,
        stability,
        multidags,
        evidence,
        before,
        after,
        answers,
        copies,
        notes,
    )


def _subgroups(
    table: CountTable, variable: str, plan: Plan, learned: LearnedDag, replicates: int, threads: int
) -> Subgroups:
    both = {way: learn_multidag(table, variable, plan.search, way, learned) for way in CONTEXT_ESS}
    multidag = both[plan.context_ess]
    stabilities = [
        arc_stability(
            context.network.table,
            context.search,
            replicates,
            [ess / plan.search.ess * context.search.ess for ess in plan.ess_values],
            threads,
            context.learned.dag,
        )
        for context in multidag.contexts
    ]
    return Subgroups(multidag, stabilities, {way: it.log_bayes_factor for way, it in both.items()})


def _last_level(table: CountTable, variable: str) -> str:
    """The last that a subject has: a table of cells may list a level whose counts are all 0."""
    axis = table.axis(variable)
    return table.levels[axis][table.profiles[:, axis].max(initial=0)]


def _default_queries(table: CountTable, dag: Dag, target: str | None) -> list[Query]:
    if target is None:
        return []
    last = _last_level(table, target)
    queries = [
        Query(target, {name: level}, last)
        for name, levels in zip(table.variables, table.levels, strict=True)
        if dag.adjacent(name, target)
        for level in levels
    ]
    return [*queries[:MOST_DEFAULT_QUERIES], Query(target, {}, last)]


def _cautions(table: CountTable, copies: list[list[str]]) -> list[str]:
    notes = [
        f"{examples(names, 8)} determine one another in these data, so which of them gets an arc "
        "is arbitrary."
        for names in copies
    ]
    rare = [
        f"{name}={level}"
        for name, levels, column in zip(
            table.variables, table.levels, table.profiles.T, strict=True
        )
        for level, count in zip(levels, np.bincount(column, table.counts, len(levels)), strict=True)
        if count < max(RARE_COUNT, RARE_SHARE * table.n)
    ]
    if rare:
        notes.append(
            "Rare levels attract false arcs; trust those that hold at every ESS and in most "
            f"replicates. Under {RARE_COUNT} subjects or {RARE_SHARE:.0%} of them have "
            f"{examples(rare)}."
        )
    if table.dropped > table.n / 4:
        notes.append(
            f"{table.dropped / (table.dropped + table.n):.0%} of the subjects lack a value and are "
            "left out. The results describe the rest, who may differ from them."
        )
    return notes


def _model_cautions(network: BayesianNetwork, multidags: Sequence[Subgroups]) -> list[str]:
    notes = []
    oversized = [
        name
        for name, cells in network.counts.items()
        if cells.ndim > 2 and cells.size > network.table.n
    ]
    if oversized:
        notes.append(
            f"The probability tables of {examples(oversized)} have more cells than there are "
            "subjects. The score can pick such parents from noise alone, so do not take their "
            "arcs as direct associations until they hold with fewer parents allowed."
        )
    for multidag in (it.multidag for it in multidags):
        dags = [context.learned.dag for context in multidag.contexts]
        most = max(len(dag.parents(name)) for dag in dags for name in dag.variables)
        if most == multidag.single.max_parents:
            notes.append(
                f"The multiDAG for {multidag.variable} reaches the limit on parents, and "
                f"{multidag.variable} acts in it as one parent more than the single DAG may have. "
                "That alone can favour the multiDAG; allow more parents to see."
            )
    return notes

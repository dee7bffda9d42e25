"""A Bayesian network analysis as result.json and in sentences."""

from collections.abc import Sequence
from itertools import combinations

import pandas as pd

from lmlpipe.bayesnet import LearnedDag, MultiDag, Stability
from lmlpipe.bayesnet.analysis import Analysis, Subgroups
from lmlpipe.bayesnet.bif import bif_names
from lmlpipe.bayesnet.summaries import Row, arc_rows, listed_values


def result(analysis: Analysis, frames: dict[str, pd.DataFrame], notes: Sequence[str]) -> Row:
    """The content of result.json."""
    table, plan, dag = analysis.table, analysis.plan, analysis.learned.dag
    levels = dict(zip(table.variables, map(list, table.levels), strict=True))
    return {
        "status": "ok",
        "variables": table.variables,
        "levels": levels,
        "n": round(table.n),
        "dropped": table.dropped,
        "ess": plan.search.ess,
        "seed": plan.search.seed,
        **_graph(analysis.learned, analysis.stability),
        "joined": [
            {"a": a, "b": b, "bootstrap": analysis.stability.support(a, b).bootstrap}
            for a, b in combinations(table.variables, 2)
        ],
        "empty_dag_log_score": analysis.empty_dag_log_score,
        "required": plan.search.required,
        "forbidden": plan.search.forbidden,
        "bootstrap_replicates": len(analysis.stability.replicates),
        "ess_values": list(analysis.stability.by_ess),
        "target": plan.target,
        "case_control": plan.case_control,
        "markov_blanket": None if plan.target is None else dag.markov_blanket(plan.target),
        "relations": frames["target"].to_dict("records"),
        "evidence": analysis.evidence,
        "queries": frames["queries"].to_dict("records"),
        "separations": frames["separations"].to_dict("records"),
        "multidags": [_multidag(it) for it in analysis.multidags],
        "bif_names": {
            variable: {"name": name, "levels": states}
            for variable, (name, states) in bif_names(table).items()
            if (name, states) != (variable, levels[variable])
        },
        "notes": notes,
    }


def overview(analysis: Analysis) -> list[str]:
    """What was done and found, in a few sentences."""
    table, learned, stability = analysis.table, analysis.learned, analysis.stability
    cpdag = learned.dag.cpdag
    lines = [
        f"{len(table.variables)} variables and {table.n:,.0f} subjects; "
        f"{table.dropped:,} dropped for a missing value.",
        learned.guarantee,
        f"Log score {learned.log_score:.4f} (BDeu, equivalent sample size "
        f"{analysis.plan.search.ess:g}). Arcs: {len(learned.dag.arcs)}. Equivalent DAGs: "
        f"{cpdag.size:,}. Arcs that point the same way in all of them: {len(cpdag.directed)}.",
        f"Bias-corrected bootstrap replicates: {len(stability.replicates)}. "
        f"Equivalent sample sizes tried: {listed_values(stability.by_ess)}.",
    ]
    if (target := analysis.plan.target) is not None:
        direct = [name for name in table.variables if learned.dag.adjacent(name, target)]
        blanket = learned.dag.markov_blanket(target)
        lines.append(
            f"Joined to {target} by an arc: {', '.join(direct) or 'nothing'}. "
            f"Its Markov blanket: {', '.join(blanket) or 'empty'}."
        )
    for it in analysis.multidags:
        factors = it.log_bayes_factors
        lines.append(
            f"{verdict(it.multidag)} It is {factors['divided']:.4f} with the ESS divided among the "
            f"contexts, and {factors['full']:.4f} with the full ESS in each, as in Stefanini "
            "et al. (2009); that can favour a multiDAG whose contexts do not differ."
        )
    return lines


def verdict(multidag: MultiDag) -> str:
    """The Bayes factor in words."""
    return (
        f"MultiDAG for {multidag.variable}: the log Bayes factor against the best single DAG is "
        f"{multidag.log_bayes_factor:.2f}, which favours {multidag.favoured}."
    )


def _graph(learned: LearnedDag, stability: Stability) -> Row:
    cpdag = learned.dag.cpdag
    return {
        "log_score": learned.log_score,
        "search": learned.method,
        "proven_optimal": learned.proven,
        "max_parents": learned.max_parents,
        "guarantee": learned.guarantee,
        "arcs": [row for row in arc_rows(stability) if row["in_best"]],
        "cpdag_directed": [f"{a}->{b}" for a, b in learned.dag.arcs if (a, b) in cpdag.directed],
        "cpdag_undirected": [f"{a}--{b}" for a, b in sorted(cpdag.undirected)],
        "class_size": cpdag.size,
    }


def _multidag(subgroups: Subgroups) -> Row:
    multidag, stabilities = subgroups.multidag, subgroups.stabilities
    return {
        "variable": multidag.variable,
        "context_ess": multidag.context_ess,
        "log_score": multidag.log_score,
        "root_log_score": multidag.root_log_score,
        "log_bayes_factor": multidag.log_bayes_factor,
        "log_bayes_factors": subgroups.log_bayes_factors,
        "contexts": [
            {"level": part.level, "n": round(part.network.table.n), **_graph(part.learned, stable)}
            for part, stable in zip(multidag.contexts, stabilities, strict=True)
        ],
    }

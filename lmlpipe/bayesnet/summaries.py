"""The result tables of an analysis. docs/bayesnet.md lists their columns."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.bayesnet.analysis import Analysis
from lmlpipe.bayesnet.notation import Relation, shown
from lmlpipe.bayesnet.stability import Stability

Row = dict[str, Any]
ARC_COLUMNS = "from to in_best directed imposed bootstrap bootstrap_directed ess ess_share"
COLUMNS = {
    "arcs": ARC_COLUMNS,
    "target": "variable relation bootstrap bootstrap_blanket ess_share",
    "parameters": "variable parents level count probability lower upper",
    "beliefs": "variable level before after",
    "queries": "query model variable level probability lower upper interval subjects meaning",
    "separations": "a b given d_separated expected_to_be_associated as_expected",
    "multidags": "variable level n ess log_score root_log_score total log_bayes_factor bif",
    "multidag_arcs": f"variable level {ARC_COLUMNS} in_every_context",
}
NOT_A_RISK = "not a risk: a share of this case-control sample"
SAMPLE_SHARE = "a share of this sample: not a risk if subjects were chosen by their outcome"


def tables(analysis: Analysis) -> dict[str, pd.DataFrame]:
    """Every result table by name, with the columns in `COLUMNS`."""
    rows: dict[str, Any] = {
        "arcs": arc_rows(analysis.stability),
        "target": _target_rows(analysis),
        "parameters": _parameters(analysis),
        "beliefs": _belief_rows(analysis),
        "queries": _query_rows(analysis),
        "separations": _separation_rows(analysis),
        "multidags": _multidag_rows(analysis),
        "multidag_arcs": _context_arc_rows(analysis),
    }
    return {name: pd.DataFrame(rows[name], columns=COLUMNS[name].split()) for name in COLUMNS}


def context_file(number: int, context: int) -> str:
    """The name of a context's BIF file. Users' names stay out of file names."""
    return f"multidag_{number + 1}_context_{context + 1}.bif"


def meaning(analysis: Analysis, variable: str) -> str:
    """What a probability of this variable must not be taken for."""
    if variable != analysis.plan.target:
        return ""
    return NOT_A_RISK if analysis.plan.case_control else SAMPLE_SHARE


def listed_values(values: Iterable[float]) -> str:
    return ", ".join(f"{value:g}" for value in values)


def arc_rows(stability: Stability) -> list[Row]:
    return [
        {"from": arc.parent, "to": arc.child}
        | {name: getattr(arc, name) for name in ARC_COLUMNS.split()[2:]}
        | {"ess": listed_values(arc.ess)}
        for arc in stability.arcs()
    ]


def _target_rows(analysis: Analysis) -> list[Row]:
    target, dag, stability = analysis.plan.target, analysis.learned.dag, analysis.stability
    if target is None:
        return []

    def relation(name: str) -> str:
        twins = [twin for group in analysis.copies if name in group for twin in group]
        if dag.adjacent(name, target):
            return "direct"
        if direct := [twin for twin in twins if dag.adjacent(twin, target)]:
            return f"cannot be told from {direct[0]}"
        if name in dag.markov_blanket(target):
            return "shares a child"
        return "independent" if dag.d_separated(name, target) else "indirect"

    blankets = [set(replicate.markov_blanket(target)) for replicate in stability.replicates]
    return [
        {
            "variable": name,
            "relation": relation(name),
            "bootstrap": (support := stability.support(name, target)).bootstrap,
            "bootstrap_blanket": stability.share(name in blanket for blanket in blankets),
            "ess_share": support.ess_share,
        }
        for name in dag.variables
        if name != target
    ]


def _parameters(analysis: Analysis) -> pd.DataFrame:
    network, table = analysis.network, analysis.table
    levels = dict(zip(table.variables, table.levels, strict=True))
    parts = []
    for name in table.variables:
        parents = network.dag.parents(name)
        rows = product(*(levels[parent] for parent in parents))
        given = [shown(dict(zip(parents, row, strict=True))) for row in rows]
        lower, upper = network.intervals(name)
        columns = {
            "variable": name,
            "parents": np.repeat(given, len(levels[name])),
            "level": levels[name] * len(given),
            "count": network.counts[name].ravel(),
            "probability": network.probability_table(name).ravel(),
            "lower": lower.ravel(),
            "upper": upper.ravel(),
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)


def _belief_rows(analysis: Analysis) -> list[tuple[str, str, float, float]]:
    return [
        (name, level, before[index], analysis.after[name][index] if analysis.after else np.nan)
        for name, before in analysis.before.items()
        for index, level in enumerate(analysis.table.levels[analysis.table.axis(name)])
    ]


def _query_rows(analysis: Analysis) -> list[Row]:
    models = ["DAG", *(f"multiDAG for {it.multidag.variable}" for it in analysis.multidags)]
    return [
        {
            "query": str(replace(query, level=level)),
            "model": model,
            "variable": query.variable,
            "level": level,
            "probability": answer.probability[index],
            "lower": answer.lower[index],
            "upper": answer.upper[index],
            "interval": "exact" if answer.draws is None else f"{len(answer.draws)} draws",
            "subjects": round(answer.subjects),
            "meaning": meaning(analysis, query.variable),
        }
        for query, answers in analysis.answers
        for model, answer in zip(models, answers, strict=True)
        for index, level in enumerate(answer.levels)
        if query.level in (None, level)
    ]


def _separation_rows(analysis: Analysis) -> list[Row]:
    def row(relation: Relation, expected: bool) -> Row:
        separated = analysis.learned.dag.d_separated(relation.a, relation.b, relation.given)
        return {
            "a": ", ".join(relation.a),
            "b": ", ".join(relation.b),
            "given": ", ".join(relation.given),
            "d_separated": separated,
            "expected_to_be_associated": expected,
            "as_expected": not separated if expected else None,
        }

    return [
        *(row(relation, True) for relation in analysis.plan.expected),
        *(row(relation, False) for relation in analysis.plan.separations),
    ]


def _multidag_rows(analysis: Analysis) -> list[Row]:
    return [
        {
            "variable": multidag.variable,
            "level": context.level,
            "n": round(context.network.table.n),
            "ess": context.search.ess,
            "log_score": context.learned.log_score,
            "root_log_score": multidag.root_log_score,
            "total": multidag.log_score,
            "log_bayes_factor": multidag.log_bayes_factor,
            "bif": context_file(number, index),
        }
        for number, multidag in enumerate(it.multidag for it in analysis.multidags)
        for index, context in enumerate(multidag.contexts)
    ]


def _context_arc_rows(analysis: Analysis) -> list[Row]:
    return [
        {"variable": it.multidag.variable, "level": context.level}
        | row
        | {"in_every_context": it.multidag.always_adjacent(row["from"], row["to"])}
        for it in analysis.multidags
        for context, stability in zip(it.multidag.contexts, it.stabilities, strict=True)
        for row in arc_rows(stability)
    ]

"""Fit unions to their joint tables, repair those that are rejected, and say what came of it.

Budgets are in seconds as `fit_cost` estimates them from a model's size, never by a clock, so a run
gives the same results on any machine.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lmlpipe.lml.checks import MIN_RESAMPLES
from lmlpipe.lml.criterion import ALPHA
from lmlpipe.lml.graphs import ExpandedGraph
from lmlpipe.lml.likelihood.fitting import fit_cost, fit_many
from lmlpipe.snp_graphs.union.edges import MAX_CONSTRAINTS, MAX_SNPS
from lmlpipe.stats.arrays import Floats

TOO_LARGE = (
    f"not fitted: missing edges on over {MAX_SNPS} SNPs, or over {MAX_CONSTRAINTS} constraints"
)
TOO_COSTLY = "not fitted: raise union.max_fit_seconds"
NO_SAMPLES = "not fitted: no sample is called for all these SNPs"
NOT_CONVERGED = "not fitted: the fit did not converge"


@dataclass(frozen=True)
class JointFit:
    """The fit of a union; `problem` says why there is none."""

    n: int
    deviance: float = math.nan
    df: int | None = None
    p_value: float = math.nan
    bic: float = math.nan
    min_expected: float = math.nan
    problem: str = ""


def fit_unions(tables: Sequence[Floats], graphs: Sequence[ExpandedGraph]) -> list[JointFit]:
    """Fit each table under its graph; those that share a graph are fitted together."""
    fits = [
        JointFit(int(table.sum()), 0.0, 0, 1.0, 0.0)
        if table.any()
        else JointFit(0, problem=NO_SAMPLES)
        for table in tables
    ]
    sharing = defaultdict(list)
    for index, graph in enumerate(graphs):
        if graph.missing and fits[index].n:
            sharing[graph].append(index)
    for graph, indices in sharing.items():
        found = fit_many(np.stack([tables[index] for index in indices]), graph)
        for row, index in enumerate(indices):
            fits[index] = JointFit(
                fits[index].n,
                found.deviance[row],
                int(found.df[row]),
                found.p_value[row],
                found.bic[row],
                found.min_expected[row].round(6),
                NOT_CONVERGED if math.isnan(found.deviance[row]) else "",
            )
    return fits


def affordable_fits(graph: ExpandedGraph, seconds: float) -> int:
    """How many fits `put_edges_back` may use."""
    return int(min(max(seconds / fit_cost(graph), 2), 500))


def plan_bootstraps(costs: Floats, resamples: int, seconds: float) -> list[int]:
    """The resamples for each fit, in order of priority, given the cost of one resample of each.

    A fit gets fewer than `resamples` rather than over a third of the budget, and none if that is
    under `MIN_RESAMPLES`.
    """
    plan, left = [], seconds
    for cost in costs:
        affordable = min(resamples, int(min(left, seconds / 3) / cost))
        plan.append(affordable if affordable >= min(MIN_RESAMPLES, resamples) else 0)
        left -= plan[-1] * cost
    return plan


def joint_verdict(block: bool, df: int, p_value: float, sparse: bool, bootstrap_p: float) -> str:
    """A few words on a fitted union. A sparse block with no bootstrap gets no verdict."""
    if df == 0:
        return "saturated"
    if block and sparse and math.isnan(bootstrap_p):
        return "no verdict: sparse table, not bootstrapped"
    first, second = ("rejected" if p < ALPHA else "adequate" for p in (p_value, bootstrap_p))
    if sparse and math.isnan(bootstrap_p):
        return f"{first} by chi-squared; sparse table, not bootstrapped"
    if sparse and second != first:
        return f"{first} by chi-squared, {second} by the bootstrap"
    return first

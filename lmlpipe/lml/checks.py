"""What a reader should know before trusting a selected model."""

import math
from dataclasses import dataclass
from itertools import combinations

import pandas as pd

from lmlpipe.errors import examples
from lmlpipe.lml import criterion
from lmlpipe.lml.graphs import edges_between
from lmlpipe.lml.likelihood.fitting import Margin
from lmlpipe.lml.model import Fit
from lmlpipe.lml.names import vertex_name
from lmlpipe.lml.two_way import edge_deviances, edge_gammas

SECONDS_FOR_BOOTSTRAP = 60  # as `fit_cost` estimates them


@dataclass(frozen=True)
class Checks:
    """`bootstrap_p` is NaN unless the table is sparse and `resamples` were drawn."""

    verdict: str
    bootstrap_p: float
    resamples: int
    notes: list[str]


def edge_table(fit: Fit) -> pd.DataFrame:
    """A row for every possible edge, with the evidence from its own two-way table."""
    table, frames = fit.table, []
    for first, second in combinations(range(len(table.shape)), 2):
        counts = table.margin([table.variables[first], table.variables[second]]).dense()
        edges = edges_between(table.shape, first, second)
        gamma, lower, upper = (values.ravel() for values in edge_gammas(counts))
        columns = {
            "a": [vertex_name(table, a) for a, _ in edges],
            "b": [vertex_name(table, b) for _, b in edges],
            "missing": [edge in fit.graph.missing for edge in edges],
            "subjects": counts[1:, 1:].ravel(),
            "gamma": gamma,
            "lower": lower,
            "upper": upper,
            "p_value": criterion.p_value(edge_deviances(counts).ravel(), 1),
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


def check_fit(fit: Fit, resamples: int, seed: int) -> Checks:
    """Bootstrap a sparse table if that is affordable, and test each missing edge on its own."""
    if fit.df == 0:
        return Checks("saturated", math.nan, 0, [])
    notes = []
    edges = edge_table(fit).query("missing")
    if len(doubtful := edges[edges["p_value"] * len(edges) < criterion.ALPHA]):
        named = examples(doubtful["a"] + " with " + doubtful["b"])
        notes.append(
            f"The model lacks edges that a test of their own supports, after a Bonferroni "
            f"correction: {named}. One test on {fit.df} df can overlook them."
        )
    sparse = fit.min_expected < criterion.SMALL_EXPECTED
    affordable = min(resamples, int(SECONDS_FOR_BOOTSTRAP / Margin(fit.graph, fit.zeros).cost))
    if not sparse or affordable < max(min(criterion.MIN_RESAMPLES, resamples), 1):
        return Checks(criterion.verdict(fit.p_value, sparse), math.nan, 0, notes)
    bootstrap_p = fit.bootstrap_p_value(affordable, seed)
    if criterion.verdict(bootstrap_p) != criterion.verdict(fit.p_value):
        notes.append(
            "The table is too sparse for the chi-squared test, on which a search rests. Go by the "
            "bootstrap, and search fewer variables at a time."
        )
    return Checks(
        criterion.verdict(fit.p_value, sparse, bootstrap_p), bootstrap_p, affordable, notes
    )

"""The marginal LML model of every two variables of the panel, to set beside the direct ones."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from lmlpipe.lml.graphs import ExpandedGraph, all_edges
from lmlpipe.lml.pair_details import pair_details
from lmlpipe.lml.searches.stepwise import put_edges_back
from lmlpipe.lml.three_by_three.search import ALL_EDGES, MODELS
from lmlpipe.lml.two_way import independence_test
from lmlpipe.snp_graphs.phenotype import phenotype_graphs
from lmlpipe.stats.arrays import Floats
from lmlpipe.stats.counts import cross_counts
from lmlpipe.stats.tails import chi_squared_tail

SNP_VERTICES = ("", "D", "R")
NO_MODEL, NO_EDGE, SATURATED = "not estimable", "no edge", "no edge missing"
NOT_SEARCHED = "too many levels to search"
MOST_EDGES = 20


def panel_pairs(panel: pd.DataFrame, snps: Sequence[str]) -> pd.DataFrame:
    """A row for each two columns, in the panel's order, but with a SNP after any other variable."""
    codes = {name: panel[name].cat.codes.to_numpy(np.intp) for name in panel.columns}
    vertices = {
        name: SNP_VERTICES if name in snps else panel[name].cat.categories for name in codes
    }
    rows = []
    for a, b in combinations(sorted(codes, key=lambda name: name in snps), 2):
        shape = len(vertices[a]), len(vertices[b])
        counts = cross_counts(codes[a], codes[b], shape).astype(float)
        found = _snp_pair(counts) if a in snps else _any_pair(counts, vertices[a], vertices[b])
        rows.append((a, b, int(counts.sum()), *found))
    return pd.DataFrame(rows, columns=["a", "b", "n", "neg_log10_p", "model"])


def _snp_pair(counts: Floats) -> tuple[float, str]:
    details = pair_details(counts[None])
    model, not_estimable = details.selection.model[0], details.selection.not_estimable[0]
    if not_estimable == ALL_EDGES:
        return np.nan, NO_MODEL
    words = f"missing {MODELS[model]}" if model else SATURATED
    return details.neg_log10_p[0], NO_EDGE if model | not_estimable == ALL_EDGES else words


def _any_pair(counts: Floats, first: Sequence[str], second: Sequence[str]) -> tuple[float, str]:
    deviance, df = independence_test(counts[None])
    if not df[0]:
        return np.nan, NO_MODEL
    if second is SNP_VERTICES:
        missing = (np.argwhere(phenotype_graphs(counts[None]).missing[0]) + 1).tolist()
    elif (len(first) - 1) * (len(second) - 1) > MOST_EDGES:
        return chi_squared_tail(deviance, df)[0], NOT_SEARCHED
    else:
        best = put_edges_back(counts, ExpandedGraph(counts.shape, all_edges(counts.shape)))
        missing = [[a, b] for (_, a), (_, b) in sorted(best.graph.missing)]
    named = "+".join(f"{first[a]}:{second[b]}" for a, b in missing)
    words = NO_EDGE if len(missing) == df[0] else f"missing {named}" if missing else SATURATED
    return chi_squared_tail(deviance, df)[0], words

"""`pair_graph`, and tables that are read by their labels."""

import numpy as np
import pandas as pd
import pytest

from lmlpipe import InputError, pair_deviances, pair_graph, search_pairs
from lmlpipe.snp_graphs.pairs.verdicts import Verdict
from tests.snp_graphs.studies import partial, unlinked

# HapMap's rs10782748 by rs11165510, in the order WM, WW, MM.
COUNTS = np.array([[10, 34, 3], [23, 12, 3], [1, 34, 0]])
ROWS, COLUMNS = np.divmod(np.repeat(np.arange(9), COUNTS.ravel()), 3)
A, B = np.array([1, 0, 2])[ROWS], np.array([1, 0, 2])[COLUMNS]


@pytest.mark.parametrize(
    "labels",
    [
        (0, 1, 2),
        (2, 1, 0),
        (0.0, 1.0, 2.0),
        "012",
        ("TT", "CT", "CC"),
        ("0/0", "0|1", "1/1"),
        ("WW", "WM", "MM"),
    ],
)
def test_labels_decide_the_order(labels):
    a, b = (pd.Series(np.array(list(labels))[it]) for it in (A, B))
    for table in (pd.crosstab(a, b), pd.crosstab(a, b, margins=True).iloc[::-1]):
        np.testing.assert_allclose(pair_deviances(table), pair_deviances([COUNTS]))
        assert search_pairs([table, table.T]).missing_edges.tolist() == ["DR+RR", "RD+RR"]
    for graph in (pair_graph(a, b), pair_graph(pd.crosstab(a, b))):
        assert (graph.missing_edges, graph.df, graph.n) == ("DR+RR", 2, 120)
        assert graph.deviance == pytest.approx(4.339635)
        assert "DR+RR (deviance 4.3396 on 2 df" in str(graph)


def test_missing_calls_unobserved_genotypes_and_shuffled_series():
    a, b = pd.Series([*A, -1, np.nan, 1]), pd.Series([*B, 0, 1, None])
    assert (
        pair_graph(a, b.sample(frac=1, random_state=1)).counts.to_numpy().tolist()
        == COUNTS.tolist()
    )
    assert search_pairs(pd.crosstab(a, b)).n[0] == 120
    assert search_pairs(pd.crosstab(A[B < 2], B[B < 2])).not_estimable[0] == "DR+RR"
    assert pair_graph(A, 0 * B).verdict == Verdict.NO_MODEL


def test_covariates_explain_pooling_and_leave_a_true_model():
    rng, group = np.random.default_rng(1), np.repeat(["north", "south"], 1000)
    a, b = unlinked(rng, np.tile(np.where(group == "north", 0.1, 0.6), (2, 1)))
    covariates = pd.DataFrame({"site": group, "age": [np.nan, *rng.normal(size=1999)]})
    graph = pair_graph(a, b, covariates)
    assert (graph.verdict, graph.finding, graph.n) == (Verdict.POOLED_ONLY, False, 1999)
    assert "Given site, age" in str(graph)
    graph = pair_graph(*partial(rng, 1, 2000, "DR+RR"), covariates=group)
    assert graph.finding is True
    assert graph.edges.adjusted_status.tolist() == ["present", "missing"] * 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((A, B[1:]), "one length"),
        ((A + 1, B), "genotypes of one SNP"),
        ((A * 0.9, B), "genotypes of one SNP"),
        ((["AG", "CT"], ["AA", "AG"]), "two alleles"),
        (([], []), "1 to"),
        ((COUNTS,), "search_pairs"),
        ((-pd.crosstab(A, B),), "none negative"),
        ((pd.crosstab(A, B, normalize=True),), "whole numbers"),
        ((pd.crosstab(A, B), None, A), "not their table"),
        ((A, B, A[1:]), "119 rows"),
        ((A, B, np.full(120, np.inf)), "infinite"),
        ((A, B, np.arange(120).astype(str)), "an ID"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        pair_graph(*arguments)

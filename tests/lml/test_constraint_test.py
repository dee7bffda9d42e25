from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

from lmlpipe.lml import ExpandedGraph, fit_graph, search_graph
from lmlpipe.lml.constraint_test import ConstraintTest
from lmlpipe.lml.fisher import fisher_p
from lmlpipe.lml.graphs import all_edges
from tests.lml.tables import named
from tests.support import shared


def test_fishers_test_is_scipys():
    rng = np.random.default_rng(1)
    sizes = rng.choice([0, 1, 4, 12, 60, 5000], 300)
    tables = [rng.multinomial(n, rng.dirichlet([1] * 4)) for n in sizes]
    tables += [[2, 3, 3, 2], [1, 1, 1, 1], [0, 5, 5, 0], [250_400, 249_600, 249_600, 250_400]]
    a, b, c, d = np.array(tables).T
    expected = [fisher_exact(np.reshape(table, (2, 2))).pvalue for table in tables]
    found = fisher_p(a, a + b, a + c, a + b + c + d)
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-280)


def test_one_missing_edge_is_fishers_test_of_it():
    fit = fit_graph(named(np.array([[9, 1], [4, 3], [2, 8]])), [("A=2", "B")])
    assert fit.constraint_p == pytest.approx(fisher_exact([[13, 4], [2, 8]]).pvalue)
    assert [it[:2] for it in fit.failing_constraints] == [("A=2", "B=1")]


def test_an_association_of_the_baseline_alone_is_seen():
    counts = np.array([[7, 33], *[[21, 19]] * 15])
    fit = fit_graph(named(counts), [("A", "B")])
    assert fit.p_value > 0.05 and fit.verdict == "rejected"
    assert [it[:2] for it in fit.failing_constraints] == [("A=0", "B=1")]


@pytest.mark.parametrize("size", [3, 4])
def test_a_tie_that_no_smaller_set_shows_is_named(size):
    counts = 20.0 * (np.indices((2,) * size).sum(axis=0) % 2 == size % 2)
    fit = fit_graph(named(counts), combinations("ABCD"[:size], 2))
    ((first, second, p),) = fit.failing_constraints
    assert sorted(f"{first} & {second}".split(" & ")) == [f"{it}=1" for it in "ABCD"[:size]]
    assert p == fit.constraint_p < 1e-3


@pytest.mark.parametrize("n", [30, 3000])
def test_a_true_graph_is_seldom_rejected(n):
    rng, margin = np.random.default_rng(n), [0.32, 0.64, 0.04]
    cells = np.einsum("a,b,c,d->abcd", *[margin] * 4)
    graph = ExpandedGraph(cells.shape, all_edges(cells.shape))
    tables = rng.multinomial(n, cells.ravel(), 200).reshape(-1, *cells.shape).astype(float)
    assert np.mean([ConstraintTest.exact(it).p_value(graph) < 0.05 for it in tables]) <= 0.07


@pytest.mark.parametrize("others", [("smoke", "rs324957"), ("gender", "smoke")])
def test_a_search_does_not_deny_the_asthma_association(others):
    frame = pd.read_csv(shared("data/asthma/asthma.tsv"), sep="\t")
    fit = search_graph(frame[["casecontrol", "rs184448", *others]]).fit
    assert ("casecontrol=1", "rs184448=TT") not in fit.missing_edges
    assert fit.verdict == "adequate"

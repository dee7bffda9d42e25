from itertools import chain, combinations

import numpy as np
import pytest

from lmlpipe import CountTable, InputError
from lmlpipe.lml import ExpandedGraph, fit_counts, fit_graph, put_edges_back, search_graph
from lmlpipe.lml.constraint_test import ConstraintTest
from lmlpipe.lml.graphs import all_edges
from tests.lml.tables import HOUSING_MISSING, housing, named, random_counts, random_graph, snp_table


def best_bic(counts, edges):
    """By fitting every subset of the edges, with no bounds."""
    subsets = chain.from_iterable(combinations(edges, size) for size in range(len(edges) + 1))
    fits = [fit_counts(counts, ExpandedGraph(counts.shape, subset)) for subset in subsets]
    test = ConstraintTest.exact(counts)
    return min(fit.bic for fit in fits if min(fit.p_value, test.p_value(fit.graph)) >= 0.05)


def test_the_best_plain_graph_of_housing():
    fit = search_graph(housing(), "exhaustive").fit
    assert (fit.deviance, fit.df) == (pytest.approx(5.125818, abs=1e-6), 2)
    assert (fit.independences, fit.expanded) == (["Sat is independent of Cont"], [])


def test_the_papers_search_of_housing():
    search = search_graph(housing())
    fit = search.fit
    assert (search.method, search.orderings, search.failures) == ("orderings", 8, 0)
    assert (fit.deviance, fit.df) == (pytest.approx(34.344039, abs=1e-6), 23)
    assert fit.bic == pytest.approx(-136.4803, abs=1e-4)
    assert fit.missing_edges == HOUSING_MISSING
    assert fit.expanded == ["Type", "Infl", "Sat"]
    # Roverato's three statements hold 2 + 17 + 3 constraints; the last one here is the 23rd.
    assert fit.independences == [
        "Type=Apartment is independent of (Infl, Sat, Cont)",
        "Type=Atrium is independent of (Infl=Low, Sat=High)",
        "Sat is independent of Cont",
        "Sat=High is independent of (Type=Atrium, Cont)",
    ]


@pytest.mark.slow
def test_the_stepwise_search_of_housing():
    assert search_graph(housing(), "stepwise").fit.bic <= -136.48


def test_only_the_variables_named_are_expanded():
    fit = search_graph(housing(), expand=["Type"]).fit
    assert fit.expanded == ["Type"]
    assert -136.48 < fit.bic < -9.73


@pytest.mark.parametrize("seed", range(6))
def test_bounds_never_change_the_exhaustive_result(seed):
    counts = random_counts(np.random.default_rng(seed), (3, 2, 2), 150, evenness=6)
    table = named(counts)
    fit = search_graph(table, "exhaustive", expand=table.variables).fit
    assert fit.bic == pytest.approx(best_bic(counts, all_edges(counts.shape)), abs=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_edges_are_put_back_into_a_rejected_graph(seed):
    rng = np.random.default_rng(seed)
    counts = snp_table(rng, 3, 150)
    graph = ExpandedGraph(counts.shape, sorted(random_graph(rng, counts.shape, 0.9).missing)[:6])
    found = put_edges_back(counts, graph)
    assert found.graph.missing <= graph.missing
    assert found.bic == pytest.approx(best_bic(counts, sorted(graph.missing)), abs=1e-6)


@pytest.mark.slow
def test_many_edges_are_put_back_stepwise_within_a_budget():
    counts = housing().dense()
    empty = ExpandedGraph(counts.shape, all_edges(counts.shape))
    found, hurried = put_edges_back(counts, empty), put_edges_back(counts, empty, max_fits=1)
    assert found.bic < -120 and found.bic < hurried.bic <= 0
    assert min(found.p_value, hurried.p_value) >= 0.05


def test_six_variables_are_searched_stepwise():
    pair = np.array([[0.2, 0.1], [0.1, 0.2], [0.2, 0.2]])  # the last level is independent
    same = np.array([[0.35, 0.15], [0.15, 0.35]])
    counts = 20_000 * np.einsum("ab,cd,e,f->abcdef", pair, same, [0.4, 0.6], [0.5, 0.5])
    search = search_graph(named(counts))
    present = set(all_edges(counts.shape)) - search.fit.graph.missing
    assert (search.method, present) == ("stepwise", {((0, 1), (1, 1)), ((2, 1), (3, 1))})


@pytest.mark.parametrize("method", ["stepwise", "exhaustive"])
@pytest.mark.slow
def test_a_sparse_table_does_not_lose_its_strong_edges(method, monkeypatch):
    """With 81 cells for 40 subjects, chi-squared accepts even that all four are independent."""
    monkeypatch.setattr("lmlpipe.lml.searches.stepwise.SECONDS_FOR_DETOURS", 0.5)
    table = named(snp_table(np.random.default_rng(0), 4, 40))
    empty = fit_graph(table, combinations("ABCD", 2))
    assert empty.p_value > 0.05 and empty.verdict == "rejected"
    edges = search_graph(table, method).fit.edges()
    strong = edges.p_value < 1e-4
    assert strong.any() and not edges.missing[strong].any()


@pytest.mark.parametrize("others", [0, 2])
@pytest.mark.slow
def test_the_baseline_that_hides_an_independence_is_replaced(others, monkeypatch):
    """With more variables, the baselines are too many to try in every combination."""
    monkeypatch.setattr("lmlpipe.lml.searches.search.ALL_BASELINES", 20)
    counts = 3000 * np.array([[0.2, 0.2], [0.2, 0.1], [0.1, 0.2]])
    for _ in range(others):
        counts = np.multiply.outer(counts, [0.3, 0.3, 0.4])
    table = named(counts)
    search = search_graph(table, choose_baselines=table.variables)
    assert search.fit.baselines["A"] == "1"
    assert search.fit.independences[-1] == "A=0 is independent of B"
    assert search.fit.bic < search_graph(table).fit.bic
    assert len(search.baselines_tried) == (7 if others else 3)


@pytest.mark.parametrize(
    ("shape", "method", "message"),
    [
        ((3,) * 30, "auto", "the limit for a search is 2,500"),
        ((20, 20), "auto", "361 edges"),
        ((6, 6), "orderings", "Use the stepwise search"),
        ((2,) * 7, "exhaustive", "Use the stepwise search"),
        ((2,) * 11, "orderings", "Use the stepwise search"),
        ((2, 2), "fast", "no search 'fast'"),
        ((1, 5), "auto", "two variables that vary"),
    ],
)
def test_a_search_that_cannot_be_done_is_refused(shape, method, message):
    codes = np.random.default_rng(0).integers(shape, size=(500, len(shape)))
    levels = {f"v{axis}": list(map(str, range(size))) for axis, size in enumerate(shape)}
    with pytest.raises(InputError, match=message):
        search_graph(CountTable.from_codes(codes, levels), method)

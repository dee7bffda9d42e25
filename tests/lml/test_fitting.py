import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

from lmlpipe import InputError
from lmlpipe.lml import ExpandedGraph, bootstrap_p_value, fit_counts, fit_many
from lmlpipe.lml.graphs import all_edges
from lmlpipe.lml.likelihood import starts
from lmlpipe.lml.likelihood.solver import FAILED, climb
from tests.lml.slow_fitter import disconnected_sets, indicator, slow_deviance
from tests.lml.tables import UNION, random_counts, random_graph, snp_table
from tests.support import shared


def assert_in_the_model(fit, counts):
    p = fit.fitted.ravel() / counts.sum()
    assert p.min() >= 0 and p.sum() == pytest.approx(1)
    for a, b in disconnected_sets(counts.shape, fit.graph.missing):
        first, second = indicator(counts.shape, a), indicator(counts.shape, b)
        assert (first * second) @ p == pytest.approx((first @ p) * (second @ p), abs=2e-5)
    seen = counts > 0
    deviance = 2 * counts[seen] @ np.log(counts[seen] / fit.fitted[seen])
    assert deviance == pytest.approx(fit.deviance, abs=0.02)


@pytest.mark.parametrize("name", ["hard_pairs", "hapmap_pairs"])
def test_the_reference_pairs(name):
    reference = pd.read_csv(shared(f"reference/{name}.tsv"), sep="\t")
    tables = np.array([row.split() for row in reference.counts], float).reshape(-1, 3, 3)
    for model in reference.columns[-15:]:
        edges = [((0, " DR".index(a)), (1, " DR".index(b))) for a, b in model.split("+")]
        found = fit_many(tables, ExpandedGraph((3, 3), edges))
        np.testing.assert_allclose(found.deviance, reference[model], atol=2e-6)


@pytest.mark.parametrize(
    ("snps", "seed"), [*((3, s) for s in range(24)), *((4, s) for s in range(4))]
)
@pytest.mark.slow
def test_sparse_tables_against_the_slow_fitter(snps, seed):
    rng = np.random.default_rng(seed)
    counts = snp_table(rng, snps, rng.choice([40, 120, 500]))
    graph = random_graph(rng, counts.shape, rng.uniform(0.15, 0.6))
    fit = fit_counts(counts, graph)
    assert fit.deviance == pytest.approx(slow_deviance(counts, graph.missing, 3), abs=1e-5)
    assert_in_the_model(fit, counts)


def two_maxima():
    """From the data, the solver climbs to a local maximum with deviance 165.2529."""
    counts = np.zeros((3, 3, 2, 2))
    counts[0, 1, 0, 0] = counts[1, 0, 0, 0] = 30
    counts[1, 2, 1, 0] = counts[2, 0, 0, 1] = counts[2, 0, 1, 1] = 10
    a1, a2, b1, b2, c, d = (0, 1), (0, 2), (1, 1), (1, 2), (2, 1), (3, 1)
    missing = [(a1, b1), (a1, d), (a2, b1), (a2, c), (b1, c), (b2, c), (c, d)]
    return counts, ExpandedGraph(counts.shape, missing)


def test_the_higher_of_two_maxima_is_found():
    counts, graph = two_maxima()
    fit = fit_counts(counts, graph)
    assert fit.deviance == pytest.approx(slow_deviance(counts, graph.missing), abs=1e-5)
    assert fit.deviance < 165.22


def test_a_boundary_maximum_with_mass_on_an_empty_cell():
    counts = np.array([[10.0, 0, 0], [0, 10, 0], [0, 0, 10]])
    fit = fit_counts(counts, ExpandedGraph((3, 3), [((0, 1), (1, 2))]))
    # The collapsed 2x2 table expects 30 / 9 in its empty corner; other empty cells need nothing.
    assert fit.fitted[1, 2] == pytest.approx(30 / 9)
    assert fit.fitted[2, 1] == 0
    union = fit_counts(snp_table(np.random.default_rng(3), 3, 60), UNION)
    assert (union.fitted == 0).any() and union.converged


@pytest.mark.parametrize("seed", range(12))
def test_relabelling_changes_nothing_and_nested_models_are_ordered(seed):
    rng = np.random.default_rng(seed)
    counts = snp_table(rng, 4, 150)
    graph = random_graph(rng, counts.shape, 0.4)
    fit = fit_counts(counts, graph)
    axes = rng.permutation(4)
    places = axes.argsort().tolist()
    moved = [tuple((places[axis], 3 - level) for axis, level in edge) for edge in graph.missing]
    swapped = counts[np.ix_(*[[0, 2, 1]] * 4)].transpose(axes)
    other = fit_counts(swapped, ExpandedGraph(counts.shape, moved))
    assert (other.deviance, other.df) == (pytest.approx(fit.deviance, abs=1e-5), fit.df)
    larger = ExpandedGraph(counts.shape, sorted(graph.missing)[1:])
    assert fit_counts(counts, larger).deviance <= fit.deviance + 1e-6


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3, 1e8])
def test_complete_independence_at_any_sample_size(scale):
    counts = random_counts(np.random.default_rng(1), (4, 3, 2, 3), 200, evenness=0.5)
    expected = chi2_contingency(counts, lambda_="log-likelihood")
    fit = fit_counts(counts * scale, ExpandedGraph(counts.shape, all_edges(counts.shape)))
    assert (fit.deviance / scale, fit.df) == (pytest.approx(expected.statistic), expected.dof)
    np.testing.assert_allclose(fit.fitted / scale, expected.expected_freq, rtol=1e-4)


def test_unobserved_levels_are_dropped_table_by_table():
    full = random_counts(np.random.default_rng(2), (3, 3, 3), 300)
    tables = np.repeat(full[None], 6, axis=0)
    tables[1, 2] = 0  # no MM
    tables[2, 0] = 0  # inbred: WW becomes the baseline, and R is the one vertex
    tables[3, :, 2] = 0  # the vertex with no edges is not there
    tables[4, 1:] = 0  # one genotype
    tables[5] = 0
    found = fit_many(tables, UNION)
    assert found.df.tolist() == [8, 5, 5, 0, 2, 0]
    binary = [((1, 2), (0, 1)), ((1, 2), (2, 1)), ((1, 2), (2, 2))]
    expected = [slow_deviance(full[:2], binary, 2), slow_deviance(full[1:], binary, 2), 0]
    np.testing.assert_allclose(found.deviance[1:4], expected, atol=1e-6)
    assert not found.fitted[1, 2].any() and found.p_value[3] == 1
    assert fit_counts(tables[2], UNION).graph.missing == UNION.missing - {((0, 1), (1, 2))}


def test_a_fit_does_not_depend_on_its_batch():
    rng = np.random.default_rng(4)
    tables = np.array([snp_table(rng, 3, 60) for _ in range(30)])
    alone = [fit_counts(table, UNION).deviance for table in tables]
    assert fit_many(tables, UNION).deviance.tolist() == alone
    assert fit_many(tables[:0], UNION).deviance.shape == (0,)


def test_a_fit_that_does_not_converge_gives_no_number(monkeypatch):
    monkeypatch.setattr(starts, "climb", lambda *arguments: arguments[-1].fill(FAILED))
    counts = snp_table(np.random.default_rng(0), 3, 100)
    fit = fit_counts(counts, UNION)
    assert not fit.converged
    assert np.isnan([fit.deviance, fit.p_value, fit.bic, *fit.fitted.flat]).all()
    assert np.isnan(bootstrap_p_value(counts, UNION))


def test_a_maximum_that_a_stalled_start_beats_gives_no_number(monkeypatch):
    def stall_at_the_higher_maximum(model, shares, p, tolerances, outcomes):
        climb(model, shares, p, tolerances, outcomes)
        seen = shares[0] > 0
        if 180 * shares[0, seen] @ np.log(shares[0, seen] / p[0, seen]) < 165.22:
            outcomes[0] = FAILED

    monkeypatch.setattr(starts, "climb", stall_at_the_higher_maximum)
    monkeypatch.setattr(starts, "is_in_model", lambda model, p: True)
    assert not fit_counts(*two_maxima()).converged


@pytest.mark.slow
def test_ten_sparse_snps_against_a_closed_form():
    """One vertex apart from five whole SNPs is independence in a 2 x 243 table."""
    counts = snp_table(np.random.default_rng(5), 10, 400, haplotypes=8)
    missing = [((0, 2), (axis, level)) for axis in range(1, 6) for level in (1, 2)]
    fit = fit_counts(counts, ExpandedGraph(counts.shape, missing))
    rows = counts.reshape(3, 243, -1).sum(axis=2)
    two_way = np.array([rows[0] + rows[1], rows[2]])[:, rows.any(axis=0)]
    expected = chi2_contingency(two_way, lambda_="log-likelihood").statistic
    assert (fit.deviance, fit.df) == (pytest.approx(expected, abs=1e-5), 242)
    assert fit.fitted.sum() == pytest.approx(400)


def test_the_bootstrap_is_seeded_and_agrees_with_chi_squared_in_large_samples():
    rng = np.random.default_rng(6)
    truth = fit_counts(random_counts(rng, (3, 3, 3), 5000), UNION).fitted
    counts = rng.multinomial(5000, truth.ravel() / truth.sum()).reshape(3, 3, 3)
    found = bootstrap_p_value(counts, UNION, 1999, seed=1)
    assert found == pytest.approx(fit_counts(counts, UNION).p_value, abs=0.035)
    assert found == bootstrap_p_value(counts, UNION, 1999, seed=1)
    assert found != bootstrap_p_value(counts, UNION, 1999, seed=2)
    assert bootstrap_p_value(counts, ExpandedGraph((3, 3, 3))) == 1


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        (np.ones((3, 3)), "shape"),
        (-np.ones((3, 3, 3)), "negative"),
        (np.full((3, 3, 3), np.nan), "finite"),
    ],
)
def test_bad_counts_are_refused(counts, message):
    with pytest.raises(InputError, match=message):
        fit_counts(counts, UNION)


def test_too_many_constraints_are_refused_before_memory_is_taken():
    counts = np.ones((3,) * 9)
    graph = ExpandedGraph(counts.shape, all_edges(counts.shape))
    assert graph.df == 19_664
    tracemalloc.start()
    with pytest.raises(InputError, match="19,664 constraints; the limit is 2,500"):
        fit_counts(counts, graph)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6

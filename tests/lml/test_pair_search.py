import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2, chi2_contingency

from lmlpipe import InputError, pair_deviances, search_pairs
from lmlpipe.lml import criterion
from lmlpipe.lml.parameters import (
    gamma_from_mu,
    mu_from_gamma,
    mu_from_probabilities,
    probabilities_from_mu,
)
from lmlpipe.lml.three_by_three.search import DF, MODELS, deviance_of, fitted_counts, select_models
from tests.lml.slow_pair_fitter import hard_tables, slow_deviance
from tests.support import shared

ANY_TABLES = hard_tables(3000, seed=1, complete=False)
SWAP = [0, 2, 1]


def test_the_reference_deviances_and_selections():
    expected = pd.read_csv(shared("reference/hard_pairs.tsv"), sep="\t")
    tables = np.array([text.split() for text in expected.counts], dtype=int).reshape(-1, 3, 3)
    assert list(expected.columns[2:]) == list(MODELS[1:])
    np.testing.assert_allclose(pair_deviances(tables)[:, 1:], expected.iloc[:, 2:], atol=1e-5)
    assert search_pairs(tables).missing_edges.tolist() == expected.selected.tolist()


def test_hard_tables_match_the_slow_fitter():
    tables = hard_tables(12, seed=5, sizes=(8, 30, 120, 1000))
    slow = [[slow_deviance(table, model, starts=3) for model in range(1, 16)] for table in tables]
    np.testing.assert_allclose(pair_deviances(tables)[:, 1:], slow, atol=1e-4)


@pytest.mark.parametrize(
    "cells",
    [
        [16, 0, 0, 3169, 1, 0, 1, 0, 16813],
        [0, 78, 6202, 0, 493715, 0, 4, 0, 1],
        [442, 0, 0, 0, 1, 0, 0, 0, 557],
    ],
)
def test_fits_on_a_flat_ridge_converge(cells):
    (deviances,) = pair_deviances(np.reshape(cells, (1, 3, 3)))
    assert deviances[9] <= min(deviances[11], deviances[13]) + 1e-5


@pytest.mark.parametrize(
    ("change", "edges"),
    [
        (lambda tables: tables.transpose(0, 2, 1), (1, 4, 2, 8)),
        (lambda tables: tables[:, SWAP], (4, 8, 1, 2)),
        (lambda tables: tables[:, :, SWAP], (2, 1, 8, 4)),
    ],
)
def test_transposing_or_swapping_alleles_only_relabels(change, edges):
    tables = hard_tables(2000, seed=2)
    order = [sum(edges[bit] for bit in range(4) if model >> bit & 1) for model in range(16)]
    changed = pair_deviances(change(tables))[:, order]
    np.testing.assert_allclose(changed, pair_deviances(tables), atol=1e-6, equal_nan=False)
    np.testing.assert_allclose(
        search_pairs(change(tables)).bic, search_pairs(tables).bic, atol=2e-6
    )


def test_nested_models_have_ordered_deviances():
    deviances = pair_deviances(ANY_TABLES)
    for model in range(16):
        for bit in range(4):
            assert not (deviances[:, model] > deviances[:, model | 1 << bit] + 1e-6).any()


def test_the_bounds_select_what_fitting_every_model_selects():
    deviances, n = pair_deviances(ANY_TABLES), ANY_TABLES.sum(axis=(1, 2))
    best = criterion.select(deviances, DF, n[:, None], DF)
    found = search_pairs(ANY_TABLES)
    has_model = (found.reason == "").to_numpy()
    found, best = found[has_model], best[has_model]
    assert len(set(best)) == 16
    assert found.missing_edges.tolist() == [MODELS[model] for model in best]
    np.testing.assert_allclose(found.deviance, deviances[has_model, best], atol=1e-9)
    expected_p = np.where(found.df > 0, chi2.sf(found.deviance, np.maximum(found.df, 1)), 1)
    np.testing.assert_allclose(found.p_value, expected_p, rtol=1e-10)
    np.testing.assert_allclose(found.bic, found.deviance - found.df * np.log(n[has_model]))


@pytest.mark.parametrize("model", range(1, 16))
def test_fitted_counts_lie_in_the_model_and_give_its_deviance(model):
    tables = ANY_TABLES[:600].astype(float)
    fitted = fitted_counts(tables, np.full(len(tables), model))
    p = fitted / tables.sum(axis=(1, 2), keepdims=True)
    excess = (p - p.sum(axis=2)[:, :, None] * p.sum(axis=1)[:, None])[:, 1:, 1:].reshape(-1, 4)
    assert p.min() >= 0
    np.testing.assert_allclose(p.sum(axis=(1, 2)), 1)
    assert np.abs(excess[:, model >> np.arange(4) & 1 == 1]).max() < 1e-10
    deviances = pair_deviances(tables)[:, model]
    known = ~np.isnan(deviances)
    np.testing.assert_allclose(deviance_of(tables, fitted)[known], deviances[known], atol=1e-6)


@pytest.mark.parametrize("model", range(1, 16))
def test_probabilities_to_gamma_and_back_with_zeros_are_fitted_exactly(model):
    p = np.random.default_rng(model).dirichlet(np.full(9, 40)).reshape(3, 3)
    gamma = gamma_from_mu(mu_from_probabilities(p))
    np.testing.assert_allclose(probabilities_from_mu(mu_from_gamma(gamma)), p)
    gamma[1:, 1:] *= 1 - (model >> np.arange(4) & 1).reshape(2, 2)
    counts = 1e8 * probabilities_from_mu(mu_from_gamma(gamma))
    found = search_pairs([counts]).iloc[0]
    assert found.missing_edges == MODELS[model]
    assert found.deviance < 1e-5


@pytest.mark.parametrize(
    ("table", "estimable", "not_estimable"),
    [
        ([[10, 20, 3], [30, 50, 9], [0, 0, 0]], "DD+DR", "RD+RR"),
        ([[10, 0, 3], [30, 0, 9], [4, 0, 2]], "DR+RR", "DD+RD"),
        ([[0, 0, 0], [0, 50, 20], [0, 12, 6]], "RR", "DD+DR+RD"),
        ([[0, 0, 0], [31, 50, 0], [8, 12, 0]], "RD", "DD+DR+RR"),
    ],
)
def test_unobserved_genotypes_leave_the_table_that_remains(table, estimable, not_estimable):
    table = np.array(table)
    rest = table[table.any(axis=1)][:, table.any(axis=0)]
    test = chi2_contingency(rest, correction=False, lambda_="log-likelihood")
    found = search_pairs([table]).iloc[0]
    assert (found.missing_edges, found.not_estimable, found.df) == (
        estimable,
        not_estimable,
        test.dof,
    )
    assert found.deviance == pytest.approx(test.statistic)
    names_unknown = [model & MODELS.index(not_estimable) > 0 for model in range(16)]
    assert np.isnan(pair_deviances([table])[0]).tolist() == names_unknown


@pytest.mark.parametrize("row", range(4))
def test_a_snp_with_one_genotype_or_none_has_no_model(row):
    table = np.outer(np.arange(3) == row, [5, 7, 2])
    found = search_pairs([table, table.T])
    assert found.missing_edges.tolist() == ["not estimable"] * 2
    assert found[["deviance", "p_value", "bic"]].isna().all(axis=None)
    assert found.reason.str.contains("fewer than two").all()


def test_a_table_does_not_depend_on_its_company():
    tables = np.tile(ANY_TABLES[:100], (100, 1, 1)).astype(float)
    alone = [select_models(table[None]).deviance[0] for table in tables[:100]]
    np.testing.assert_array_equal(select_models(tables).deviance[-100:], alone)


def test_no_tables_and_read_only_ones():
    assert search_pairs(np.empty((0, 3, 3))).shape == (0, 8)
    assert pair_deviances(np.empty((0, 3, 3))).shape == (0, 16)
    assert search_pairs(np.broadcast_to(np.ones((3, 3)), (1, 3, 3))).df.tolist() == [4]


@pytest.mark.parametrize("function", [search_pairs, pair_deviances])
@pytest.mark.parametrize(
    "counts",
    [np.ones((3, 3)), np.ones((2, 9)), [[1], [1, 2]], "text", None]
    + [np.full((1, 3, 3), value) for value in (-1, np.nan, np.inf)],
)
def test_bad_counts_are_refused(function, counts):
    with pytest.raises(InputError, match="Pair counts must"):
        function(counts)

import math

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from lmlpipe.association.models import Note
from lmlpipe.association.unadjusted import table_tests
from lmlpipe.errors import InputError
from lmlpipe.model.methods import Method
from tests.association.peers import regress, with_limits


def samples_of(table):
    levels, genotypes = np.indices(table.shape).reshape(2, -1)
    return np.repeat(levels, table.ravel()), np.repeat(genotypes, table.ravel())


def g_test(table):
    return stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").pvalue


@pytest.mark.parametrize("levels", [2, 3, 5])
def test_full_tables_match_logit_regressions(levels):
    tables = 1 + np.random.default_rng(levels).geometric(0.04, (8, levels, 3))
    for table, result in zip(tables, table_tests(tables), strict=True):
        p_values, effects = regress(*samples_of(table))
        np.testing.assert_allclose(10 ** -result["neg_log10_p"], p_values, rtol=1e-7)
        np.testing.assert_allclose(with_limits(result), effects, atol=1e-5)
        assert result["notes"] == 0


@pytest.mark.parametrize(
    "table",
    [
        [[50, 9, 0], [30, 25, 4]],
        [[0, 40, 0], [10, 3, 10]],
        [[9000, 1, 0], [5, 0, 1]],
        [[1, 5000, 1], [0, 5000, 3]],
        [[20, 5, 0], [9, 9, 3], [0, 4, 8]],
    ],
)
def test_additive_fit_with_empty_cells(table):
    (result,) = table_tests(np.array([table]), exact=False)
    levels, genotypes = samples_of(np.array(table))
    fit = sm.MNLogit(levels, sm.add_constant(genotypes)).fit(disp=False, maxiter=200)
    null = np.log(np.bincount(levels) / len(levels))[levels].sum()
    expected = stats.chi2.sf(2 * (fit.llf - null), len(table) - 1)
    assert 10 ** -result["neg_log10_p"][4] == pytest.approx(expected, rel=1e-6)
    np.testing.assert_allclose(result["effect"][5], fit.params[1], atol=1e-5)
    np.testing.assert_allclose(result["error"][-1], fit.bse[1], rtol=1e-5)


def test_a_separated_trend_has_the_saturated_deviance_and_a_finite_odds_ratio():
    table = np.array([[30, 6, 0], [0, 9, 20]])
    (result,) = table_tests(table[None], exact=False)
    deviance = stats.chi2.isf(g_test(table), 2)
    assert 10 ** -result["neg_log10_p"][4] == pytest.approx(stats.chi2.sf(deviance, 1))
    assert result["effect"][1, 0] == pytest.approx(math.log(30.5 * 20.5 / 0.25))
    assert np.isfinite(result["effect"]).all()
    assert result["notes"] == Note.EMPTY_CELL


@pytest.mark.parametrize(("absent", "untested"), [(2, 2), (1, 3), (0, 1)])
def test_two_genotypes_give_one_test_on_one_df(absent, untested):
    pair = np.array([[30, 11], [14, 25]])
    (result,) = table_tests(np.insert(pair, absent, 0, axis=1)[None])
    expected = np.full(5, g_test(pair))
    expected[untested] = np.nan
    np.testing.assert_allclose(10 ** -result["neg_log10_p"], expected)
    assert result["method"][untested] == Method.NONE
    per_allele = math.log(30 * 25 / (11 * 14)) / (2 if absent == 1 else 1)
    assert result["effect"][5, 0] == pytest.approx(per_allele)


def test_a_level_with_no_calls_takes_no_degrees_of_freedom():
    table = np.array([[20, 9, 3], [0, 0, 0], [11, 14, 8]])
    (with_gap,), (without,) = table_tests(table[None]), table_tests(table[None, ::2])
    np.testing.assert_allclose(with_gap["neg_log10_p"], without["neg_log10_p"])
    np.testing.assert_allclose(with_gap["effect"][:, 1], without["effect"][:, 0])
    assert np.isnan(with_gap["effect"][:, 0]).all()


def test_fisher_takes_over_only_where_the_models_table_has_an_empty_cell():
    table = np.array([[50, 10, 0], [30, 24, 6]])
    (result,) = table_tests(table[None])
    p = 10 ** -result["neg_log10_p"]
    fisher, ratio = Method.FISHER, Method.LIKELIHOOD_RATIO
    assert result["method"].tolist() == [fisher, ratio, fisher, ratio, fisher]
    assert p[1] == pytest.approx(g_test([[50, 10], [30, 30]]))
    assert p[2] == pytest.approx(stats.fisher_exact([[60, 0], [54, 6]]).pvalue)
    assert p[4] == p[0]


def test_sparse_tables_keep_the_models_nested_and_ignore_the_allele_labels():
    random = np.random.default_rng(3)
    tables = random.geometric(0.3, (5000, 2, 3)) ** random.integers(1, 4, (5000, 2, 3)) - 1
    tables = tables[(tables.sum(axis=1) > 0).all(axis=1) & (tables.sum(axis=2) > 0).all(axis=1)]
    results = table_tests(tables, exact=False)
    tails, turned = results["neg_log10_p"], table_tests(tables[:, :, ::-1], exact=False)
    np.testing.assert_allclose(turned["neg_log10_p"][:, [0, 2, 1, 3, 4]], tails, atol=1e-5)
    np.testing.assert_allclose(turned["effect"][:, 5], -results["effect"][:, 5], atol=1e-5)
    assert np.isfinite(with_limits(results)).all()
    largest = -stats.chi2.logsf(2 * math.log(10) * tails[:, 0], 1) / math.log(10)
    assert (tails[:, 1:] <= largest[:, None] + 1e-5).all()


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ([[[5, 4, -1], [3, 2, 1]]], "Table 0 holds -1"),
        ([[[5, 4, 1], [3, 2, 1]], [[5, 4, 0.5], [3, 2, 1]]], "Table 1 holds 0.5"),
        ([[[5, 4, np.nan], [3, 2, 1]]], "holds nan"),
        ([[5, 4, 1], [3, 2, 1]], "shape"),
        ([[[5, 4, 1]]], "two or more"),
        ([[[5, 4, 1], [3, 2]]], "one shape"),
    ],
)
def test_bad_counts_are_refused(tables, message):
    with pytest.raises(InputError, match=message):
        table_tests(tables)

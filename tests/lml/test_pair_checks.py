import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import xlogy
from scipy.stats import chi2, chi2_contingency
from statsmodels.stats.contingency_tables import StratifiedTable, Table2x2

from lmlpipe import search_pairs
from lmlpipe.lml.pair_details import pair_details
from lmlpipe.snp_graphs.pairs.bootstrap import bootstrap_p, by_relevance, disagree, drop_shares
from lmlpipe.snp_graphs.pairs.groups import HOMOGENEITY_TESTS, homogeneity, mantel_haenszel
from lmlpipe.snp_graphs.pairs.linkage import fit_haplotypes, genotype_r2
from lmlpipe.snp_graphs.pairs.verdicts import Verdict, verdicts
from tests.lml.slow_pair_fitter import haplotype_probabilities, hard_tables

TABLE = np.array([[10.0, 34, 3], [23, 12, 3], [1, 34, 0]])


def draw(cells, n, count, seed=0):
    cells = np.reshape(cells, (-1, 9))
    tables = np.random.default_rng(seed).multinomial(n, cells, (count, len(cells)))
    return tables.reshape(count, -1, 3, 3).astype(float)


def plain_mantel_haenszel(tables):
    residual, covariance = np.zeros(9), np.zeros((9, 9))
    for table in tables:
        if (n := table.sum()) > 1:
            rows, columns = table.sum(axis=1) / n, table.sum(axis=0) / n
            residual += (table - n * np.outer(rows, columns)).ravel()
            spreads = (np.diag(p) - np.outer(p, p) for p in (rows, columns))
            covariance += n * n / (n - 1) * np.kron(*spreads)
    rank = np.linalg.matrix_rank(covariance, tol=1e-9)
    return residual @ np.linalg.pinv(covariance, 1e-9) @ residual if rank else 0, rank


def test_the_within_group_test_is_the_pseudo_inverse_formula():
    tables = hard_tables(1200, 3, sizes=(0, 1, 2, 5, 40), complete=False).reshape(-1, 3, 3, 3)
    statistics, df, informative = mantel_haenszel(tables.astype(float))
    expected, ranks = zip(*map(plain_mantel_haenszel, tables), strict=True)
    assert set(ranks) == {0, 1, 2, 3, 4}
    np.testing.assert_array_equal(df, ranks)
    np.testing.assert_allclose(statistics, expected, atol=1e-7)
    varies = (tables.any(axis=2).sum(axis=2) > 1) & (tables.any(axis=3).sum(axis=2) > 1)
    np.testing.assert_array_equal(informative, varies.sum(axis=1))


def test_two_genotypes_give_the_classical_stratified_tests():
    strata = np.array([[[20.0, 15], [12, 30]], [[40, 22], [31, 28]], [[9, 14], [10, 17]]])
    tables = np.pad(strata, ((0, 0), (0, 1), (0, 1)))[None]
    peer = StratifiedTable(list(strata))
    assert mantel_haenszel(tables)[0][0] == pytest.approx(peer.test_null_odds().statistic)
    statistic, df, test = homogeneity(tables)
    assert (df[0], HOMOGENEITY_TESTS[test[0]]) == (2, "carriers")
    assert statistic[0] == pytest.approx(peer.test_equal_odds().statistic, rel=0.02)


def test_homogeneity_is_pearsons_test_of_no_three_way_interaction():
    tables = draw(haplotype_probabilities([0.3, 0.4, 0.5], 0.4, [0.1, 0.3, 0.2]), 400, 1)
    frame = pd.DataFrame(np.argwhere(tables[0] >= 0), columns=["g", "a", "b"]).astype(str)
    model = smf.glm(
        "y ~ (g + a + b)**2", frame.assign(y=tables.ravel()), family=sm.families.Poisson()
    )
    tiny_group = np.eye(3)[None, None]
    statistic, df, test = homogeneity(np.concatenate([tables, tiny_group], axis=1))
    assert (df[0], HOMOGENEITY_TESTS[test[0]]) == (8, "genotypes")
    assert statistic[0] == pytest.approx(model.fit().pearson_chi2 * 399 / 400, rel=1e-6)


@pytest.mark.parametrize(
    ("tables", "reason"),
    [
        ([TABLE, np.eye(3)], "fewer than two groups"),
        ([50 * np.eye(3), 70 * np.eye(3)], "too rare"),
        (np.empty((0, 3, 3)), "fewer than two groups"),
    ],
)
def test_homogeneity_is_withheld_with_its_reason(tables, reason):
    statistic, _, test = homogeneity(np.array([tables]))
    assert np.isnan(statistic[0])
    assert reason in HOMOGENEITY_TESTS[test[0]]


def test_the_haplotype_fit_is_the_global_maximum():
    tables = hard_tables(400, seed=4, sizes=(8, 30, 200), complete=False).astype(float)
    tables[::2, 0, 0] += 3 * tables[::2].sum(axis=(1, 2))
    for table, deviance in zip(tables, fit_haplotypes(tables).deviance, strict=True):
        a, b = (table.sum(axis) @ [0.5, 0, 1] / table.sum() for axis in (1, 0))
        if 0 < a < 1 and 0 < b < 1:
            d = np.linspace(-min(a * b, (1 - a) * (1 - b)), min(a * (1 - b), b * (1 - a)), 2001)
            grid = haplotype_probabilities(a, b, d / np.sqrt(a * (1 - a) * b * (1 - b)))
            best = xlogy(table, grid).sum(axis=(1, 2)).max()
            on_grid = 2 * (xlogy(table, table / table.sum()).sum() - best)
            assert on_grid * 0.999 - 0.02 < deviance < on_grid + 1e-7


@pytest.mark.parametrize(("r", "largest_d"), [(0.4, 0.2 * 0.7), (-0.2, 0.2 * 0.3), (0.7637, 0.14)])
def test_ld_measures_recover_the_truth(r, largest_d):
    tables = 1000 * haplotype_probabilities(0.2, 0.3, r)
    linkage = fit_haplotypes(tables)
    assert genotype_r2(tables)[0] == pytest.approx(r * r)
    assert linkage.r2[0] == pytest.approx(r * r)
    assert linkage.d_prime[0] == pytest.approx(abs(r) * np.sqrt(0.16 * 0.21) / largest_d)
    assert linkage.p_value[0] == pytest.approx(1)


def test_the_haplotype_model_has_five_df_on_a_full_table():
    deviance = fit_haplotypes(TABLE[None]).deviance[0]
    assert fit_haplotypes(TABLE[None]).p_value[0] == pytest.approx(chi2.sf(deviance, 5))


def test_independence_is_tested_beyond_the_smallest_float():
    details = pair_details([TABLE, 3000 * np.eye(3)])
    peer = chi2_contingency(TABLE, lambda_="log-likelihood")
    assert 10 ** -details.neg_log10_p[0] == pytest.approx(peer.pvalue)
    half = 9000 * np.log(3)
    assert details.neg_log10_p[1] == pytest.approx((half - np.log1p(half)) / np.log(10))


def test_edge_estimates_follow_the_delta_method():
    def gamma(cells):
        p = cells.reshape(3, 3) / cells.sum()
        return np.log(p / np.outer(p.sum(axis=1), p.sum(axis=0)))[1:, 1:].ravel()

    cells = TABLE.ravel() + 1
    slopes = np.array([(gamma(cells + h) - gamma(cells - h)) / 2e-5 for h in 1e-5 * np.eye(9)])
    details = pair_details([TABLE + 1, TABLE])
    np.testing.assert_allclose(details.gamma[0], gamma(cells))
    half_width = 1.959964 * np.sqrt(cells @ slopes**2)
    np.testing.assert_allclose(details.gamma_high[0] - details.gamma[0], half_width, rtol=1e-6)
    assert details.gamma[1, 3] == -np.inf
    assert np.isnan(details.gamma_low[1, 3])


def test_the_smallest_expected_count_ignores_unobserved_genotypes():
    details = pair_details([[[10, 20, 0], [30, 50, 0], [0, 0, 0]], np.zeros((3, 3))])
    peer = Table2x2([[10, 20], [30, 50]])
    assert details.min_expected[0] == pytest.approx(peer.fittedvalues.min())
    assert np.isnan(details.min_expected[1])


def test_drop_shares_match_resampling_the_people():
    people = np.repeat(np.arange(9), TABLE.ravel().astype(int))
    drawn = np.random.default_rng(0).choice(people, (4000, len(people)))
    found = search_pairs(
        np.array([np.bincount(row, minlength=9) for row in drawn]).reshape(-1, 3, 3)
    )
    expected = [found.missing_edges.str.contains(edge).mean() for edge in ("DD", "DR", "RD", "RR")]
    np.testing.assert_allclose(drop_shares(TABLE, 4000, seed=1), expected, atol=0.035)
    assert drop_shares(TABLE, 200, 1).tolist() == drop_shares(TABLE, 200, 1).tolist()
    assert drop_shares(TABLE, 200, 1).tolist() != drop_shares(TABLE, 200, 2).tolist()


def test_the_bootstrap_agrees_with_chi_squared_in_a_large_table():
    (table,) = draw(haplotype_probabilities(0.4, 0.4, 0), 5000, 1)[0]
    p_values = pair_details([table]).all_models()[1][0]
    for model in (1, 9, 14, 15):
        assert bootstrap_p(table, model, 3000, 1) == pytest.approx(p_values[model], abs=0.03)


def test_disagreement_needs_both_tests():
    flags = disagree(np.array([0.2, 0.01, 0.2, 0.01]), np.array([0.01, 0.2, 0.3, np.nan]))
    assert flags.tolist() == [True, True, False, False]


def test_associated_partial_models_are_served_first():
    partial = np.array([False, False, True, True, True])
    strength = np.array([np.nan, 50, 3, 0.5, 8])
    assert by_relevance(partial, 10**-strength, strength).tolist() == [4, 2, 1, 3, 0]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, Verdict.PARTIAL),
        ({"supported": False}, Verdict.FEW_SAMPLES),
        ({"adjusted_model": 0}, Verdict.NOT_PARTIAL),
        ({"adjusted_not_estimable_bits": 3}, Verdict.NOT_PARTIAL),
        ({"nonadditive_p": 0.01}, Verdict.CHANCE),
        ({"nonadditive_p": np.nan}, Verdict.ORDINARY_LD),
        ({"nonadditive_p_without_phenotype": 0.01}, Verdict.FROM_PHENOTYPE),
        ({"nonadditive_p_without_phenotype": np.nan, "pooled_q": 0.2}, Verdict.ADJUSTED_ONLY),
        ({"inbred": True}, Verdict.INBRED),
        ({"adjusted_q": 0.2}, Verdict.POOLED_ONLY),
        ({"adjusted_q": 0.2, "pooled_q": 0.2}, Verdict.NOT_DETECTED),
        ({"pooled_q": 0.2}, Verdict.PARTIAL),
        ({"adjusted_not_estimable_bits": 15, "adjusted_q": np.nan}, Verdict.CONFOUNDED),
        ({"assay": True}, Verdict.ASSAY),
        ({"imputation": True}, Verdict.IMPUTATION),
        ({"departure_p_in_controls": 0.2}, Verdict.SAMPLING),
        ({"not_estimable_bits": 15}, Verdict.NO_MODEL),
    ],
)
def test_verdicts(changes, expected):
    row = {"adjusted_model": 12, "not_estimable_bits": 0, "adjusted_not_estimable_bits": 0}
    row |= dict.fromkeys(("pooled_q", "adjusted_q", "nonadditive_p"), 1e-4)
    row |= {"assay": False, "imputation": False, "departure_p_in_controls": np.nan}
    row |= {"inbred": False, "supported": True, "nonadditive_p_without_phenotype": 1e-4} | changes
    (code,) = verdicts({name: np.array([value]) for name, value in row.items()}, 10)
    assert list(Verdict)[code] == expected

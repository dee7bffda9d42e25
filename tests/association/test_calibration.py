"""P-values where the textbook tests are too small. validation/tails.py goes further out."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import special, stats

import lmlpipe
from lmlpipe.model.families.multinomial import Multinomial
from lmlpipe.model.fit import Fit
from lmlpipe.model.tail import CURVATURE
from lmlpipe.stats.logit import Logit
from tests.association.cohorts import TESTS


def scan(copies, y, covariates=None, **settings):
    genotypes = lmlpipe.Genotypes.from_array(copies)
    return lmlpipe.scan(genotypes, y, covariates, qc={"min_maf": 0, "min_hwe_p": 0}, **settings)


def test_a_skewed_trait_is_tested_by_rank_with_effects_in_its_own_units():
    random = np.random.default_rng(0)
    copies, age = random.binomial(2, 0.3, (500, 3)), random.normal(size=500)
    y = 100 * np.exp(0.4 * copies[:, 0] + age + random.normal(size=500))
    copies[:20, 1] = -1
    scores = special.ndtri((stats.rankdata(y) - 3 / 8) / 500.25)
    table = scan(copies, y, age)
    raw, ranked = (scan(copies, one, age, transform="none") for one in (y, scores))
    np.testing.assert_allclose(table[TESTS], ranked[TESTS], rtol=1e-8)
    effects = table.filter(regex="^(beta|ci|se)_").columns
    np.testing.assert_allclose(table[effects], raw[effects], rtol=1e-5)
    for name in "beta_additive", "se_additive", "beta_mm":
        np.testing.assert_allclose(table[f"ranked_{name}"], ranked[name], rtol=1e-5)


def test_ranks_do_not_bend_the_effect_of_a_skewed_covariate():
    random = np.random.default_rng(0)
    copies = random.binomial(2, 0.3, (1500, 2))
    baseline = 5 * np.exp(0.5 * copies[:, 1] + random.normal(size=1500))
    y = baseline + 0.35 * copies[:, 0] + random.normal(size=1500)
    y[0] += 8
    table, plain = (scan(copies, y, baseline, transform=it) for it in ("auto", "none"))
    assert table.attrs["summary"]["null_model"]["ranked_residuals"]
    np.testing.assert_allclose(table["neg_log10_p"], plain["neg_log10_p"], rtol=0.15, atol=0.3)


def test_a_rare_genotype_in_a_trait_of_zeros_gets_its_permutation_p_value():
    random = np.random.default_rng(1)
    y = np.r_[np.zeros(900), np.sort(random.lognormal(size=100))]
    copies = random.binomial(1, 0.1, (1000, 2))
    copies[-10, 0] = copies[[0, 930, 960, 990], 1] = 2
    found = 10 ** -scan(copies, y)["neg_log10_p_recessive"]
    scores = special.ndtri((stats.rankdata(y) - 3 / 8) / 1000.25)
    for p, calls in zip(found, copies.T, strict=True):
        sums = random.choice(scores, (400_000, (calls == 2).sum())).sum(axis=1)
        exact = np.mean(sums >= scores[calls == 2].sum())
        assert exact < p < 4 * exact
    assert (scan(copies, y, transform="none")["neg_log10_p_recessive"] > 1 - np.log10(found))[0]


def test_an_outlier_that_ranks_only_shrink_is_no_more_than_one_sample():
    random = np.random.default_rng(4)
    age, copies = np.r_[0, random.normal(size=999)], random.binomial(1, 0.1, (1000, 1))
    y = age + random.normal(size=1000)
    y[0], copies[0] = 8, 2
    assert scan(copies, y, age)["neg_log10_p_recessive"][0] < 3.5


def test_a_lone_homozygous_case_is_no_more_than_one_case(monkeypatch):
    monkeypatch.setattr("lmlpipe.association.merging.SMALL_STUDY", 0)
    random = np.random.default_rng(2)
    y, copies = 1 * (np.arange(2000) < 100), random.binomial(1, 0.1, (2000, 20))
    copies[np.arange(20), np.arange(20)] = 2
    table = scan(copies, y, random.normal(size=2000))
    assert set(table["test_recessive"]) == {"saddlepoint"}
    assert (10 ** -table["neg_log10_p_recessive"]).between(0.02, 0.15).all()
    assert table["odds_ratio_recessive"].between(10, 60).all()
    assert ((table["ci_lower_recessive"] > 1) == (table["neg_log10_p_recessive"] > 1.301)).all()


def test_small_levels_do_not_inflate_the_likelihood_ratio():
    copies = np.random.default_rng(3).binomial(2, 0.3, (120, 1900))
    y = [f"level{at % 12}" for at in range(120)]
    rates = [np.mean(scan(copies, y, transform=it)["neg_log10_p"] > 1) for it in ("auto", "none")]
    assert rates[0] < 0.125 < 0.14 < rates[1]


@pytest.mark.parametrize("levels", [2, 3])
def test_the_overfit_factor_is_the_mean_likelihood_ratio_of_noise(levels):
    random = np.random.default_rng(levels)
    design, y = np.vstack([np.ones(150), random.normal(size=(20, 150))]), np.arange(150) % levels

    def fit(rows):
        model = Logit(rows, y, levels - 1)
        return model, model.fit(model.at(np.zeros((levels - 1, len(rows)))))

    null, factor = fit(design)[1], Fit.of(Multinomial(y, levels), design).overfit ** CURVATURE
    added = [fit(np.vstack([design, random.normal(size=(3, 150))]))[1] for _ in range(200)]
    mean = np.mean([2 * (one.log_likelihood - null.log_likelihood) for one in added])
    assert factor == pytest.approx(mean / 3 / (levels - 1), rel=0.1)
    assert factor > 1.12


def test_covariates_that_separate_some_levels_leave_the_others_calibrated():
    random = np.random.default_rng(6)
    level = np.arange(72) % 6
    covariates = np.column_stack([level // 3, random.normal(size=(72, 4))])
    covariates[:, 1] += level % 3
    table = scan(random.binomial(2, 0.4, (72, 100)), [f"level{at}" for at in level], covariates)
    assert np.mean(table["neg_log10_p"] > 1) < 0.16


@pytest.mark.parametrize("kind", ["quantitative", "binary", "adjusted binary"])
def test_dominance_is_the_codominant_model_against_the_additive(kind):
    random = np.random.default_rng(4)
    copies, age = random.binomial(2, 0.4, (600, 1)), random.normal(size=600)
    y = 0.6 * (copies[:, 0] == 1) + random.normal(size=600)
    y, covariates = y if kind == "quantitative" else 1 * (y > 0), [age] * (kind != "binary")
    base = np.column_stack([np.ones(600), *covariates, copies])
    model = sm.OLS if kind == "quantitative" else sm.Logit
    additive, full = (model(y, x).fit(disp=False) for x in (base, np.c_[base, copies == 1]))
    ratio_test = stats.chi2.sf(2 * (full.llf - additive.llf), 1)
    found = scan(copies, y, *covariates)["neg_log10_p_dominance"].item()
    assert 10**-found == pytest.approx(full.pvalues[-1] if kind == "quantitative" else ratio_test)


def test_a_lone_homozygote_with_a_mistyped_covariate_is_no_hit():
    random = np.random.default_rng(4)
    copies, age = random.binomial(1, 0.1, (500, 2)), random.normal(size=500)
    y = age + random.normal(size=500)
    copies[0], age[0] = 2, 30
    assert (scan(copies, y, age, transform="none")["neg_log10_p"] > 20).all()
    assert (scan(copies, y, age)[TESTS] < 3.5).all(axis=None)

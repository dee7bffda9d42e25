"""Interactions and effects within groups, against statsmodels."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from lmlpipe.association.skew import normal_scores
from lmlpipe.structure.mixed import fit_mixed
from lmlpipe.structure.mixed_blocks import Blocks
from scipy.special import expit
from scipy.stats import chi2
from statsmodels.stats.multitest import multipletests

from lmlpipe.samples.variables import Variable
from lmlpipe.signals import interactions
from lmlpipe.signals.coding import coded
from lmlpipe.signals.follow_up import find_interactions, targets
from tests.signals.studies import linked, null_of, regression_of, scan_of, signals_of

N = 900


def study(levels):
    rng = np.random.default_rng(levels)
    calls = linked(rng, 2, N, keep=0, frequency=0.4)
    frame = pd.DataFrame({"a": calls[0], "b": calls[1], "age": rng.normal(50, 9, N)})
    frame = frame.assign(centre=rng.integers(3, size=N) * 1.0, dose=rng.gamma(2, size=N))
    mean = 0.4 * frame["a"] * (frame["centre"] == 1) + 0.6 * frame["a"] + frame["age"] / 30 - 2
    frame["y"] = rng.binomial(1, expit(mean)) if levels else mean + rng.normal(size=N)
    calls[0, :30], frame.loc[:29, "a"], frame.loc[20:60, ["centre", "dose"]] = -1, np.nan, np.nan
    return calls, frame, regression_of(frame["y"], levels, frame["age"])


def fitted(formula, frame, levels):
    if levels:
        return smf.logit(f"y ~ age + {formula}", frame).fit(disp=0, tol=1e-12)
    return smf.ols(f"y ~ age + {formula}", frame).fit()


def compared(small, large, frame, levels):
    small, large = fitted(small, frame, levels), fitted(large, frame, levels)
    df = large.df_model - small.df_model
    p = chi2.sf(2 * (large.llf - small.llf), df) if levels else large.compare_f_test(small)[1]
    return pytest.approx((large.nobs, df, p), rel=1e-6)


@pytest.mark.parametrize("levels", [0, 2])
def test_interactions_agree_with_statsmodels(levels):
    calls, frame, regression = study(levels)
    centre = Variable("centre", frame["centre"].to_numpy(), ["x", "y", "z"])
    dose = Variable("dose", frame["dose"].to_numpy())
    for other, found in {
        "C(b)": interactions.with_snp(regression, calls),
        "C(centre)": interactions.with_exposure(regression, calls[0], centre),
        "dose": interactions.with_exposure(regression, calls[0], dose),
    }.items():
        expected = compared(f"C(a) + {other}", f"C(a) * {other}", frame, levels)
        assert (found.n, found.df, 10**-found.neg_log10_p) == expected
        assert 0.6 * found.neg_log10_p < found.robust_neg_log10_p <= found.neg_log10_p


@pytest.mark.parametrize("levels", [0, 2])
def test_effects_within_groups_agree_with_statsmodels(levels):
    calls, frame, regression = study(levels)
    centre = Variable("centre", frame["centre"].to_numpy(), ["x", "y", "z"])
    found = pd.DataFrame(interactions.within_groups(regression, calls[0], centre))
    fit = fitted("C(centre) + a:C(centre)", frame, levels)
    expected = np.c_[fit.params, fit.conf_int()][fit.params.index.str.startswith("a:")]
    figures = found[["odds_ratio" if levels else "beta", "ci_lower", "ci_upper"]]
    np.testing.assert_allclose(np.log(figures) if levels else figures, expected, rtol=1e-4)
    frame = frame.assign(
        a1=frame["a"] * (frame["centre"] == 1), a2=frame["a"] * (frame["centre"] == 2)
    )
    main, row = "C(a) + C(centre)", found.iloc[0]
    test = found["n"].sum(), row["heterogeneity_df"], 10 ** -row["heterogeneity_neg_log10_p"]
    assert test == compared(main, f"{main} + a1 + a2", frame, levels)


def test_a_recessive_effect_is_not_heterogeneous_for_its_frequency_alone():
    rng = np.random.default_rng(1)
    group = np.repeat([0.0, 1.0], 2000)
    calls = rng.binomial(2, 0.15 + 0.4 * group).astype(np.int8)
    regression = regression_of(1.5 * (calls == 2) + rng.normal(size=len(calls)))
    groups = Variable("group", group, ["x", "y"])
    rows = pd.DataFrame(interactions.within_groups(regression, calls, groups))
    assert set(rows["model"]) == {"recessive"} and rows["heterogeneity_neg_log10_p"].max() < 2


@pytest.mark.parametrize("edges", ["DD", "DR", "RD", "RR", "DD+RR"])
def test_the_edge_that_carries_an_interaction_is_named(edges):
    rng = np.random.default_rng(2)
    calls, count = linked(rng, 2, 3000, keep=0, frequency=0.45), {"D": 0, "R": 2}
    mean = sum((calls[0] == count[a]) & (calls[1] == count[b]) for a, b in edges.split("+"))
    regression = regression_of(rng.binomial(1, expit(2 * mean + 0.4 * calls[0] - 1.5)), 2)
    assert interactions.with_snp(regression, calls).edges == edges


def test_an_empty_cell_costs_a_degree_of_freedom_and_a_lone_outlier_is_no_finding():
    rng = np.random.default_rng(3)
    calls = linked(rng, 2, 500, keep=0)
    calls[1, (calls == 2).all(axis=0)] = 1
    trait = rng.normal(size=500)
    assert interactions.with_snp(regression_of(trait), calls).df == 3
    calls[:, 0], trait[0] = 2, 9
    found = interactions.with_snp(regression_of(trait), calls)
    assert found.df == 4 and found.neg_log10_p > 8 and found.robust_neg_log10_p < 1.3


@pytest.mark.parametrize("noise", ["normal", "exponential"])
def test_ranking_the_trait_makes_no_interaction(noise):
    rng = np.random.default_rng(6)
    calls = linked(rng, 2, 4000, keep=0, frequency=0.2)
    trait = 1.0 * (calls[0] > 0) + 1.0 * (calls[1] > 0) + getattr(rng, noise)(size=4000)
    ranked = regression_of(normal_scores(trait))
    assert noise == "normal" or interactions.with_snp(ranked, calls).robust_neg_log10_p > 4
    found = interactions.with_snp(replace(ranked, measured=trait), calls)
    assert found.robust_neg_log10_p <= found.neg_log10_p < 2
    assert noise != "normal" or found == interactions.with_snp(regression_of(trait), calls)


def test_under_a_mixed_model_the_test_is_generalised_least_squares():
    rng, family = np.random.default_rng(4), np.repeat(np.arange(100), 3)
    calls, kinship = linked(rng, 2, 300, keep=0, frequency=0.5), Blocks.zeros(family)
    kinship.values[:] = 1
    plain = regression_of(calls[0] + rng.normal(size=100)[family] + rng.normal(size=300))
    whitening = fit_mixed(kinship, plain.phenotype, plain.basis)
    found = interactions.with_snp(replace(plain, whitening=whitening), calls)
    covariance = np.eye(300) + whitening.ratio * (family == family[:, None])
    main = np.vstack([np.ones(300), coded(calls[0]), coded(calls[1])])
    full = np.vstack([main, *(coded(calls[0]) * term for term in coded(calls[1]))])
    small, large = (sm.GLS(plain.phenotype, it.T, covariance).fit() for it in (main, full))
    assert 10**-found.neg_log10_p == pytest.approx(large.compare_f_test(small)[1], rel=1e-4)


def test_a_binary_mixed_model_is_not_liberal_where_many_risks_are_extreme():
    rng, kinship = np.random.default_rng(6), Blocks.zeros(np.arange(N) // 2)
    risk = rng.normal(size=N) + 4 * (np.arange(N) % 3 - 1)
    plain = regression_of((risk + rng.normal(size=N) > 0) * 1.0, 2, risk)
    mixed = replace(plain, whitening=fit_mixed(kinship, plain.phenotype, plain.basis))
    for calls in linked(rng, 10, N, keep=0, frequency=0.5).reshape(5, 2, N):
        found, unrelated = (interactions.with_snp(it, calls) for it in (mixed, plain))
        assert found.robust_neg_log10_p == pytest.approx(unrelated.robust_neg_log10_p, rel=1e-3)


def test_the_table_has_signals_and_listed_snps_in_map_order_with_holms_correction():
    rng = np.random.default_rng(5)
    calls, smoke = linked(rng, 4, N, keep=0), rng.integers(2, size=N) * 1.0
    trait = 0.6 * calls[0] + calls[2] * (1 + smoke) + rng.normal(size=N)
    scanned = scan_of(calls, null_of(trait), list("1234"))
    snps, _ = targets(scanned, signals_of(scanned).leads, [2, 3])
    assert snps.index.tolist() == [2, 0, 3]
    found = find_interactions(scanned, snps, [Variable("smoke", smoke, ["0", "1"])], None, 2)
    tests = found.tests
    assert (tests["a"] + " " + tests["b"]).tolist() == ["s0 smoke", "s2 smoke", "s3 smoke", "s0 s2"]
    assert tests["finding"].tolist() == [False, True, False, False]
    holm = multipletests(10 ** -tests["robust_neg_log10_p"][:3], method="holm")[1]
    np.testing.assert_allclose(tests["corrected_p"][:3], holm)
    assert found.group_effects["group"].tolist() == ["0", "1"] * 3
    assert "2 of 3" in found.notes[0]


def test_a_cell_with_no_cases_does_not_make_an_interaction_significant():
    cells = [(0, 0, 100, 100), (0, 1, 100, 100), (1, 0, 3, 3), (1, 1, 0, 5)]
    rows = [
        (g, e, y)
        for g, e, *both in cells
        for y, n in zip((1, 0), both, strict=True)
        for _ in range(n)
    ]
    frame = pd.DataFrame(rows, columns=["a", "e", "y"])
    exposure = Variable("e", frame["e"].to_numpy(float), ["no", "yes"])
    calls = frame["a"].to_numpy(np.int8)
    found = interactions.with_exposure(regression_of(frame["y"], 2), calls, exposure)
    plain = [smf.glm(f"y ~ a {it} e", frame, family=sm.families.Binomial()).fit() for it in "+*"]
    assert chi2.sf(plain[0].deviance - plain[1].deviance, 1) < 0.05 < 10**-found.neg_log10_p

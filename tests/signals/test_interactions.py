"""Interactions and effects within groups, against statsmodels."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import expit
from scipy.stats import chi2
from statsmodels.stats.multitest import multipletests

from lmlpipe.model.families.cox import Cox
from lmlpipe.model.families.gaussian import Gaussian, normal_scores
from lmlpipe.model.fit import Fit
from lmlpipe.samples.variables import Variable
from lmlpipe.settings.signals import Interactions
from lmlpipe.signals.follow_up import targets
from lmlpipe.signals.interaction_tables import find_interactions
from lmlpipe.signals.interactions import InteractionModel, PairTests
from lmlpipe.stats.basis import extend_basis, intercept
from tests.signals.studies import linked, null_of, scan_of, signals_of, terms_of

N = 900


def model_of(trait, levels=0, covariates=()):
    return InteractionModel.of(null_of(trait, levels, covariates))


def tables_of(calls, null, exposures, model="codominant"):
    scanned = scan_of(calls, null)
    snps = pd.DataFrame({"locus": 0}, index=range(len(calls)))
    return find_interactions(scanned, snps, exposures, Interactions(model=model))


def study(levels):
    rng = np.random.default_rng(levels)
    calls = linked(rng, 2, N, keep=0, frequency=0.4)
    frame = pd.DataFrame({"a": calls[0], "b": calls[1], "age": rng.normal(50, 9, N)})
    frame = frame.assign(centre=rng.integers(3, size=N) * 1.0, dose=rng.gamma(2, size=N))
    mean = 0.4 * frame["a"] * (frame["centre"] == 1) + 0.6 * frame["a"] + frame["age"] / 30 - 2
    frame["y"] = rng.binomial(1, expit(mean)) if levels else mean + rng.normal(size=N)
    calls[0, :30], frame.loc[:29, "a"], frame.loc[20:60, ["centre", "dose"]] = -1, np.nan, np.nan
    return calls, frame, null_of(frame["y"], levels, frame["age"])


def fitted(formula, frame, levels):
    if levels:
        return smf.logit(f"y ~ age + {formula}", frame).fit(disp=0, tol=1e-12)
    return smf.ols(f"y ~ age + {formula}", frame).fit()


def compared(small, large, frame, levels):
    small, large = fitted(small, frame, levels), fitted(large, frame, levels)
    df = large.df_model - small.df_model
    p = chi2.sf(2 * (large.llf - small.llf), df) if levels else large.compare_f_test(small)[1]
    return pytest.approx((large.nobs, df, p), rel=1e-5)


@pytest.mark.parametrize("levels", [0, 2])
def test_interactions_and_their_effects_agree_with_statsmodels(levels):
    calls, frame, null = study(levels)
    centre = Variable("centre", frame["centre"].to_numpy(), ["x", "y", "z"])
    found = tables_of(calls, null, [centre, Variable("dose", frame["dose"].to_numpy())])
    tests = found.tests.query("a == 's0'").set_index("b")
    frame = frame.eval("y1 = a * (centre == 1)").eval("z1 = a * (centre == 2)")
    for name, other, slopes in ("centre", "C(centre)", "y1 + z1"), ("dose", "dose", "a:dose"):
        row = tests.loc[name]
        expected = compared(f"C(a) + {other}", f"C(a) * {other}", frame, levels)
        assert (row["n"], row["df"], 10 ** -row["neg_log10_p"]) == expected
        fit = fitted(f"C(a) + {other} + {slopes}", frame, levels)
        figures = pytest.approx([fit.params.iloc[-1], fit.bse.iloc[-1]], rel=1e-3)
        assert row[["effect", "se"]].tolist() == figures
    row = tests.loc["s1"]
    expected = compared("C(a) + C(b)", "C(a) * C(b)", frame, levels)
    assert (row["n"], row["df"], 10 ** -row["neg_log10_p"]) == expected
    assert tests["contrast"].tolist()[:2] == [
        "per minor allele, z against x",
        "per minor allele, per unit",
    ]

    within = found.group_effects.query("snp == 's0'")
    fit = fitted("C(centre) + a:C(centre)", frame, levels)
    expected = np.c_[fit.params, fit.conf_int()][fit.params.index.str.startswith("a:")]
    figures = within[["odds_ratio" if levels else "beta", "ci_lower", "ci_upper"]]
    np.testing.assert_allclose(np.log(figures) if levels else figures, expected, rtol=1e-3)
    assert set(within["heterogeneity_neg_log10_p"]) == {tests.loc["centre", "neg_log10_p"]}


@pytest.mark.parametrize("is_covariate", [False, True])
def test_a_named_model_gives_the_table_of_genotype_by_exposure(is_covariate):
    calls, frame, _ = study(2)
    frame = frame.assign(smoke=np.arange(N) % 2 * 1.0, carrier=np.minimum(frame["a"], 1))
    smoke, age = (
        Variable("smoke", frame["smoke"].to_numpy(), ["no", "yes"]),
        frame["age"].to_numpy(),
    )
    null = null_of(frame["y"], 2, [age, smoke.values][: 1 + is_covariate])
    covariates = [Variable("age", age), smoke][: 1 + is_covariate]
    null = replace(null, trait=replace(null.trait, covariates=covariates))
    found = tables_of(calls[:1], null, [smoke], "dominant")
    row = found.tests.iloc[0]
    expected = compared("carrier + smoke", "carrier * smoke", frame, 2)
    assert (row["n"], row["df"], 10 ** -row["neg_log10_p"]) == expected
    assert set(found.group_effects["model"]) == {"dominant"}
    frame = frame.dropna(subset="carrier").eval("cell = carrier + 2 * smoke")
    cells, fit = found.joint_effects, fitted("C(cell)", frame, 2)
    assert cells["genotype"].tolist() == ["WW", "WM+MM"] * 2
    assert cells["n"].tolist() == frame.groupby("cell").size().tolist()
    np.testing.assert_allclose(cells["mean"], frame.groupby("cell")["y"].mean())
    expected = np.exp(np.c_[fit.params, fit.conf_int()][1:4])
    np.testing.assert_allclose(cells[["odds_ratio", "ci_lower", "ci_upper"]][1:], expected, 1e-3)


def test_a_recessive_effect_is_not_heterogeneous_for_its_frequency_alone():
    rng = np.random.default_rng(1)
    group = np.repeat([0.0, 1.0], 2000)
    calls = rng.binomial(2, 0.15 + 0.4 * group).astype(np.int8)
    null = null_of(1.5 * (calls == 2) + rng.normal(size=len(calls)))
    null = replace(null, trait=replace(null.trait, groups=Variable("group", group, ["x", "y"])))
    rows = tables_of(calls[None], null, []).group_effects
    assert set(rows["model"]) == {"recessive"} and rows["heterogeneity_neg_log10_p"].max() < 2


@pytest.mark.parametrize("acts", ["snp", "exposure"])
def test_an_effect_that_differs_by_ancestry_is_no_interaction(acts):
    rng, n = np.random.default_rng(7), 6000
    second = rng.random(n) < 0.5
    calls = rng.binomial(2, 0.2 + 0.4 * second).astype(np.int8)
    smoke = Variable("smoke", 1.0 * (rng.random(n) < 0.2 + 0.5 * second), ["no", "yes"])
    trait = second * (calls if acts == "snp" else 2 * smoke.values) + rng.normal(size=n)
    naive = model_of(trait, 0, second)
    adjusted = replace(naive, ancestry=extend_basis(intercept(n), [second * 1.0]))
    tests = [it.with_exposure(terms_of(calls), smoke, "additive") for it in (naive, adjusted)]
    assert tests[0].whole.neg_log10_p > 15
    frame = pd.DataFrame({"y": trait, "a": calls, "smoke": smoke.values, "second": second})
    fit = smf.ols("y ~ second * (a + smoke) + a:smoke", frame).fit()
    assert 10 ** -tests[1].whole.neg_log10_p == pytest.approx(fit.pvalues["a:smoke"], rel=1e-4)
    itself = Variable("ancestry", second * 1.0, ["first", "second"])
    found = adjusted.with_exposure(terms_of(calls), itself, "additive").whole
    assert found.df == 1 and (acts != "snp" or found.neg_log10_p > 50)


def test_an_exposure_that_raises_the_variance_does_not_inflate_the_test():
    rng = np.random.default_rng(8)
    smoke = Variable("smoke", 1.0 * (np.arange(1000) < 150), ["no", "yes"])
    model = model_of(rng.normal(size=1000) * (1 + 1.5 * smoke.values))
    snps = terms_of(linked(rng, 150, 1000, keep=0))
    tests = [model.with_exposure(it, smoke, "additive").whole for it in snps]
    assert np.mean([it.neg_log10_p > 1.3 for it in tests]) < 0.1
    assert all("weighted" in it.method for it in tests)


def test_a_trait_that_only_the_exposed_have_does_not_interact_with_their_dose():
    rng = np.random.default_rng(8)
    exposed = np.arange(1500) < 250
    dose = Variable("pack years", exposed * rng.lognormal(2.5, 1, 1500))
    model = model_of(exposed * rng.normal(10, 3, 1500))
    snps = terms_of(linked(rng, 100, 1500, keep=0))
    tails = [model.with_exposure(it, dose, "codominant").whole.neg_log10_p for it in snps]
    assert np.mean(np.array(tails) > 1.3) < 0.12


def test_a_trait_that_only_one_genotype_has_makes_no_interaction_but_keeps_a_true_one():
    rng = np.random.default_rng(8)
    maker, *others = calls = linked(rng, 101, 1500, keep=0, frequency=0.35)
    pigment = (maker == 2) * rng.normal(10 + 3 * others[0], 3)
    calls[rng.random(calls.shape) < 0.02] = -1
    model, (first, *snps) = model_of(pigment), terms_of(calls)
    true, *tails = (model.with_snp(first, it).whole.neg_log10_p for it in snps)
    assert true > 7
    assert np.mean(np.array(tails) > 1.3) < 0.1


@pytest.mark.parametrize("edges", ["DD", "DR", "RD", "RR", "DD+RR"])
def test_the_edge_that_carries_an_interaction_is_named(edges):
    rng = np.random.default_rng(2)
    calls, count = linked(rng, 2, 3000, keep=0, frequency=0.45), {"D": 0, "R": 2}
    mean = sum((calls[0] == count[a]) & (calls[1] == count[b]) for a, b in edges.split("+"))
    model = model_of(rng.binomial(1, expit(2 * mean + 0.4 * calls[0] - 1.5)), 2)
    assert model.with_snp(*terms_of(calls)).edges == edges


def test_an_empty_cell_costs_a_degree_of_freedom_and_a_lone_outlier_is_no_finding():
    rng = np.random.default_rng(3)
    calls = linked(rng, 2, 500, keep=0)
    calls[1, (calls == 2).all(axis=0)] = 1
    trait = rng.normal(size=500)
    assert model_of(trait).with_snp(*terms_of(calls)).whole.df == 3
    calls[:, 0], trait[0] = 2, 9
    found = model_of(trait).with_snp(*terms_of(calls)).whole
    # The outlier is the one sample of that cell once in 500 times.
    assert found.df == 4 and found.neg_log10_p < 2.7


@pytest.mark.parametrize("noise", ["normal", "exponential"])
def test_ranking_the_trait_makes_no_interaction(noise):
    rng = np.random.default_rng(6)
    calls = linked(rng, 2, 4000, keep=0, frequency=0.2)
    trait = 1.0 * (calls[0] > 0) + 1.0 * (calls[1] > 0) + getattr(rng, noise)(size=4000)
    ranked, snps = model_of(normal_scores(trait)), terms_of(calls)
    assert noise == "normal" or ranked.with_snp(*snps).whole.neg_log10_p > 4
    both = replace(ranked, fit=replace(ranked.fit, family=Gaussian(normal_scores(trait), trait)))
    found = both.with_snp(*snps).whole.neg_log10_p
    assert found < 2
    assert noise != "normal" or found == model_of(trait).with_snp(*snps).whole.neg_log10_p


def test_the_table_has_signals_and_listed_snps_in_map_order_with_holms_correction():
    rng = np.random.default_rng(5)
    calls, smoke = linked(rng, 4, N, keep=0), rng.integers(2, size=N) * 1.0
    trait = 0.6 * calls[0] + calls[2] * (1 + smoke) + rng.normal(size=N)
    scanned = scan_of(calls, null_of(trait), list("1234"))
    snps, _ = targets(scanned, signals_of(scanned).leads, [2, 3])
    assert snps.index.tolist() == [2, 0, 3]
    exposures = [Variable("smoke", smoke, ["0", "1"])]
    found = find_interactions(scanned, snps, exposures, Interactions(max_signals=2))
    tests = found.tests
    assert (tests["a"] + " " + tests["b"]).tolist() == ["s0 smoke", "s2 smoke", "s3 smoke", "s0 s2"]
    assert tests["finding"].tolist() == [False, True, False, False]
    holm = multipletests(10 ** -tests["neg_log10_p"][:3], method="holm")[1]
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
    snp = terms_of(frame["a"].to_numpy(np.int8))
    found = model_of(frame["y"], 2).with_exposure(snp, exposure, "codominant").whole
    plain = [smf.glm(f"y ~ a {it} e", frame, family=sm.families.Binomial()).fit() for it in "+*"]
    assert chi2.sf(plain[0].deviance - plain[1].deviance, 1) < 0.05 < 10**-found.neg_log10_p


def test_neither_a_curved_exposure_nor_another_covariate_passes_for_an_interaction():
    rng, n = np.random.default_rng(2), 4000
    calls, male = rng.binomial(2, 0.35, (2, n)), 1.0 * (rng.random(n) < 0.5)
    smoke, bmi = 1.0 * (rng.random(n) < 0.1 + 0.6 * male), 2.0 * calls[1] + 4 * rng.normal(size=n)
    y = 0.6 * calls[0] * male + 0.02 * bmi**2 + rng.normal(size=n)
    model = replace(model_of(y, 0, male), covariates=[Variable("male", male)])
    snps = terms_of(calls)
    frame = pd.DataFrame({"y": y, "a": calls[0], "b": calls[1], "smoke": smoke, "bmi": bmi})
    for snp, name, product in zip(snps, ("smoke", "bmi"), ("a:smoke", "b:bmi"), strict=True):
        assert smf.ols("y ~ a * smoke + b * bmi", frame).fit().pvalues[product] < 1e-6
        found = model.with_exposure(snp, Variable(name, frame[name].to_numpy()), "additive")
        assert found.whole.neg_log10_p < 2


def test_an_exposure_of_whole_litters_has_no_effect_to_give():
    rng, litters = np.random.default_rng(0), np.arange(400) // 20
    calls, diet = rng.binomial(2, 0.4, (1, 400)), Variable("diet", litters % 2 * 1.0, ["a", "b"])
    y = calls[0] + rng.normal(size=400)
    model = model_of(y, 0, 1.0 * (litters == np.arange(1, 20)[:, None]))
    cells = pd.DataFrame(model.by_cell(terms_of(calls)[0], diet, "codominant"))
    assert cells["effect"][1:3].to_numpy() == pytest.approx([1, 2], abs=0.4)
    assert cells["effect"][3:].isna().all()


def test_each_group_has_the_interval_of_its_own_variance():
    rng, site = np.random.default_rng(1), np.arange(N) % 2
    calls, y = rng.binomial(2, 0.4, (1, N)), rng.normal(size=N) * (1 + 3 * site)
    groups = Variable("site", site * 1.0, ["a", "b"])
    for at, row in enumerate(model_of(y).within_groups(terms_of(calls)[0], groups, "additive")):
        alone = sm.OLS(y[site == at], sm.add_constant(calls[0, site == at])).fit()
        width = row["ci_upper"] - row["ci_lower"]
        assert width == pytest.approx(np.ptp(alone.conf_int()[1]), rel=0.06)


def test_a_centre_with_no_event_among_carriers_spares_the_other_hazard_ratios():
    rng, centre = np.random.default_rng(2), np.minimum(np.arange(612) // 300, 2)
    calls = rng.binomial(2, 0.3, (1, 612))
    times = rng.exponential(np.exp(-0.5 * calls[0]))
    times[centre == 2] = np.where(calls[0, centre == 2], 2, rng.random(12))
    fit = Fit.of(Cox(1.0 * (times < 1), times.clip(max=1)), intercept(612))
    groups = Variable("centre", centre * 1.0, ["a", "b", "c"])
    rows = InteractionModel(fit, intercept(612)).within_groups(
        terms_of(calls)[0], groups, "additive"
    )
    *large, small = np.log([row["effect"] for row in rows])
    assert large == pytest.approx([0.5, 0.5], abs=0.25) and np.isnan(small)


def test_typing_only_the_extremes_makes_no_interaction_and_hides_no_true_one():
    rng = np.random.default_rng(21)

    def tail(mean_of, n=1500, share=0.2):
        calls = rng.binomial(2, 0.5, (2, n))
        trait = mean_of(*calls) + rng.normal(size=n)
        calls[:, (trait > np.quantile(trait, share)) & (trait < np.quantile(trait, 1 - share))] = -1
        return model_of(trait).with_snp(*terms_of(calls), False).whole.neg_log10_p

    tails = np.array([tail(lambda a, b: 0.8 * (a + b)) for _ in range(60)])
    assert (tails > 1.3).sum() <= 7 and 0.1 < np.median(tails) < 0.5
    assert tail(lambda a, b: 0.3 * (a + b) - 1.5 * (a == 2) * (b == 2)) > 7
    # Complementary genes hollow out the trait of a fully typed cross too.
    for size in (4, 15):
        assert tail(lambda a, b, size=size: size * (a * b > 0), 400, 0.5) > 20


def test_extremes_may_be_chosen_within_each_level_of_a_covariate():
    rng, diet = np.random.default_rng(23), np.arange(4000) % 2
    calls = rng.binomial(2, 0.5, (2, 4000))
    own = 0.8 * calls.sum(axis=0) + rng.normal(size=4000)
    calls[:, (own > np.quantile(own, 0.15)) & (own < np.quantile(own, 0.85))] = -1
    found = model_of(own + 2 * diet, 0, diet).with_snp(*terms_of(calls)).whole
    assert found.neg_log10_p < 2 and found.method.startswith("corrected")


def test_an_effect_that_differs_by_a_covariate_is_no_interaction_with_what_that_predicts():
    rng, n = np.random.default_rng(22), 4000
    country = rng.integers(2, size=n)
    calls = rng.binomial(2, [np.full(n, 0.4), np.where(country, 0.7, 0.1)]).astype(np.int8)
    null = null_of(0.8 * calls[0] * country + rng.normal(size=n), 0, country)
    assert InteractionModel.of(null).with_snp(*terms_of(calls)).whole.neg_log10_p > 10
    assert PairTests(scan_of(calls, null))(0, 1).whole.neg_log10_p < 2

    smokes = Variable("smokes", rng.integers(2, size=n) * 1.0, ["no", "yes"])
    null = null_of(smokes.values * country + rng.normal(size=n), 0, [country, smokes.values])
    plain, snp = InteractionModel.of(null), terms_of(calls[1])
    assert plain.with_exposure(snp, smokes, "additive").whole.neg_log10_p > 10
    told = replace(plain, covariates=[Variable("country", country * 1.0), smokes])
    assert told.with_exposure(snp, smokes, "additive").whole.neg_log10_p < 2

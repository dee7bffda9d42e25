"""Each family's tests and effects, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, stats
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.tools.numdiff import approx_hess

import lmlpipe
from lmlpipe.association.calls import Calls
from lmlpipe.association.models import ALLELES
from lmlpipe.association.records import locations_of
from lmlpipe.association.snp_tests import HYPOTHESES, SnpProducts
from lmlpipe.model.families.multinomial import Multinomial
from lmlpipe.model.fit import Fit
from lmlpipe.stats.basis import extend_basis, intercept
from lmlpipe.stats.logit import Logit
from tests.association.cohorts import TESTS, lambdas
from tests.signals.studies import regression_of

N = 700


@pytest.fixture(scope="module")
def study():
    random = np.random.default_rng(0)
    copies, age = random.binomial(2, 0.3, (N, 2)) * 1.0, random.normal(size=N)
    mean = 0.5 * copies[:, 0] + 0.7 * age
    copies[:25, 1] = np.nan
    onset, end = random.exponential(np.exp(-mean)), random.uniform(0, 2, N)
    grade = np.digitize(mean + random.logistic(size=N), [-0.5, 0.7, 2.5])
    return copies, age, grade, np.minimum(onset, end), 1 * (onset < end)


def assert_agrees(table, copies, age, fit, effect):
    """`fit` takes the samples and their columns, and gives the log-likelihood and last effect."""
    for (_, row), calls in zip(table.iterrows(), copies.T, strict=True):
        own = ~np.isnan(calls)
        null = fit(own, age[own, None])[0]
        for model, added in (("codominant", [calls == 1, calls == 2]), ("additive", [calls])):
            llf, slope, error = fit(own, np.column_stack([age, *added])[own])
            p = stats.chi2.sf(2 * (llf - null), len(added))
            assert 10 ** -row[f"neg_log10_p_{model}"] == pytest.approx(p, rel=1e-4)
        assert np.log(row[f"{effect}_additive"]) == pytest.approx(slope, abs=1e-4)
        assert row["se_additive"] == pytest.approx(error, rel=1e-3)
        assert row["test"] == "likelihood ratio"


def test_an_ordinal_trait_has_proportional_odds(study):
    copies, age, grade, *_ = study
    names = ["well", "mild", "moderate", "severe"]
    genotypes = lmlpipe.Genotypes.from_array(copies)
    table = lmlpipe.scan(genotypes, np.array(names)[grade], age, levels=names)
    pd.testing.assert_frame_equal(table, lmlpipe.scan(genotypes, 5 * grade, age, type="ordinal"))

    def fit(own, columns):
        model = OrderedModel(grade[own], columns, distr="logit")
        found, last = model.fit(method="newton", disp=False), columns.shape[1] - 1
        return found.llf, found.params[last], found.bse[last]

    assert_agrees(table, copies, age, fit, "odds_ratio")


@pytest.mark.parametrize("digits", [8, 1])
def test_a_time_to_event_has_coxs_model_with_efrons_ties(study, digits):
    copies, age, _, times, events = study
    times = times.round(digits)
    table = lmlpipe.scan(lmlpipe.Genotypes.from_array(copies), events, age, time=times)

    def fit(own, columns):
        found = sm.PHReg(times[own], columns, events[own], ties="efron").fit()
        return found.llf, found.params[-1], found.bse[-1]

    assert_agrees(table, copies, age, fit, "hazard_ratio")


@pytest.mark.parametrize("digits", [8, 1])
def test_each_large_group_has_its_own_baseline_hazard(study, digits):
    copies, age, _, times, events = study
    groups = np.arange(N) % 3
    times = (times ** (1 + groups)).round(digits)
    genotypes = lmlpipe.Genotypes.from_array(copies)
    table = lmlpipe.scan(genotypes, events, age, time=times, groups=groups.astype(str))
    assert "stratified by 3 groups" in table.attrs["summary"]["null_model"]["sentence"]

    def fit(own, columns):
        found = sm.PHReg(times[own], columns, events[own], strata=groups[own], ties="efron").fit()
        return found.llf, found.params[-1], found.bse[-1]

    assert_agrees(table, copies, age, fit, "hazard_ratio")


def test_each_large_group_has_its_own_thresholds(study):
    copies, age, grade, *_ = study
    groups = np.arange(N) % 2
    # The second group lacks a level.
    grade = np.where((groups == 1) & (grade == 1), 0, grade)
    genotypes = lmlpipe.Genotypes.from_array(copies)
    table = lmlpipe.scan(genotypes, grade, age, type="ordinal", groups=groups.astype(str))

    def fit(own, columns):
        parts = (groups[own] == it for it in range(2))
        one, other = (OrderedModel(grade[own][it], columns[it], distr="logit") for it in parts)
        size = columns.shape[1]

        def loss(point):
            return -one.loglike(point[:-2]) - other.loglike(np.r_[point[:size], point[-2:]])

        found = optimize.minimize(loss, np.zeros(size + 5), jac="3-point", tol=1e-7)
        variances = np.diag(np.linalg.inv(approx_hess(found.x, loss)))
        return -found.fun, found.x[size - 1], variances[size - 1] ** 0.5

    assert_agrees(table, copies, age, fit, "odds_ratio")


@pytest.mark.parametrize("kind", ["ordinal", "time", "unordered"])
def test_the_score_tests_are_calibrated(study, kind):
    _, age, grade, times, events = study
    copies = np.random.default_rng(1).binomial(2, 0.3, (N, 4000))
    snps = pd.DataFrame({"snp": range(4000), "chromosome": 1, "position": range(1, 4001)})
    y, settings = (events, {"time": times}) if kind == "time" else (grade, {"type": "ordinal"})
    settings = {"type": "categorical"} if kind == "unordered" else settings
    genotypes = lmlpipe.Genotypes.from_array(copies, snps)
    table = lmlpipe.scan(genotypes, y, age, adjust="none", **settings)
    np.testing.assert_allclose(lambdas(table), 1, atol=0.12)
    assert (table[TESTS] > 2).mean().between(0.005, 0.015).all()


def test_a_time_to_event_needs_no_covariate(study):
    copies, *_, times, events = study
    table = lmlpipe.scan(lmlpipe.Genotypes.from_array(copies), events, time=times)
    peer = sm.PHReg(times, copies[:, 0], events).fit()
    assert np.log(table["hazard_ratio_additive"][0]) == pytest.approx(peer.params[0], abs=1e-5)


def test_the_one_step_effects_of_unordered_levels_are_against_the_control(study):
    copies, age, grade, *_ = study
    test = regression_of(grade, 4, age).score_test(copies.T[:1])
    exact = sm.MNLogit(grade, np.column_stack([np.ones(N), age, copies[:, 0]])).fit(disp=False)
    assert (np.abs(test.effects[0] - exact.params[-1]) < 0.5 * exact.bse[-1]).all()
    np.testing.assert_allclose(np.sqrt(test.variances[0]), exact.bse[-1], rtol=0.15)


@pytest.mark.parametrize("emptied", [False, True])
def test_many_levels_reach_their_maximum_with_few_information_matrices(emptied, monkeypatch):
    random = np.random.default_rng(1)
    copies, covariates = random.binomial(2, 0.4, N), random.normal(size=(N, 12))
    y = (np.outer(copies, np.linspace(0, 0.6, 8)) + random.gumbel(size=(N, 8))).argmax(axis=1)
    y[emptied & (y == 3) & (copies == 0)] = 4
    terms, design = np.array([copies == 1, copies == 2]) * 1.0, sm.add_constant(covariates)
    fit = Fit.of(Multinomial(y * 1.0, 8), extend_basis(intercept(N), covariates.T), False)
    formed, equations = [], Logit.equations
    assert fit.maximum
    monkeypatch.setattr(Logit, "equations", lambda *it: formed.append(1) or equations(*it))
    whole, *_, additive, dominance = fit.tests(terms, HYPOTHESES)
    assert len(formed) <= 2.5 * len(HYPOTHESES) and whole.separated == emptied
    null, trend, full = (
        sm.MNLogit(y, np.c_[design, own]).fit(disp=False, maxiter=25, warn_convergence=False)
        for own in (design[:, :0], copies, terms.T)
    )
    np.testing.assert_allclose(additive.effects[0], trend.params[-1], atol=1e-6)
    np.testing.assert_allclose(additive.variances[0], trend.bse[-1] ** 2, rtol=1e-4)
    for test, gain in (whole, full.llf - null.llf), (dominance, full.llf - trend.llf):
        assert test.statistic == pytest.approx(2 * gain, abs=1e-5)


@pytest.mark.parametrize("levels", [0, 2, 3])
def test_bit_planes_and_single_precision_give_what_plain_columns_do(levels):
    random = np.random.default_rng(levels)
    copies = random.binomial(2, np.geomspace(0.02, 0.5, 12), (400, 12))
    copies[:, 4:][random.random((400, 8)) < 0.05] = -1
    y = random.integers(levels, size=400) if levels else random.normal(size=400)
    fit = regression_of(y, levels, random.normal(size=(3, 400))).among(np.arange(400) > 9)
    genotypes = lmlpipe.Genotypes.from_array(copies)
    calls = Calls(genotypes, locations_of(genotypes.variants))
    planes, terms = SnpProducts(fit)(calls), calls.terms()
    for columns, tolerance in (terms.astype(float), 1e-8), (terms, 1e-3):
        plain = fit.products([columns[:4], columns[4:]], ALLELES)
        for hypothesis in HYPOTHESES:
            ours, theirs = planes.test(hypothesis), plain.test(hypothesis)
            np.testing.assert_allclose(ours.neg_log10_p, theirs.neg_log10_p, atol=tolerance)
            np.testing.assert_allclose(ours.variances, theirs.variances, rtol=tolerance)


@pytest.mark.parametrize(
    ("y", "settings", "message"),
    [
        (list("abc") * 4, {"type": "ordinal"}, "List them in phenotype.levels"),
        (list("abc") * 4, {"levels": ["a", "b"]}, "'c', which phenotype.levels does not list"),
        (list("abc") * 4, {"levels": list("abc"), "type": "categorical"}, "for an ordinal"),
        (list("abc") * 4, {"time": range(12)}, "must have two levels"),
        ([0, 1] * 6, {"time": range(-1, 11)}, "numbers from 0 up"),
    ],
)
def test_levels_and_times_that_cannot_be_meant_are_refused(y, settings, message):
    with pytest.raises(lmlpipe.InputError, match=message):
        lmlpipe.scan(lmlpipe.Genotypes.from_array(np.eye(12, 2)), y, **settings)


@pytest.mark.parametrize("n", [300, 2000])
def test_a_lone_homozygote_with_the_first_event_is_one_event(n):
    random = np.random.default_rng(n)
    copies, times = random.binomial(1, 0.2, (n, 1)), random.exponential(size=n)
    copies[times.argmin()], events = 2, times < np.quantile(times, 0.7)
    table = lmlpipe.scan(lmlpipe.Genotypes.from_array(copies), events, random.random(n), time=times)
    assert table["neg_log10_p_recessive"][0] == pytest.approx(np.log10(n), abs=1)
    assert table["neg_log10_p"][0] < 4.5

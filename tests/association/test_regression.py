"""Tests with covariates, and of quantitative phenotypes, through the steps."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import optimize, special, stats

from lmlpipe.errors import InputError
from tests.association.peers import regress
from tests.association.studies import NO_QC, TAILS, analyse, bed_study, draw

EFFECTS = ("wm", "mm", "dominant", "recessive", "overdominant", "additive")


def effects_of(row, name, suffixes=("",)):
    parts = (name, "ci_lower", "ci_upper")
    return np.array(
        [[[row[f"{part}_{e}{suffix}"] for part in parts] for suffix in suffixes] for e in EFFECTS]
    )


@pytest.fixture
def random():
    return np.random.default_rng(7)


@pytest.mark.parametrize("kind", ["quantitative", "plain quantitative", "binary", "stages"])
def test_p_values_and_intervals_match_statsmodels(tmp_path, random, kind):
    genotypes = draw(random, [0.3, 0.35, 0.4, 0.3], 450, missing=0.04)
    age, site = random.normal(5e4, 9, 450).round(2), random.choice(["a", "b", "c"], 450)
    y = (
        0.5 * (genotypes[0] > 0) + (age - 5e4) / 12 + (site == "b") + random.logistic(size=450)
    ).round(4)
    y = {"binary": 1 * (y > 1), "stages": np.digitize(y, [0, 1.5])}.get(kind, y)
    names = [] if kind == "plain quantitative" else ["age", "site"]
    study = bed_study(tmp_path, genotypes, y, {"age": age, "site": site}, covariates=names)
    covariates = [age - 5e4, site == "b", site == "c"] if names else []
    quantitative = y.dtype.kind == "f"
    for calls, (_, row) in zip(genotypes, analyse(tmp_path, study).tested.iterrows(), strict=True):
        p_values, effects = regress(y, calls, covariates, quantitative)
        np.testing.assert_allclose(10 ** -row[TAILS].astype(float), p_values, rtol=1e-7)
        suffixes = ("_1", "_2") if kind == "stages" else ("",)
        found = effects_of(row, "beta" if quantitative else "odds_ratio", suffixes)
        np.testing.assert_allclose(found if quantitative else np.log(found), effects, atol=2e-5)
        assert row["test"] == ("F" if quantitative else "likelihood ratio")


@pytest.mark.parametrize("quantitative", [False, True])
def test_collinearity_gets_a_reason_or_fewer_degrees_of_freedom(tmp_path, random, quantitative):
    genotypes = draw(random, [0.4, 0.3, 0.3], 400)
    genotypes[1] = np.minimum(genotypes[1], 1)
    y = random.normal(size=400).round(3) if quantitative else random.integers(2, size=400)
    columns = {"dose": genotypes[0], "carrier": genotypes[1], "twice": 2.5 * genotypes[0]}
    study = bed_study(tmp_path, genotypes, y, columns, covariates=list(columns))
    results = analyse(tmp_path, study, qc=NO_QC)
    assert results.reasons == {"v1": "collinear with the covariates"}
    assert "'twice'" in results.summary("association")["notes"][0]
    row = results.tested.loc["v0"]
    assert row["note"] == "collinear with the covariates"
    assert np.isnan(row[["neg_log10_p_additive", "ci_lower_wm"]].astype(float)).all()
    base = np.column_stack([np.ones(400), genotypes[0], genotypes[1]])
    model = sm.OLS if quantitative else sm.Logit
    null, full = (model(y, x).fit(disp=False) for x in (base, np.c_[base, genotypes[0] == 1]))
    ratio_test = stats.chi2.sf(2 * (full.llf - null.llf), 1)
    assert 10 ** -row["neg_log10_p"] == pytest.approx(
        full.pvalues[3] if quantitative else ratio_test
    )


def test_a_snp_that_separates_gets_firths_test(tmp_path, random):
    genotypes, age = draw(random, [0.2], 300), random.normal(size=300).round(3)
    y = np.where(genotypes[0] == 2, 1, random.random(300) < special.expit(age))
    study = bed_study(tmp_path, genotypes, y, {"age": age}, covariates=["age"])
    row = analyse(tmp_path, study).tested.loc["v0"]
    design = np.column_stack([np.ones(300), age, genotypes[0] == 2])

    def loss(free):
        predictor = design[:, : len(free)] @ free
        weights = special.expit(predictor) * special.expit(-predictor)
        penalty = np.linalg.slogdet(design.T * weights @ design)[1] / 2
        return np.logaddexp(0, predictor).sum() - y @ predictor - penalty

    null, full = (optimize.minimize(loss, np.zeros(size), tol=1e-8) for size in (2, 3))
    expected = stats.chi2.sf(2 * (null.fun - full.fun), 1)
    assert 10 ** -row["neg_log10_p_recessive"] == pytest.approx(expected, rel=1e-5)
    assert np.log(row["odds_ratio_recessive"]) == pytest.approx(full.x[2], abs=1e-3)
    assert (row["test"], row["test_additive"], row["note"]) == (
        "Firth",
        "likelihood ratio",
        "separation",
    )


def test_a_centre_with_cases_only_adds_nothing(tmp_path, random):
    genotypes, age = draw(random, [0.3, 0.35, 0.0], 400, 0.02), random.normal(size=400).round(3)
    centre = np.where(np.arange(400) < 15, "small", "large")
    y = np.where(centre == "small", 1, random.random(400) < special.expit(age))
    genotypes[2, :5] = 1
    columns = {"centre": centre, "age": age}
    study = bed_study(tmp_path, genotypes, y, columns, covariates=list(columns))
    results = analyse(tmp_path, study, qc=NO_QC)
    assert results.reasons == {"v2": "collinear with the covariates"}
    for calls, (_, row) in zip(genotypes, results.tested.iterrows(), strict=False):
        p_values, effects = regress(y[15:], calls[15:], [age[15:]])
        np.testing.assert_allclose(10 ** -row[TAILS].astype(float), p_values, rtol=1e-6)
        np.testing.assert_allclose(np.log(effects_of(row, "odds_ratio")), effects, atol=2e-5)


@pytest.mark.parametrize("quantitative", [False, True])
def test_a_covariate_that_repeats_the_phenotype_is_refused(tmp_path, random, quantitative):
    score = random.normal(size=200).round(3)
    y = 2 * score if quantitative else 1 * (score > 0)
    study = bed_study(tmp_path, draw(random, [0.3], 200), y, {"score": score}, covariates=["score"])
    with pytest.raises(InputError, match="nothing left to test"):
        analyse(tmp_path, study)


def test_too_many_coefficients_are_refused(tmp_path, random):
    y, site = np.arange(2000) % 13, [f"site{index % 50}" for index in range(2000)]
    study = bed_study(tmp_path, draw(random, [0.3], 2000), y, {"site": site}, covariates=["site"])
    with pytest.raises(InputError, match="624 coefficients, and the limit is 500"):
        analyse(tmp_path, study)


def test_p_values_far_below_the_smallest_float_keep_their_order(tmp_path, random):
    genotypes = draw(random, [0.4, 0.4], 3000)
    y = (genotypes[0] + 0.9 * genotypes[1] + random.normal(0, 0.1, 3000)).round(4)
    tails = analyse(tmp_path, bed_study(tmp_path, genotypes, y, transform="none")).tested[
        "neg_log10_p"
    ]
    explained = [sm.OLS(y, np.eye(3)[calls]).fit().rsquared for calls in genotypes]
    np.testing.assert_allclose(tails, -2997 / 2 * np.log10(1 - np.array(explained)))
    assert tails.min() > 320


@pytest.mark.parametrize("quantitative", [False, True])
def test_no_byte_depends_on_shards_threads_sample_order_or_allele_order(
    tmp_path, random, monkeypatch, quantitative
):
    monkeypatch.setattr("lmlpipe.association.scan.MOST_SNPS_A_CHUNK", 300)
    genotypes = draw(random, random.uniform(0.25, 0.5, 2200), 301, missing=0.02)
    age = random.normal(size=301).round(3)
    y = (genotypes[5] * 2 + age + random.logistic(size=301)).round(3)
    y, shared = (
        y if quantitative else 1 * (y > 1.5),
        {"columns": {"age": age}, "covariates": ["age"]},
    )
    one = analyse(tmp_path / "a", bed_study(tmp_path / "a", genotypes, y, **shared))
    bim = {"allele_1": ["C"] * 2200, "allele_2": ["T"] * 2200}
    turned, order = np.where(genotypes < 0, -1, 2 - genotypes), random.permutation(301)
    study = bed_study(tmp_path / "b", turned, y, bim=bim, order=order, **shared)
    other = analyse(tmp_path / "b", study, shards=11, threads=2)
    assert one.selected == ["v5"]
    for name in ("association.parquet", "excluded.tsv", "selected.tsv"):
        assert (one.outdir / name).read_bytes() == (other.outdir / name).read_bytes()


@pytest.mark.filterwarnings("ignore")
def test_sparse_stages_reach_the_supremum_of_the_likelihood(tmp_path, random):
    y, site = np.arange(60) % 5, random.integers(2, size=60)
    genotypes = np.minimum(draw(random, np.linspace(0.1, 0.3, 25), 60), y % 3)
    study = bed_study(tmp_path, genotypes, y, {"site": site}, covariates=["site"], transform="none")
    tested = analyse(tmp_path, study, qc=NO_QC).tested
    assert tested["note"].str.contains("separation").all()
    assert tested["odds_ratio_wm_1"].isna().all()
    for calls, tail in zip(genotypes, tested["neg_log10_p"], strict=True):
        cells = pd.DataFrame({"y": y, "s": site, "g": calls}).value_counts().unstack(0, 0).stack()
        null, full = (
            smf.glm(formula, cells.reset_index(name="n"), family=sm.families.Poisson()).fit()
            for formula in ("n ~ C(g) * s + C(y) * s", "n ~ C(g) * s + C(y) * (s + C(g))")
        )
        expected = stats.chi2.sf(null.deviance - full.deviance, 4 * (len(set(calls)) - 1))
        assert 10**-tail == pytest.approx(expected, rel=1e-5)

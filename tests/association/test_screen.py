"""The score screen must never hide a SNP that an exact fit would select."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import special
from statsmodels.stats.multitest import multipletests

from tests.association.studies import NO_QC, analyse, bed_study, draw, screen_and_fit


@pytest.mark.parametrize(("cuts", "strength"), [([0], 1), ([4], 1), ([0], 6), ([0, 3], 2)])
def test_the_bound_holds_for_rare_and_penetrant_variants(tmp_path, cuts, strength):
    random = np.random.default_rng(strength)
    genotypes = draw(random, np.geomspace(0.003, 0.5, 90), 900, missing=0.02)
    age = random.standard_t(4, 900).round(3)
    y = np.digitize(strength * age + random.logistic(size=900), cuts)
    for row in genotypes[::3]:
        row[(row == 2) & (y == 0)] = 1
        row[random.choice(np.flatnonzero(y), 3)] = 2
    study = bed_study(tmp_path, genotypes, y, {"age": age}, covariates=["age"])
    screened, fitted = screen_and_fit(analyse(tmp_path, study, qc=NO_QC))
    assert np.isfinite(screened["reach"]).sum() > 20
    assert (np.nanmax(fitted["neg_log10_p"], axis=1) <= screened["reach"] + 1e-9).all()


def test_the_score_test_matches_statsmodels(tmp_path):
    random = np.random.default_rng(1)
    genotypes, age = draw(random, [0.3, 0.4], 600), random.normal(size=600).round(3)
    y = 1 * (random.random(600) < special.expit(age))
    study = bed_study(tmp_path, genotypes, y, {"age": age}, covariates=["age"])
    screened, _ = screen_and_fit(analyse(tmp_path, study))
    null = sm.GLM(y, sm.add_constant(age), sm.families.Binomial()).fit(tol=1e-13)
    for calls, tails in zip(genotypes, screened["neg_log10_p"], strict=True):
        for model, added in (0, np.eye(3)[calls][:, 1:]), (4, calls[:, None] * 1.0):
            assert 10 ** -tails[model] == pytest.approx(null.score_test(added)[1].item(), rel=1e-7)


@pytest.fixture(scope="module")
def polygenic(tmp_path_factory):
    """A study that is screened when `ALWAYS_EXACT` is lowered, and its exact p-values."""
    folder, random = tmp_path_factory.mktemp("polygenic"), np.random.default_rng(4)
    genotypes = draw(random, random.uniform(0.05, 0.5, 250), 1500, missing=0.01)
    age = random.normal(size=1500).round(3)
    liability = 0.45 * genotypes[:25].sum(axis=0) + age + random.logistic(size=1500)
    y = 1 * (liability > np.quantile(liability, 0.8))
    study = bed_study(folder, genotypes, y, {"age": age}, covariates=["age"])
    tested = analyse(folder, study).tested
    assert "score" not in set(tested["test"])
    return study, 10 ** -tested["neg_log10_p"]


@pytest.mark.parametrize(
    ("correction", "threshold"), [("none", 1e-6), ("none", 0.01), ("bonferroni", 0.1), ("fdr", 0.2)]
)
def test_a_screened_scan_selects_what_exact_fits_do(
    tmp_path, monkeypatch, polygenic, correction, threshold
):
    monkeypatch.setattr("lmlpipe.association.thresholds.ALWAYS_EXACT", 10)
    monkeypatch.setattr("lmlpipe.association.refits.FEWEST_A_ROUND", 5)
    study, p_values = polygenic
    results = analyse(tmp_path, study, selection={"correction": correction, "threshold": threshold})
    passing = p_values <= threshold
    if correction != "none":
        passing = multipletests(p_values, threshold, correction.replace("fdr", "fdr_bh"))[0]
    assert results.selected == p_values.index[passing].tolist() != []
    assert "score" not in set(results.table("selected.tsv")["test"])
    assert results.summary("association")["tests"]["score"] > 100


def test_listed_snps_are_fitted_exactly(tmp_path, monkeypatch, polygenic):
    monkeypatch.setattr("lmlpipe.association.thresholds.ALWAYS_EXACT", 10)
    study, p_values = polygenic
    (tmp_path / "list.txt").write_text("v200\nv100\n")
    selected = analyse(tmp_path, study, selection={"snps": "list.txt"}).table("selected.tsv")
    np.testing.assert_allclose(10 ** -selected["neg_log10_p"], p_values[["v100", "v200"]])

"""The score screen must never hide a SNP that an exact fit would select."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import special
from statsmodels.stats.multitest import multipletests

import lmlpipe
from tests.association.studies import TAILS, analyse, bed_study, draw


def test_the_score_test_matches_statsmodels(monkeypatch):
    monkeypatch.setattr("lmlpipe.association.merging.SMALL_STUDY", 0)
    random = np.random.default_rng(1)
    genotypes, age = draw(random, [0.3, 0.4], 600), random.normal(size=600).round(3)
    y = 1 * (random.random(600) < special.expit(age))
    table = lmlpipe.scan(lmlpipe.Genotypes.from_array(genotypes.T), y, age)
    assert set(table["test"]) == {"score"}
    null = sm.GLM(y, sm.add_constant(age), sm.families.Binomial()).fit(tol=1e-13)
    for calls, tails in zip(genotypes, table[TAILS].to_numpy(), strict=True):
        for model, added in (0, np.eye(3)[calls][:, 1:]), (4, calls[:, None] * 1.0):
            assert 10 ** -tails[model] == pytest.approx(null.score_test(added)[1].item(), rel=1e-4)


@pytest.fixture(scope="module")
def polygenic(tmp_path_factory):
    """A study that is screened when `SMALL_STUDY` is lowered, and its exact p-values."""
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
    monkeypatch.setattr("lmlpipe.association.merging.SMALL_STUDY", 10)
    study, p_values = polygenic
    results = analyse(tmp_path, study, selection={"correction": correction, "threshold": threshold})
    passing = p_values <= threshold
    if correction != "none":
        passing = multipletests(p_values, threshold, correction.replace("fdr", "fdr_bh"))[0]
    assert results.selected == p_values.index[passing].tolist() != []
    assert "score" not in set(results.table("selected.tsv")["test"])
    assert results.summary("association")["tests"].get("score", 0) > 100 or threshold >= 0.01


def test_listed_snps_are_fitted_exactly(tmp_path, monkeypatch, polygenic):
    monkeypatch.setattr("lmlpipe.association.merging.SMALL_STUDY", 10)
    study, p_values = polygenic
    (tmp_path / "list.txt").write_text("v200\nv100\n")
    selected = analyse(tmp_path, study, selection={"snps": "list.txt"}).table("selected.tsv")
    np.testing.assert_allclose(10 ** -selected["neg_log10_p"], p_values[["v100", "v200"]])

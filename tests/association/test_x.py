"""On X, males join every test but that of dominance."""

import subprocess

import numpy as np
import pandas as pd
import pytest

import lmlpipe
from tests.association import cohorts
from tests.association.cohorts import TESTS
from tests.association.peers import regress
from tests.association.studies import analyse, bed_study, draw
from tests.support import program


def on_x(copies, female, autosomal=0):
    count = copies.shape[1]
    names = [*(1 + np.arange(autosomal) * 10 // max(autosomal, 1)), *["X"] * (count - autosomal)]
    snps = pd.DataFrame({"snp": range(count), "chromosome": names, "position": range(1, count + 1)})
    snps["position"] = snps["position"] * 10_000 + 3_000_000
    return lmlpipe.Genotypes.from_array(copies, snps, sex=1 + female)


@pytest.fixture
def study():
    random = np.random.default_rng(0)
    female, copies = np.arange(900) % 3 == 0, draw(random, [0.3, 0.2, 0.35], 900)
    copies[:, ~female] = 2 * random.binomial(1, 0.3, (3, 600))
    y = 0.25 * copies[0] + female + random.normal(size=900)
    copies[1, 1:3] = 1
    return copies, female, y.round(5)


@pytest.mark.parametrize("binary", [False, True])
def test_the_additive_test_is_plink2s(tmp_path, study, binary):
    copies, female, y = study
    y = 1 * (y > 0.5) if binary else y
    bim = {"chromosome": ["X"] * 3, "sex": 1 + female, "pheno": (y + binary).astype(str)}
    tested = analyse(tmp_path, bed_study(tmp_path, copies, y, bim=bim)).tested
    options = ["--glm", "allow-no-covars", "hide-covar"]
    base = [program("plink2"), "--memory", "640", "--threads", "1"]
    subprocess.run(
        [*base, "--bfile", "g", "--set-hh-missing", "--make-bed", "--out", "h"],
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    subprocess.run([*base, "--bfile", "h", *options], cwd=tmp_path, check=True, capture_output=True)
    peer = pd.read_csv(next(tmp_path.glob("plink2.*.glm.*")), sep="\t")
    assert tested["n_additive"].tolist() == peer["OBS_CT"].tolist() == [900, 898, 900]
    effect = "odds_ratio_additive" if binary else "beta_additive"
    np.testing.assert_allclose(tested[effect], peer["OR" if binary else "BETA"], rtol=1e-3)
    # Its test of a binary trait is Wald's.
    tails = -np.log10(peer["P"])
    np.testing.assert_allclose(tested["neg_log10_p_additive"], tails, rtol=0.03 if binary else 1e-4)
    alone = lmlpipe.scan(lmlpipe.Genotypes.from_array(copies.T[female]), y[female])
    np.testing.assert_allclose(tested[TESTS[-1]], alone[TESTS[-1]], rtol=1e-6)
    for (_, row), calls in zip(tested.iterrows(), copies, strict=True):
        p_values = regress(
            y, np.where(~female & (calls == 1), -1, calls), [female * 1.0], not binary
        )[0]
        np.testing.assert_allclose(10 ** -row[TESTS[:-1]].astype(float), p_values, rtol=1e-5)


def test_a_study_of_males_has_one_test_under_every_name(study):
    copies, female, y = study
    table = lmlpipe.scan(on_x(copies.T[~female], female[~female]), y[~female])
    assert table[["neg_log10_p_overdominant", "neg_log10_p_dominance"]].isna().all(axis=None)
    np.testing.assert_allclose(table["neg_log10_p_recessive"], table["neg_log10_p_additive"])
    plain = lmlpipe.scan(
        lmlpipe.Genotypes.from_array(copies[:1].T[~female]), y[~female], qc={"min_hwe_p": 0}
    )
    assert table["neg_log10_p"][0] == pytest.approx(plain["neg_log10_p_additive"][0])


def test_a_trait_that_only_females_have_is_tested_in_them(study):
    copies, female, y = study
    cases, genotypes = female & (y > 1), on_x(copies.T, female)
    alone = lmlpipe.scan(genotypes.subset(female), cases[female])
    np.testing.assert_allclose(lmlpipe.scan(genotypes, cases)[TESTS], alone[TESTS], rtol=1e-6)


@pytest.mark.slow
def test_the_mixed_model_is_calibrated_on_x_when_the_sexes_differ():
    random = np.random.default_rng(1)
    copies, family = cohorts.sibships(random, 150, 4, random.uniform(0.25, 0.5, 5500))
    female = random.random(600) < 0.5
    copies[~female, 4000:] = 2 * (random.random(((~female).sum(), 1500)) < 0.4)
    y = random.normal(size=150)[family] + 2.5 * female + random.logistic(size=600) > 2.5
    table = lmlpipe.scan(on_x(copies, female, 4000), y)
    assert all("mixed" in name for name in set(table["test"]))
    np.testing.assert_allclose(cohorts.lambdas(table[table["chromosome"] == "X"]), 1, atol=0.22)


def test_the_mixed_model_is_calibrated_on_x_when_a_disease_is_commoner_in_males():
    random = np.random.default_rng(3)
    copies, _ = cohorts.sibships(random, 300, 2, random.uniform(0.25, 0.5, 4000))
    female, copies[:, 2000:] = random.random(600) < 0.5, random.binomial(2, 0.4, (600, 2000))
    copies[~female, 2000:] = 2 * (random.random(((~female).sum(), 2000)) < 0.4)
    table = lmlpipe.scan(on_x(copies, female, 2000), random.random(600) < 0.8 - 0.6 * female)
    assert table["test"].str.contains("mixed").all()
    assert cohorts.lambdas(table[table["chromosome"] == "X"])[4] == pytest.approx(1, abs=0.15)


def test_each_sex_has_thresholds_of_its_own():
    random = np.random.default_rng(2)
    female, copies = random.random(1200) < 0.7, random.binomial(2, 0.3, (1200, 3000))
    copies[~female] = 2 * (random.random(((~female).sum(), 3000)) < 0.3)
    y = np.digitize(random.normal(size=1200) * np.where(female, 0.7, 4), [-1.5, -0.6, 0.6, 1.5])
    table = lmlpipe.scan(on_x(copies, female), y, type="ordinal")
    assert table.attrs["summary"]["null_model"]["sexes_apart"]
    assert cohorts.lambdas(table)[[0, 4]] == pytest.approx(1, abs=0.12)

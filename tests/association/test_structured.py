"""What the scan adjusts for by default, and the mixed model's tests."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special

import lmlpipe
from lmlpipe.association.choose import calls_of, choose_test
from lmlpipe.association.null_model import NullModel
from lmlpipe.association.records import locations_of
from lmlpipe.io.arrow import text_array
from lmlpipe.stats.basis import extend_basis, intercept
from lmlpipe.structure import mixed
from lmlpipe.structure.mixed_kinship import Kinship
from tests.association import cohorts
from tests.association.cohorts import TESTS, lambdas, mapped
from tests.association.peers import regress
from tests.association.studies import analyse, bed_study

SNPS = 4000


def chosen(table):
    null = table.attrs["summary"]["null_model"]
    return null["adjustment"], null["reason"]


@pytest.fixture(scope="module")
def families():
    random = np.random.default_rng(1)
    copies, family = cohorts.sibships(random, 100, 5, random.uniform(0.2, 0.5, SNPS))
    genetic = copies[:, :400] @ random.normal(0, 0.1, 400)
    return copies, family, genetic - genetic.mean() + random.normal(size=500)


@pytest.fixture(scope="module")
def continents():
    return cohorts.populations(np.random.default_rng(2), [200, 200], SNPS)


def with_kinship(null, genotypes, labels):
    snps = locations_of(genotypes.variants)
    snps["wild_is_allele1"] = False
    names = genotypes.variants["chromosome"].to_pylist()
    kinship = Kinship.of_markers(genotypes.calls, snps, names, labels, intercept(len(labels)))
    return replace(null, kinship=kinship, ratio=1.0), snps


def exact_results(genotypes, null, snps):
    calls = calls_of(genotypes, null, snps, text_array(["1"] * len(snps)))
    return choose_test(genotypes, null, screen=False)(calls)


def test_every_model_matches_a_plain_dense_fit(families, monkeypatch):
    monkeypatch.setattr(mixed, "SETTLED_RATIO", 1e-3)
    random = np.random.default_rng(0)
    copies, age = families[0][:250, :1000].copy(), random.normal(size=250)
    y = families[2][:250] + age + (copies[:, 0] == 2)
    copies[:, :4][random.random((250, 4)) < 0.05] = -1
    genotypes, basis = mapped(copies), extend_basis(intercept(250), [age])
    null, snps = with_kinship(NullModel.plain(y, 0, basis), genotypes, np.zeros(250, int))
    found = exact_results(genotypes, null, snps[:4])
    whitener = cohorts.dense_whitener(cohorts.relationship_matrix(copies[:, 100:]), y, basis.T)
    for result, calls in zip(found, copies.T, strict=False):
        tails, effect = cohorts.dense_tests(whitener, y, basis.T, calls)
        assert [*result["neg_log10_p"], result["dominance"]] == pytest.approx(tails, abs=2e-3)
        assert result["effect"][-1, 0] == pytest.approx(effect, abs=1e-3)


def test_among_unrelated_samples_a_binary_mixed_model_is_a_logistic_regression(monkeypatch):
    monkeypatch.setattr(mixed, "LARGEST_LOGIT_VARIANCE", 1e-2)
    random = np.random.default_rng(3)
    copies, age = random.binomial(2, 0.3, (4000, 20)), random.normal(size=4000)
    risk = special.expit(0.9 * copies[:, 0] + 1.2 * (copies[:, 1] == 2) + 0.7 * age - 3)
    y, genotypes = 1 * (random.random(4000) < risk), mapped(copies)
    plain = NullModel.plain(y, 2, extend_basis(intercept(4000), [age]))
    null, snps = with_kinship(plain, genotypes, np.arange(4000))
    found, exact = (exact_results(genotypes, one, snps[:2]) for one in (null, plain))
    for result, calls in zip(found, copies.T, strict=False):
        p_values, effects = regress(y, calls, [age])
        np.testing.assert_allclose(result["neg_log10_p"], -np.log10(p_values), rtol=0.05, atol=0.05)
        np.testing.assert_allclose(result["effect"], effects[..., 0], atol=0.04)
    np.testing.assert_allclose(found["dominance"], exact["dominance"], rtol=0.05, atol=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("binary", [False, True])
def test_sibships_get_a_calibrated_mixed_model(families, binary):
    copies, _, y = families
    y, genotypes = y > 0 if binary else y, mapped(copies)
    table, plain = (lmlpipe.scan(genotypes, y, adjust=it) for it in ("auto", "none"))
    assert chosen(table) == ("mixed", "relatives")
    np.testing.assert_allclose(lambdas(table[400:]), 1, atol=0.13)
    assert lambdas(plain[400:])[4] > 1.25


@pytest.mark.slow
def test_the_scan_in_memory_equals_the_pipelines_in_any_shards(families, tmp_path, monkeypatch):
    monkeypatch.setattr("lmlpipe.association.scan.MOST_SNPS_A_CHUNK", 700)
    copies, _, y = families
    y, age = np.exp(y).round(6), np.random.default_rng(0).normal(size=500).round(3)
    bim = {"chromosome": (1 + np.arange(SNPS) // 400).astype(str)}
    study = bed_study(tmp_path, copies.T, y, {"age": age}, bim, covariates=["age"])
    results = analyse(tmp_path, study, shards=3, threads=2)
    table = lmlpipe.scan(lmlpipe.Genotypes.open(tmp_path / "g.bed"), y, age)
    pd.testing.assert_frame_equal(table, results.table("association.parquet"), check_exact=True)
    assert results.summary("association")["null_model"]["ranked"]


def test_several_levels_are_tested_in_unrelated_samples(families):
    copies, family, _ = families
    table = lmlpipe.scan(mapped(copies), np.array(list("abc"))[family % 3])
    assert chosen(table) == ("pcs", "relatives")
    assert set(table["n"]) == {100}
    assert table["neg_log10_p"].max() < 6


@pytest.mark.slow
def test_relatives_beyond_one_block_are_allowed_for(monkeypatch):
    monkeypatch.setattr("lmlpipe.structure.mixed_layout.MOST_IN_ONE_BLOCK", 100)
    monkeypatch.setattr("lmlpipe.structure.mixed_layout.LARGEST_FAMILY", 10)
    random = np.random.default_rng(5)
    copies, family = cohorts.sibships(random, 15, 30, random.uniform(0.2, 0.5, SNPS))
    table = lmlpipe.scan(mapped(copies), random.normal(size=15)[family] + random.normal(size=450))
    assert "closest relatives" in table.attrs["summary"]["notes"][-1]
    assert lambdas(table)[4] < 1.15


def test_a_few_large_families_with_their_own_environments_get_components():
    random = np.random.default_rng(6)
    copies, family = cohorts.sibships(random, 5, 80, random.uniform(0.1, 0.5, SNPS))
    table = lmlpipe.scan(mapped(copies), 1.0 * family + random.normal(size=400))
    assert chosen(table) == ("mixed", "relatives")
    assert 1 <= table.attrs["summary"]["null_model"]["components"] <= 5
    np.testing.assert_allclose(lambdas(table), 1, atol=0.13)


def test_a_binary_trait_that_runs_in_families_is_calibrated_in_every_model(families):
    copies, family, _ = families
    np.testing.assert_allclose(lambdas(lmlpipe.scan(mapped(copies), family % 2)), 1, atol=0.13)


def test_inbred_lines_get_a_mixed_model():
    random = np.random.default_rng(4)
    copies, line = cohorts.populations(random, [10] * 25, SNPS, fst=0.4)
    copies[copies == 1] = 2 * random.integers(2, size=(copies == 1).sum())
    table = lmlpipe.scan(mapped(copies), random.normal(size=25)[line] + random.normal(size=250))
    assert chosen(table) == ("mixed", "inbred")
    assert 0.8 < lambdas(table)[4] < 1.2


def test_risk_that_follows_ancestry_gets_components(continents):
    copies, labels = continents
    y = np.random.default_rng(0).random(400) < 0.2 + 0.5 * labels
    table = lmlpipe.scan(mapped(copies), y)
    assert chosen(table) == ("pcs", "ancestry")
    np.testing.assert_allclose(lambdas(table), 1, atol=0.13)


def test_a_trait_that_is_ancestry_is_left_unadjusted(continents):
    copies, labels = continents
    table = lmlpipe.scan(mapped(copies), labels, groups=labels)
    assert chosen(table) == ("none", "trait is ancestry")
    assert set(table["test"]) <= {"likelihood ratio", "Fisher"}
    with pytest.raises(lmlpipe.InputError, match="nothing left to test"):
        lmlpipe.scan(mapped(copies), labels, adjust="pcs")


def test_one_population_keeps_the_plain_tests(continents):
    genotypes, y = mapped(continents[0][:200]), np.random.default_rng(0).normal(size=200)
    table = lmlpipe.scan(genotypes, y)
    assert chosen(table) == ("none", "no structure")
    pd.testing.assert_frame_equal(
        table, lmlpipe.scan(genotypes, y, adjust="none", transform="none")
    )


def test_groups_are_a_covariate_unless_that_is_turned_off(continents):
    genotypes, labels = mapped(continents[0][:, :10]), continents[1]
    y = np.random.default_rng(0).normal(size=400) + labels
    table = lmlpipe.scan(genotypes, y, groups=labels)
    assert chosen(table) == ("none", "unchecked")
    np.testing.assert_allclose(table[TESTS], lmlpipe.scan(genotypes, y, labels)[TESTS], rtol=1e-9)
    plain = lmlpipe.scan(genotypes, y, groups=labels, adjust="none")
    np.testing.assert_array_equal(plain[TESTS], lmlpipe.scan(genotypes, y)[TESTS])
    with pytest.raises(lmlpipe.InputError, match="too few SNPs"):
        lmlpipe.scan(genotypes, y, adjust="mixed")


def test_a_candidate_gene_study_uses_the_pedigree(families, tmp_path):
    copies, family, y = families
    parents = {name: [f"{name}{one}" for one in family] for name in ("father", "mother", "fid")}
    study = bed_study(tmp_path, copies.T[-5:], y.round(5), bim=parents)
    tested = analyse(tmp_path, study).tested
    matrix = (np.eye(500) + (family[:, None] == family)) / 2
    whitener = cohorts.dense_whitener(matrix, y, np.ones((500, 1)))
    for (_, row), calls in zip(tested.iterrows(), copies.T[-5:], strict=True):
        minor = calls if row["mutant"] == "T" else 2 - calls
        expected = cohorts.dense_tests(whitener, y, np.ones((500, 1)), minor)[0]
        np.testing.assert_allclose(row[TESTS].astype(float), expected, atol=0.02)


def test_a_dozen_families_keep_their_samples_and_get_their_own_means():
    random = np.random.default_rng(1)
    copies, family = cohorts.sibships(random, 12, 25, random.uniform(0.1, 0.5, SNPS))
    table = lmlpipe.scan(
        mapped(copies), random.normal(size=12)[family] + random.normal(0, 0.01, 300)
    )
    summary = table.attrs["summary"]
    assert summary["samples_analysed"] == 300
    assert any("mean of its own" in note for note in summary["notes"])
    assert (table[TESTS] > 3).mean().max() < 0.003

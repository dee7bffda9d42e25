"""What the scan adjusts for by default, and the mixed model's tests."""

import numpy as np
import pandas as pd
import pytest

import lmlpipe
from tests.association import cohorts
from tests.association.cohorts import TESTS, lambdas, mapped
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


def test_several_levels_keep_their_relatives(families):
    copies, family, _ = families
    levels = (family + (np.random.default_rng(0).random(500) < 0.25)) % 3
    table = lmlpipe.scan(mapped(copies), np.array(list("abc"))[levels])
    assert chosen(table) == ("mixed", "relatives")
    assert set(table["n"]) == {500}
    np.testing.assert_allclose(lambdas(table), 1, atol=0.15)


def test_a_few_large_families_with_their_own_environments_get_components():
    random = np.random.default_rng(6)
    copies, family = cohorts.sibships(random, 5, 80, random.uniform(0.1, 0.5, SNPS))
    table = lmlpipe.scan(mapped(copies), 1.0 * family + random.normal(size=400))
    assert chosen(table) == ("mixed", "relatives")
    assert 1 <= table.attrs["summary"]["null_model"]["components"] <= 5
    np.testing.assert_allclose(lambdas(table), 1, atol=0.13)


def test_a_binary_trait_that_runs_in_families_is_calibrated_in_every_model(families):
    copies, family, _ = families
    y = (family + (np.random.default_rng(0).random(500) < 0.07)) % 2
    table = lmlpipe.scan(mapped(copies), y)
    np.testing.assert_allclose(lambdas(table), 1, atol=0.13)
    np.testing.assert_allclose(lambdas(lmlpipe.scan(mapped(copies), family % 2)), 1, atol=0.15)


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


def test_a_dozen_families_keep_their_samples_and_get_components():
    random = np.random.default_rng(1)
    copies, family = cohorts.sibships(random, 12, 25, random.uniform(0.1, 0.5, SNPS))
    table = lmlpipe.scan(
        mapped(copies), random.normal(size=12)[family] + random.normal(0, 0.01, 300)
    )
    summary = table.attrs["summary"]
    assert summary["samples_analysed"] == 300
    assert summary["null_model"]["components"] >= 11
    assert (table[TESTS] > 3).mean().max() < 0.003

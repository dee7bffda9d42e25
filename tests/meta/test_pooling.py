import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from lmlpipe.association.export import write_summary_statistics
from lmlpipe.meta import blocks
from tests.meta.folders import MODELS, SCORES, combine, draw, folder, scan, wald
from tests.support import program

# Minor alleles that differ between the cohorts, and one too rare for a homozygote in one or two.
FREQUENCIES = [[0.3, 0.3, 0.7, 0.01, 0.02, 0.45], [0.3, 0.8, 0.2, 0.99, 0.3, 0.6]]
FREQUENCIES += [[0.2, 0.6, 0.4, 0.01, 0.5, 0.55]]


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    base, random = tmp_path_factory.mktemp("three"), np.random.default_rng(1)
    copies = [draw(random, own, 400) for own in FREQUENCIES]
    traits = [random.normal(size=400) + (own[1] == 2) + 0.4 * own[2] for own in copies]
    scans = [scan(*it) for it in zip(copies, traits, strict=True)]
    folders = [folder(base / name, it) for name, it in zip("abc", scans, strict=True)]
    return copies, traits, folders, combine(*folders)[1]


@pytest.mark.parametrize("model", MODELS)
def test_it_equals_one_regression_with_an_intercept_for_each_cohort(three, model):
    copies, traits, _, table = three
    coding = np.eye(3)[:, 1:] if model == "codominant" else np.array(SCORES[model])[:, None]
    for at, row in enumerate(table.to_dict("records")):
        own = [it[at] if row["mutant"] == "G" else 2 - it[at] for it in copies]
        designs = [coding[it] - coding[it].mean(axis=0) for it in own]
        beta, covariance, tail = wald(np.vstack(designs), np.hstack(traits))
        names = ["wm", "mm"] if model == "codominant" else [model]
        assert [row[f"beta_{it}"] for it in names] == pytest.approx(beta, rel=1e-5)
        assert [row[f"se_{it}"] ** 2 for it in names] == pytest.approx(np.diag(covariance), 1e-5)
        assert row[f"neg_log10_p_{model}"] == pytest.approx(tail)
        counts = np.bincount(np.hstack(own))
        assert [row["n_ww"], row["n_wm"], row["n_mm"]] == counts.tolist()
        assert row["maf"] == pytest.approx(np.mean(own) / 2) and row["maf"] <= 0.5

        apart = [np.linalg.lstsq(*it) for it in zip(designs, traits, strict=True)]
        fitted = np.hstack([design @ it[0] for design, it in zip(designs, apart, strict=True)])
        q, df = np.sum((fitted - np.vstack(designs) @ beta) ** 2), sum(it[2] for it in apart)
        if df > len(beta):
            found = 10 ** -row[f"heterogeneity_neg_log10_p_{model}"]
            assert found == pytest.approx(stats.chi2.sf(q, df - len(beta)), rel=1e-4)


def test_dominance_is_what_the_codominant_model_adds(three):
    table = three[-1]
    whole = stats.chi2.isf(10 ** -table["neg_log10_p_codominant"], 2)
    rest = whole - stats.chi2.isf(10 ** -table["neg_log10_p_additive"], 1)
    assert 10 ** -table["neg_log10_p_dominance"].to_numpy() == pytest.approx(stats.chi2.sf(rest, 1))


def test_the_additive_model_equals_plink(three, tmp_path):
    _, _, folders, table = three
    files = [tmp_path / f"{it.name}.gz" for it in folders]
    for own, file in zip(folders, files, strict=True):
        write_summary_statistics(own / "association.parquet", file)
    command = [program("plink1.9"), "--meta-analysis", *files, "+", "qt"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    plink = pd.read_csv(tmp_path / "plink.meta", sep=r"\s+", index_col="SNP").loc[table.index]
    sign = np.where(plink["A1"] == table["mutant"], 1, -1)
    np.testing.assert_allclose(sign * plink["BETA"], table["beta_additive"], atol=6e-5)
    np.testing.assert_allclose(plink["P"], 10 ** -table["neg_log10_p_additive"], rtol=1e-3)
    np.testing.assert_allclose(plink["I"], 100 * table["heterogeneity_i2_additive"], atol=0.01)
    heterogeneity = 10 ** -table["heterogeneity_neg_log10_p_additive"]
    np.testing.assert_allclose(plink["Q"], heterogeneity, atol=6e-5)


def test_a_cohort_alone_keeps_its_own_p_values_whatever_its_test(tmp_path):
    random = np.random.default_rng(2)
    first = scan(draw(random, [0.3, 0.3, 0.01], 300), random.normal(size=300))
    first[[f"neg_log10_p_{model}" for model in MODELS]] *= 0.7
    table = combine(folder(tmp_path / "a", first), folder(tmp_path / "b", first[:1]))[1]
    for name in (f"neg_log10_p_{model}" for model in MODELS):
        np.testing.assert_allclose(table[name][1:], first[name][1:])
    assert table["cohorts"].tolist() == [2, 1, 1]
    assert table["direction"].str[1].tolist()[1:] == ["?", "?"]


def test_the_size_of_the_blocks_changes_nothing(tmp_path, monkeypatch):
    random, folders = np.random.default_rng(3), []
    places = {"chromosome": np.repeat(["1", "2", "10", "X"], 10), "position": np.arange(40) % 10}
    for name in "abc":
        own = scan(draw(random, [0.3] * 40, 100), random.normal(size=100), **places)
        folders.append(folder(tmp_path / name, own[random.random(40) < 0.7]))
    whole = combine(*folders)[1]
    monkeypatch.setattr(blocks, "RECORDS_AT_ONCE", 6)
    pd.testing.assert_frame_equal(combine(*folders)[1], whole)
    numbers = [int(name[2:]) for name in whole.index]
    assert numbers == sorted(set(numbers)) and len(numbers) > 35

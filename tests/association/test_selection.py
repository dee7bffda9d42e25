import hashlib

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats
from statsmodels.stats.multitest import multipletests

from lmlpipe.association.selection import chosen_tests, cutoff, genomic_control
from lmlpipe.association.thresholds import refit_settings
from lmlpipe.association.unadjusted import table_tests
from lmlpipe.errors import InputError
from lmlpipe.pipeline.steps import gwas_ssf
from lmlpipe.settings.config import from_plain
from tests.association.studies import TAILS, analyse, bed_study, draw


@pytest.mark.parametrize(
    ("correction", "method"), [("bonferroni", "bonferroni"), ("fdr", "fdr_bh")]
)
@pytest.mark.parametrize("signals", [0, 1, 300])
def test_corrections_match_statsmodels(correction, method, signals):
    random = np.random.default_rng(signals)
    p = np.r_[random.random(1000), random.random(signals) ** 12].round(9) + 1e-12
    tails = np.r_[-np.log10(p), [np.nan] * 500]
    passing = tails >= cutoff(tails, 0.05, correction)
    np.testing.assert_array_equal(passing[: len(p)], multipletests(p, 0.05, method)[0])


@pytest.mark.parametrize("frequency", [0.15, 0.5])
def test_the_best_of_five_is_uniform_under_the_null(frequency):
    chances = stats.binom.pmf([0, 1, 2], 2, frequency)
    tables = np.random.default_rng(1).multinomial(20_000, chances, (200_000, 2))
    tails = table_tests(tables)["neg_log10_p"]
    _, corrected = chosen_tests(tails, tables.sum(axis=1), "best", plain=True)
    for level in (0.5, 0.05, 0.005):
        assert np.mean(10**-corrected <= level) == pytest.approx(
            level, abs=4 * (level / 2e5) ** 0.5
        )


def test_the_best_of_five_costs_at_most_five_tests():
    tails = np.array([[900, 2, 3, 4, 905], [1, 9, 1, 1, 1], [7, 7, np.nan, 7, 7], [0, 0, 0, 0, 0]])
    counts = np.array([[50, 40, 10], [50, 40, 10], [50, 40, 0], [25, 50, 25]])
    chosen, plain = chosen_tests(tails, counts, "best", plain=True)
    _, bonferroni = chosen_tests(tails, counts, "best", plain=False)
    assert chosen.tolist() == [4, 1, 0, 0]
    np.testing.assert_allclose(bonferroni, [905 - np.log10(5), 9 - np.log10(5), 7, 0])
    assert (bonferroni <= plain).all() and (plain[:2] < [904.5, 8.5]).all()


def test_lambda_is_the_inflation_of_the_median():
    statistics = 1.3 * stats.chi2.ppf(np.linspace(0.001, 0.999, 1001), 1)
    tails = np.r_[-np.log10(stats.chi2.sf(statistics, 1)), np.nan]
    assert genomic_control(tails) == pytest.approx(1.3)


def test_only_a_loose_rule_reaches_the_association_table():
    def keys(covariates, **selection):
        sections = {"phenotype": {"covariates": covariates}, "selection": selection}
        return refit_settings(from_plain(sections))

    assert keys([]) == keys(["age"]) == keys(["age"], threshold=1e-6) == []
    assert "selection.threshold" in keys(["age"], threshold=1e-3)
    assert "selection.threshold" in keys([], correction="bonferroni")


@pytest.fixture
def peaks(tmp_path):
    """v1 is causal. v0, v2, the distant v3 and v4 on chromosome 2 are near-copies; v6 is fixed."""
    random = np.random.default_rng(3)
    genotypes = draw(random, [0.3] * 7, 1000, missing=0.02)
    for row in (0, 2, 3, 4):
        genotypes[row] = np.where(random.random(1000) < 0.85, genotypes[1], genotypes[row])
    genotypes[6] = 0
    y = 1 * (1.5 * genotypes[1] + random.logistic(size=1000) > 1)
    bim = {"chromosome": list("1111222"), "bp_position": [10, 20, 250_020, 250_021, 20, 30, 40]}
    return bed_study(tmp_path, genotypes, y, bim=bim), genotypes


def test_clumping_keeps_the_lead_of_each_peak(tmp_path, peaks):
    study, genotypes = peaks
    results = analyse(tmp_path, study, selection={"clump_r2": 0.5})
    assert results.selected == ["v1", "v3", "v4"]
    clumps = results.table("clumps.tsv")
    assert clumps[["snp", "lead"]].values.tolist() == [["v0", "v1"], ["v2", "v1"]]
    expected = pd.DataFrame(genotypes.T).replace(-1, np.nan).corr()[1][[0, 2]] ** 2
    np.testing.assert_allclose(clumps["r2"], expected)


@pytest.mark.parametrize("model", ["recessive", "best"])
def test_the_model_and_chromosomes_select(tmp_path, peaks, model):
    results = analyse(tmp_path, peaks[0], selection={"model": model, "chromosomes": ["chr2", 9]})
    assert results.selected == ["v4"]
    assert "'9'" in results.summary("selection")["notes"][0]
    row = results.tested.loc["v4"]
    if model == "best":
        assert (
            row[TAILS].max() - np.log10(5) < row["neg_log10_p"] < row[f"neg_log10_p_{row['model']}"]
        )
    else:
        assert row["neg_log10_p"] == row["neg_log10_p_recessive"]


def test_a_list_selects_in_map_order_and_accounts_for_the_rest(tmp_path, peaks):
    (tmp_path / "list.txt").write_text("v5\nv0\nv6\nrs1\n")
    results = analyse(tmp_path, peaks[0], selection={"snps": "list.txt"})
    assert results.selected == ["v0", "v5"]
    unknown, excluded = results.summary("selection")["notes"]
    assert "'rs1'" in unknown and "'v6'" in excluded


def test_a_repeated_id_in_the_list_selects_all_its_records(tmp_path):
    random = np.random.default_rng(1)
    genotypes, y = draw(random, [0.3] * 5, 100), random.integers(2, size=100)
    study = bed_study(tmp_path, genotypes, y, bim={"sid": ["rs1", ".", "rs1", ".", "rs5"]})
    (tmp_path / "list.txt").write_text("rs1\n")
    results = analyse(tmp_path, study, selection={"snps": "list.txt"})
    assert results.selected == ["1:1000:C:T", "1:3000:C:T"]
    assert not results.summary("selection")["notes"]


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({"snps": "s.tsv"}, "none of the SNPs"),
        ({"chromosomes": [7]}, "no chromosome '7'"),
        ({"threshold": 1}, "6 SNPs pass, and the limit is 5"),
    ],
)
def test_refusals(tmp_path, monkeypatch, peaks, selection, message):
    monkeypatch.setattr("lmlpipe.association.selected.MOST_SELECTED", 5)
    with pytest.raises(InputError, match=message):
        analyse(tmp_path, peaks[0], selection=selection)


def test_gwas_ssf_export(tmp_path):
    random = np.random.default_rng(1)
    genotypes, y = draw(random, [0.3, 0.7], 300), random.integers(2, size=300)
    genotypes[0, (y == 1) & (genotypes[0] == 2)] = 1
    bim = {"chromosome": ["5", "XY"], "sid": ["rs12", "probe"], "sex": [2] * 300}
    results = analyse(tmp_path, bed_study(tmp_path, genotypes, y, bim=bim))
    out, tested = results.outdir, results.tested
    inputs = {"association": [out / "association.parquet"]}
    outputs = {"data": out / "ssf.tsv", "metadata": out / "ssf.yaml"}
    config = results.config
    config.selection.genome_assembly = "GRCh38"
    results.run(gwas_ssf, inputs, outputs, config)
    table = pd.read_csv(outputs["data"], sep="\t", keep_default_na=False)
    assert " ".join(table.columns[:8]) == (
        "chromosome base_pair_location effect_allele other_allele beta standard_error "
        "effect_allele_frequency neg_log_10_p_value"
    )
    named = table[["chromosome", "effect_allele", "rsid"]].values.tolist()
    assert named == [[5, "T", "rs12"], [23, "C", "#NA"]]
    np.testing.assert_allclose(np.exp(table["beta"]), tested["odds_ratio_additive"], rtol=1e-5)
    assert (tested["test_additive"].iloc[0], table["test"][0]) == ("Fisher", "stand-in")
    wald = 2 * stats.norm.sf(abs(table["beta"] / table["standard_error"]))
    assert 10 ** -table["neg_log_10_p_value"].to_numpy() == pytest.approx(wald, rel=1e-4)
    metadata = yaml.safe_load(outputs["metadata"].read_text())
    assert not metadata["is_sorted"]
    assert metadata["data_file_md5sum"] == hashlib.md5(outputs["data"].read_bytes()).hexdigest()
    assert metadata["samples"][0]["case_count"] == y.sum()

"""Scans of imputed genotypes from each format, against PLINK 2 and plain regressions."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit

import lmlpipe
from lmlpipe.association.selection import genomic_control
from tests.genotypes.formats import run
from tests.genotypes.imputed import FORMATS, Imputed

STUDY = Imputed.random(5, samples=400, snps=8)
RANDOM = np.random.default_rng(5)
SHEET = pd.DataFrame(RANDOM.normal(size=(400, 2)), pd.Index(STUDY.ids, name="IID"), ["c1", "c2"])
LIABILITY = 0.5 * SHEET.c1 + np.nan_to_num(STUDY.dosages[[0, 1, 4]]).sum(axis=0)
SHEET["amount"] = LIABILITY + RANDOM.normal(size=400)
SHEET["status"] = 1 + (SHEET.amount > SHEET.amount.median())
# The terms of each model, for WW, WM and MM.
MODELS = {
    "codominant": [[0, 0], [1, 0], [0, 1]],
    "dominant": [[0], [1], [1]],
    "recessive": [[0], [0], [1]],
    "overdominant": [[0], [1], [0]],
}


def scan(path, trait):
    qc = {"min_call_rate": 0, "min_sample_call_rate": 0, "min_hwe_p": 0}
    genotypes, covariates = lmlpipe.Genotypes.open(path), SHEET[["c1", "c2"]]
    return lmlpipe.scan(genotypes, SHEET[trait], covariates, transform="none", qc=qc)


@pytest.fixture(scope="module")
def plink(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plink")
    SHEET.to_csv(sheet := folder / "sheet.tsv", sep="\t")
    files = ["--vcf", STUDY.vcf(folder, "DS"), "dosage=DS", "--pheno", sheet, "--covar", sheet]
    columns = ["--pheno-name", "amount", "status", "--covar-name", "c1", "c2"]
    run("plink2", *files, *columns, "--glm", "omit-ref", "hide-covar", "--out", folder / "out")
    return {
        trait: pd.read_csv(next(folder.glob(f"out.{trait}.glm.*")), sep="\t")
        for trait in ("amount", "status")
    }


@pytest.mark.parametrize("name", FORMATS)
def test_a_quantitative_trait(tmp_path, plink, name):
    writer, is_rich, _ = FORMATS[name]
    ours, theirs = scan(writer(STUDY, tmp_path), "amount"), plink["amount"]
    is_alt = ours.mutant.isin(["G", "B"])
    assert ours.n.tolist() == theirs.OBS_CT.tolist()
    np.testing.assert_allclose(ours.beta_additive * (2 * is_alt - 1), theirs.BETA, atol=1e-4)
    np.testing.assert_allclose(ours.se_additive, theirs.SE, rtol=2e-4)
    np.testing.assert_allclose(ours.neg_log10_p_additive, -np.log10(theirs.P), 2e-4, 1e-3)

    for snp, chances in enumerate(STUDY.genotypes if is_rich else STUDY.beside_dosages):
        known = ~np.isnan(chances[:, 0])
        own, base = (
            chances[known, :: 1 if is_alt[snp] else -1],
            sm.add_constant(SHEET[known].values[:, :2]),
        )
        null = sm.OLS(SHEET.amount[known].values, base).fit()
        for model, coding in MODELS.items():
            fit = sm.OLS(null.model.endog, np.column_stack([base, own @ coding])).fit()
            expected = -np.log10(fit.compare_f_test(null)[1])
            assert ours[f"neg_log10_p_{model}"][snp] == pytest.approx(expected, 1e-3, 1e-3)


@pytest.mark.parametrize("name", ["GP", "pgen"])
def test_the_odds_ratios_of_hits(tmp_path, plink, name):
    ours, theirs = scan(FORMATS[name][0](STUDY, tmp_path), "status"), plink["status"]
    hits = theirs.P < 1e-4
    assert hits.sum() == 3
    ratios = ours.odds_ratio_additive ** np.where(ours.mutant == "G", 1, -1)
    np.testing.assert_allclose(ratios[hits], theirs.OR[hits], rtol=1e-3)
    np.testing.assert_allclose(ratios, theirs.OR, rtol=0.01)
    # At one of these, PLINK's standard error is 2% from that of the converged fit.
    for snp in np.flatnonzero(hits):
        design = sm.add_constant(SHEET[["c1", "c2"]].assign(dosage=STUDY.dosages[snp]))
        fit = sm.Logit(SHEET.status - 1, design, missing="drop").fit(disp=False)
        assert ours.se_additive[snp] == pytest.approx(fit.bse["dosage"], rel=1e-4)


def test_hits_that_their_file_marks_as_poor_are_named_unless_another_file_has_them(tmp_path):
    good, path = Imputed(STUDY.ids, STUDY.haplotypes[:1]), STUDY.vcf(tmp_path, "DS")
    lines = path.read_text().replace("#CHROM", "##INFO=<ID=R2,Number=1,Type=Float>\n#CHROM")
    for snp, marks in (("rs0", "Bad\t."), ("rs1", "Bad\t."), ("rs4", ".\tR2=0.2")):
        lines = lines.replace(f"{snp}\tA\tG\t.\t.\t.", f"{snp}\tA\tG\t.\t{marks}")
    path.write_text(lines)
    paths = [path, good.vcf(tmp_path, "DS", "typed.vcf")]
    genotypes = lmlpipe.Genotypes.open(paths, min_imputation_quality=0.3)
    results = lmlpipe.scan(genotypes, SHEET["amount"], SHEET[["c1"]])
    assert {it["snp"]: it["reason"] for it in results.attrs["summary"]["withheld"]} == {
        "rs1": "failing FILTER",
        "rs4": "imputation quality below 0.3",
    }


def test_a_snp_typed_only_in_the_cases_is_no_hit_but_true_dominance_is():
    rng, n = np.random.default_rng(2), 4000
    alleles, status = rng.random((2, n, 60)) < 0.4, np.arange(n) % 2
    # The first ten SNPs have an excess of heterozygous cases, and the next ten are typed in cases.
    alleles[1, :, :10] = np.where(
        rng.random((n, 10)) < 0.4 * status[:, None], ~alleles[0, :, :10], alleles[1, :, :10]
    )
    signal = np.full((n, 60), 2.0)
    signal[status == 1, 10:20] = 12
    seen = alleles * signal + rng.normal(size=alleles.shape)
    dosages = expit(logit(0.4) + signal * seen - signal**2 / 2).sum(axis=0)
    results = lmlpipe.scan(lmlpipe.Genotypes.from_array(dosages), status)
    assert np.flatnonzero(results["note"].str.contains("additive only")).tolist() == [
        *range(10, 20)
    ]
    assert results["neg_log10_p"][10:].max() < 3 and results["neg_log10_p"][:10].min() > 7.3
    assert "At 10 SNPs the samples' imputation quality" in str(results.attrs["summary"]["notes"])


def test_a_few_typed_cases_against_imputed_controls():
    rng, n = np.random.default_rng(3), 3000
    status, shares = np.arange(n) < 150, np.full((n, 1040), 0.3)
    shares[status, :40] = expit(logit(0.3) + 0.7)
    alleles, signal = rng.random((2, *shares.shape)) < shares, np.where(status, 14, 2)[:, None]
    seen = alleles * signal + rng.normal(size=alleles.shape)
    dosages = expit(logit(0.3) + signal * seen - signal**2 / 2).sum(axis=0)
    results = lmlpipe.scan(lmlpipe.Genotypes.from_array(dosages), status)
    assert results["test"].str.startswith("corrected").all()
    assert genomic_control(results["neg_log10_p"][40:].to_numpy()) == pytest.approx(1, abs=0.2)
    assert np.log(results["odds_ratio_additive"][:40]).mean() == pytest.approx(0.7, abs=0.07)

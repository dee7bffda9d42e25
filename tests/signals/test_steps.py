"""From files to the tables and the summary's sentences, in this process."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit
from scipy.stats import chi2
from statsmodels.genmod.families import Binomial

from lmlpipe.errors import InputError
from lmlpipe.io.exports import write_json
from lmlpipe.pipeline.steps import genes, panel, signal_tables, signals
from lmlpipe.report.study.direct import direct_findings, direct_section
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.signal_findings import signal_findings
from lmlpipe.settings.config import plain
from tests.association.studies import analyse, bed_study
from tests.signals.studies import linked
from tests.support import finished_job, shared

TABLES = ("signals", "loci", "credible_sets", "genetic_models", "interactions", "group_effects")


def followed_up(folder, study, **sections):
    """The run, and its results as the report sees them."""
    run = analyse(folder, study, **sections)
    out, work, config = run.outdir, run.outdir / "work", run.config
    scanned = {
        "null_model": work / "null_model.npz",
        "association": out / "association.parquet",
        "locations": work / "tested.npy",
        "selected": work / "selected.parquet",
    }
    listed = {"listed": bool(config.selection.snps)}
    found = {name: work / f"{name}.parquet" for name in ("leads", "loci", "locus_snps")}
    run.run(signals, scanned, found | {"summary": work / "search.json"}, values=listed)
    if config.annotation.genes:
        found["genes"] = work / "genes.parquet"
        run.run(genes, {}, found)
    tables = {name: out / f"{name}.tsv" for name in TABLES} | {"folder": work / "signals"}
    run.run(
        signal_tables, scanned | found | {"search": work / "search.json"}, tables, values=listed
    )
    files = {
        "signals": work / "signals",
        "panel": work / "panel.json",
        "panel_pairs": work / "panel_pairs.parquet",
        "direct_ties": work / "direct_ties.parquet",
    }
    outputs = {
        "panel": work / "panel.parquet",
        "description": files["panel"],
        "pairs": out / "panel_pairs.tsv",
        "pairs_table": files["panel_pairs"],
        "ties": out / "direct_ties.tsv",
        "ties_table": files["direct_ties"],
    }
    run.run(panel, scanned | found, outputs, values=listed)
    files["provenance"] = out / "provenance.json"
    write_json({"config": plain(config)}, files["provenance"])
    job = finished_job(config, work)
    return run, Results(files, job.dataset, job.analysis)


@pytest.fixture
def two_loci(tmp_path):
    rng, n = np.random.default_rng(1), 1200
    calls = np.vstack([linked(rng, 8, n, keep=0.9), linked(rng, 8, n)])
    age, centre = rng.normal(50, 10, n), rng.integers(60, size=n)
    y = 1.2 * calls[3] + 1.5 * (calls[12] == 2) + age / 20 + rng.normal(size=n)
    columns = {"age": age, "centre": [f"c{it}" for it in centre], "arm": centre % 3}
    bim = {"chromosome": ["1"] * 8 + ["17"] * 8}
    # The file counts the major allele of half of the SNPs.
    stored = np.where(np.arange(16)[:, None] % 2, calls, 2 - calls)
    study = bed_study(tmp_path, stored, y, columns, bim, covariates=["age", "centre"])
    return study, pd.DataFrame({"y": y, "g": calls[12]} | columns)


@pytest.mark.slow
def test_both_loci_reach_the_tables_and_the_summary(tmp_path, two_loci):
    study, frame = two_loci
    (tmp_path / "genes.bed").write_text("chr1\t3000\t4500\tNEAR\nchr17\t15000\t16000\tFAR\n")
    sections = {"annotation": {"genes": "genes.bed"}, "interactions": {"with": ["arm", "age"]}}
    run, results = followed_up(tmp_path, study, **sections)
    found = run.table("signals.tsv")[["snp", "mode", "gene", "gene_distance"]].to_numpy().tolist()
    assert found == [["v3", "additive", "NEAR", 0], ["v12", "recessive", "FAR", 2001]]
    tests = run.table("interactions.tsv")
    assert tests["b"].tolist() == ["arm", "age", "arm", "age", "v12"]
    assert tests["df"].tolist() == [4, 2, 4, 2, 4]

    rows = run.table("genetic_models.tsv").query("snp == 'v12'")
    by_genotype = frame.groupby("g")["y"].agg(["size", "mean", "sem"])
    np.testing.assert_allclose(rows[["n", "mean", "se"]][:3], by_genotype)
    assert rows["genotype"].tolist()[:5] == ["TT", "TC", "CC", "TT", "TC+CC"]
    fit = smf.ols("y ~ age + centre + I(g == 2)", frame).fit()
    row, term = rows.query("model == 'recessive'").iloc[1], "I(g == 2)[T.True]"
    # R, and so SNPassoc, counts the residual variance as a parameter.
    expected = [fit.params[term], *fit.conf_int().loc[term], fit.aic + 2]
    assert row[["beta", "ci_lower", "ci_upper", "aic"]].tolist() == pytest.approx(expected, 1e-5)

    said = " ".join([*signal_findings(results), *direct_findings(results)])
    assert "two independent signals" in said and "On chromosome 17 the lead is v12" in said
    assert "2.0 kb from FAR" in said and "tied directly to v3, age and v12" in said
    assert direct_section(results).blocks


def test_an_unknown_exposure_is_refused_before_the_scan(tmp_path, two_loci):
    with pytest.raises(InputError, match=r"interactions\.with: .* no column 'smoke'"):
        analyse(tmp_path, two_loci[0], interactions={"with": ["smoke"]})
    assert not (tmp_path / "results" / "association.parquet").exists()


@pytest.mark.parametrize(("code", "missing"), [(-9999, None), (777, [777])])
def test_a_code_for_missing_is_no_value_of_an_exposure(tmp_path, code, missing):
    rng = np.random.default_rng(4)
    calls, dose = linked(rng, 1, 300), np.r_[[code] * 20, rng.uniform(20, 40, 280)]
    study = bed_study(tmp_path, calls, calls[0] + rng.normal(size=300), {"dose": dose})
    study["phenotype"] |= {"missing": missing} if missing else {}
    chosen = {"covariates": ["dose"], "cuts": {"dose": [30]}}
    run, _ = followed_up(tmp_path, study, interactions={"with": ["dose"]}, panel=chosen)
    assert run.table("interactions.tsv")["n"].tolist() == [280]
    assert run.table("direct_ties.tsv")["n"].tolist() == [280, 280]


def test_with_no_hit_the_tables_are_empty(tmp_path, two_loci):
    run, results = followed_up(tmp_path, two_loci[0], selection={"threshold": 1e-300})
    assert all(run.table(f"{name}.tsv").empty for name in TABLES)
    assert signal_findings(results) == []


@pytest.mark.slow
def test_listed_snps_of_the_asthma_study_against_statsmodels(tmp_path):
    path = shared("data/asthma/asthma.tsv")
    frame = pd.read_table(path).dropna(subset=["age", "gender"])
    listed = ["rs184448", "rs324981", "rs1422993", "rs11123242", "rs10496465"]
    (tmp_path / "snps.txt").write_text("\n".join(listed))
    phenotype = {"column": "casecontrol", "covariates": ["age", "gender"], "groups": "country"}
    study = {"genotypes": {"path": path}, "phenotype": phenotype, "structure": {"adjust": "none"}}
    sections = {"selection": {"snps": "snps.txt"}, "interactions": {"with": ["smoke"]}}
    run, _ = followed_up(tmp_path, study, **sections)

    def fit(terms):
        return smf.glm(f"casecontrol ~ age + gender + {terms}", frame, family=Binomial()).fit(
            tol=1e-13
        )

    tests = run.table("interactions.tsv").query("b == 'smoke'")
    assert set(tests["a"]) == set(listed)
    for snp, n, df, tail in tests[["a", "n", "df", "neg_log10_p"]].to_numpy():
        small, large = fit(f"{snp} + smoke"), fit(f"{snp} * smoke")
        p = chi2.sf(small.deviance - large.deviance, large.df_model - small.df_model)
        assert (n, df, 10**-tail) == pytest.approx((large.nobs, 2, p), rel=1e-5)

    rows = run.table("genetic_models.tsv").query("snp == 'rs184448' and model == 'codominant'")
    counts = pd.crosstab(frame["rs184448"], frame["casecontrol"]).loc[rows["genotype"]]
    np.testing.assert_array_equal(rows[["controls", "cases"]], counts)
    np.testing.assert_allclose(rows[["controls_share", "cases_share"]], counts / counts.sum())
    model = fit(f"C(rs184448, levels={rows['genotype'].tolist()})")
    ratios = np.exp(model.params[model.params.index.str.contains("rs184448")])
    np.testing.assert_allclose(rows["odds_ratio"], [1, *ratios], rtol=1e-5)
    np.testing.assert_allclose(rows["aic"], model.aic)
    groups = run.table("group_effects.tsv").query("snp == 'rs184448' and variable == 'country'")
    assert len(groups) == 10 and groups["odds_ratio"].isna().sum() == 2


@pytest.mark.parametrize("females", [0, 400])
def test_males_count_on_x_after_an_additive_scan(tmp_path, females):
    rng, male = np.random.default_rng(2), np.arange(1000) >= females
    alleles = linked(rng, 6, 1000, frequency=0.3), 2 * (linked(rng, 6, 1000, frequency=0.15) > 0)
    calls = np.where(male, alleles[1], alleles[0])
    y = 0.5 * calls[1] + 0.5 * calls[4] + male + rng.normal(size=1000)
    columns = {"sex": np.where(male, "M", "F"), "smoke": rng.integers(2, size=1000)}
    study = bed_study(tmp_path, calls, y, columns, {"chromosome": ["X"] * 6}, transform="none")
    sections = {"selection": {"model": "additive"}, "interactions": {"with": ["smoke"]}}
    run, results = followed_up(tmp_path, study, **sections)
    found = run.table("signals.tsv")
    assert found["snp"].tolist() == ["v1", "v4"] and set(found["n"]) == {1000}
    frame = pd.DataFrame({"y": y, "a": calls[1], "b": calls[4], "male": male})
    expected = smf.ols("y ~ a + b" + " + male" * (females > 0), frame).fit().pvalues[["a", "b"]]
    np.testing.assert_allclose(found["additive_neg_log10_p"], -np.log10(expected))
    sizes = run.table("genetic_models.tsv").query("snp == 'v1'").groupby("model")["n"].sum()
    assert (sizes["additive"], sizes["dominant"]) == (1000, 1000)
    assert direct_section(results).blocks and direct_findings(results)


@pytest.mark.slow
@pytest.mark.parametrize("levels", [2, 3])
def test_a_lead_that_the_scan_only_screened_keeps_its_figures_everywhere(tmp_path, levels):
    rng, n = np.random.default_rng(3), 1500
    calls = np.vstack([linked(rng, 2, n, keep=0.8), linked(rng, 2000, n, keep=0)])
    age = rng.normal(size=n)
    y = rng.binomial(levels - 1, expit(2 * calls[0] - 1.5 * calls[1] + 0.3 * age - 0.5))
    study = bed_study(tmp_path, calls, y, {"age": age}, covariates=["age"])
    run, _ = followed_up(tmp_path, study)
    assert run.table("signals.tsv")["snp"].tolist() == ["v0", "v1"]
    assert run.tested.at["v1", "test_dominant"] == "score"
    rows = run.table("genetic_models.tsv").query("snp == 'v1' and model == 'dominant'").dropna()
    fit = smf.mnlogit(
        "y ~ age + g", pd.DataFrame({"y": y, "age": age, "g": (calls[1] > 0) * 1})
    ).fit()
    np.testing.assert_allclose(rows["odds_ratio"], np.exp(fit.params.loc["g"]), rtol=0.02)
    assert set(rows["neg_log10_p"]) == {run.tested.at["v1", "neg_log10_p_dominant"]}
    np.testing.assert_allclose(rows["aic"], fit.aic)

"""The pipeline's phenotype graphs and named sets."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

from lmlpipe import CountTable, InputError
from lmlpipe.lml import search_graph
from lmlpipe.pipeline.steps import phenotype_graphs, sets
from lmlpipe.snp_graphs import phenotype_table
from tests.association.studies import Results, analyse, bed_study, draw
from tests.steps.pair_steps import run_graph_snps


def study(folder, y_of, threshold=1e-4):
    rng = np.random.default_rng(1)
    genotypes = draw(rng, [0.3, 0.65, 0.3, *[0.4] * 6], 4000, missing=0.01)
    y = y_of(rng, genotypes)
    results = analyse(folder, bed_study(folder, genotypes, y), selection={"threshold": threshold})
    return results.outdir, genotypes, y


def three_stages(rng, genotypes):
    """v0 raises stage 1 in WM and lowers it in WW, with MM at the average; v1 raises stage 2."""
    first = np.array([0.24, 0.37, 0.3, 0.3])[genotypes[0]]
    second = np.array([0.4, 0.3, 0.2, 0.3])[genotypes[1]]
    luck = rng.random(len(first))
    return np.where(luck < first, 1, 2 * (luck > 1 - second))


def quantitative(rng, genotypes):
    return genotypes[0] + rng.normal(size=4000)


def graphs(out, threads=1):
    inputs = run_graph_snps(Results(out, 0, ""))
    outputs = {"graphs": out / "g.tsv", "table": out / "g.parquet", "summary": out / "g.json"}
    Results(out, 0, "").run(phenotype_graphs, inputs, outputs, threads=threads)
    summary = json.loads(outputs["summary"].read_text())
    return pd.read_csv(outputs["graphs"], sep="\t", index_col="snp"), summary


def searched(out, names):
    inputs = {"association": "association.parquet"}
    inputs = {
        key: [out / path] for key, path in (inputs | {"locations": "work/tested.npy"}).items()
    }
    outputs = {"sets": out / "sets.tsv", "table": out / "sets.parquet"}
    results = Results(out, 0, "")
    config = results.config
    config.union.sets, config.uncertainty.resamples = names, 99
    results.run(sets, inputs, outputs, config)
    return pd.read_csv(outputs["sets"], sep="\t")


def test_hapmap_has_a_graph_for_each_selected_snp(hapmap):
    found = hapmap.table("phenotype_graphs.tsv")
    assert found[["snp", "n"]].equals(hapmap.table("selected.tsv")[["snp", "n"]])
    assert set(found.missing_edges) == {"none"}
    assert hapmap.table("sets.tsv").empty


def test_a_phenotype_with_three_levels(tmp_path, monkeypatch):
    out, genotypes, y = study(tmp_path, three_stages)
    found, summary = graphs(out)
    assert found.missing_edges.to_dict() == {"v0": "1:R+2:D+2:R", "v1": "1:D+1:R"}
    assert (summary["searched"], summary["notes"]) == (2, [])
    # T is the wild allele of v1, so its WW has two copies.
    copies, stage = genotypes[1][genotypes[1] >= 0], y[genotypes[1] >= 0]
    expected = chi2_contingency(pd.crosstab(stage == 1, copies), lambda_="log-likelihood")
    assert found.loc["v1", ["deviance", "df", "p_value"]].tolist() == pytest.approx(
        [expected.statistic, 2, expected.pvalue], abs=1e-6
    )
    risk_ratio = (stage[copies == 2] == 2).mean() / (stage == 2).mean()
    assert found.gamma_d_2["v1"] == pytest.approx(np.log(risk_ratio))

    written = (out / "g.tsv").read_bytes()
    monkeypatch.setattr(phenotype_graphs, "SNPS_AT_ONCE", 1)
    graphs(out, threads=2)
    assert (out / "g.tsv").read_bytes() == written
    monkeypatch.setattr(phenotype_table, "SECONDS_FOR_SEARCHES", 1e-4)
    found, summary = graphs(out)
    assert found.verdict.str.startswith("no graph").sum() == 1
    assert "1 most associated of the 2" in summary["notes"][0]


def test_a_snp_that_only_goes_with_a_covariate(tmp_path):
    rng, site = np.random.default_rng(3), np.arange(2000) % 2
    genotypes = rng.binomial(2, [0.2 + 0.3 * site, np.full(2000, 0.4)])
    y = rng.random(2000) < 0.2 + 0.4 * site + 0.35 * (genotypes[1] == 2)
    config = bed_study(tmp_path, genotypes, y * 1, {"site": site}, covariates=["site"])
    found, _ = graphs(analyse(tmp_path, config, selection={"threshold": 1}).outdir)
    assert found.missing_edges["v0"] == "none"
    assert found.adjusted_missing_edges.tolist() == ["1:D+1:R", "none"]
    assert found.verdict["v0"] == phenotype_table.PhenotypeVerdict.POOLED_ONLY


@pytest.mark.slow
def test_sets_with_the_phenotype_and_with_snps_that_were_not_selected(tmp_path):
    out, genotypes, y = study(tmp_path, three_stages)
    found = searched(out, [["y", "v0", "v2"], ["v2", "v3"], [f"v{index}" for index in range(9)]])
    codes = np.column_stack([y, *np.array([1, 0, 2, -1])[genotypes[[0, 2]]]])
    expected = search_graph(CountTable.from_codes(codes, dict.fromkeys("abc", "012"))).fit
    assert found.loc[0, ["n", "deviance", "df"]].tolist() == pytest.approx(
        [expected.table.n, expected.deviance, expected.df]
    )
    assert found.independences[0].split("; ") == [
        "v2 is independent of (y, v0)",
        "y is independent of v0=R[TT]",
        "y=2 is independent of v0=D[CC]",
    ]
    assert found.independences[1] == "v2 is independent of v3"
    assert found.verdict[2] == "not searched" and "the limit" in found.notes[2]
    assert sorted(path.name for path in (out / "sets").glob("*.svg")) == ["1.svg", "2.svg"]


def test_a_quantitative_phenotype_gets_a_reason(tmp_path):
    out, _, _ = study(tmp_path, quantitative)
    found, summary = graphs(out)
    assert found.verdict.to_dict() == {"v0": phenotype_table.PhenotypeVerdict.QUANTITATIVE}
    assert "quantitative" in summary["notes"][0]
    assert "quantitative" in searched(out, [["y", "v0"]]).notes[0]


def test_no_selected_snp_and_a_misspelt_name(tmp_path):
    out, _, _ = study(tmp_path, three_stages, threshold=1e-200)
    assert graphs(out)[0].empty
    with pytest.raises(InputError, match=r"union\.sets: 'v99'"):
        searched(out, [["v0", "v99"]])

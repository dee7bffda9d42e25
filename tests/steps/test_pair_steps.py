"""The pair, window and block steps on small studies, run in this process."""

import json
import subprocess
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2, false_discovery_control
from statsmodels.discrete.discrete_model import Logit

from lmlpipe import InputError
from lmlpipe.genotypes import pair_counting
from lmlpipe.genotypes.labels import COUNT_COLUMNS
from lmlpipe.lml.graphs import ExpandedGraph
from lmlpipe.lml.likelihood.fitting import fit_counts
from lmlpipe.snp_graphs.pairs import search
from tests.association.studies import analyse, bed_study, draw
from tests.lml.slow_pair_fitter import haplotype_probabilities
from tests.snp_graphs.studies import ordinary_ld
from tests.snp_graphs.studies import partial as partial_model
from tests.steps.pair_steps import TABLES, run_differences, run_pair_steps
from tests.support import program

EVERY_SNP = {"qc": {"min_maf": 0, "min_hwe_p": 0}, "selection": {"threshold": 1, "exact": False}}


def run_steps(folder, genotypes, y, bim=(), shards=2, threads=1, only_pairs=False, **sections):
    sections = EVERY_SNP | {"uncertainty": {"resamples": 20}} | sections
    results = analyse(folder, bed_study(folder, genotypes, y, bim=dict(bim)), **sections)
    return run_pair_steps(results, shards, threads, only_pairs)


def linked(snps, samples, seed=0):
    """Neighbours copy each other's calls to a degree that varies."""
    rng = np.random.default_rng(seed)
    genotypes = draw(rng, rng.uniform(0.1, 0.9, snps), samples)
    for snp in range(1, snps):
        copied = rng.random(samples) < rng.uniform(0, 0.7)
        genotypes[snp, copied] = genotypes[snp - 1, copied]
    return np.where(rng.random(genotypes.shape) < 0.03, -1, genotypes), np.arange(samples) % 3


def joint_table(genotypes, selected, snps, among=True):
    """Axes WM, WW, MM, from the copies of T."""
    copies = genotypes[[int(snp[1:]) for snp in snps]]
    copies = copies[:, (copies >= 0).all(axis=0) & among]
    table = np.zeros((3,) * len(snps))
    codes = [[2, 0, 1] if selected.wild[snp] == "T" else [1, 0, 2] for snp in snps]
    np.add.at(table, tuple(np.take_along_axis(np.array(codes), copies, axis=1)), 1)
    return table


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    genotypes, y = linked(14, 211)
    bim = {"chromosome": ["1"] * 11 + ["2"] * 2 + ["3"]}
    bim["bp_position"] = [10, 20, 20, *range(30, 140, 10)]
    return genotypes, y, bim, run_steps(tmp_path_factory.mktemp("pairs"), genotypes, y, bim)


def test_tables_are_those_of_the_genotypes(study):
    genotypes, y, _, results = study
    selected, pairs = results.table("selected.tsv").set_index("snp"), results.table("pairs.tsv")
    names = set(zip(pairs.snp_a, pairs.snp_b, strict=True))
    assert len(pairs) == 19
    assert not names & {("v1", "v2"), ("v10", "v11"), ("v12", "v13")}
    by_group = results.table("pairs_by_group.tsv")
    assert len(by_group) == 3 * len(pairs)
    for row in [*pairs.to_dict("records"), *by_group.to_dict("records")]:
        among = y == int(row["group"]) if "group" in row else True
        table = joint_table(genotypes, selected, [row["snp_a"], row["snp_b"]], among)
        assert [row[name] for name in COUNT_COLUMNS] == table.ravel().tolist()
    np.testing.assert_allclose(pairs.pooled_q, false_discovery_control(pairs.pooled_p))


def test_windows_are_fitted_on_the_samples_complete_for_them(study):
    genotypes, _, _, results = study
    selected = results.table("selected.tsv").set_index("snp")
    models = results.table("pairs.tsv").set_index(["snp_a", "snp_b"]).missing_edges
    windows = results.table("union.tsv")
    assert windows.snps.tolist()[-2:] == ["v8,v9,v10", "v11,v12"]
    for window in windows.itertuples():
        snps = window.snps.split(",")
        missing = [
            ((snps.index(a), " DR".index(edge[0])), (snps.index(b), " DR".index(edge[1])))
            for (a, b), model in models.items()
            if {a, b} <= set(snps) and model != "none"
            for edge in model.split("+")
        ]
        table = joint_table(genotypes, selected, snps)
        fit = fit_counts(table, ExpandedGraph(table.shape, missing))
        assert (window.n, window.df) == (fit.n, fit.df)
        assert window.deviance == pytest.approx(fit.deviance, abs=1e-6)


def test_r2_is_plinks(study, tmp_path):
    results = study[3]
    plink = [program("plink1.9"), "--bfile", results.outdir.parent / "g", "--out", tmp_path / "p"]
    subprocess.run([*plink, "--r2", "--ld-window-r2", "0"], check=True, capture_output=True)
    theirs = pd.read_csv(tmp_path / "p.ld", sep=r"\s+").set_index(["SNP_A", "SNP_B"]).R2
    ours = results.table("pairs.tsv").set_index(["snp_a", "snp_b"]).r2
    np.testing.assert_allclose(ours, theirs[ours.index], rtol=1e-5)


def test_shards_threads_and_chunks_change_no_byte(study, tmp_path, monkeypatch):
    genotypes, y, bim, results = study
    monkeypatch.setattr(search, "TABLES_AT_ONCE", 20)
    monkeypatch.setattr(pair_counting, "WORDS_AT_ONCE", 1)
    monkeypatch.setattr("lmlpipe.snp_graphs.union.fits.SNPS_AT_ONCE", 4)
    again = run_steps(tmp_path, genotypes, y, bim, shards=5, threads=2)
    for name in (*TABLES, "union.graphml", "union.svg"):
        assert (again.outdir / name).read_bytes() == (results.outdir / name).read_bytes(), name


def test_partial_models_under_weak_ld_are_called_ordinary(tmp_path):
    rng = np.random.default_rng(1)
    cells = rng.choice(9, (600, 1000), p=haplotype_probabilities(0.1, 0.3, 0.12).ravel())
    genotypes = np.array([1, 0, 2])[np.stack([cells // 3, cells % 3], axis=1)].reshape(1200, -1)
    bim = {"bp_position": np.arange(1200) // 2 * 1000 + np.arange(1200) % 2 + 1}
    limits = {"union": {"max_distance": 1}, "uncertainty": {"max_pairs": 7, "resamples": 50}}
    results = run_steps(tmp_path, genotypes, np.arange(1000) % 2, bim, only_pairs=True, **limits)
    pairs = results.table("pairs.tsv")
    partial = pairs[pairs.df.between(1, 3) & (pairs.not_estimable == "none")]
    assert len(pairs) == 600
    assert len(partial) > 400
    assert 0.9 < (partial.ld_model_p >= 0.05).mean() < 0.98
    assert partial.verdict.str.startswith("consistent with ordinary LD").mean() > 0.85
    assert not pairs.finding.any()
    resampled = pairs.index[pairs.dropped_DD.notna()]
    assert set(resampled) == set(partial.nsmallest(7, "pooled_p").index)
    assert "593 pairs were not bootstrapped" in results.summary("pairs")["notes"][-1]


def test_groups_do_not_switch_off_the_adjustment_for_the_phenotype(tmp_path):
    rng, y = np.random.default_rng(4), np.arange(3000) % 2
    genotypes = rng.binomial(2, 0.2 + 0.25 * y, (2, 3000))
    study = bed_study(tmp_path, genotypes, y, {"site": ["a"] * 1500 + ["b"] * 1500}, groups="site")
    results = run_pair_steps(analyse(tmp_path, study, **EVERY_SNP), only_pairs=True)
    (pair,) = results.table("pairs.tsv").itertuples()
    assert pair.within_group_p < 1e-5 and pair.adjusted_p > 0.05
    assert "pooling" in pair.verdict
    assert results.summary("pairs")["given"] == ["y", "site"]


def test_two_causes_of_a_trait_are_no_finding_though_ancestry_ties_them(tmp_path):
    rng, site = np.random.default_rng(6), np.arange(4000) % 2
    genotypes = rng.binomial(2, 0.25 + 0.2 * site, (2, 4000))
    y = (genotypes > 0).sum(axis=0) + rng.normal(0, 1.2, 4000)
    study = bed_study(tmp_path, genotypes, y, {"site": site}, groups="site")
    results = run_pair_steps(analyse(tmp_path, study, **EVERY_SNP), only_pairs=True)
    (pair,) = results.table("pairs.tsv").itertuples()
    assert max(pair.pooled_p, pair.adjusted_p, pair.nonadditive_p) < 0.01
    assert not pair.finding


@pytest.mark.parametrize("most_pairs", [3, 50])
def test_only_an_edge_of_the_cases_alone_differs(tmp_path, monkeypatch, most_pairs):
    """The other pairs are in LD too, and one SNP of each acts on the trait, which moves gamma."""
    monkeypatch.setattr("lmlpipe.signals.graph_differences.FEWEST_PAIRS", 0)
    monkeypatch.setattr("lmlpipe.signals.graph_differences.MOST_PAIRS", most_pairs)
    rng = np.random.default_rng(7)
    genotypes = ordinary_ld(rng, 8, 4000, 0.35, 0.4, 0.5)
    odds = 0.4 * (genotypes[::2] - 0.7).sum(axis=0)
    y = (rng.logistic(size=4000) < odds) * 1
    genotypes[4:6] = np.where(
        y, partial_model(rng, 1, 4000, "DR+RD+RR"), draw(rng, [0.4] * 2, 4000)
    )
    bim, site = {"chromosome": np.arange(16) // 2 + 1}, np.arange(4000) % 2
    study = bed_study(tmp_path, genotypes, y, {"site": site}, bim, groups="site")
    results = analyse(tmp_path, study, uncertainty={"resamples": 0}, **EVERY_SNP)
    edges = run_differences(run_pair_steps(results, only_pairs=True))
    assert len(edges) == 4 * min(most_pairs, 8)
    (edge,) = edges[edges.differs].itertuples()
    assert (edge.snp_a, edge.edge, edge.status_0, edge.status_1) == (
        "v4",
        "DD",
        "missing",
        "present",
    )
    assert edge.gamma_low_1 < np.log(1.35) < edge.gamma_high_1
    a, b = genotypes[4:6]
    main = np.column_stack([np.ones(4000), site, a == 0, a == 2, b == 0, b == 2])
    fits = [Logit(y, it).fit(disp=0) for it in (main, np.c_[main, (a == 0) & (b == 0)])]
    assert edge.neg_log10_p == pytest.approx(
        -chi2.logsf(2 * (fits[1].llf - fits[0].llf), 1) / np.log(10), rel=0.05
    )


def test_a_lone_hit_is_paired_with_its_flanks(tmp_path):
    rng = np.random.default_rng(5)
    genotypes = draw(rng, np.full(12, 0.4), 2000)
    genotypes[6:8] = partial_model(rng, 1, 2000, "DR+RR")
    study = bed_study(
        tmp_path,
        genotypes,
        genotypes[6] + rng.normal(0, 4, 2000),
        bim={"chromosome": ["1"] * 8 + ["2"] * 4},
    )
    results = analyse(tmp_path, study, union={"flank": 2}, uncertainty={"resamples": 0})
    assert results.selected == ["v6"]
    pd.DataFrame({"row": [6]}).to_parquet(results.outdir / "work/leads.parquet")
    pairs = run_pair_steps(results).table("pairs.tsv")
    assert (pairs.snp_a + pairs.snp_b).tolist() == ["v4v6", "v5v6", "v6v7"]
    assert pairs.finding.tolist() == [False, False, True]
    graph = nx.read_graphml(results.outdir / "union.graphml")
    assert graph.edges["v6:D", "v7:D"]["finding"] and not graph.nodes["v7:D"]["selected"]
    assert "v7:R" in graph.nodes["v6:D"]["adjusted_missing"]
    adjusted = nx.read_graphml(results.outdir / "union_adjusted.graphml")
    for vertex, listed in graph.nodes(data="adjusted_present"):
        assert set(adjusted[vertex]) == set(json.loads(listed))
    assert adjusted.edges["v6:D", "v7:D"]["pooled"] == "present"
    assert results.table("union.tsv").empty


def test_a_union_can_be_rejected_though_each_pair_fits(tmp_path):
    a, b = np.indices((3, 3)).reshape(2, 9).repeat(30, axis=1)
    results = run_steps(tmp_path, np.array([a, b, (a + b) % 3]), np.arange(270) % 2)
    assert results.table("pairs.tsv").missing_edges.tolist() == ["DD+DR+RD+RR"] * 3
    for name in ("union.tsv", "blocks.tsv"):
        (fit,) = results.table(name).itertuples()
        assert (fit.verdict, fit.df) == ("rejected", 20)
        assert fit.deviance == pytest.approx(2 * 270 * np.log(3))
        assert fit.best_p_value >= 0.05
        assert 0 < fit.best_df < 20
        assert "v0" in fit.edges_put_back or "v1" in fit.edges_put_back


@pytest.mark.slow
def test_large_windows_and_blocks_get_a_verdict(tmp_path):
    rng = np.random.default_rng(2)
    genotypes = draw(rng, np.full(80, 0.4), 100)
    results = run_steps(tmp_path, genotypes, rng.normal(size=100), union={"window": 12})
    assert (results.table("union.tsv").verdict == "adequate").mean() > 0.8
    assert results.table("blocks.tsv").verdict.tolist() == ["adequate"]
    assert results.table("pairs.tsv").within_group_p.isna().all()
    assert results.table("pairs_by_group.tsv").empty
    text = " ".join(ElementTree.parse(results.outdir / "union.svg").getroot().itertext())
    assert "of 80 SNPs" in text
    assert "3 SNPs apart" in text


@pytest.mark.parametrize("snps", [0, 1])
def test_no_pair_still_gives_every_file(tmp_path, snps):
    y = np.arange(100) % 2
    genotypes = np.array([np.arange(100) // 2 % 3, y * 2 if snps else np.arange(100) // 4 % 3])
    results = run_steps(tmp_path, genotypes, y, selection={"threshold": 1e-8})
    assert len(results.selected) == snps
    assert all(results.table(name).empty for name in TABLES)
    assert "verdict" in results.table("pairs.tsv")
    assert len(nx.read_graphml(results.outdir / "union.graphml")) == 2 * snps
    assert "No pair was searched" in results.summary("pairs")["notes"][0]


def test_inbred_lines_and_odd_names(tmp_path):
    genotypes = 2 * (np.random.default_rng(3).random((3, 200)) < 0.4)
    names = ["<script>", "$a_b$&", "=1+1"]
    results = run_steps(tmp_path, genotypes, np.arange(200) % 2, {"sid": names})
    pairs = results.table("pairs.tsv")
    assert pairs.not_estimable.tolist() == ["DD+DR+RD"] * 3
    assert pairs.snp_b.tolist()[-1] == "'=1+1"
    assert results.table("union.tsv").df.tolist() == [4]
    graph = nx.read_graphml(results.outdir / "union.graphml")
    assert "=1+1:R" in graph.nodes["<script>:D"]["not_estimable"]
    assert "=1+1:R" in graph.nodes["<script>:R"]["missing"]
    assert set(names) <= set(ElementTree.parse(results.outdir / "union.svg").getroot().itertext())


def test_a_distance_limit_needs_positions(tmp_path):
    rows = [f"s{row}\t{'ab'[row % 2]}\t{['AA', 'AG', 'GG'][row % 3]}" for row in range(30)]
    (tmp_path / "g.tsv").write_text("\n".join(["id\ty\trs1", *rows]))
    study = {"genotypes": {"path": tmp_path / "g.tsv"}}
    study["phenotype"] = {"id": "id", "column": "y", "control": "a"}
    with pytest.raises(InputError, match="needs the SNPs' positions"):
        analyse(tmp_path, study, union={"max_distance": 5})

import cyvcf2
import numpy as np
import pandas as pd
import pytest
import yaml
from bed_reader import open_bed
from scipy import stats
from typer.testing import CliRunner

from lmlpipe.cli import app
from lmlpipe.errors import InputError
from lmlpipe.simulation.design import GRAPHS, Design
from lmlpipe.simulation.genotypes import pair_probabilities
from tests.association.studies import analyse


def simulate(folder, **options):
    words = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    result = CliRunner().invoke(app, ["simulate", str(folder), *words], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return folder


def test_the_seed_alone_decides_the_files(tmp_path):
    one, same, other = (
        simulate(tmp_path / name, samples=51, snps=90, seed=seed)
        for name, seed in (("a", 1), ("b", 1), ("c", 2))
    )
    for name in ("genotypes.bed", "genotypes.bim", "genotypes.fam", "samples.tsv", "truth.tsv"):
        assert (
            (one / name).read_bytes() == (same / name).read_bytes() != (other / name).read_bytes()
        )


def test_blocks_groups_and_missing_calls(tmp_path):
    simulate(tmp_path, samples=2001, snps=1100, block_size=5, missing=0.05, effects=0, graphs=0)
    calls = pd.DataFrame(open_bed(tmp_path / "genotypes.bed").read())
    assert calls.isna().to_numpy().mean() == pytest.approx(0.05, abs=0.001)
    r2 = calls.corrwith(calls.shift(1, axis=1).iloc[:, 1:]) ** 2
    assert r2[r2.index % 5 > 0].mean() > 0.4 > 0.002 > r2[r2.index % 5 == 0].mean()
    by_group = calls.groupby(pd.read_csv(tmp_path / "samples.tsv", sep="\t")["group"]).mean() / 2
    fixation = by_group.var().sum() / (by_group.mean() * (1 - by_group.mean())).sum()
    assert fixation == pytest.approx(0.01, abs=0.003)


def test_siblings_share_half_their_alleles_and_a_quarter_of_their_genotypes(tmp_path):
    options = {"groups": 1, "missing": 0, "effects": 0, "graphs": 0, "min_maf": 0.3}
    simulate(tmp_path, samples=1001, snps=4000, sibship=2, sibling_share=0.8, **options)
    bed = open_bed(tmp_path / "genotypes.bed")
    assert bed.father[0] == bed.father[1] != bed.father[2] and set(bed.mother[800:]) == {"0"}
    calls = bed.read()
    p = calls.mean(axis=0) / 2
    dominance = np.choose(calls.astype(int), [-p / (1 - p), 1, -(1 - p) / p])
    for coded, expected in (stats.zscore(calls), 0.5), (dominance, 0.25):
        assert (coded[:800:2] * coded[1:800:2]).mean() == pytest.approx(expected, abs=0.03)
        assert (coded[800:-1] * coded[801:]).mean() == pytest.approx(0, abs=0.02)


def test_admixture_and_a_skewed_trait_that_follows_it(tmp_path):
    options = {"levels": 1, "effects": 0, "graphs": 0, "missing": 0, "block_size": 1}
    simulate(
        tmp_path, samples=600, snps=1000, fst=0.2, admixed=0.5, ancestry_effect=2, skew=1, **options
    )
    sheet = pd.read_csv(tmp_path / "samples.tsv", sep="\t")
    share, calls = sheet["share_of_g1"], open_bed(tmp_path / "genotypes.bed").read()
    assert share.between(0, 1, "neither").mean() == pytest.approx(0.5, abs=0.06)
    mixed = share.between(0, 1, "neither")
    axis = calls[share == 1].mean(axis=0) - calls[share == 0].mean(axis=0)
    assert np.corrcoef(calls[mixed] @ axis, share[mixed])[0, 1] > 0.95
    logs = np.log(sheet["trait"])
    assert logs.std() == pytest.approx(1, abs=0.01) and stats.skew(sheet["trait"]) > 2
    assert logs.corr(share) > 0.5


def test_only_odd_chromosomes_carry_the_polygenic_part(tmp_path):
    options = {"levels": 1, "groups": 1, "effects": 0, "graphs": 0, "missing": 0, "block_size": 1}
    simulate(tmp_path, samples=2000, snps=1000, heritability=0.5, **options)
    trait = pd.read_csv(tmp_path / "samples.tsv", sep="\t")["trait"]
    r2 = pd.DataFrame(open_bed(tmp_path / "genotypes.bed").read()).corrwith(trait) ** 2
    assert r2[:500].sum() - 0.25 == pytest.approx(0.5, abs=0.15)
    assert r2[500:].sum() == pytest.approx(0.25, abs=0.05)


@pytest.mark.parametrize("missing_edges", GRAPHS)
def test_planted_pairs_lack_just_the_named_edges(missing_edges):
    table = pair_probabilities(missing_edges)
    assert table.min() > 0
    for margin in table.sum(axis=0), table.sum(axis=1):
        np.testing.assert_allclose(margin, stats.binom.pmf([0, 1, 2], 2, 0.4))
    independent = np.isclose(table, np.outer(table.sum(axis=1), table.sum(axis=0)))[::2, ::2]
    assert "+".join(np.array([["DD", "DR"], ["RD", "RR"]])[independent]) == missing_edges


@pytest.mark.parametrize("options", [{"covariates": 2}, {"levels": 1}, {"levels": 4}])
def test_the_study_runs_and_selects_the_planted_snps(tmp_path, options):
    simulate(tmp_path, snps=2100, **options)
    results = analyse(tmp_path, yaml.safe_load((tmp_path / "study.yaml").read_text()))
    assert results.selected == pd.read_csv(tmp_path / "truth.tsv", sep="\t")["snp"].tolist()
    assert results.summary("association")["lambda"] == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize(
    "options",
    [
        {"snps": 20},
        {"samples": 10, "case_share": 0.01},
        {"skew": 1},
        {"groups": 1, "admixed": 0.5},
        {"samples": 4, "sibship": 5},
    ],
)
def test_impossible_designs_are_refused(options):
    with pytest.raises(InputError):
        Design(**options)


def test_planted_interactions_have_their_edges_and_no_effects_of_their_own(tmp_path):
    simulate(tmp_path, snps=60, levels=1, effects=0, graphs=0, epistasis=3, missing=0)
    truth = pd.read_csv(tmp_path / "truth.tsv", sep="\t").dropna(subset="edges")
    trait = pd.read_csv(tmp_path / "samples.tsv", sep="\t")["trait"]
    bed = open_bed(tmp_path / "genotypes.bed")
    calls = pd.DataFrame(bed.read(), columns=bed.sid)
    assert truth["edges"].tolist() == ["RR", "DR", "DD"]
    for row in truth.itertuples():
        a, b = calls[row.snp] == "D.R".index(row.edges[0]), calls[row.partner]
        means = trait.groupby([a, b == "D.R".index(row.edges[1])]).mean().to_numpy()
        assert means @ [1, -1, -1, 1] == pytest.approx(2.5, abs=0.4)
        assert abs(trait.corr(b)) < 0.05


@pytest.mark.parametrize("kind", ["imputed", "candidates"])
def test_each_kind_of_file_holds_the_genotypes_of_the_array(tmp_path, kind):
    options = {"samples": 600, "snps": 40, "block_size": 40, "min_maf": 0.2}
    true = open_bed(simulate(tmp_path / "array", **options) / "genotypes.bed").read()
    folder = simulate(tmp_path / kind, kind=kind, **options)
    if kind == "candidates":
        cells = pd.read_csv(folder / "study.csv").filter(like="snp")
        first = open_bed(tmp_path / "array" / "genotypes.bed").allele_1
        copies = [cells[snp].str.count(allele) for snp, allele in zip(cells, first, strict=True)]
        np.testing.assert_array_equal(np.transpose(copies), true)
        return
    records = cyvcf2.VCF(folder / "chr1.dose.vcf.gz")
    dosages = np.hstack([record.format("DS") for record in records])[~np.isnan(true)]
    line = stats.linregress(dosages, true[~np.isnan(true)])
    assert line.slope == pytest.approx(1, abs=0.02) and 0.7 < line.rvalue**2 < 0.95


def test_a_cross_segregates_and_recombines_as_its_map_says(tmp_path):
    simulate(tmp_path, kind="cross", samples=3000, snps=45, missing=0, levels=1, effects=1)
    table = pd.read_csv(tmp_path / "cross.csv", dtype=str)
    markers = table.filter(like="snp")
    assert markers.iloc[1, :2].astype(float).tolist() == [8, 16]
    copies = markers[2:].map("AHB".index)
    assert (copies == 1).to_numpy().mean() == pytest.approx(0.5, abs=0.015)
    r = copies.corr().to_numpy().diagonal(1)
    linked = np.arange(1, 45) % 10 > 0
    assert r[linked].mean() == pytest.approx(np.exp(-0.16), abs=0.01)
    assert max(abs(r[~linked])) < 0.06
    ((_, snp, _, effect, *_),) = pd.read_csv(tmp_path / "truth.tsv", sep="\t").itertuples()
    slope = stats.linregress(copies[snp], table["trait"][2:].astype(float)).slope
    assert slope == pytest.approx(effect, abs=0.08)


@pytest.mark.parametrize(("kind", "file"), [("cross", "cross.csv"), ("candidates", "study.csv")])
def test_a_table_needs_no_size_and_refuses_a_huge_one(tmp_path, kind, file):
    assert "trait" in pd.read_csv(simulate(tmp_path, kind=kind) / file, nrows=1)
    with pytest.raises(InputError, match="Lower --samples or --snps"):
        Design(kind=kind, groups=1, graphs=0)

"""Studies with no trait, or with a null allele, run as users run them."""

import numpy as np
import pandas as pd
import pytest

from tests.association.studies import bed_study
from tests.snp_graphs.studies import partial, with_null_allele
from tests.support import run_study


@pytest.mark.slow
def test_every_snp_of_a_region_is_graphed_given_the_groups(tmp_path):
    rng, site = np.random.default_rng(1), np.arange(2000) % 2
    genotypes = rng.binomial(2, 0.2 + 0.3 * site, (12, 2000))
    genotypes[3:5], genotypes[7:9] = (
        partial(rng, 1, 2000, "DR+RR"),
        with_null_allele(rng, 2000, 0.2),
    )
    bim = {"chromosome": ["1"] * 10 + ["2"] * 2}
    study = bed_study(
        tmp_path, genotypes, np.full(2000, np.nan), {"site": site}, bim, groups="site"
    )
    study["phenotype"] = {key: study["phenotype"][key] for key in ("path", "groups")}
    study["phenotype"]["enabled"] = False
    run = run_study(tmp_path, study | {"qc": {"regions": [1]}, "union": {"sets": [["v3", "v4"]]}})

    assert run.table("snps.tsv").snp.tolist() == [f"v{snp}" for snp in (*range(8), 9)]
    assert "Hardy-Weinberg" in run.table("excluded.tsv").set_index("id").reason["v8"]
    assert run.table("null_alleles.tsv")[["snp", "tag"]].values.tolist() == [["v8", "v7"]]
    pairs = run.table("pairs.tsv")
    assert len(pairs) == 15 and "pooling" in pairs.verdict[0]
    assert pd.read_parquet(run.outdir / "pairs.parquet").verdict.tolist() == pairs.verdict.tolist()
    (found,) = run.table("pairs_beyond_ld.tsv").itertuples()
    assert (found.snp_a, found.snp_b, found.finding) == ("v3", "v4", True)
    assert len(run.table("sets.tsv")) == 1
    assert not {"association.parquet", "signals.tsv"} & {it.name for it in run.outdir.iterdir()}
    assert "one partial association among 15 pairs" in " ".join(run.text.split())


@pytest.mark.slow
def test_a_hit_that_hides_an_allele_says_so(tmp_path):
    rng = np.random.default_rng(2)
    genotypes = with_null_allele(rng, 1000, 0.08, r2=0.9)
    y = genotypes[1] + rng.normal(size=1000)
    off = {name: {"enabled": False} for name in ("bayesnet", "loglinear")}
    run = run_study(tmp_path, bed_study(tmp_path, genotypes, y) | off)
    assert run.table("selected.tsv")[["snp", "null_allele"]].values.tolist() == [["v1", True]]
    assert "v1 hides a null allele" in " ".join(run.text.split())


@pytest.mark.slow
def test_imputed_snps_make_no_finding_and_tag_no_null_allele(tmp_path):
    rng, samples = np.random.default_rng(4), 3000
    typed, rows = rng.random((2, 2, samples)) < [[[0.5]], [[0.4]]], []
    # The middle SNP's chances on a haplotype, given its two typed neighbours.
    chances = np.array([[0.05, 0.3], [0.45, 0.95]])[typed[0] * 1, typed[1] * 1]
    for at, own in enumerate((typed[0] * 1.0, chances, typed[1] * 1.0)):
        cells = [f"{round(a)}|{round(b)}:{a + b:.3f}:{a:.3f},{b:.3f}" for a, b in own.T]
        rows.append(f"1 {1000 * at + 1} v{at} A G . . . GT:DS:HDS {' '.join(cells)}")
    names = " ".join(f"s{it}" for it in range(samples))
    header = f"#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT {names}"
    kinds = ("GT", 1, "String"), ("DS", "A", "Float"), ("HDS", 2, "Float")
    lines = [f'##FORMAT=<ID={a},Number={b},Type={c},Description="">' for a, b, c in kinds]
    body = (it.replace(" ", "\t") for it in (header, *rows))
    text = "\n".join(["##fileformat=VCFv4.2", "##contig=<ID=1>", *lines, *body, ""])
    (tmp_path / "study.vcf").write_text(text)
    study = {"genotypes": {"path": str(tmp_path / "study.vcf")}, "phenotype": {"enabled": False}}
    run = run_study(tmp_path, study)
    pairs = run.table("pairs.tsv")
    assert pairs.nonadditive_p.min() < 1e-10 and not pairs.finding.any()
    assert pairs.verdict.str.contains("imputation").any() and run.table("null_alleles.tsv").empty

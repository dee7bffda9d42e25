"""Published and peer figures: the HapMap selection, SNPassoc on asthma, and PLINK."""

import subprocess

import numpy as np
import pandas as pd
import pytest

from lmlpipe.bundle import RESOURCES
from lmlpipe.simulation.design import Design
from lmlpipe.simulation.study import write_study
from tests.association.studies import MODELS, NO_QC, TAILS, analyse
from tests.support import ROOT, program, shared

HAPMAP = {
    "genotypes": {
        "path": RESOURCES / "hapmap/genotypes.tsv.gz",
        "map": RESOURCES / "hapmap/snps.tsv.gz",
    },
    "phenotype": {
        "path": RESOURCES / "hapmap/samples.tsv",
        "id": "id",
        "column": "population",
        "control": "CEU",
    },
}


def test_the_bundled_study_selects_the_papers_snps(hapmap):
    expected = pd.read_csv(shared("reference/hapmap_selected.tsv"), sep="\t")
    selected = hapmap.table("selected.tsv")
    same = ["snp", "position", "wild", "mutant", "n"]
    assert selected[same].values.tolist() == expected[same].values.tolist()
    np.testing.assert_allclose(selected["neg_log10_p"], expected["neg_log10_p"], atol=1e-5)
    assert list(selected) == [*hapmap.table("association.parquet"), "null_allele"]


def test_fishers_test_selects_twenty_as_snpassoc_does(tmp_path):
    results = analyse(tmp_path, HAPMAP, selection={"threshold": 1e-15, "chromosomes": ["chr1"]})
    assert len(results.selected) == 20
    assert len(results.tested) + len(results.reasons) == 9305


@pytest.mark.parametrize(
    ("trait", "covariates"),
    [("casecontrol", "none"), ("casecontrol", "gender,age,bmi,smoke"), ("bmi", "gender,age")],
)
def test_asthma_matches_snpassoc(tmp_path, trait, covariates):
    reference = pd.read_csv(shared("reference/asthma_snpassoc.tsv"), sep="\t", index_col="snp")
    expected = reference[(reference["trait"] == trait) & (reference["covariates"] == covariates)]
    phenotype = {
        "column": trait,
        "covariates": [] if covariates == "none" else covariates.split(","),
    }
    if trait == "casecontrol":
        phenotype["control"] = 0
    else:
        phenotype["transform"] = "none"
    study = {"genotypes": {"path": shared("data/asthma/asthma.tsv")}, "phenotype": phenotype}
    tested = analyse(tmp_path, study, qc=NO_QC).tested
    assert tested.index.tolist() == expected.index.tolist()
    np.testing.assert_allclose(10 ** -tested[TAILS], expected[list(MODELS)], rtol=1e-5)
    assert "score" not in set(tested["test"])


def test_counts_and_hardy_weinberg_match_plink(tmp_path):
    write_study(Design(samples=1237, snps=1500, groups=30, min_maf=0.001, missing=0.05), tmp_path)
    options = ["--model", "--cell", "0", "--hardy", "--keep-allele-order", "--out", "peer"]
    command = [program("plink1.9"), "--bfile", "genotypes", "--memory", "256", *options]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    tested = analyse(tmp_path, {"genotypes": {"path": "genotypes.bed"}}, qc=NO_QC).tested
    assert len(tested) > 1450

    def peer(suffix, test):
        table = pd.read_csv(tmp_path / f"peer.{suffix}", sep=r"\s+", index_col="SNP")
        return table[table["TEST"] == test].loc[tested.index]

    model = peer("model", "GENO")
    wild_first = (model["A1"] == tested["wild"]).to_numpy()[:, None]
    assert 0 < wild_first.sum() < len(tested)
    for theirs, ours in ("AFF", "cases"), ("UNAFF", "controls"):
        counts = model[theirs].str.split("/", expand=True).to_numpy(int)
        found = tested[[f"{ours}_ww", f"{ours}_wm", f"{ours}_mm"]]
        np.testing.assert_array_equal(found, np.where(wild_first, counts, counts[:, ::-1]))
    # PLINK prints four digits.
    np.testing.assert_allclose(tested["hwe_p"], peer("hwe", "UNAFF")["P"], rtol=5.1e-4)


def test_the_documented_example_runs(capsys):
    page = (ROOT / "docs/association.md").read_text("utf-8")
    exec(page.split("```python\n")[1].split("```")[0], {})
    assert "overdominant" in capsys.readouterr().out

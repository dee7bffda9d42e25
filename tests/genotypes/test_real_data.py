import gzip

import bed_reader
import numpy as np
import pandas as pd
import pytest

from lmlpipe.errors import InputError
from lmlpipe.genotypes.file_rows import FileRows
from lmlpipe.genotypes.ingest import ingest
from lmlpipe.genotypes.packing import unpack
from lmlpipe.settings.genotypes import GenotypeFiles
from tests.genotypes import formats
from tests.genotypes.studies import load
from tests.support import run_study, shared

pytestmark = pytest.mark.slow


def test_regenies_example_is_one_cohort_as_bed_pgen_and_bgen(tmp_path):
    folder = shared("data/regenie_example")
    phenotype = {
        "path": folder / "phenotype_bin_wNA.txt",
        "column": "Y1",
        "covariates_path": folder / "covariates.txt",
        "covariates": ["V1"],
    }
    bed, *others = (
        load(tmp_path, folder / f"example.{ending}", phenotype)
        for ending in ("bed", "pgen", "bgen")
    )
    with bed_reader.open_bed(folder / "example.bed", num_threads=1) as file:
        expected = pd.DataFrame(file.read(), index=file.iid).loc[bed.genotypes.index]
    copies = bed.genotypes.map({"11": 2, "12": 1, "22": 0}.get)
    np.testing.assert_array_equal(copies, expected)
    for other in others:
        assert other.genotypes.equals(bed.genotypes)
        assert other.samples.phenotype.equals(bed.samples.phenotype)
        assert other.left_out == bed.left_out


def test_asthma_needs_no_ids_and_no_map(tmp_path):
    path = shared("data/asthma/asthma.tsv")
    loaded = load(tmp_path, path, {"column": "casecontrol"}, qc={"min_sample_call_rate": 0})
    cells = pd.read_csv(path, sep="\t").iloc[loaded.matrix.columns, 6:].fillna("")
    assert list(loaded.genotypes) == list(cells)
    assert (loaded.genotypes.to_numpy() == cells.map(sorted).map("".join).to_numpy()).all()


def alt_alleles(folder):
    texts = [gzip.decompress(path.read_bytes()).splitlines() for path in folder.glob("*.vcf.gz")]
    return sum(
        1 + it.split(b"\t", 5)[4].count(b",") for own in texts for it in own if it[:1] != b"#"
    )


def test_1000_genomes_is_read_from_its_23_files(tmp_path):
    folder = shared("data/1kg_per_chrom")
    phenotype = {"path": folder / "samples.tsv", "column": "population", "control": "CEU"}
    loaded = load(tmp_path, folder / "*.vcf.gz", phenotype)
    assert (len(loaded.samples), len(loaded.trait.group_names)) == (100, 12)
    assert loaded.variants.snp.nunique() == alt_alleles(folder)
    assert loaded.variants.chromosome.unique().tolist() == [*map(str, range(1, 23)), "X"]
    records = loaded.variants
    assert records.excluded.isna().all()
    # The pseudo-autosomal regions of GRCh37, found from the calls alone.
    x = records.query("chromosome == 'X' and excluded.isna()")
    in_par = ~x.position.between(2_699_521, 154_931_043)
    assert in_par.sum() > 10 and (x.females_only == in_par).sum() <= 2
    on_x = loaded.variants.query("females_only and excluded.isna()")
    called = (loaded.matrix.calls(on_x) != 1).any(axis=0)
    sex = pd.read_csv(folder / "samples.tsv", sep="\t", index_col="IID").sex
    assert called.tolist() == (sex[loaded.samples.index] == "female").tolist()


def test_1000_genomes_runs_to_its_report_and_accounts_for_every_record(tmp_path):
    folder = shared("data/1kg_per_chrom")
    config = {
        "genotypes": {"path": folder / "*.vcf.gz"},
        "phenotype": {"path": folder / "samples.tsv", "column": "population", "control": "CEU"},
    }
    run = run_study(tmp_path, config)
    assert run.returncode == 0, run.text
    tested, excluded = run.table("association.parquet"), run.table("excluded.tsv")
    assert len({*tested.snp, *excluded.id}) == len(tested) + len(excluded) == alt_alleles(folder)
    assert run.table("selected.tsv").snp[0] in (run.outdir / "report.html").read_text()
    assert run.table("pairs_by_group.tsv").group.nunique() == 12
    assert "differ between ancestries" in " ".join(run.text.split())


def test_1000_genomes_with_1_for_female_is_refused(tmp_path):
    folder = shared("data/1kg_per_chrom")
    sheet = pd.read_csv(folder / "samples.tsv", sep="\t")
    sheet.assign(sex=sheet.sex.map({"female": 1, "male": 2})).to_csv(tmp_path / "sheet.csv")
    phenotype = {"path": tmp_path / "sheet.csv", "column": "population"}
    with pytest.raises(InputError, match="sexes seem to be swapped"):
        load(tmp_path, folder / "*chr[2X].vcf.gz", phenotype)


def test_failing_samples_are_those_that_plink_removes(tmp_path):
    stem = shared("data/plinkqc") / "data"
    with pytest.raises(InputError, match=r"fewer than two levels.*'-9' \(200\)"):
        load(tmp_path, f"{stem}.bed")
    out = tmp_path / "plink"
    formats.run("plink1.9", "--bfile", stem, "--autosome", "--missing", "--out", out)
    missing = pd.read_csv(f"{out}.imiss", sep=r"\s+")
    missing.assign(y=np.arange(200) % 2).to_csv(tmp_path / "sheet.csv", index=False)
    phenotype = {"path": tmp_path / "sheet.csv", "column": "y"}
    loaded = load(
        tmp_path,
        f"{stem}.bed",
        phenotype,
        qc={"min_sample_call_rate": 0.997, "drop_outliers": False},
    )
    assert 0 < len(loaded.left_out) < 200
    assert set(loaded.left_out) == set(missing.IID[missing.N_MISS / missing.N_GENO > 0.003])


def expected_calls(line):
    """Two-bit codes from a VCF record's text, or None if they do not rest on a biallelic GT."""
    cells = line.split("\t")
    fields = cells[8].split(":")
    if "," in cells[4] or fields[0] != "GT":
        return None
    codes = {"0/0": 3, "0/1": 2, "1/0": 2, "1/1": 0, "0": 3, "1": 0}
    return [codes.get(cell.split(":")[0].replace("|", "/").lstrip("/"), 1) for cell in cells[9:]]


def test_each_valid_file_of_the_vcf_specification_is_read_or_has_no_samples(tmp_path):
    paths = sorted(shared("data/vcf_spec_valid").glob("*/*.vcf"))
    assert len(paths) == 51
    for number, path in enumerate(paths):
        header, *records = (line for line in path.read_text().splitlines() if line[:2] != "##")
        folder = tmp_path / str(number)
        if header.count("\t") < 9:
            with pytest.raises(InputError, match="has no samples"):
                ingest(path, folder)
            continue
        part = ingest(path, folder, GenotypeFiles(dosages=False, hard_call_certainty=0))
        records = [it for it in records for _ in it.split("\t")[4].split(",")]
        assert (part.samples, part.variants) == (header.count("\t") - 8, len(records)), path
        rows = FileRows.of_store(folder, "vcf", path, part.samples)
        calls = unpack(rows.read(np.arange(part.variants)))[:, : part.samples]
        for record, row in zip(records, calls, strict=True):
            assert expected_calls(record) in (None, row.tolist()), (path, record)

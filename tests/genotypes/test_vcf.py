import numpy as np
import pytest

from lmlpipe.errors import InputError
from lmlpipe.genotypes.file_rows import FileRows
from lmlpipe.genotypes.formats import vcf as vcf_reader
from lmlpipe.genotypes.ingest import ingest
from tests.genotypes import formats
from tests.genotypes.studies import Study, alternating, load, write_vcf

SAMPLES = "a b c d"


def read(folder, *records, **settings):
    section = {"path": write_vcf(folder / "study.vcf", SAMPLES, *records), **settings}
    return load(folder, section, alternating(folder, SAMPLES), qc={"min_sample_call_rate": 0})


def test_only_diploid_calls_are_genotypes(tmp_path):
    loaded = read(
        tmp_path,
        "1 1 half A G GT 0/. ./1 ./. 0|1",
        "1 2 mixed A G GT 0 1 . 1/1",
        "1 3 haploid A G GT 0 1 . 1",
        "1 4 polyploid A G GT 0/0/1 1/1/1/1 0/1 ./././.",
        "1 5 undeclared A G GT 0/2 0/0 0/0 0/0",
    )
    assert loaded.genotypes.to_dict("list") == {
        "half": ["", "", "", "AG"],
        "mixed": ["", "", "", "GG"],
        "haploid": ["", "", "", ""],
        "polyploid": ["", "", "AG", ""],
        "undeclared": ["", "AA", "AA", "AA"],
    }
    assert loaded.made_missing("half-missing") == 10
    assert "10 calls are half-missing, haploid or polyploid" in loaded.notes


def test_records_without_genotypes_are_excluded(tmp_path):
    loaded = read(
        tmp_path,
        "1 2 depth A G DP 1 2 3 4",
        "1 3 indel at a GT 0/1 0/0 1/1 0/0",
        "1 4 invariant A . GT 0/0 0/0 0/0 0/0",
    )
    assert loaded.snps_left_out == {"depth": "no GT, GP, DS or HDS field"}
    assert loaded.genotypes.indel.tolist() == ["AAT", "ATAT", "AA", "ATAT"]
    assert loaded.genotypes.invariant.tolist() == ["AA"] * 4


IMPUTED = (
    "1 1 dosage A G DS 0.1 0.7 1.95 .",
    "1 2 probability A G GP 0.9,0.1,0 0.3,0.4,0.3 0,0.5,0.5 .",
    "1 3 both A G GT:DS 0/0:0.02 0/1:0.6 1/1:. ./.:1",
    "1 4 phred A G GT:GP 0/0:0,30,60 0/1:20,0,20 1/1:60,30,0 0/0:0,3,9",
)


def test_uncertain_calls_are_missing_and_counted(tmp_path):
    loaded = read(tmp_path, *IMPUTED, dosages=False)
    assert loaded.genotypes.to_dict("list") == {
        "dosage": ["AA", "", "GG", ""],
        "probability": ["AA", "", "", ""],
        "both": ["AA", "", "GG", ""],
        "phred": ["AA", "AG", "GG", ""],
    }
    assert loaded.made_missing("less certain") == 5


def test_a_certainty_of_zero_takes_the_likeliest_genotype_unless_two_tie(tmp_path):
    genotypes = read(tmp_path, *IMPUTED, dosages=False, hard_call_certainty=0).genotypes
    assert genotypes.loc["b"].tolist() == ["AG"] * 4
    assert genotypes.probability["c"] == ""


@pytest.mark.parametrize(
    ("export", "name"), [(["--make-pgen"], "out.pgen"), (["--export", "bgen-1.2"], "out.bgen")]
)
def test_dosages_that_plink_converted_give_the_same_calls(tmp_path, export, name):
    study = Study.random(2, samples=40)
    study.ids = study.ids[9:]
    study.status, study.copies = study.status[9:], study.copies[:, 9:]
    vcf = formats.vcf(study, tmp_path, field="DS", calls=("0.05", "0.95", "1.95", "0.5"))["path"]
    declared = '##FORMAT=<ID=DS,Number=A,Type=Float,Description="">\n#CHROM'
    vcf.write_text(vcf.read_text().replace("#CHROM", declared))
    formats.run("plink2", "--vcf", vcf, "dosage=DS", *export, "--out", tmp_path / "out")
    loaded = load(
        tmp_path, {"path": tmp_path / name, "dosages": False}, study.write_sheet(tmp_path)
    )
    assert loaded.genotypes.equals(study.genotypes)
    assert loaded.made_missing("less certain") == (study.copies < 0).sum()


def test_a_call_with_no_reads_is_missing_unless_it_was_imputed(tmp_path):
    loaded = read(
        tmp_path,
        "1 1 called A G GT:DP 0/0:0 0/0:9 0/1:. ./.:0",
        "1 2 imputed A G GT:DP:DS 0/0:0:0 0/1:0:1 1/1:3:2 0/0:0:0",
    )
    assert loaded.genotypes.to_dict("list") == {
        "called": ["", "AA", "AG", ""],
        "imputed": ["AA", "AG", "GG", "AA"],
    }
    assert "1 calls have a depth of 0" in loaded.notes


def edited(folder, changes, *records):
    path = write_vcf(folder / "study.vcf", SAMPLES, *records)
    for old, new in changes.items():
        path.write_text(path.read_text().replace(old, new))
    return path


@pytest.mark.parametrize("name", ["study.vcf", "study.pgen"])
def test_failing_and_poorly_imputed_records_are_counted(tmp_path, name):
    marks = {"a": "PASS;GENOTYPED\tR2=0.9", "b": "LowQual\tR2=0.9", "c": ".\tAF=0.5;R2=0.1"}
    changes = {f"{snp}\tA\tG\t.\t.\t.": f"{snp}\tA\tG\t.\t{it}" for snp, it in marks.items()}
    contigs = "".join(f"##contig=<ID=scaffold{at}{'_' * 1000}>\n" for at in range(2200))
    changes["#CHROM"] = contigs + '##INFO=<ID=R2,Number=1,Type=Float,Description="">\n#CHROM'
    records = [f"1 {at} {snp} A G GT 0/0 0/1 1/1 0/1" for at, snp in enumerate(marks, 1)]
    path = edited(tmp_path, changes, *records)
    if name.endswith("pgen"):
        formats.run("plink2", "--vcf", path, "--make-pgen", "vzs", "--out", tmp_path / "study")
    section, sheet = {"path": tmp_path / name}, alternating(tmp_path, SAMPLES)
    loaded = load(tmp_path, section, sheet)
    assert loaded.snps_left_out == {"b": "failing FILTER"}
    assert "1 records have a failing FILTER" in loaded.notes
    assert "1 records have an imputation quality below 0.3" in loaded.notes
    section |= {"keep_filtered": True, "min_imputation_quality": 0.9}
    assert list(load(tmp_path, section, sheet).genotypes) == ["a", "b"]


def test_long_positions_integer_dosages_and_phred_probabilities(tmp_path):
    declared = '##FORMAT=<ID=DS,Number=1,Type=Integer,Description="">\n#CHROM'
    records = ["1 3000000000 ds A G DS 0 1 2 .", "1 5000000000 gp A G GP 0,30,60 20,0,20 60,30,0 ."]
    path = edited(tmp_path, {"#CHROM": declared}, *records)
    loaded = load(tmp_path, path, alternating(tmp_path, SAMPLES), qc={"min_sample_call_rate": 0})
    assert loaded.variants.position.tolist() == [3_000_000_000, 5_000_000_000]
    assert loaded.genotypes.ds.tolist() == loaded.genotypes.gp.tolist() == ["AA", "AG", "GG", ""]


def test_a_leading_phase_mark_is_read_or_named(tmp_path):
    path = edited(tmp_path, {"v4.2": "v4.4"}, "1 1 rs1 A G GT |0|0 /0/1 |1|1 0/1")
    try:
        loaded = load(tmp_path, path, alternating(tmp_path, SAMPLES))
    except InputError as error:
        assert "VCF 4.4" in str(error)
    else:
        assert loaded.genotypes.rs1.tolist() == ["AA", "AG", "GG", "AG"]


def test_under_plinks_chromosome_set_23_is_an_autosome(tmp_path):
    changes = {"#CHROM": "##chrSet=<autosomePairCt=29,X,Y,XY,M>\n#CHROM"}
    path = edited(tmp_path, changes, "23 1 rs1 A G GT 0/0 0/1 1/1 0/1")
    assert list(load(tmp_path, path, alternating(tmp_path, SAMPLES)).genotypes) == ["rs1"]


def test_a_bgen_of_partly_phased_calls_keeps_its_heterozygotes(tmp_path):
    path = write_vcf(tmp_path / "study.vcf", SAMPLES, "1 1 rs1 A G GT 0|1 0/1 1/1 0|0")
    formats.run("plink2", "--vcf", path, "--export", "bgen-1.2", "--out", tmp_path / "out")
    loaded = load(tmp_path, tmp_path / "out.bgen", alternating(tmp_path, SAMPLES))
    assert loaded.genotypes.rs1.tolist() == ["AG", "AG", "GG", "AA"]


def test_a_file_cut_between_two_compressed_blocks_is_refused(tmp_path):
    study = Study.random(1)
    path = formats.vcf_bgzip(study, tmp_path)["path"]
    path.write_bytes(path.read_bytes()[:-28])
    with pytest.raises(InputError, match=r"study\.vcf\.gz is truncated"):
        load(tmp_path, path, study.write_sheet(tmp_path))


def test_a_closing_blank_line_is_passed_over(tmp_path):
    path = write_vcf(tmp_path / "study.vcf", "a b", "1 1 rs1 A G GT 0/0 0/1")
    path.write_text(path.read_text() + "\n\n \n")
    assert load(tmp_path, path, alternating(tmp_path, "a b")).variants.snp.tolist() == ["rs1"]


@pytest.mark.parametrize("seed", range(3))
def test_plain_lines_are_read_as_htslib_reads_them(tmp_path, monkeypatch, seed):
    random = np.random.default_rng(seed)
    calls = ["0/0", "0|1", "1/0", "1|1", "./.", "0/.", ".|1", "0/2", "1", "0/0/1", "0/10", "."]
    shares = np.array([20] * 8 + [1] * 4) / 164
    records = [
        f"1 {at} {random.choice(['.', 'rs1'])} a {random.choice(['G', '.', 'G,T', '<DEL>'])} GT "
        + " ".join(random.choice(calls, 4, p=shares if at > 5 else np.arange(12) == 1))
        for at in range(200)
    ]
    path = edited(tmp_path, {"G\t.\t.\t.": "G\t9\tq10\tAF=1;R2=0.5"}, *records)
    monkeypatch.setattr(vcf_reader, "BYTES_AT_ONCE", 100)
    ours = ingest(path, tmp_path / "ours")
    monkeypatch.setattr(vcf_reader, "plain_block", lambda *_: None)
    assert ours == ingest(path, tmp_path / "htslib")
    files = [FileRows.of_store(tmp_path / name, "vcf", path, 4) for name in ("ours", "htslib")]
    every = np.arange(ours.variants)
    for look in (
        FileRows.read,
        FileRows.haploid_marks,
        lambda it, rows: it.phases(rows, every[:4]),
    ):
        assert (look(files[0], every) == look(files[1], every)).all()
    assert (
        len({(tmp_path / it / "variants.parquet").read_bytes() for it in ("ours", "htslib")}) == 1
    )


@pytest.mark.parametrize("at_once", [1, 1000])
def test_a_last_record_cut_before_its_last_call_is_refused(tmp_path, monkeypatch, at_once):
    monkeypatch.setattr(vcf_reader, "BYTES_AT_ONCE", at_once)
    path = write_vcf(tmp_path / "study.vcf", "a b", "1 1 rs1 A G GT 0/0 0/1")
    whole, last = path.read_text(), "1\t2\trs2\tA\tG\t.\t.\t.\tGT\t0/0\t"
    for length in range(1, len(last) + 1):
        path.write_text(whole + last[:length])
        with pytest.raises(InputError, match=r"study\.vcf is truncated or malformed after 1:1"):
            ingest(path, tmp_path / str(length))


def test_duplicate_samples_are_named(tmp_path):
    path = write_vcf(tmp_path / "study.vcf", "a b a", "1 1 . A G GT 0/0 0/1 1/1")
    with pytest.raises(InputError, match="duplicate sample IDs: 'a'"):
        load(tmp_path, path, alternating(tmp_path, "a b"))


def test_a_file_with_no_records_is_refused(tmp_path):
    with pytest.raises(InputError, match="has no variants"):
        read(tmp_path)


def test_a_vcf_needs_a_sample_sheet(tmp_path):
    path = write_vcf(tmp_path / "study.vcf", "a b", "1 1 . A G GT 0/0 0/1")
    with pytest.raises(InputError, match=r"holds no phenotype.*phenotype\.path"):
        load(tmp_path, path, {"column": "status"})

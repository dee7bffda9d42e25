import pytest

from lmlpipe.errors import InputError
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
    assert loaded.facts.calls_not_diploid == 10
    assert "10 calls are half-missing, haploid or polyploid" in loaded.notes


def test_multi_allelic_sites_and_records_without_genotypes_are_excluded(tmp_path):
    loaded = read(
        tmp_path,
        "1 1 three A G,T GT 1/2 0/1 0/0 2/2",
        "1 2 depth A G DP 1 2 3 4",
        "1 3 indel at a GT 0/1 0/0 1/1 0/0",
        "1 4 invariant A . GT 0/0 0/0 0/0 0/0",
    )
    assert loaded.snps_left_out == {
        "three": "multi-allelic: a third allele",
        "depth": "no GT, GP or DS field",
    }
    assert loaded.genotypes.indel.tolist() == ["AAT", "ATAT", "AA", "ATAT"]
    assert loaded.genotypes.invariant.tolist() == ["AA"] * 4


IMPUTED = (
    "1 1 dosage A G DS 0.1 0.7 1.95 .",
    "1 2 probability A G GP 0.9,0.1,0 0.3,0.4,0.3 0,0.5,0.5 .",
    "1 3 both A G GT:DS 0/0:0.02 0/1:0.6 1/1:. ./.:1",
    "1 4 phred A G GT:GP 0/0:0,30,60 0/1:20,0,20 1/1:60,30,0 0/0:0,3,9",
)


def test_uncertain_calls_are_missing_and_counted(tmp_path):
    loaded = read(tmp_path, *IMPUTED)
    assert loaded.genotypes.to_dict("list") == {
        "dosage": ["AA", "", "GG", ""],
        "probability": ["AA", "", "", ""],
        "both": ["AA", "", "GG", ""],
        "phred": ["AA", "AG", "GG", "AA"],
    }
    assert loaded.facts.calls_uncertain == 4


def test_a_certainty_of_zero_takes_the_likeliest_genotype_unless_two_tie(tmp_path):
    genotypes = read(tmp_path, *IMPUTED, hard_call_certainty=0).genotypes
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
    loaded = load(tmp_path, tmp_path / name, study.write_sheet(tmp_path))
    assert loaded.genotypes.equals(study.genotypes)
    assert loaded.facts.calls_uncertain == (study.copies < 0).sum()


@pytest.mark.parametrize(
    ("export", "name"), [(["--make-pgen"], "out.pgen"), (["--make-pgen", "vzs"], "out.pgen")]
)
def test_multi_allelic_sites_of_a_pgen_are_excluded(tmp_path, export, name):
    records = ["1 1 three A G,T GT 1/2 0/1 0/0 2/2", "1 2 two A G GT 1/1 0/1 0/0 ./."]
    vcf = write_vcf(tmp_path / "study.vcf", SAMPLES, *records)
    formats.run("plink2", "--vcf", vcf, *export, "--out", tmp_path / "out")
    loaded = load(tmp_path, tmp_path / name, alternating(tmp_path, SAMPLES))
    assert loaded.snps_left_out == {"three": "multi-allelic: a third allele"}
    assert loaded.genotypes.two.tolist() == ["GG", "AG", "AA"]


def test_a_file_cut_between_two_compressed_blocks_is_refused(tmp_path):
    study = Study.random(1)
    path = formats.vcf_bgzip(study, tmp_path)["path"]
    path.write_bytes(path.read_bytes()[:-28])
    with pytest.raises(InputError, match=r"study\.vcf\.gz is truncated"):
        load(tmp_path, path, study.write_sheet(tmp_path))


def test_a_closing_blank_line_is_passed_over(tmp_path):
    path = write_vcf(tmp_path / "study.vcf", "a b", "1 1 rs1 A G GT 0/0 0/1")
    path.write_text(path.read_text() + "\n")
    assert load(tmp_path, path, alternating(tmp_path, "a b")).variants.snp.tolist() == ["rs1"]


def test_a_last_record_cut_before_its_last_call_is_refused(tmp_path):
    path = write_vcf(tmp_path / "study.vcf", "a b", "1 1 rs1 A G GT 0/0 0/1")
    whole, last = path.read_text(), "1\t2\trs2\tA\tG\t.\t.\t.\tGT\t0/0\t"
    for length in range(1, len(last) + 1):
        path.write_text(whole + last[:length])
        with pytest.raises(InputError, match="truncated or malformed after 1:1"):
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

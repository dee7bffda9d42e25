import pandas as pd
import pytest

from lmlpipe.errors import InputError
from lmlpipe.genotypes.matrix import Genotypes
from tests.genotypes import formats
from tests.genotypes.studies import Study, alternating, load, write

STATUS = {"column": "status", "control": 0}
NO_QC = {"min_sample_call_rate": 0}


def one_snp(folder, cells):
    rows = [f"s{at:02} {at % 2} {cell}" for at, cell in enumerate(cells)]
    return load(folder, write(folder / "study.tsv", "id status rs1", *rows), STATUS, qc=NO_QC)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["AG", "GA", "A/G", "A~G", "A|G", "ag", "A:G", "R"], ["AG"] * 8),
        (["TT", "NA", "NN", "--", "00", "0", "", "./.", "Undetermined"], ["TT"] + [""] * 8),
        (["0", "1", "2", "2.0", "NA", "-9"], ["AA", "AB", "BB", "BB", "", ""]),
        (["0.05", "1,1", "1.5", "2", "1e-5"], ["AA", "AB", "BB", "BB", "AA"]),
        (["0/0", "0|1", "1/1", "./."], ["00", "01", "11", ""]),
        (["1/1", "1/2", "2/2", "0/0"], ["11", "12", "22", ""]),
        (["11", "12", "22", "0"], ["11", "12", "22", ""]),
        (["A:A", "A:-", "-:-", "Uncallable", "NTC", "XX", "//"], ["AA", "-A", "--"] + [""] * 4),
        (["A", "+", "0", "N"], ["AA", "++", "+A", ""]),
        (["A", "H", "B", "-"], ["AA", "AB", "BB", ""]),
        (["AT/A", "A/A", "AT/AT"], ["AAT", "AA", "ATAT"]),
        (["A", "R", "G", "N"], ["AA", "AG", "GG", ""]),
        (["A", "AG", "G", "NN"], ["AA", "AG", "GG", ""]),
        (["1/1", "1/2", "2/2", "0/1"], ["11", "12", "22", ""]),
        (["AA", "AG", "A", "G0", "N/A"], ["AA", "AG", "", "", ""]),
    ],
)
def test_spellings_of_genotypes(tmp_path, cells, expected):
    assert one_snp(tmp_path, cells).genotypes.rs1.tolist() == expected


@pytest.mark.parametrize(
    ("cells", "reason", "cell"),
    [
        (["AA", "AG", "GT", "GG"], "multi-allelic: a third allele", "GT"),
        (["AA", "GG", "het", "het"], "a cell is not a genotype: 'het'", "het"),
        (["AA", "AG", "oops"], None, "oops"),
        (["AA", "AG", "2"], None, "2"),
        (["0", "1", "2", "1", "x2"], None, "x2"),
    ],
)
def test_an_odd_cell_is_shown(tmp_path, cells, reason, cell):
    loaded = one_snp(tmp_path, cells)
    assert loaded.snps_left_out.get("rs1") == reason
    assert repr(cell) in loaded.notes


def test_other_columns_beside_letter_genotypes_need_no_ids_and_no_map(tmp_path):
    path = write(
        tmp_path / "study.tsv",
        "country sex q1 status rs9 empty1 APOE rs2 bmi",
        "US M 1 0 AA NA CT GG 20.5",
        "US F 2 1 AG NA CC GG 31.25",
    )
    loaded = load(tmp_path, path, STATUS)
    assert loaded.variants.snp.tolist() == ["rs9", "empty1", "APOE", "rs2"]
    assert loaded.variants.position.tolist() == [1, 2, 3, 4]
    assert not loaded.matrix.mapped
    name, levels = loaded.dataset.sheets.variable("BMI", [25])
    assert (name, list(levels)) == ("bmi", ["<=25", ">25"])
    with pytest.raises(InputError, match="no column 'height'"):
        loaded.dataset.sheets.variable("height")


def test_codes_beside_counts_are_not_taken_for_snps(tmp_path):
    path = write(
        tmp_path / "study.tsv",
        "id smoker rs1 status PC1 APOE rs2 sex",
        "1 0 0 0 0.1 1 2 1",
        "2 1 1 1 0.2 2 1 2",
    )
    loaded = load(tmp_path, path, STATUS | {"covariates": ["pc1"]})
    assert loaded.variants.snp.tolist() == ["rs1", "APOE", "rs2"]
    assert "Not read as SNPs in study.tsv: 'smoker'" in loaded.notes


def test_a_column_that_may_be_a_code_or_a_snp_is_refused_until_a_map_settles_it(tmp_path):
    rows = ["0 0 0 1 2 0 0 1 0", "1 1 1 0 1 1 0 0 1", "1 0 0 1 0 2 1 1 2"]
    path = write(tmp_path / "study.tsv", "status t2d rs1 rs2 rs3 rs4 rs5 rs6 APOE4", *rows)
    with pytest.raises(InputError, match=r"whether 't2d' in .* is a SNP.*genotypes\.map"):
        load(tmp_path, path, STATUS)
    assert len(load(tmp_path, path, STATUS | {"covariates": ["t2d"]}).variants) == 7
    snp_map = write(tmp_path / "map.tsv", "snp chr pos", "rs1 1 5")
    assert list(load(tmp_path, {"path": path, "map": snp_map}, STATUS).genotypes) == ["rs1"]


def test_a_closing_total_is_no_sample_and_costs_no_snp(tmp_path):
    rows = ["id status rs1 rs2", "a 0 2 1", "b 1 1 0", "c 1 2 1"]
    clean = load(tmp_path, write(tmp_path / "clean.tsv", *rows), STATUS)
    totalled = load(tmp_path, write(tmp_path / "totalled.tsv", *rows, "Total 2 5 2"), STATUS)
    assert totalled.genotypes.shape == (3, 2)
    assert totalled.genotypes.equals(clean.genotypes)
    assert totalled.phenotype == clean.phenotype


def test_parquet_columns_of_any_type(tmp_path):
    frame = pd.DataFrame(
        {
            "status": [False, True, True],
            "rs1": [0.0, None, 2.0],
            "rs2": pd.Categorical(["1", "2", None]),
            "rs3": [None] * 3,
            "rs4": pd.array([1, 1, 0], dtype="int8"),
        }
    )
    frame.to_parquet(tmp_path / "study.parquet", row_group_size=2)
    loaded = load(tmp_path, tmp_path / "study.parquet", {"column": "status"}, qc=NO_QC)
    assert loaded.samples.phenotype.tolist() == [0, 1, 1]
    assert loaded.genotypes.to_dict("list") == {
        "rs1": ["AA", "", "BB"],
        "rs2": ["AB", "BB", ""],
        "rs3": ["", "", ""],
        "rs4": ["AB", "AB", "AA"],
    }


def test_the_map_places_the_snps_and_accounts_for_those_it_lacks(tmp_path):
    path = write(tmp_path / "study.tsv", "status rs1 RS2 rs3 rs4", "0 AA CC GG TT", "1 AG CT GT TT")
    rows = ["chr2 rs1 1,500,000", "chr1 rs2 700", "NA rs3 NA", "chr1 unused 5"]
    snp_map = write(tmp_path / "map.tsv", "Chr SNP BP", *rows)
    loaded = load(tmp_path, {"path": path, "map": snp_map}, STATUS)
    assert list(loaded.genotypes) == ["rs2", "rs1"]
    assert loaded.variants.position.tolist()[-2:] == [700, 1_500_000]
    assert loaded.snps_left_out == dict.fromkeys(["rs3", "rs4"], "no place in the map")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (["rs1 1 5", "rs1 1 6"], "gives 'rs1' two different places"),
        (["rs8 1 5"], r"No SNP of .*'rs8'.* is a column of"),
        (["rs1 1 50000.5"], "line 2: '50000.5' in column 'position' must be a whole number"),
    ],
)
def test_faults_of_a_map(tmp_path, rows, cause):
    path = write(tmp_path / "study.tsv", "status rs1", "0 AA", "1 AG")
    snp_map = write(tmp_path / "map.tsv", "snp chromosome position", *rows)
    with pytest.raises(InputError, match=cause):
        load(tmp_path, {"path": path, "map": snp_map}, STATUS)


def test_plinks_additive_recoding_is_a_table(tmp_path):
    study = Study.random(4)
    section = formats.table(study, tmp_path)
    formats.bed(study, tmp_path)
    stem = tmp_path / "study"
    formats.run("plink1.9", "--bfile", stem, "--recode", "A", "--out", stem)
    section["path"] = tmp_path / "study.raw"
    assert load(tmp_path, section, study.write_sheet(tmp_path)).genotypes.equals(study.genotypes)


@pytest.mark.parametrize(
    ("name", "lines", "others"),
    [
        ("map.tsv", ["snp chromosome position", "rs1 1 5", "rs2 1 9"], ["N", "N"]),
        ("map.bim", ["1 rs1 0 5 A G", "1 rs2 0 9 C T"], ["A", "T"]),
        (None, [], ["N", "N"]),
    ],
)
def test_the_counted_allele_of_a_raw_file_keeps_its_name(tmp_path, name, lines, others):
    rows = (f"f {at} 0 0 1 -9 {at % 3} {at // 2}" for at in range(6))
    path = write(tmp_path / "study.raw", "FID IID PAT MAT SEX PHENOTYPE rs1_G rs2_C", *rows)
    genotypes = Genotypes.open(path, map=name and write(tmp_path / name, *lines))
    assert genotypes.variants["allele1"].to_pylist() == ["G", "C"]
    assert genotypes.variants["allele2"].to_pylist() == others
    assert genotypes.to_array()[:, 0].tolist() == [0, 1, 2] * 2


def test_a_table_with_no_ids_cannot_be_joined_to_a_sheet(tmp_path):
    path = write(tmp_path / "study.tsv", "rs1 rs2", "AA CC", "AG CT")
    with pytest.raises(InputError, match="no column of sample IDs"):
        load(tmp_path, path, alternating(tmp_path, "1 2"))


def test_a_table_with_no_genotypes_is_refused(tmp_path):
    with pytest.raises(InputError, match="no column of genotypes"):
        load(tmp_path, write(tmp_path / "study.tsv", "status age", "0 51", "1 62"), STATUS)


def test_hapmap_deletions_and_third_alleles(tmp_path):
    header = "rs# alleles chrom pos strand assembly# center protLSID assayLSID panelLSID QCcode"
    blank = "+ NA NA NA NA NA NA"
    path = write(
        tmp_path / "study.hmp.txt",
        f"{header} a b c d",
        f"one +/- 1 1 {blank} + - 0 N",
        f"two A/- 1 2 {blank} AA -- A- NN",
        f"gap A/C 1 3 {blank} AA -- AC CC",
        f"three A/C/G 1 4 {blank} AA AC CC NN",
    )
    loaded = load(tmp_path, path, alternating(tmp_path, "a b c d"), qc=NO_QC)
    assert loaded.genotypes.to_dict("list") == {
        "one": ["++", "--", "+-", ""],
        "two": ["AA", "--", "-A", ""],
        "gap": ["AA", "", "AC", "CC"],
    }
    assert list(loaded.snps_left_out) == ["three"]


def test_a_multi_allelic_site_does_not_change_how_vcf_cells_are_read(tmp_path):
    rows = ["a 0 0/0 0/1", "b 1 0/1 2/2", "c 1 1/1 0/1"]
    loaded = load(tmp_path, write(tmp_path / "study.tsv", "id status rs1 rs2", *rows), STATUS)
    assert loaded.genotypes.rs1.tolist() == ["00", "01", "11"]
    assert "third allele" in loaded.snps_left_out["rs2"]

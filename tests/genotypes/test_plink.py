import numpy as np
import pytest

from lmlpipe.errors import InputError
from lmlpipe.genotypes.packing import pack, unpack
from tests.genotypes import formats
from tests.genotypes.studies import Study, load, write

STUDY = Study.random(3, samples=12, snps=4)


def with_fam(folder, phenotypes, **settings):
    path = formats.bed(STUDY, folder)["path"]
    values = np.resize(phenotypes.split(), 12)
    write(folder / "study.fam", *(f"f s{at:02} 0 0 0 {value}" for at, value in enumerate(values)))
    return load(folder, path, settings)


@pytest.mark.parametrize("samples", range(1, 10))
def test_packing_follows_the_bed_layout(samples):
    codes = np.random.default_rng(samples).integers(0, 4, (5, samples), dtype=np.uint8)
    expected = [sum(int(code) << 2 * at for at, code in enumerate(row)) for row in codes]
    assert [int.from_bytes(row.tobytes(), "little") for row in pack(codes)] == expected
    assert (unpack(pack(codes))[:, :samples] == codes).all()


def test_a_bed_is_read_in_place(tmp_path):
    loaded = with_fam(tmp_path, "1 2")
    assert loaded.matrix.parts[0].source == tmp_path / "study.bed"
    assert list(tmp_path.rglob("*.bed")) == [tmp_path / "study.bed"]


def test_a_fam_phenotype_follows_plink(tmp_path):
    loaded = with_fam(tmp_path, "2 1 0 -9 NA 1")
    assert loaded.trait.phenotype.levels == ["1", "2"]
    assert loaded.trait.phenotype.counts() == [4, 2]
    assert list(loaded.left_out.values()) == ["missing phenotype"] * 6


@pytest.mark.parametrize("settings", [{}, {"control": 0}, {"type": "categorical"}])
def test_a_fam_phenotype_of_0_and_1_is_refused(tmp_path, settings):
    with pytest.raises(InputError, match=r"study\.fam.* holds only 0 and 1"):
        with_fam(tmp_path, "0 1 -9", **settings)


def test_zero_is_a_value_of_a_quantitative_fam_phenotype_but_no_stage(tmp_path):
    assert list(with_fam(tmp_path, "0 1.5 -9").phenotype.values()) == [0, 1.5] * 4
    stages = with_fam(tmp_path, "0 1 2 3", type="categorical")
    assert stages.trait.phenotype.levels == ["1", "2", "3"]


def test_a_psam_column_follows_plink(tmp_path):
    path = formats.pgen(STUDY, tmp_path)["path"]
    rows = [f"{name} NA {at % 3} {at % 2}" for at, name in enumerate(STUDY.ids)]
    write(tmp_path / "study.psam", "#IID SEX disease binary", *rows)
    assert load(tmp_path, path, {"column": "disease"}).trait.phenotype.counts() == [4, 4]
    with pytest.raises(InputError, match="holds only 0 and 1"):
        load(tmp_path, path, {"column": "binary"})
    with pytest.raises(InputError, match=r"Set phenotype\.column"):
        load(tmp_path, path)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\t", " "),
        lambda text: " " + text.replace("\t", " \t ").replace("\n", " \n  "),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\n\n"),
        lambda text: text.rstrip().replace("\t1000\t", "\t1e+03\t"),
    ],
)
def test_the_spacing_of_bim_and_fam_does_not_matter(tmp_path, change):
    section = formats.bed(STUDY, tmp_path)
    for path in (tmp_path / "study.bim", tmp_path / "study.fam"):
        path.write_bytes(change(path.read_text()).encode())
    loaded = load(tmp_path, section, STUDY.write_sheet(tmp_path))
    assert loaded.genotypes.equals(STUDY.genotypes)
    assert loaded.variants.position.tolist() == [1000, 2000, 3000, 4000]


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("study.bim", lambda lines: lines[:-1], "3 variants of study.bim"),
        ("study.bim", lambda lines: lines + lines[:1], "5 variants of study.bim"),
        ("study.bim", lambda lines: [*lines[:-1], "1\trs"], "study.bim is truncated"),
        ("study.bim", lambda lines: [], "study.bim"),
        ("study.fam", lambda lines: lines[:-4], "8 samples of study.fam"),
        ("study.fam", lambda lines: [*lines[:-1], "f x 0"], "study.fam, line 12"),
    ],
)
def test_companions_of_the_wrong_length_are_named(tmp_path, name, change, cause):
    section = formats.bed(STUDY, tmp_path)
    (tmp_path / name).write_text("\n".join(change((tmp_path / name).read_text().splitlines())))
    with pytest.raises(InputError, match=cause):
        load(tmp_path, section, STUDY.write_sheet(tmp_path))


@pytest.mark.parametrize(("lines", "cause"), [(17, "more"), (19, "fewer"), (20, "fewer")])
def test_a_fam_that_is_a_line_or_two_out_is_refused(tmp_path, lines, cause):
    path = formats.bed(Study.random(5, samples=18, snps=200), tmp_path)["path"]
    write(tmp_path / "study.fam", *(f"f s{at} 0 0 0 {1 + at % 2}" for at in range(lines)))
    with pytest.raises(InputError, match=rf"study\.fam has the wrong length.* {cause} samples"):
        load(tmp_path, path)


def test_a_ped_takes_any_alleles_and_its_own_phenotype(tmp_path):
    write(tmp_path / "study.map", "1 indel 10", "1 digits 20", "1 three 30", "1 off -40")
    path = write(
        tmp_path / "study.ped",
        "f a 0 0 1 1 TA - 1 2 A C A A",
        "f b 0 0 2 2 - - 2 0 A G A C",
    )
    loaded = load(tmp_path, path)
    assert loaded.genotypes.to_dict("list") == {"indel": ["-TA", "--"], "digits": ["12", ""]}
    assert "third allele" in loaded.snps_left_out["three"]
    assert "negative position" in loaded.snps_left_out["off"]
    assert loaded.phenotype == {"a": "1", "b": "2"}
    assert loaded.made_missing("half-missing") == 1


def test_comments_may_open_a_ped_and_its_map(tmp_path):
    write(tmp_path / "study.map", "# build 38", "#chr snp bp", "1 rs1 10")
    path = write(tmp_path / "study.ped", "# exported", "f a 0 0 1 1 A A", "f b 0 0 2 2 A G")
    assert load(tmp_path, path).genotypes.rs1.tolist() == ["AA", "AG"]


def test_a_psam_with_several_columns(tmp_path):
    path = formats.pgen(STUDY, tmp_path)["path"]
    centres = np.resize(["north", "south", "NONE"], 12)
    rows = [f"s{at} {at}.5 {1 + at % 2} {centre}" for at, centre in enumerate(centres)]
    write(tmp_path / "study.psam", "#IID age disease centre", *rows)
    loaded = load(tmp_path, path, {"column": "disease", "covariates": ["centre"]})
    assert list(loaded.left_out.values()) == ["missing covariate centre"] * 4
    with pytest.raises(InputError, match="has no column 'phenotype'"):
        load(tmp_path, path, {"column": "phenotype"})


def test_the_sample_file_of_a_bgen(tmp_path):
    section, phenotype = formats.bgen(STUDY, tmp_path), STUDY.write_sheet(tmp_path)
    rows = [f"f {name} 0" for name in STUDY.ids]
    write(tmp_path / "study.sample", "FID IID missing", "0 0 0", *rows)
    assert load(tmp_path, section, phenotype).genotypes.equals(STUDY.genotypes)
    write(tmp_path / "study.sample", "ID_1 ID_2 missing", "0 0 0", *rows[:-1], "f x")
    with pytest.raises(InputError, match=r"study\.sample, line 14, has 2 cells"):
        load(tmp_path, section, phenotype)


def test_numbers_read_as_sex_chromosomes_are_noted(tmp_path):
    write(tmp_path / "study.map", "1 rs1 10", "24 rs2 10", "X rs3 10")
    path = write(tmp_path / "study.ped", "f a 0 0 1 1 AA AA AA", "f b 0 0 2 2 AG AG AG")
    assert "read as PLINK's codes: 24 as Y." in load(tmp_path, path).notes
    assert "PLINK's codes" not in load(tmp_path, {"path": path, "autosomes": 26}).notes


def test_a_five_column_bim_and_a_fam_with_parents_and_further_phenotypes(tmp_path):
    path = formats.bed(STUDY, tmp_path)["path"]
    sites = STUDY.snps[["chromosome", "snp", "position", "alt", "ref"]]
    sites.to_csv(tmp_path / "study.bim", sep=" ", header=False, index=False)
    write(tmp_path / "study.fam", *(f"f s{at:02} p 0 0 {1 + at % 2} {at}.5" for at in range(12)))
    loaded = load(tmp_path, path)
    assert loaded.trait.phenotype.counts() == [6, 6]
    assert loaded.variants.position.tolist() == [1000, 2000, 3000, 4000]
    assert set(loaded.dataset.sheets.column("PAT").cells) == {"p"}
    assert load(tmp_path, path, {"column": "PHENO2"}).phenotype["s03"] == 3.5


def test_a_first_id_that_looks_like_a_comment(tmp_path):
    path = formats.bed(STUDY, tmp_path)["path"]
    lines = (f"#{at} s{at:02} 0 0 0 {1 + at % 2}" for at in range(12))
    write(tmp_path / "study.fam", "# typed in two batches", *lines)
    assert load(tmp_path, path, {}).trait.phenotype.counts() == [6, 6]

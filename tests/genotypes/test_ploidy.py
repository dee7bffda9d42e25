"""Haploid calls, and chromosomes that males carry once."""

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed

from lmlpipe.errors import InputError
from tests.genotypes import formats
from tests.genotypes.studies import alternating, load, write_vcf

IDS = " ".join(f"s{number:03}" for number in range(120))
MALE = np.arange(120) % 3 > 0
RANDOM = np.random.default_rng(1)
DIPLOID = RANDOM.binomial(2, 0.4, (8, 120))
X = np.where(MALE, 2 * RANDOM.binomial(1, 0.4, (8, 120)), DIPLOID[::-1])
GT = ("0/0", "0/1", "1/1")
FIELDS = {
    "GT": (GT, ("0", "", "1")),
    "DS": (("0", "1", "2"), ("0", "", "1")),
    "GT:DS": (("0/0:0", "0/1:1", "1/1:2"), ("0:0.02", "", "1:0.98")),
    "GP": (("1,0,0", "0,1,0", "0,0,1"), ("1,0", "", "0,1")),
    "DS:HDS": (("0:0,0", "1:0,1", "2:1,1"), ("0:0", "", "1:1")),
}


def records(chromosome, copies, haploid=False, field="GT", start=1):
    two, one = map(np.array, FIELDS[field])
    return [
        f"{chromosome} {at} on{chromosome}_{at} A G {field} " + " ".join(row)
        for at, row in enumerate(np.where(haploid, one[copies], two[copies]), start)
    ]


def read(folder, genotypes):
    if isinstance(genotypes, list):
        genotypes = write_vcf(folder / "study.vcf", IDS, *genotypes)
    sheet = alternating(folder, IDS, sex=np.where(MALE, "M", "F"))
    return load(folder, genotypes, sheet, qc={"min_sample_call_rate": 0})


@pytest.mark.parametrize("field", FIELDS)
def test_a_males_haploid_call_on_x_is_the_homozygote(tmp_path, field):
    loaded = read(tmp_path, records("1", DIPLOID, field=field) + records("X", X, MALE, field))
    assert np.array_equal(loaded.matrix.to_array().T, np.r_[DIPLOID, X])
    assert loaded.made_missing("half-missing") == 0


@pytest.mark.parametrize("name", ["out.pgen", "out.bgen", "out.ped"])
def test_plinks_files_keep_the_males(tmp_path, name):
    vcf = write_vcf(tmp_path / "a.vcf", IDS, *records("X", X, MALE, start=5_000_000))
    sexes = pd.DataFrame({"#IID": IDS.split(), "SEX": 2 - MALE})
    sexes.to_csv(tmp_path / "sex.txt", sep="\t", index=False)
    export = {"pgen": ["--make-pgen"], "bgen": ["--export", "bgen-1.2"], "ped": ["--export", "ped"]}
    options = ["--update-sex", tmp_path / "sex.txt", *export[name[4:]], "--out", tmp_path / "out"]
    formats.run("plink2", "--vcf", vcf, *options)
    loaded = read(tmp_path, tmp_path / name)
    counts_g = (loaded.variants.allele1 == "G").to_numpy()[:, None]
    assert np.array_equal(loaded.matrix.to_array().T, np.where(counts_g, X, 2 - X))


@pytest.mark.parametrize(
    ("two", "one"), [(("AA", "AG", "GG"), ("A", "", "G")), ("012", "0 1"), ("012", "0 2")]
)
def test_tables_keep_the_males(tmp_path, two, one):
    cells = np.where(MALE, np.array([*one])[X], np.array([*two])[X])
    frame = pd.DataFrame(cells, columns=IDS.split())
    frame.assign(chr="X", pos=range(1, 9)).rename_axis("snp").to_csv(tmp_path / "study.csv")
    assert np.array_equal(read(tmp_path, tmp_path / "study.csv").matrix.to_array().T, X)


def test_haploid_calls_of_females_and_on_autosomes_are_missing(tmp_path):
    copies, single = X[:2] // 2 * 2, np.arange(120) < 6
    loaded = read(
        tmp_path,
        records("1", DIPLOID) + records("2", copies, single) + records("X", copies, single),
    )
    found = loaded.matrix.to_array().T[8:]
    assert np.array_equal(found[:2], np.where(single, -1, copies))
    assert np.array_equal(found[2:], np.where(single & ~MALE, -1, copies))
    assert loaded.made_missing("half-missing") == 2 * 6 + 2 * 2
    assert "4 calls of recorded females on X are haploid" in loaded.notes


@pytest.mark.parametrize("field", FIELDS)
def test_a_file_of_only_haploid_calls_is_refused(tmp_path, field):
    with pytest.raises(InputError, match=r"study\.vcf holds only haploid calls"):
        read(tmp_path, records("1", np.tile(DIPLOID // 2 * 2, (4, 1)) | X[0] // 2 * 2, True, field))


def test_the_ends_of_x_where_males_are_diploid_are_pseudo_autosomal(tmp_path):
    loaded = read(tmp_path, records("X", np.r_[DIPLOID[:3], X, DIPLOID[3:5]]))
    assert loaded.variants.females_only.tolist() == [False] * 3 + [True] * 8 + [False] * 2


def test_a_chromosome_on_which_males_are_never_heterozygous_is_x(tmp_path):
    loaded = read(tmp_path, records("19", DIPLOID) + records("20", X[:3]))
    assert loaded.variants.females_only.tolist() == [False] * 8 + [True] * 3
    assert "chromosome '20', which is analysed as X" in loaded.notes


def test_inbred_lines_have_no_sex_chromosome(tmp_path):
    loaded = read(tmp_path, records("19", DIPLOID // 2 * 2) + records("20", X // 2 * 2))
    assert not loaded.variants.females_only.any() and not loaded.snps_left_out


def test_a_recorded_female_who_is_haploid_all_along_x_keeps_the_calls_that_show_it(tmp_path):
    single = MALE | (np.arange(120) == 0)
    copies = np.tile(np.where(single, X // 2 * 2, X), (4, 1))
    loaded = read(tmp_path, records("1", DIPLOID) + records("X", copies, single))
    assert np.array_equal(loaded.matrix.to_array().T[8:], copies)
    assert "32 calls of recorded females on X are haploid" in loaded.notes


@pytest.mark.parametrize("truly_male", [np.ones(120, bool), MALE])
def test_a_fam_of_only_ones_is_of_males_unless_x_shows_otherwise(tmp_path, truly_male):
    random = np.random.default_rng(2)
    draws = random.binomial(1, 0.4, (2, 120, 40))
    bim = {"chromosome": ["1"] * 4 + ["X"] * 36, "sex": np.ones(120, int)}
    to_bed(
        tmp_path / "g.bed",
        np.where(truly_male[:, None], 2 * draws[0], draws.sum(axis=0)) * 1.0,
        bim | {"iid": IDS.split()},
    )
    loaded = load(tmp_path, tmp_path / "g.bed", alternating(tmp_path, IDS))
    assert np.array_equal(loaded.matrix.males, truly_male)


def wide(seed, single, snps=60):
    """Copies at many SNPs, which the `single` samples carry once."""
    draws = np.random.default_rng(seed).binomial(1, 0.4, (2, snps, 120))
    return np.where(single, 2 * draws[0], draws.sum(axis=0))


def without_sexes(folder, lines):
    return load(folder, write_vcf(folder / "study.vcf", IDS, *lines), alternating(folder, IDS))


@pytest.mark.parametrize("field", ["GT", "DS"])
def test_where_no_sex_is_recorded_x_gives_it(tmp_path, field):
    copies = wide(3, MALE, 150)
    loaded = without_sexes(tmp_path, records("1", DIPLOID) + records("X", copies, MALE, field))
    assert np.array_equal(loaded.matrix.males, MALE) and np.array_equal(
        loaded.matrix.females, ~MALE
    )
    assert np.array_equal(loaded.matrix.to_array().T[8:], copies)
    assert not loaded.snps_left_out


def test_snps_in_strong_ld_do_not_make_males_of_homozygous_females(tmp_path):
    copies = np.repeat(wide(4, MALE, 2), 30, axis=0)
    loaded = without_sexes(tmp_path, records("1", DIPLOID) + records("X", copies))
    assert not loaded.matrix.males.any()
    assert "120 samples have no recorded sex, and X does not show it" in loaded.notes


def test_the_x_of_inbred_lines_of_no_sex_is_an_autosome(tmp_path):
    loaded = without_sexes(tmp_path, records("1", wide(5, True)) + records("X", wide(6, True)))
    assert not loaded.variants.females_only.any() and not loaded.snps_left_out


@pytest.mark.parametrize("name", ["Z", "20"])
def test_z_is_x_with_the_sexes_swapped(tmp_path, name):
    copies = wide(7, ~MALE, 8)
    loaded = read(tmp_path, records("1", DIPLOID) + records(name, copies, ~MALE & (name == "Z")))
    assert loaded.variants.females_only.tolist() == [False] * 8 + [True] * 8
    assert np.array_equal(loaded.matrix.ploidy()[:, -1], 1 + MALE)
    assert np.array_equal(loaded.matrix.to_array().T[8:], copies)
    assert "Z is analysed in the 80 known males, whom the 40 females join" in loaded.notes


@pytest.mark.parametrize("last", [23, 24, 25, 26])
def test_a_number_that_is_diploid_in_everyone_is_an_autosome(tmp_path, last):
    names = list(map(str, range(22, last + 1)))
    loaded = read(tmp_path, [line for name in names for line in records(name, DIPLOID)])
    assert loaded.variants.chromosome.unique().tolist() == names
    assert not loaded.variants.females_only.any() and not loaded.snps_left_out


def test_plinks_codes_stay_where_the_calls_fit_them(tmp_path):
    lines = records("22", DIPLOID) + records("23", X) + records("26", wide(8, True, 8))
    assert read(tmp_path, lines).variants.chromosome.unique().tolist() == ["22", "X", "MT"]

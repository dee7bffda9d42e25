import numpy as np
import pytest

from lmlpipe.errors import InputError
from lmlpipe.genotypes.chromosomes import normalise_chromosome
from tests.genotypes.studies import alternating, load, write, write_vcf


def read(folder, *sites, sex=None, autosomes=22, **qc):
    records = [f"{site} GT 0/1 1/1" for site in sites]
    section = {"path": write_vcf(folder / "study.vcf", "a b", *records), "autosomes": autosomes}
    return load(folder, section, alternating(folder, "a b", **({"Sex": sex} if sex else {})), qc=qc)


def test_spellings_of_chromosomes():
    spellings = {
        "1": ["1", "chr1", "Chr01", "1.0", "NC_000001.11"],
        "X": ["X", "x", "chrX", "23", "NC_000023.11", "0X", "NC_000086.8", "NC_060947.1"],
        "0": ["0", "NA", "."],
        "Y": ["24"],
        "XY": ["25", "PAR1"],
        "MT": ["MT", "chrM", "26"],
        "Un_gl000220": ["chrUn_gl000220"],
    }
    for name, others in spellings.items():
        assert {normalise_chromosome(other) for other in others} == {name}
    assert [normalise_chromosome(name, 29) for name in ("23", "30")] == ["23", "X"]


def test_among_roman_numerals_x_is_ten(tmp_path):
    loaded = read(tmp_path, *(f"chr{name} 1 {name} A G" for name in ("XI", "X", "V", "IX", "I")))
    assert list(loaded.genotypes) == ["I", "V", "IX", "X", "XI"]


def test_beside_a_named_x_23_is_an_autosome(tmp_path):
    loaded = read(tmp_path, *(f"{name} 1 on{name} A G" for name in ("23", "24", "29", "X")))
    assert list(loaded.genotypes) == ["on23", "on24", "on29"]


def test_no_record_is_lost_for_another_at_its_position(tmp_path):
    split = ["1 1 a A G", "1 1 b A T", "1 2 c G A", "1 2 d T A", "1 3 e AT A", "1 3 f AT ATT"]
    assert list(read(tmp_path, *split).genotypes) == list("abcdef")


def test_a_variant_in_two_files_is_that_of_the_first(tmp_path):
    sites = {
        "first": ["1 1 a A G", "1 2 b A G", "1 3 c A G", "1 4 d A AT", "1 4 e AT A", "1 5 f A G"],
        "second": ["1 1 a A G", "1 2 x G A", "1 3 y T C", "1 4 z AT A", "1 5 other A T"],
    }
    paths = [
        write_vcf(tmp_path / f"{name}.vcf", "p q", *(f"{site} GT 0/0 0/1" for site in own))
        for name, own in sites.items()
    ]
    loaded = load(tmp_path, paths, alternating(tmp_path, "p q"))
    assert list(loaded.genotypes) == [*"abcdef", "other"]
    assert set(loaded.snps_left_out) == {"1:1:A:G", "x", "y", "z"}
    assert "4 records repeat a variant of an earlier file" in loaded.notes


def test_records_are_sorted_in_natural_order(tmp_path):
    places = ["scaffold10 1", "chr10 5", "chrX 9", "2 30", "scaffold9 1", "0X 8", "chr2 4", "MT 1"]
    variants = read(tmp_path, *(f"{place} . A G" for place in places)).variants
    assert variants.snp.str.removesuffix(":A:G").tolist() == [
        *("2:4", "2:30", "10:5", "X:8", "X:9", "MT:1", "scaffold9:1", "scaffold10:1")
    ]
    assert variants.record.tolist() == [6, 3, 1, 5, 2, 7, 4, 0]


def test_missing_and_repeated_ids_are_named_by_site(tmp_path):
    sites = ["1 1 . A G", "1 2 rs2 A G", "1 2 rs2 A T", "1 3 . C T", "1 3 . C T", "1 4 rs4 A G"]
    names = read(tmp_path, *sites).variants.snp.tolist()
    assert names == ["1:1:A:G", "1:2:A:G", "1:2:A:T", "1:3:C:T", "1:3:C:T#2", "rs4"]


def test_the_order_of_one_sites_records_in_the_file_does_not_matter(tmp_path):
    sites = ["1 5 . AT A", "1 5 . A G", "1 5 rs1 A G"]
    assert read(tmp_path, *sites).genotypes.equals(read(tmp_path, *sites[::-1]).genotypes)


SEX_LINKED = ("1 1 auto A G", "23 1 x A G", "Y 1 y A G", "XY 1 par A G", "chrM 1 mt A G")


@pytest.mark.parametrize("sex", [["female", "Male"], ["F", "M"], [2, 1], ["F", "NA"]])
def test_x_is_analysed_in_females_only(tmp_path, sex):
    loaded = read(tmp_path, *SEX_LINKED, sex=sex)
    assert loaded.genotypes.to_dict("list") == {
        "auto": ["AG", "GG"],
        "x": ["AG", ""],
        "par": ["AG", "GG"],
    }
    assert loaded.snps_left_out == {"y": "on Y", "mt": "mitochondrial"}


@pytest.mark.parametrize("sex", [None, [0, 1]])
def test_x_is_excluded_where_sex_is_unknown(tmp_path, sex):
    assert read(tmp_path, *SEX_LINKED, sex=sex).snps_left_out["x"] == "on X, and sex is unknown"


def test_males_that_plink_stores_as_homozygous_are_missing(tmp_path):
    write(tmp_path / "study.map", "23 x 0 1")
    rows = ["f a 0 0 1 1 A A", "f b 0 0 2 2 A A", "f c 0 0 0 2 G G", "f d 0 0 2 1 A G"]
    path = write(tmp_path / "study.ped", *rows)
    assert load(tmp_path, path).genotypes.x.tolist() == ["", "AA", "", "AG"]
    disputed = load(tmp_path, path, alternating(tmp_path, "a b c d", sex=["F", "F", "F", "F"]))
    assert disputed.genotypes.x.tolist() == ["", "AA", "GG", "AG"]
    assert "disagree on the sex of 'a'" in disputed.notes


@pytest.mark.parametrize("male_calls", [["0", "1"], ["0/0", "1/1"], ["0/0", "0/1", "1/1"]])
def test_a_sheet_in_which_1_is_female_is_refused_if_x_shows_it(tmp_path, male_calls):
    random, female = np.random.default_rng(1), np.arange(40) % 3 == 0
    calls = random.choice(["0/0", "0/1", "1/1"], (30, 40))
    calls[5:, ~female] = random.choice(male_calls, (25, (~female).sum()))
    records = [f"X {at + 1} . A G GT {' '.join(row)}" for at, row in enumerate(calls)]
    ids = " ".join(f"s{number}" for number in range(40))
    path = write_vcf(tmp_path / "study.vcf", ids, *records)
    assert load(tmp_path, path, alternating(tmp_path, ids, sex=1 + female)).samples.female.any()
    swapped = alternating(tmp_path, ids, sex=2 - female)
    if "0/1" in male_calls:
        assert load(tmp_path, path, swapped).samples.female.sum() == (~female).sum()
    else:
        with pytest.raises(InputError, match=r"sexes seem to be swapped.*write M and F"):
            load(tmp_path, path, swapped)


def test_23_is_an_autosome_in_cattle(tmp_path):
    sites = [f"{number} 1 on{number} A G" for number in range(22, 31)]
    assert list(read(tmp_path, *sites, autosomes=29).snps_left_out) == ["on30"]
    with pytest.raises(InputError, match=r"run up to 30, but genotypes\.autosomes is 22"):
        read(tmp_path, *sites)


SITES = ("1 999 rs1 A G", "1 1000 rs2 A G", "1 2000 . A G", "1 2001 rs4 A G", "2 5 rs5 A G")


def test_regions_include_both_ends(tmp_path):
    loaded = read(tmp_path, *SITES, regions=["chr1:1,000-2,000", 2, 7])
    assert loaded.snps_left_out == dict.fromkeys(["rs1", "rs4"], "not in the regions")
    assert "No SNP lies in '7'" in loaded.notes


@pytest.mark.parametrize("region", ["1:9-3", "1:start-end", "7"])
def test_bad_regions_are_refused(tmp_path, region):
    with pytest.raises(InputError, match=rf"qc\.regions.*{region}"):
        read(tmp_path, *SITES, regions=[region])


@pytest.mark.parametrize(
    "lines",
    [
        ["rs1", "1:2000:A:G", "rs77"],
        ["rs1,1:2000:A:G,rs77"],
        ["gene SNP", "rs2 rs1", "b 1:2000:A:G", "c rs77"],
    ],
)
def test_snp_lists(tmp_path, lines):
    listed = write(tmp_path / "list.txt", *lines)
    kept = read(tmp_path, *SITES, keep_snps=listed)
    assert list(kept.genotypes) == ["rs1", "1:2000:A:G"]
    assert "1 names in list.txt are no SNP" in kept.notes
    dropped = read(tmp_path, *SITES, drop_snps=listed)
    assert dropped.snps_left_out == dict.fromkeys(kept.genotypes, "in the drop list")

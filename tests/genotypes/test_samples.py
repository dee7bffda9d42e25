import pytest

from lmlpipe.errors import InputError
from tests.genotypes.studies import alternating, load, write, write_vcf

CALLS = ("0/0", "0/1", "1/1")


def vcf(folder, samples, chromosome="1"):
    calls = " ".join(CALLS[at % 3] for at in range(len(samples.split())))
    record = f"{chromosome} 1 on{chromosome} A G GT {calls}"
    return write_vcf(folder / f"chr{chromosome}.vcf", samples, record)


def ped(folder, *people):
    write(folder / "study.map", "1 on1 0 1")
    rows = [f"{ids} 0 0 0 -9 {'AAG'[at]} {'AGG'[at]}" for at, ids in enumerate(people)]
    return write(folder / "study.ped", *rows)


def sheet(folder, *lines):
    return {"path": write(folder / "sheet.tsv", *lines), "column": "y", "control": 0}


def test_the_unmatched_on_both_sides_are_reported(tmp_path):
    loaded = load(tmp_path, vcf(tmp_path, "007 b c"), sheet(tmp_path, "id y", "c 1", "7 9", "b 0"))
    assert loaded.phenotype == {"b": "0", "c": "1"}
    assert loaded.left_out == {
        "007": "not in the sample sheet",
        "7": "in the sample sheet, but has no genotypes",
    }
    assert len(loaded.samples) + len(loaded.left_out) == 4
    assert "'007'" in loaded.notes and "'7'" in loaded.notes


def test_no_match_stops_with_examples_of_each(tmp_path):
    with pytest.raises(InputError, match=r"chr1\.vcf \('a', 'b'\).*sheet\.tsv \('x', 'y1'\)"):
        load(tmp_path, vcf(tmp_path, "a b"), sheet(tmp_path, "id y", "x 0", "y1 1"))


def test_a_unique_iid_is_enough(tmp_path):
    phenotype = sheet(tmp_path, "#FID IID y", "other b 1", "other a 0")
    assert load(tmp_path, ped(tmp_path, "f a", "f b"), phenotype).phenotype == {"a": "0", "b": "1"}


def test_repeated_iids_are_matched_with_their_fids(tmp_path):
    phenotype = sheet(tmp_path, "FID IID y", "g 1 1", "f 2 1", "f 1 0")
    for genotypes in (ped(tmp_path, "f 1", "g 1", "f 2"), vcf(tmp_path, "f_1 g_1 f_2")):
        loaded = load(tmp_path, genotypes, phenotype)
        assert loaded.phenotype == {"f_1": "0", "g_1": "1", "f_2": "1"}
        assert loaded.genotypes.on1.to_dict() == {"f_1": "AA", "g_1": "AG", "f_2": "GG"}


@pytest.mark.parametrize(
    ("samples", "lines"),
    [("f_a_1 g_b", ["FID IID y", "f a_1 0", "g b 1"]), ("a_1_a_1 b_b", ["IID y", "a_1 0", "b 1"])],
)
def test_fid_iid_is_tried_where_no_iid_matches(tmp_path, caplog, samples, lines):
    loaded = load(tmp_path, vcf(tmp_path, samples), sheet(tmp_path, *lines))
    assert loaded.phenotype == {"a_1": "0", "b": "1"}
    assert "matched on FID_IID" in caplog.text


@pytest.mark.parametrize(
    ("people", "lines", "cause"),
    [
        (["f a", "f b"], ["id y", "a 0", "b 1", "a 1"], "sheet.tsv has duplicate sample IDs: 'a'"),
        (["f a", "f a"], ["id y", "a 0", "b 1"], "study.ped has duplicate sample IDs: 'f_a'"),
        (["f a", "g a"], ["id y", "a 0", "b 1"], "study.ped has duplicate IIDs, 'a'"),
    ],
)
def test_duplicates_are_named(tmp_path, people, lines, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, ped(tmp_path, *people), sheet(tmp_path, *lines))


def test_a_sample_must_be_in_every_autosomal_file(tmp_path):
    files = [vcf(tmp_path, "a b c d"), vcf(tmp_path, "e c b a", "2")]
    files += [vcf(tmp_path, "c a", "X"), vcf(tmp_path, "d", "Y")]
    loaded = load(tmp_path, files, alternating(tmp_path, "a b c d e", sex="F"))
    assert loaded.left_out == dict.fromkeys("de", "not in every genotype file")
    assert loaded.genotypes.to_dict("list") == {
        "on1": ["AA", "AG", "GG"],
        "on2": ["AA", "GG", "AG"],
        "onX": ["AG", "", "AA"],
    }


@pytest.mark.parametrize(
    "lines",
    [
        ["a", "b"],
        ["f a", "g b", "h unknown"],
        ["#FID IID", "f a", "g b"],
        ["sample", "b", "a"],
        ["a,low~yield", "b,swapped"],
        ["f_a", "g_b"],
        ["IID related_to", "a c", "b d"],
        ["twin_of IID FID", "c a f", "d b g"],
    ],
)
def test_keep_and_drop_lists(tmp_path, lines):
    genotypes = vcf(tmp_path, "f_a g_b h_c i_d")
    phenotype = sheet(tmp_path, "FID IID y", "f a 0", "g b 1", "h c 0", "i d 1")
    listed = write(tmp_path / "list.txt", *lines)
    kept = load(tmp_path, genotypes, phenotype, qc={"keep_samples": listed})
    assert kept.left_out == dict.fromkeys("cd", "not in the keep list")
    dropped = load(tmp_path, genotypes, phenotype, qc={"drop_samples": listed})
    assert dropped.left_out == dict.fromkeys("ab", "in the drop list")


def test_a_list_of_numeric_fids_and_iids_is_read_as_pairs(tmp_path):
    phenotype = sheet(tmp_path, "IID y", "1 0", "2 1", "3 1")
    qc = {"drop_samples": write(tmp_path / "list.txt", "1 3")}
    assert list(load(tmp_path, ped(tmp_path, "1 1", "1 2", "1 3"), phenotype, qc=qc).left_out) == [
        "3"
    ]


def test_the_fids_of_samples_outside_the_study_drop_nobody(tmp_path):
    phenotype = sheet(tmp_path, "IID y", "1 0", "2 1", "3 1")
    qc = {"drop_samples": write(tmp_path / "list.txt", "1 3", "2 98", "2 99")}
    loaded = load(tmp_path, ped(tmp_path, "1 1", "1 2", "1 3"), phenotype, qc=qc)
    assert list(loaded.left_out) == ["3"]


@pytest.mark.parametrize("name", ["traits.fam", "traits.psam"])
def test_a_plink_file_as_the_sample_sheet_follows_plink(tmp_path, name):
    def with_codes(codes):
        rows = [f"f {iid} 0 0 1 {code}" for iid, code in zip("abc", codes, strict=True)]
        header = ["#FID IID PAT MAT SEX PHENOTYPE"] * name.endswith("psam")
        phenotype = {"path": write(tmp_path / name, *header, *rows), "column": "phenotype"}
        return load(tmp_path, vcf(tmp_path, "a b c"), phenotype)

    assert with_codes("120").phenotype == {"a": "1", "b": "2"}
    with pytest.raises(InputError, match="holds only 0 and 1"):
        with_codes("010")


def test_a_keep_list_that_names_nobody_is_refused(tmp_path):
    qc = {"keep_samples": write(tmp_path / "list.txt", "z")}
    with pytest.raises(InputError, match=r"list\.txt names no sample"):
        load(tmp_path, vcf(tmp_path, "a b"), alternating(tmp_path, "a b"), qc=qc)


def test_covariates_may_come_from_a_second_sheet(tmp_path):
    extra = write(tmp_path / "covariates.tsv", "IID age", "b 40", "z 1", "a 30")
    phenotype = alternating(tmp_path, "a b c") | {"covariates_path": extra, "covariates": ["age"]}
    loaded = load(tmp_path, vcf(tmp_path, "a b c"), phenotype)
    assert loaded.samples.covariate_0.to_dict() == {"a": 30, "b": 40}
    assert loaded.left_out == {"c": "missing covariate age"}


def test_a_column_that_is_in_neither_sheet_names_both(tmp_path):
    extra = write(tmp_path / "covariates.tsv", "IID age", "b 40", "a 30")
    phenotype = alternating(tmp_path, "a b") | {"covariates_path": extra, "covariates": ["bmi"]}
    with pytest.raises(InputError, match=r"'bmi'.*samples\.tsv has.*covariates\.tsv has"):
        load(tmp_path, vcf(tmp_path, "a b"), phenotype)


@pytest.mark.parametrize("first", [[], ["f s9 2"]])
@pytest.mark.parametrize("family", ["0", "f", "{}"])
def test_plinks_phenotypes_and_components_have_no_header(tmp_path, family, first):
    ids = [f"{family.format(name)} {name}" for name in ("s1", "s2", "s3")]
    path = write(tmp_path / "y.txt", *first, *map(" ".join, zip(ids, "210", strict=True)))
    components = write(tmp_path / "a.eigenvec", *(f"{it} 0.{at} -1" for at, it in enumerate(ids)))
    phenotype = {"path": path, "covariates_path": components, "covariates": ["PC1"]}
    loaded = load(tmp_path, vcf(tmp_path, "s1 s2 s3"), phenotype)
    assert loaded.phenotype == {"s1": "2", "s2": "1"}
    assert loaded.samples.covariate_0.tolist() == [0, 0.1]


def test_a_header_of_years_is_a_header(tmp_path):
    path = write(tmp_path / "y.txt", "plot1 2019 2020", "1 2 0.5", "2 1 0.7")
    loaded = load(tmp_path, vcf(tmp_path, "1 2"), {"path": path, "column": "2020"})
    assert loaded.phenotype == {"1": 0.5, "2": 0.7}


@pytest.mark.parametrize("others", ["c d e", "e f g"])
def test_batches_of_the_same_snps_must_be_merged(tmp_path, others):
    first = vcf(tmp_path, "a b c d").rename(tmp_path / "first.vcf")
    with pytest.raises(InputError, match=r"first\.vcf and .*chr1\.vcf.*merge"):
        load(tmp_path, [first, vcf(tmp_path, others)], alternating(tmp_path, "a b c d e f g"))

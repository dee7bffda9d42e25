import logging

import pytest

from lmlpipe.errors import InputError
from tests.genotypes.studies import alternating, load, write, write_vcf


def read(folder, values, other=None, **settings):
    values = values.split(" ")
    others = other.split(" ") if other else ["x"] * len(values)
    rows = [f"s{at:03} {y} {x} AG" for at, (y, x) in enumerate(zip(values, others, strict=True))]
    path = write(folder / "study.tsv", "id y other rs1", *rows)
    return load(folder, path, {"column": "y", **settings})


@pytest.mark.parametrize(
    ("values", "control", "levels"),
    [
        ("1 0 0", 0, ["0", "1"]),
        ("1 0 0", "0", ["0", "1"]),
        ("1.0 0.0 0", 0, ["0", "1"]),
        ("0 1 1", 1, ["1", "0"]),
        ("2 1 1", 1, ["1", "2"]),
        ("2 1 1", None, ["1", "2"]),
        ("yes no no", "no", ["no", "yes"]),
        ("ill Healthy healthy", "HEALTHY", ["Healthy", "ill"]),
        ("case control control", None, ["control", "case"]),
        ("=1+1 <script> <script>", "<script>", ["<script>", "=1+1"]),
    ],
)
def test_binary_codings(tmp_path, caplog, values, control, levels):
    caplog.set_level(logging.INFO)
    loaded = read(tmp_path, values, control=control)
    assert loaded.trait.phenotype.levels == loaded.trait.group_names == levels
    assert loaded.samples.phenotype.tolist() == loaded.samples.group.tolist() == [1, 0, 0]
    assert f"y = {levels[0]}: 2 samples" in caplog.text


@pytest.mark.parametrize("missing", ["-9", "-9.0", "NA", ".", ""])
def test_missing_codes_are_counted_and_never_a_stage(tmp_path, missing):
    loaded = read(
        tmp_path,
        f"None stage10 stage2 {missing} stage2",
        f"1 2.5 3 4 {missing}",
        control="None",
        covariates=["other"],
    )
    assert loaded.trait.phenotype.levels == ["None", "stage2", "stage10"]
    assert loaded.samples.covariate_0.tolist() == [1, 2.5, 3]
    assert loaded.left_out == {"s003": "missing phenotype", "s004": "missing covariate other"}


def test_the_type_is_inferred_only_where_it_is_plain(tmp_path):
    amounts = read(tmp_path, "1,5 -2 0")
    assert amounts.samples.phenotype.tolist() == [1.5, -2, 0]
    assert amounts.trait.group_names == []
    assert read(tmp_path, " ".join(map(str, range(20)))).trait.phenotype.levels is None
    assert read(tmp_path, "0 1 2", type="quantitative").trait.phenotype.levels is None
    assert read(tmp_path, "0 1 2", type="categorical").trait.phenotype.counts() == [1, 1, 1]


@pytest.mark.parametrize(
    ("values", "settings", "cause"),
    [
        ("0 1 2", {"control": 0}, r"'0', '1', '2'.*Set phenotype\.type"),
        ("1 1 -9", {}, r"fewer than two levels.*'1' \(2\), '-9' \(1\)"),
        ("CEU YRI", {}, r"Name the baseline in phenotype\.control"),
        ("ill well", {"control": "healthy"}, "has the levels 'ill', 'well'"),
        ("1.2 3.4 5.6 <0.1", {}, "line 5: '<0.1' in column 'y' is not a number"),
        ("0 1", {"column": "z"}, "has no column 'z'"),
        ("0 1", {"covariates": ["Y"]}, "holds the phenotype itself"),
        ("0 1", {"categorical": ["other"]}, "not among the covariates"),
        (" ".join(f"level{n}" for n in range(51)), {}, "51 levels.*the limit .* is 50"),
    ],
)
def test_refusals(tmp_path, values, settings, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, values, **settings)


def test_losing_the_controls_to_a_covariate_stops_the_run(tmp_path):
    with pytest.raises(InputError, match="no controls"):
        read(tmp_path, "well mild severe", "NA 1 2", control="well", covariates=["other"])


@pytest.mark.parametrize(
    ("form", "kind"), [("2020-03-{}", "dates"), ("{}kg", "numbers with a unit")]
)
def test_a_covariate_of_dates_or_with_a_unit_must_be_called_levels(tmp_path, form, kind):
    cells = " ".join(form.format(day) for day in range(10, 22))
    with pytest.raises(InputError, match=f"holds {kind}.*phenotype.categorical"):
        read(tmp_path, " ".join("01" * 6), cells, covariates=["other"])
    loaded = read(tmp_path, " ".join("01" * 6), cells, covariates=["other"], categorical=["other"])
    assert len(loaded.trait.covariates[0].levels) == 12
    with pytest.raises(InputError, match=f"holds {kind}.*phenotype.type"):
        read(tmp_path, cells, " ".join("01" * 6))


def test_categorical_covariates_keep_only_the_levels_that_are_analysed(tmp_path):
    loaded = read(tmp_path, "0 1 NA 1", "10 2 5 2", covariates=["other"], categorical=["other"])
    assert [(it.name, it.levels) for it in loaded.trait.covariates] == [("other", ["2", "10"])]
    assert loaded.samples.covariate_0.tolist() == [1, 0, 0]


def test_a_sample_with_no_group_is_still_analysed(tmp_path):
    loaded = read(tmp_path, "0.5 1 2", "south NA north", groups="other")
    assert loaded.trait.group_names == ["north", "south"]
    assert loaded.samples.group.tolist() == [1, -1, 0]


def test_a_named_control_beside_numbered_stages_is_categorical(tmp_path):
    loaded = read(tmp_path, "1 2 healthy 3", control="healthy")
    assert loaded.trait.phenotype.levels == ["healthy", "1", "2", "3"]


def test_a_control_for_amounts_is_named_as_the_fault(tmp_path):
    with pytest.raises(InputError, match=r"holds amounts, but phenotype\.control is set"):
        read(tmp_path, "1.5 2.5 3.5", control="healthy")


def test_initials_are_one_level_in_either_case(tmp_path):
    loaded = read(tmp_path, "Y N y n Y N", "M F F m f M", control="N", covariates=["other"])
    assert loaded.trait.phenotype.counts() == [3, 3]
    assert loaded.trait.covariates[0].levels == ["F", "M"]


@pytest.mark.parametrize(("codes", "left_out"), [("1210", ["d"]), ("1010", [])])
def test_a_sex_of_0_beside_1_and_2_is_a_missing_covariate(tmp_path, codes, left_out):
    rows = [" ".join([*row, "AG"]) for row in zip("abcd", "0101", codes, strict=True)]
    path = write(tmp_path / "study.tsv", "id y sex rs1", *rows)
    assert list(load(tmp_path, path, {"column": "y", "covariates": ["sex"]}).left_out) == left_out


def test_named_codes_for_missing_spare_a_flag_of_0_and_1(tmp_path):
    with pytest.raises(InputError, match=r"phenotype\.missing"):
        read(tmp_path, "1 2 0 1")
    loaded = read(tmp_path, "1 2 0 1", "0 1 1 -9999", covariates=["other"], missing=[0, -9999])
    assert loaded.phenotype == {"s000": "1", "s001": "2"}
    assert loaded.samples.covariate_0.tolist() == [0, 1]


def test_a_covariate_file_with_no_list_gives_all_its_columns(tmp_path):
    vcf = write_vcf(tmp_path / "a.vcf", "a b c d e", "1 1 rs1 A G GT 0/0 0/1 1/1 0/1 0/0")
    rows = ["f a 1.5 x 1", "f b 2.5 y 2", "f c 0.5 x 1", "f d 3.5 y 1", "f e - y 2"]
    path = write(tmp_path / "covariates.tsv", "FID IID bmi centre sex", *rows)
    sheet = alternating(tmp_path, "a b c d e") | {"covariates_path": path, "groups": "centre"}
    loaded = load(tmp_path, vcf, sheet)
    assert [it.name for it in loaded.trait.covariates] == ["bmi", "sex"]
    assert loaded.trait.covariates[0].values.tolist() == [1.5, 2.5, 0.5, 3.5]
    assert len(load(tmp_path, vcf, sheet | {"covariates": ["bmi"]}).trait.covariates) == 1

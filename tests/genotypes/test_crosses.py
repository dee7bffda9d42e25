"""Crosses, as R/qtl and R/qtl2 write them."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.stats import linregress
from statsmodels.api import OLS

from lmlpipe import Genotypes, scan
from lmlpipe.errors import InputError
from lmlpipe.genotypes.formats.files import companions
from tests.genotypes.studies import load, write_vcf

RANDOM = np.random.default_rng(1)
MALE, REVERSED = np.arange(80) % 2 == 1, np.arange(80) % 4 >= 2
# Copies of the second founder's allele. A female has her X's first allele from her father's mother.
MATERNAL = RANDOM.integers(0, 2, (2, 80))
COPIES = np.r_[RANDOM.binomial(2, 0.5, (4, 80)), np.where(MALE, 2 * MATERNAL, MATERNAL + REVERSED)]
MARKERS = pd.DataFrame(
    {"chr": [*"1122XX"], "pos": [0, 12.5, 3.25, 3.25, 0, 40.125]},
    pd.Index([f"D{at}M" for at in range(6)], name="marker"),
)
PHENOTYPES = pd.DataFrame(
    {"weight": RANDOM.normal(size=80).round(3), "sex": 1 * MALE, "pgm": 1 * REVERSED},
    pd.Index([f"m{at:02}" for at in range(80)], name="id"),
)
NO_QC = {"min_sample_call_rate": 0}


def letters(codes, copies=COPIES):
    return pd.DataFrame(np.array(codes)[copies].T, PHENOTYPES.index, MARKERS.index)


def read(folder, path, phenotype=None, **settings):
    section = {"path": folder / path, **settings}
    return load(folder, section, {"column": "weight", **(phenotype or {})}, qc=NO_QC)


@pytest.mark.parametrize("rotated", [False, True])
@pytest.mark.parametrize("x_as_stored", [False, True])
@pytest.mark.parametrize("with_ids", [False, True])
def test_a_cross_of_r_qtl(tmp_path, rotated, x_as_stored, with_ids):
    written, expected = COPIES.copy(), COPIES.copy()
    if x_as_stored:
        written[4:] = np.where(MALE, MATERNAL, COPIES[4:] == 1)
    cells = letters([*"AHB"], written)
    cells.iloc[:2, 0], expected[0, :2] = ["-", "C"], -1
    phenotypes = PHENOTYPES.astype(object).reset_index(drop=not with_ids)
    phenotypes.loc[79, "weight"] = "-"
    whole = pd.concat([MARKERS.T, phenotypes.join(cells.reset_index(drop=True))])
    whole = whole[[*phenotypes, *MARKERS.index]]
    (whole.T if rotated else whole).to_csv(
        tmp_path / "cross.csv", index=rotated, header=not rotated
    )
    loaded = read(tmp_path, "cross.csv")
    rows = loaded.matrix.columns
    assert sorted(rows) == list(range(79))
    assert np.array_equal(loaded.matrix.to_array().T, expected[:, rows])
    assert np.array_equal(loaded.matrix.males, MALE[rows])
    assert loaded.samples.phenotype.tolist() == PHENOTYPES.weight.iloc[rows].tolist()
    assert loaded.variants.position.tolist() == [1, 12_500_000, 3_250_000, 3_250_001, 1, 40_125_000]


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    "codes", ["BB BR RR", "BB NB NN", "B H D", "C H L", "a h b", "S/S S/W W/W"]
)
def test_founders_initials_and_a_map_in_megabases(tmp_path, codes, transposed):
    cells = letters(codes.split())
    (cells.T if transposed else cells).to_csv(tmp_path / "geno.csv")
    (tmp_path / "pmap.csv").write_text("# physical map\n# nrow 6\n" + MARKERS.to_csv())
    PHENOTYPES.assign(sex=np.where(MALE, "m", "f")).to_csv(tmp_path / "pheno.csv")
    loaded = read(tmp_path, "geno.csv", {"path": tmp_path / "pheno.csv"}, map=tmp_path / "pmap.csv")
    assert np.array_equal(loaded.matrix.to_array().T, COPIES)
    assert set(loaded.variants.allele1) == {codes[-1].upper()}
    assert loaded.variants.position.tolist() == [1, 12_500_000, 3_250_000, 3_250_000, 1, 40_125_000]


@pytest.mark.parametrize("homozygotes", [["AB"] * 6, ["AG", "CT", "AC", "GT", "CG", "AT"]])
def test_a_lone_h_among_inbred_lines_is_a_heterozygote(tmp_path, homozygotes):
    copies = COPIES // 2 * 2
    copies[2, 79] = 1
    cells = [np.array([a, "H", b])[own] for (a, b), own in zip(homozygotes, copies, strict=True)]
    frame = pd.DataFrame(np.transpose(cells), PHENOTYPES.index, MARKERS.index)
    PHENOTYPES[["weight"]].join(frame).to_csv(tmp_path / "lines.csv")
    assert np.array_equal(read(tmp_path, "lines.csv").matrix.to_array().T, copies)


@pytest.mark.parametrize("codes", ["N H S", "DD DN NN"])
@pytest.mark.parametrize("inbred", [False, True])
def test_n_is_a_founder_beside_one_other_letter(tmp_path, codes, inbred):
    copies = COPIES // 2 * 2 if inbred else COPIES[[0, 1, 2, 3, 0, 1]]
    PHENOTYPES[["weight"]].join(letters(codes.split(), copies)).to_csv(tmp_path / "lines.csv")
    assert np.array_equal(read(tmp_path, "lines.csv").matrix.to_array().T, copies)


def test_n_is_no_call_in_a_backcross(tmp_path):
    copies = np.random.default_rng(3).choice([0, 1, -1], COPIES.shape)
    PHENOTYPES[["weight"]].join(letters([*"BHN"], copies)).to_csv(tmp_path / "cross.csv")
    assert np.array_equal(read(tmp_path, "cross.csv").matrix.to_array().T < 0, copies < 0)


def test_haploid_calls_show_the_sex_however_few_the_snps(tmp_path):
    calls = [["0/0", "0/1", "1/1"], ["0", ".", "1"]]
    records = [
        f"{MARKERS.chr.iloc[at]} {at + 1} s{at} A G GT "
        + " ".join(calls[int(male and at > 3)][it] for it, male in zip(own, MALE, strict=True))
        for at, own in enumerate(COPIES)
    ]
    path = write_vcf(tmp_path / "g.vcf", " ".join(PHENOTYPES.index), *records)
    PHENOTYPES[["weight"]].to_csv(tmp_path / "p.csv")
    matrix = read(tmp_path, path, {"path": tmp_path / "p.csv"}).matrix
    assert np.array_equal(matrix.males, MALE) and np.array_equal(matrix.females, ~MALE)


@pytest.mark.parametrize("codes", ["AAAA AABB ABBB", "AAG AGG GGG", "0/0/0/0 0/0/1/1 0/1/1/1"])
def test_a_polyploids_letters_are_refused_as_such(tmp_path, codes):
    PHENOTYPES.join(letters(codes.split())).to_csv(tmp_path / "potato.csv")
    with pytest.raises(InputError, match="polyploid"):
        read(tmp_path, "potato.csv")


def r_qtl_frame(cells, phenotypes=PHENOTYPES):
    whole = pd.concat([MARKERS.T, phenotypes.astype(object).join(cells)])
    return whole[[*phenotypes, *MARKERS.index]]


@pytest.mark.parametrize("codes", ["A H B", "CC CB BB", "BB BA AA"])
@pytest.mark.parametrize("x_as_stored", [False, True])
def test_x_does_not_depend_on_which_founder_comes_first(tmp_path, codes, x_as_stored):
    written = COPIES.copy()
    if x_as_stored:
        written[4:] = np.where(MALE, MATERNAL, COPIES[4:] == 1)
    r_qtl_frame(letters(codes.split(), written)).to_csv(tmp_path / "cross.csv", index=False)
    matrix = read(tmp_path, "cross.csv").matrix
    expected = COPIES if codes[0] == "A" else 2 - COPIES
    assert np.array_equal(matrix.to_array().T, expected[:, matrix.columns])
    assert np.array_equal(matrix.reversed_cross, REVERSED[matrix.columns])


@pytest.mark.parametrize("form", ["units", "rotated", "rotated with no positions", "csvsr", "tidy"])
def test_the_other_files_of_r_qtl(tmp_path, form):
    cells, phenotypes = letters([*"AHB"]), PHENOTYPES.assign(sex=np.where(MALE, "male", "female"))
    cells.iloc[0, 0], expected = "not BB", COPIES.copy()
    expected[0, 0], path, more, settings = -1, tmp_path / "cross.csv", {}, {}
    whole = r_qtl_frame(cells, phenotypes)
    if form == "units":
        pd.concat([pd.DataFrame({"weight": ["g"]}), whole]).to_csv(path, index=False)
    elif form.startswith("rotated"):
        whole.drop(index=["pos"] * ("no" in form)).T.to_csv(path, header=False)
    elif form == "csvsr":
        r_qtl_frame(cells, phenotypes.assign(id=cells.index)[["id"]]).T.to_csv(path, header=False)
        phenotypes.assign(id=cells.index).T.to_csv(tmp_path / "phe.csv", header=False)
    else:
        for name, frame in ("cross", cells.T), ("phe", phenotypes.T), ("map", MARKERS):
            frame.to_csv(tmp_path / f"{name}.csv", index_label="")
        settings = {"map": tmp_path / "map.csv"}
    if form in ("csvsr", "tidy"):
        more = {"path": tmp_path / "phe.csv"}
    loaded = read(tmp_path, path, more, **settings)
    rows = loaded.matrix.columns
    assert np.array_equal(loaded.matrix.to_array().T, expected[:, rows])
    assert loaded.samples.phenotype.tolist() == PHENOTYPES.weight.iloc[rows].tolist()
    assert loaded.variants.chromosome.tolist() == MARKERS.chr.tolist()


def write_qtl2(folder, name="cross.yaml", sep=",", transposed=False, **changes):
    """Split into two genotype files, the second with its samples reversed and one short."""

    def write(file, frame):
        frame = frame.T if transposed and "geno" in file else frame
        text = frame.to_csv(sep=sep, index_label="id")
        (folder / file).write_text(f"#about {file}\n# nrow {len(frame)}\n{text}")

    cells = letters(["no", "1", "TT"])
    cells.iloc[0, 0] = "gone"
    write("geno1.csv", cells.iloc[:, :3])
    write("geno2.csv", cells.iloc[:0:-1, 3:])
    write("gmap.csv", MARKERS.assign(chr=[*"11", "23", "23", "20", "20"]).rename(columns=str.title))
    write("pheno.csv", PHENOTYPES[["weight"]])
    covariates = {"kind": 2 - MALE, "way": np.where(REVERSED, "BxA", "AxB")}
    write("covar.csv", pd.DataFrame(covariates, PHENOTYPES.index))
    control = {
        "crosstype": "f2",
        "geno": ["geno1.csv", "geno2.csv"],
        "geno_transposed": transposed,
        **{key: f"{key}.csv" for key in ("gmap", "pheno", "covar")},
        "alleles": ["S", "B"],
        "genotypes": {"no": 1, "1": 2, "TT": 3},
        "sex": {"covar": "kind", "2": "female", "1": "male"},
        "cross_info": {"covar": "way", "AxB": 0, "BxA": 1},
        "x_chr": 20,
        "sep": sep,
        "na.strings": ["NA", "gone"],
    } | changes
    text = json.dumps(control, indent="\t") if ".json" in name else yaml.safe_dump(control)
    (folder / name).write_text(text.replace("'no'", "no"))
    return folder / name


@pytest.mark.parametrize(
    ("name", "options"),
    [("c.yaml", {}), ("c.json", {"sep": "|", "transposed": True}), ("c.zip", {"sep": ";"})],
)
def test_the_control_file_of_r_qtl2(tmp_path, name, options):
    (folder := tmp_path / "files").mkdir()
    path = write_qtl2(folder, name.replace("zip", "yaml"), **options)
    if name == "c.zip":
        (folder / "._c.yaml").write_bytes(b"\0")
        path = shutil.make_archive(tmp_path / "c", "zip", tmp_path, "files")
        shutil.rmtree(folder)
    else:
        assert {it.name for it in companions(path)} == {it.name for it in folder.glob("*.csv")}
    loaded, expected = read(tmp_path, path, {"covariates": ["way"]}), COPIES.copy()
    expected[[0, 3, 4, 5], 0] = -1
    assert np.array_equal(loaded.matrix.to_array().T, expected)
    assert loaded.samples.phenotype.tolist() == PHENOTYPES.weight.tolist()
    assert np.array_equal(loaded.matrix.males, MALE)
    assert np.array_equal(loaded.matrix.reversed_cross, REVERSED)
    assert loaded.variants.chromosome.tolist() == ["1", "1", "23", "23", "X", "X"]
    assert set(loaded.variants.allele2 + loaded.variants.allele1) == {"SB"}
    assert loaded.facts.genetic_map


def test_the_second_genotype_of_inbred_lines_is_homozygous(tmp_path):
    codes = {"genotypes": {"no": 1, "TT": 2}, "na.strings": ["1", "gone"]}
    path = write_qtl2(tmp_path, crosstype="riself", sex={}, x_chr=[], **codes)
    found = read(tmp_path, path).matrix.to_array().T
    assert np.array_equal(found[:2, 1:], np.where(COPIES == 1, -1, COPIES)[:2, 1:])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"geno": []}, "names no genotypes"),
        ({"geno_transposed": True}, "Check geno_transposed"),
        ({"genotypes": {"no": 1, "TT": 7}}, "two alleles"),
        ({"sex": {"covar": "kind", "1": "male"}}, "what '2' means"),
        ({"sex": {"covar": "sort"}}, "'sort'"),
        ({"pheno": "cut.csv"}, "79 rows, but its nrow says 80"),
        ({"pheno": "absent.csv"}, "absent.csv"),
    ],
)
def test_a_faulty_control_file_is_refused_with_its_cause(tmp_path, changes, message):
    path = write_qtl2(tmp_path, **changes)
    lines = (tmp_path / "pheno.csv").read_text().splitlines(keepends=True)
    (tmp_path / "cut.csv").write_text("".join(lines[:-1]))
    with pytest.raises(InputError, match=message):
        read(tmp_path, path)


def test_the_direction_of_a_cross_makes_no_hit_on_x(tmp_path):
    weight = PHENOTYPES.weight + 3 * (REVERSED & ~MALE)
    frame = r_qtl_frame(letters([*"AHB"]), PHENOTYPES.assign(weight=weight))
    frame.to_csv(tmp_path / "cross.csv", index=False)
    matrix = read(tmp_path, "cross.csv").matrix
    rows = matrix.columns
    found = scan(matrix, weight.to_numpy()[rows], transform="none").set_index("snp")
    design = np.c_[np.ones(80), MALE, REVERSED & ~MALE, COPIES[4]]
    expected = OLS(weight.to_numpy(), design).fit().pvalues[-1]
    assert found.neg_log10_p_additive["D4M"] == pytest.approx(-np.log10(expected), abs=1e-4)


def test_selective_genotyping_keeps_the_samples_and_the_markers():
    rng = np.random.default_rng(2)
    calls = rng.integers(0, 2, (250, 100))
    trait = calls[:, 0] + rng.normal(size=250)
    middle = np.argsort(trait)[45:-45]
    calls[middle, 20:] = -1
    # A sample and a marker that did fail.
    calls[middle[0], rng.random(100) < 0.7] = calls[rng.random(250) < 0.4, 99] = -1
    found = scan(Genotypes.from_array(calls), trait, transform="none")
    assert found.n.tolist() == [249] * 20 + [90] * 79
    assert (found.call_rate == 1).all()
    typed = calls[:, 50] >= 0
    expected = linregress(calls[typed, 50], trait[typed]).pvalue
    assert found.neg_log10_p[50] == pytest.approx(-np.log10(expected), abs=1e-6)

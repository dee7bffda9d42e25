"""Crosses, as R/qtl and R/qtl2 write them."""

import numpy as np
import pandas as pd
import pytest

from lmlpipe.errors import InputError
from tests.genotypes.studies import load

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


@pytest.mark.parametrize("codes", ["AAAA AABB ABBB", "AAG AGG GGG", "0/0/0/0 0/0/1/1 0/1/1/1"])
def test_a_polyploids_letters_are_refused_as_such(tmp_path, codes):
    PHENOTYPES.join(letters(codes.split())).to_csv(tmp_path / "potato.csv")
    with pytest.raises(InputError, match="polyploid"):
        read(tmp_path, "potato.csv")

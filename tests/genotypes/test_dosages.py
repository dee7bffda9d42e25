import numpy as np
import pytest

from lmlpipe import Genotypes
from lmlpipe.association.records import locations_of
from lmlpipe.genotypes import packing, row_file
from lmlpipe.genotypes.matrix import COPIES_OF_ALLELE1
from lmlpipe.genotypes.packing import unpack
from lmlpipe.genotypes.row_file import RowFile, RowWriter
from tests.genotypes import formats
from tests.genotypes.imputed import FORMATS, HEADER, Imputed
from tests.genotypes.studies import alternating, load, write, write_vcf

STUDY = Imputed.random(1)
NO_QC = {"min_sample_call_rate": 0}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(packing, "CALLS_IN_A_BLOCK", 300)
    monkeypatch.setattr(row_file, "BYTES_A_CHUNK", 600)


def assert_holds(genotypes, expected, ids=STUDY.ids):
    """`expected` is (snps, samples, 3), and its SNPs are asked for in a shuffled order."""
    order = np.random.default_rng(0).permutation(len(expected))
    snps = genotypes.variants.take(order)
    expected = expected[order][:, [ids.index(name) for name in genotypes.ids]]
    found = genotypes.probabilities(snps)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, np.moveaxis(expected[:, :, [1, 0]], 2, 1), atol=2e-4)
    copies = genotypes.to_array(snps).T
    assert ((copies < 0) == np.isnan(expected[:, :, 0])).all()
    of_call = np.take_along_axis(expected, copies[:, :, None].clip(0), axis=2)[:, :, 0]
    np.testing.assert_allclose(of_call, expected.max(axis=2), atol=2e-4)


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_its_probabilities_likeliest_calls_and_phases(tmp_path, name):
    writer, is_rich, is_phased = FORMATS[name]
    sheet = alternating(tmp_path, " ".join(STUDY.ids[3:]))
    genotypes = load(tmp_path, writer(STUDY, tmp_path), sheet, qc=NO_QC).matrix
    expected = STUDY.genotypes if is_rich else STUDY.beside_dosages
    assert_holds(genotypes, expected)
    assert genotypes.has_dosages(genotypes.variants).tolist() == [False] + [True] * 11

    doubt = np.nanmean(expected @ [0, 1, 4] - STUDY.dosages**2, axis=1)
    explained = np.nanvar(STUDY.dosages, axis=1)
    np.testing.assert_allclose(genotypes.variants["quality"], explained / (explained + doubt), 1e-3)

    own = STUDY.haplotypes[:, [STUDY.ids.index(name) for name in genotypes.ids]]
    clear = (np.abs(own - 0.5) > 0.25).all(axis=2)
    sides = (own[..., 0].round() - own[..., 1].round()) * is_phased
    assert (genotypes.phases(genotypes.variants)[clear] == sides[clear]).all()


def test_calls_and_dosages_mix_across_files_with_their_own_orders(tmp_path):
    order = np.random.default_rng(2).permutation(len(STUDY.ids))
    ids, later = [STUDY.ids[at] for at in order], STUDY.haplotypes[:, order]
    called = Imputed(ids, later[4:8].round())
    paths = [
        Imputed(STUDY.ids, STUDY.haplotypes[:4]).bgen(tmp_path),
        called.vcf(tmp_path, "GT", "called.vcf", first=4),
        Imputed(ids, later[8:]).vcf(tmp_path, "GP", first=8),
    ]
    expected = STUDY.genotypes
    expected[4:8, order] = called.genotypes
    assert_holds(Genotypes.open(paths), expected)


def test_an_array_may_hold_fractions():
    genotypes = Genotypes.from_array(STUDY.dosages.T, ids=STUDY.ids)
    assert_holds(genotypes, STUDY.beside_dosages)
    np.testing.assert_allclose(genotypes.dosages(), STUDY.dosages.T, atol=1e-6)


@pytest.mark.parametrize("name", ["DS", "GP", "pgen", "bgen", "table"])
def test_without_dosages_uncertain_calls_are_missing(tmp_path, name):
    writer, is_rich, _ = FORMATS[name]
    genotypes = Genotypes.open(writer(STUDY, tmp_path), dosages=False, hard_call_certainty=0.85)
    chances = np.nan_to_num(STUDY.genotypes if is_rich else STUDY.beside_dosages)
    expected = np.where(chances.max(axis=2) >= 0.85, chances.argmax(axis=2), -1)
    assert (expected == genotypes.to_array().T).all()
    assert not genotypes.has_dosages(genotypes.variants).any()


def test_ds_is_the_dosage_where_gp_is_rounded_and_gt_serves_where_both_are_absent(tmp_path):
    cells = "0/1:0.334:0.67,0.33,0 1/1:.:. ./.:1.2:. 0/0:.:0.5,0.2,0.1"
    genotypes = Genotypes.open(
        write_vcf(tmp_path / "a.vcf", "a b c d", f"1 1 rs1 A G GT:DS:GP {cells}")
    )
    np.testing.assert_allclose(genotypes.dosages()[:, 0], [0.334, 2, 1.2, 0.5], atol=1e-4)
    np.testing.assert_allclose(
        genotypes.probabilities(genotypes.variants)[0, 0], [0.334, 0, 0.8, 0.25], atol=1e-4
    )


MALES_ON_X = {
    "HDS": lambda it: f"{it:g}",
    "GP": lambda it: f"{1 - it:g},{it:g}",
    "GT:DS": lambda it: f"{it:.0f}:{it:g}",
    "DS to 1": lambda it: f"{it:g}",
    "DS to 2": lambda it: f"{2 * it:g}",
}


@pytest.mark.parametrize("form", [*MALES_ON_X, "bgen"])
def test_a_male_on_x_is_one_homozygote_or_the_other(tmp_path, form):
    study = Imputed.random(3, samples=80)
    study.haplotypes[:, 40:] = np.nan_to_num(study.haplotypes[:, 40:])
    # A typed SNP has no doubt, so there a male's 1 out of 2 would be a wrong call.
    study.haplotypes[1:, 40] = 0.5
    spelling = "HDS" if form == "bgen" else form
    path, lines = study.vcf(tmp_path, spelling.split()[0]), []
    for line, own in zip(
        path.read_text().splitlines()[len(HEADER) + 1 :], study.haplotypes, strict=True
    ):
        lines.append(" ".join(["X", *line.split()[1:49], *map(MALES_ON_X[spelling], own[40:, 0])]))
    write(path, *path.read_text().splitlines()[: len(HEADER) + 1], *lines)
    if form == "bgen":
        package, path = pytest.importorskip("bgen"), tmp_path / "x.bgen"
        values = study.genotypes
        values[:, 40:] = study.haplotypes[:, 40:, :1] * [-1, 1, np.nan] + [1, 0, 0]
        with package.BgenWriter(path, 80, study.ids) as writer:
            for snp, own in enumerate(values):
                ploidy = np.repeat(np.uint8([2, 1]), 40)
                writer.add_variant(
                    "", f"rs{snp}", "X", snp + 1, ["A", "G"], own, ploidy, bit_depth=16
                )
    sheet = alternating(tmp_path, " ".join(study.ids), sex=["F"] * 40 + ["M"] * 40)
    genotypes = load(tmp_path, path, sheet, qc=NO_QC).matrix.subset(study.ids)
    found = genotypes.probabilities(genotypes.variants, with_males=True)
    assert (found[:, 0, 40:] == 0).all()
    packed = genotypes.packed_with_males(locations_of(genotypes.variants))
    copies = COPIES_OF_ALLELE1[unpack(packed.view(np.uint8))[:, genotypes.columns[40:]]]
    assert np.isin(copies, [0, 2]).all()
    assert np.abs(copies / 2 - study.haplotypes[:, 40:, 0]).max() <= 0.5
    np.testing.assert_allclose(1 - found[:, 1, 40:], study.haplotypes[:, 40:, 0], atol=1e-4)
    np.testing.assert_allclose(genotypes.dosages().T[:, :40], study.dosages[:, :40], atol=1e-4)
    assert np.isnan(genotypes.probabilities(genotypes.variants)[:, :, 40:]).all()


THREE_ALLELES = {
    "GT": "1/2 0/1 0/0 2|2",
    "GT:DP": "1/2:5 0/1:5 0/0:5 2|2:5",
    "DS": "1,1 1,0 0,0 0,2",
    "GP": "0,0,0,0,1,0 0,1,0,0,0,0 1,0,0,0,0,0 0,0,0,0,0,1",
}


@pytest.mark.parametrize("form", [*THREE_ALLELES, "pgen", "bgen", "phased bgen"])
def test_each_alt_stands_against_the_rest(tmp_path, form):
    fields = form if form in THREE_ALLELES else "GT"
    three = f"1 1 rs1 A G,T {fields} {THREE_ALLELES[fields]}"
    path = write_vcf(tmp_path / "a.vcf", "a b c d", three, "1 2 rs2 A G GT 1/1 0/1 0/0 ./.")
    if form == "pgen":
        formats.run("plink2", "--vcf", path, "--make-pgen", "vzs", "--out", tmp_path / "a")
        path = tmp_path / "a.pgen"
    elif "bgen" in form:
        package, path = pytest.importorskip("bgen"), tmp_path / "a.bgen"
        phased = form != "bgen"
        values = (
            np.eye(3)[[1, 2, 0, 1, 0, 0, 2, 2]].reshape(4, 6) if phased else np.eye(6)[[4, 1, 0, 5]]
        )
        with package.BgenWriter(path, 4, list("abcd")) as writer:
            writer.add_variant("", "rs1", "1", 1, ["A", "G", "T"], values, phased=phased)
            writer.add_variant(
                "", "rs2", "1", 2, ["A", "G"], np.r_[np.eye(3)[::-1], [[np.nan] * 3]]
            )
    genotypes = Genotypes.open(path)
    assert genotypes.variants["snp"].to_pylist() == ["rs1", "1:1:A:T", "rs2"]
    assert genotypes.variants["excluded"].null_count == 3
    assert genotypes.to_array().T.tolist() == [[1, 1, 0, 0], [1, 0, 0, 2], [2, 1, 0, -1]]
    assert genotypes.phases(genotypes.variants).shape == (3, 4)


@pytest.mark.parametrize("codec", ["zstd", "lz4_raw"])
def test_a_row_file_gives_any_rows_in_any_order(tmp_path, codec):
    rng = np.random.default_rng(4)
    rows = rng.integers(0, 4, (500, 37), dtype=np.uint8) * (rng.random((500, 1)) < 0.6)
    rows[:3] = 0
    writer = RowWriter(tmp_path / "rows", codec)
    for records in np.array_split(np.flatnonzero(rows.any(axis=1)), 7):
        writer.add(records, rows[records])
    writer.close()
    asked = np.r_[0, 499, rng.integers(0, 500, 300)]
    assert (RowFile(tmp_path / "rows", 37, codec).read(asked) == rows[asked]).all()

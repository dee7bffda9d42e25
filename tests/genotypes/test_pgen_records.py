"""Our decoder of pgen records against pgenlib's, and the .pvar as users save it."""

import numpy as np
import pytest

from lmlpipe import Genotypes
from lmlpipe.errors import InputError
from lmlpipe.genotypes.formats.pgen_records import Records
from tests.genotypes.imputed import Imputed

pgenlib = pytest.importorskip("pgenlib")


def alleles_of(rng, samples, snps):
    """(snps, samples, 2), such that the writer has a use for each way to store calls."""
    frequency = rng.choice([0.002, 0.1, 0.5, 0.9, 0.998], (snps, 1, 1))
    alleles = (rng.random((snps, samples, 2)) < frequency).astype(np.int32)
    for snp in np.flatnonzero(rng.random(snps - 1) < 0.4):
        like = alleles[snp] if snp % 2 else 1 - alleles[snp]
        alleles[snp + 1] = np.where(rng.random((samples, 1)) < 0.02, alleles[snp + 1], like)
    alleles[rng.random((snps, samples)) < rng.choice([0, 0, 0, 0.01, 0.99], (snps, 1))] = -9
    return alleles


def written(path, samples, snps, dosages=True):
    rng = np.random.default_rng(samples)
    with pgenlib.PgenWriter(
        bytes(path),
        samples,
        snps,
        nonref_flags=None if samples % 2 else False,
        hardcall_phase_present=dosages,
        dosage_present=dosages,
    ) as writer:
        for alleles in alleles_of(rng, samples, snps):
            way = rng.integers(4) if dosages else 0
            if way == 3:
                copies = np.where(alleles[:, 0] < 0, -9, alleles.sum(axis=1))
                uncertain = rng.random(samples) < rng.choice([0.01, 0.3, 1])
                writer.append_dosages(np.where(uncertain, rng.uniform(0, 2, samples), copies))
            elif way == 2:
                writer.append_partially_phased(alleles.ravel(), rng.random(samples) < 0.5)
            else:
                writer.append_alleles(alleles.ravel(), bool(way))
    return path


def decoded(path, samples, places, by_haplotype=False):
    out, every = np.empty((len(places), 2 * samples), np.float32), np.ones(len(places), bool)
    done = Records.of(path, samples).decode(places, every & by_haplotype, every, out)
    return done, np.where(out < 0, -9, out)[:, : samples * (1 + by_haplotype)]


def expected(path, samples, by_haplotype=False):
    with pgenlib.PgenReader(bytes(path)) as reader:
        values = np.empty((reader.get_variant_ct(), samples * (1 + by_haplotype)), np.float32)
        for place, row in enumerate(values):
            (reader.read_phased_dosages if by_haplotype else reader.read_dosages)(place, row)
    return values


@pytest.mark.parametrize("dosages", [True, False])
@pytest.mark.parametrize(
    ("samples", "snps"), [(2, 50), (61, 301), (255, 300), (256, 300), (5003, 300), (65_536, 30)]
)
def test_any_records_in_any_order(tmp_path, samples, snps, dosages):
    path = written(tmp_path / "a.pgen", samples, snps, dosages)
    for places in (np.arange(snps), np.random.default_rng(1).integers(snps, size=20)):
        for by_haplotype in (False, True):
            done, found = decoded(path, samples, places, by_haplotype)
            assert done.all()
            np.testing.assert_array_equal(found, expected(path, samples, by_haplotype)[places])
    if samples == 5003:
        types = Records.of(path, samples).types
        assert set(types & 7) == {0, 1, 2, 3, 4, 6, 7}
        assert not dosages or set(types >> 4) == {0, 1, 2, 4, 6}


@pytest.mark.parametrize("field", ["DS", "HDS"])
def test_the_dosages_of_haplotypes_as_plink_writes_them(tmp_path, field):
    study, rng = Imputed.random(1, samples=300, snps=30), np.random.default_rng(1)
    certain = rng.random((30, 300, 1)) < np.resize([0, 0.5, 0.98], (30, 1, 1))
    study.haplotypes = np.where(certain, study.haplotypes.round(), study.haplotypes)
    study.haplotypes[-1] = study.haplotypes[-1] * 0.4 + [0.05, 0.5]
    path = study.pgen(tmp_path, field)
    done, found = decoded(path, 300, np.arange(30), True)
    assert done.all() and (Records.of(path, 300).types >= 128).any()
    np.testing.assert_array_equal(found, expected(path, 300, True))


def test_records_past_the_first_block_of_the_header(tmp_path):
    calls, path = np.random.default_rng(1).integers(3, size=(70_001, 9)), tmp_path / "a.pgen"
    with pgenlib.PgenWriter(bytes(path), 9, len(calls), nonref_flags=None) as writer:
        writer.append_biallelic_batch(calls.astype(np.int8))
    np.testing.assert_array_equal(decoded(path, 9, np.arange(len(calls)))[1], calls)


def test_damage_spoils_only_its_own_records(tmp_path):
    path, rng = written(tmp_path / "a.pgen", 700, 200), np.random.default_rng(1)
    truth, records, whole = expected(path, 700, True), Records.of(path, 700), path.read_bytes()
    undone = 0
    for _ in range(100):
        content, hit = bytearray(whole), rng.random(200) < 0.2
        for start, stop in zip(records.offsets[:-1][hit], records.offsets[1:][hit], strict=True):
            content[min(start + rng.integers(8), stop - 1)] = rng.integers(256)
        path.write_bytes(content)
        done, found = decoded(path, 700, np.arange(200), True)
        sound = ~(hit | hit[records.bases])
        assert done[sound].all()
        np.testing.assert_array_equal(found[sound], truth[sound])
        undone += np.count_nonzero(~done)
    assert undone > 100
    path.write_bytes(whole[:-1])
    assert not decoded(path, 700, np.array([199]))[0].any()


PVAR = "#CHROM POS ID REF ALT FILTER INFO\n1 10 a A G PASS ER2=1;R2=0.5\n1 100000 b C T . .\n"


def opened(folder, pvar):
    with pgenlib.PgenWriter(bytes(folder / "a.pgen"), 3, 2, nonref_flags=False) as writer:
        writer.append_biallelic_batch(np.array([[0, 1, 2], [1, 0, 0]], np.int8))
    (folder / "a.psam").write_text("#IID\nx\ny\nz\n")
    (folder / "a.pvar").write_bytes(pvar.encode())
    return Genotypes.open(folder / "a.pgen").variants.to_pandas()


@pytest.mark.parametrize(
    "pvar",
    [
        PVAR.replace(" ", "\t"),
        "\ufeff" + PVAR.replace("\n", "\r\n") + "\r\n",
        PVAR.replace("100000", "1e+05").replace(" . .\n", ""),
        "1 a 0 10 G A\n1 b 0 100000 t c\n",
        "1  a  10  G  A \n1  b  100000  T  C \n",
    ],
)
def test_a_pvar_in_any_dress(tmp_path, pvar):
    variants = opened(tmp_path, pvar)
    sites = variants[["snp", "position", "allele2", "allele1"]].values.tolist()
    assert sites == [["a", 10, "A", "G"], ["b", 100_000, "C", "T"]]
    assert variants["excluded"].isna().all()
    assert variants["quality"].tolist() == [0.5 if "R2" in pvar else 1, 1]


@pytest.mark.parametrize(
    ("pvar", "cause"),
    [(PVAR[:-7], "no ALT"), (PVAR + "2 1 c A G\n", "does not agree"), ("#CHROM\n", "no variants")],
)
def test_a_damaged_pvar_is_named(tmp_path, pvar, cause):
    with pytest.raises(InputError, match=cause):
        opened(tmp_path, pvar)

import numpy as np
import pytest

from lmlpipe.genotypes.packing import BED_MAGIC, MISSING_CALL, pack
from lmlpipe.genotypes.store import Part
from lmlpipe.qc import call_rate
from tests.genotypes.studies import alternating, load, write_vcf


def random_bed(folder, rng, samples, snps):
    calls = rng.choice(np.array([0, 2, 3], dtype=np.uint8), (snps, samples))
    missing = rng.random(calls.shape) < rng.choice([0, 0.02, 0.5, 1], samples)
    calls[missing] = MISSING_CALL
    (folder / "study.bed").write_bytes(BED_MAGIC + pack(calls).tobytes())
    return Part("", "bed", str(folder / "study.bed"), samples, snps), missing


@pytest.mark.parametrize(("samples", "snps"), [(1, 1), (5, 121), (33, 5000), (130, 359)])
def test_missing_calls_are_counted_exactly(tmp_path, monkeypatch, samples, snps):
    monkeypatch.setattr(call_rate, "CACHED_BYTES", 1)
    rng = np.random.default_rng(samples)
    _, missing = random_bed(tmp_path, rng, samples, snps)
    records = np.flatnonzero(rng.random(snps) < 0.9)
    with (tmp_path / "study.bed").open("rb") as bed:
        counts = call_rate.count_missing(bed, samples, records)
    assert counts.tolist() == missing[records].sum(axis=0).tolist()


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("rate", [0, 0.3, 0.5, 0.98, 1])
def test_stopping_early_changes_no_verdict(tmp_path, monkeypatch, rate, threads):
    monkeypatch.setattr(call_rate, "BYTES_IN_A_TASK", 500)
    rng = np.random.default_rng(0)
    part, missing = random_bed(tmp_path, rng, 60, 1000)
    columns = rng.permutation(60)[:50]
    low = call_rate.low_call_rate([part], [np.arange(1000)], [columns], rate, threads)
    assert low.tolist() == ((~missing).sum(axis=0) / 1000 < rate)[columns].tolist()


def test_the_rate_is_over_usable_autosomal_snps(tmp_path):
    path = write_vcf(
        tmp_path / "study.vcf",
        "a b c",
        "1 1 . A G GT 0/1 0/1 ./.",
        "1 2 . A G GT 0/1 ./. ./.",
        "1 3 . A G,T GT 0/1 ./. 0/1",
        "X 1 . A G GT 0/1 ./. 0/1",
        "Y 1 . A G GT 0/0 ./. 0/0",
    )
    loaded = load(tmp_path, path, alternating(tmp_path, "a b c", sex="F"))
    assert loaded.left_out == {"c": "call rate below 0.5"}

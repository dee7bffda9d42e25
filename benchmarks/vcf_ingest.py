"""VCF ingest against a bare cyvcf2 loop over the same genotypes. The target is 1.1 times."""

import argparse
import gzip
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import time_process

BARE_LOOP = """
import sys, cyvcf2
for record in cyvcf2.VCF(sys.argv[1]):
    record.genotype.array()
"""
INGEST = """
import sys, pathlib
from lmlpipe.genotypes.ingest import ingest
ingest(*map(pathlib.Path, sys.argv[1:]))
"""
HEADER = """##fileformat=VCFv4.2
##contig=<ID=1>
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t"""


def write_vcf(path: Path, samples: int, snps: int) -> None:
    rng = np.random.default_rng(1)
    calls = np.array([b"\t0/0", b"\t0/1", b"\t1/1", b"\t./."])
    with gzip.open(path, "wb", compresslevel=1) as file:
        file.write((HEADER + "\t".join(f"s{n}" for n in range(samples)) + "\n").encode())
        for snp in range(1, snps + 1):
            copies = rng.binomial(2, rng.uniform(0.01, 0.5), samples)
            copies[rng.integers(samples, size=samples // 100)] = 3
            site = f"1\t{snp}\trs{snp}\tA\tG\t.\t.\t.\tGT".encode()
            file.write(site + calls[copies].tobytes() + b"\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=10_000)
    parser.add_argument("--snps", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        vcf, store = Path(name) / "study.vcf.gz", Path(name) / "store"
        write_vcf(vcf, options.samples, options.snps)
        bare, ours = [], []
        for _ in range(options.repeats):
            bare.append(time_process([sys.executable, "-c", BARE_LOOP, vcf]))
            ours.append(time_process([sys.executable, "-c", INGEST, vcf, store]))
            shutil.rmtree(store)
    peer, own = (min(timing.cpu_seconds for timing in timings) for timings in (bare, ours))
    print(f"{options.samples:,} samples x {options.snps:,} SNPs, CPU time of whole processes")
    print(f"bare cyvcf2 loop  {peer:.2f} s")
    print(f"lmlpipe ingest    {own:.2f} s, {max(timing.peak_mb for timing in ours):.0f} MB")
    print(f"ratio             {own / peer:.2f} (target: at most 1.1)")


if __name__ == "__main__":
    main()

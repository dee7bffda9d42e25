"""The scan against PLINK, as whole processes on one core, Snakemake and all its jobs included.

    python -m benchmarks.scan --data DIR [CASE ...]

Simulated studies are kept in DIR, 2.8 GB at the default sizes, and used again.
"""

import argparse
import shutil
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from benchmarks.timing import LMLPIPE, Timing, plink_scan, simulated, time_process

COVARIATES = ["c1", "c2", "c3", "c4", "c5"]
SCAN = "association.parquet"
GENOME_WIDE = 7.30103


class Benchmark:
    """Each measurement is made once, and shared by the cases that need it."""

    def __init__(self, data: Path, scratch: Path, samples: int, snps: int) -> None:
        self.data, self.scratch = data, scratch
        self.full, self.fewer_snps = (samples, snps), (samples, snps // 10)
        self.ours, self.plink, self.study = map(cache, (self._ours, self._plink, self._study))

    def unadjusted(self) -> None:
        ours, peer = self.ours(self.full, SCAN, False), self.plink(self.full)
        show(f"QC and unadjusted tests, {size(self.full)}", ours)
        show("plink1.9 --model --hardy --missing", peer)
        print(f"  ours / PLINK: {ours.seconds / peer.seconds:.2f} (target: at most 1)")

    def covariates(self) -> None:
        study, out = self.study(self.fewer_snps), self.scratch / "plink2"
        ours = self.ours(self.fewer_snps, SCAN, True)
        files = ["--bfile", study / "genotypes", "--covar", study / "samples.tsv", "--out", out]
        options = ["--covar-name", *COVARIATES, "--glm", "genotypic", "hide-covar"]
        peer = time_process(["plink2", *files, *options, "--threads", 1])
        show(f"Scan with 5 covariates, {size(self.fewer_snps)}", ours)
        show("plink2 --glm genotypic", peer)
        print(f"  PLINK / ours: {peer.seconds / ours.seconds:.1f} (target: at least 10)")

        results = self._outdir(self.fewer_snps, True)
        scanned = pd.read_parquet(results / SCAN)
        selected = set(scanned["snp"][scanned["neg_log10_p"] >= GENOME_WIDE])
        fits = pd.read_csv(next(self.scratch.glob("plink2.*.glm.*")), sep="\t")
        candidates = sorted(selected | set(fits["ID"][fits["P"] < 0.003]))
        listed = self.scratch / "candidates.txt"
        listed.write_text("\n".join(candidates))
        self._run(self.fewer_snps, "selected.tsv", True, selection={"snps": str(listed)})
        exact = pd.read_csv(results / "selected.tsv", sep="\t")
        same = selected == set(exact["snp"][exact["neg_log10_p"] >= GENOME_WIDE])
        print(
            f"  {len(selected)} SNPs selected; the same by exact fits of the {len(exact)} that "
            f"either program puts near the threshold: {same}"
        )

    def _study(self, shape: tuple[int, int]) -> Path:
        return simulated(self.data, *shape, "--groups", 1, "--covariates", 5)

    def _ours(self, shape: tuple[int, int], target: str, adjusted: bool) -> Timing:
        shutil.rmtree(self._outdir(shape, adjusted), ignore_errors=True)
        return self._run(shape, target, adjusted)

    def _outdir(self, shape: tuple[int, int], adjusted: bool) -> Path:
        return self.scratch / f"{shape[0]}x{shape[1]}{'-adjusted' * adjusted}"

    def _run(self, shape: tuple[int, int], target: str, adjusted: bool, **more: Any) -> Timing:
        study = self.study(shape)
        phenotype = {"path": str(study / "samples.tsv"), "column": "trait", "control": "control"}
        config = {
            "outdir": str(self._outdir(shape, adjusted)),
            "genotypes": {"path": str(study / "genotypes.bed")},
            "phenotype": phenotype | {"id": "IID", "covariates": COVARIATES if adjusted else []},
        }
        (self.scratch / "study.yaml").write_text(yaml.safe_dump(config | more))
        return time_process([*LMLPIPE, "run", "study.yaml", target, "--cores", 1], self.scratch)

    def _plink(self, shape: tuple[int, int]) -> Timing:
        return plink_scan(self.study(shape), self.scratch)


def size(shape: tuple[int, int]) -> str:
    return "{:,} samples x {:,} SNPs".format(*shape)


def show(label: str, timing: Timing) -> None:
    cpu, memory = timing.cpu_seconds, timing.peak_mb
    print(f"{label}: {timing.seconds:.1f} s ({cpu:.1f} s of CPU, {memory:.0f} MB)", flush=True)


def main() -> None:
    cases = [name for name in vars(Benchmark) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help=f"{', '.join(cases)}; default: all"
    )
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--samples", type=int, default=10_000)
    parser.add_argument("--snps", type=int, default=1_000_000, help="covariate scans use a tenth")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(cases):
        parser.error(f"there is no case {unknown.pop()}")
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(options.data.absolute(), Path(scratch), options.samples, options.snps)
        # The first run after an install compiles the kernels.
        for adjusted in (False, True):
            benchmark.ours((2000, 2500), SCAN, adjusted)
        for case in options.cases or cases:
            getattr(benchmark, case)()


if __name__ == "__main__":
    main()

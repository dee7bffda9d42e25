"""Whole runs with default settings, in CPU time on one core, each beside its peer.

    python -m benchmarks.whole_run --data DIR [CASE ...]

Simulated studies are kept in DIR and used again: 3 GB, and 36 GB more for the case `scale`,
which takes an hour and a half.
"""

import argparse
import os
import re
import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from benchmarks.timing import LMLPIPE, Timing, plink_scan, simulated, time_process
from lmlpipe.bundle import EXAMPLE_CONFIG

ONE_POPULATION = ("--groups", 1)
SCALES = [
    (10_000, 1_000_000),
    (100_000, 100_000),
    (100_000, 1_000_000),
    (500_000, 20_000),
    (1000, 10_000_000),
]


def run(folder: Path, study: Path | dict, *targets: str, cores: int = 1) -> Timing:
    shutil.rmtree(folder / "results", ignore_errors=True)
    if isinstance(study, dict):
        (folder / "study.yaml").write_text(yaml.safe_dump(study))
        study = folder / "study.yaml"
    return time_process([*LMLPIPE, "run", study, *targets, "--cores", cores], folder, cores)


def config(data: Path, sheet: Path | None = None, **phenotype: object) -> dict:
    chosen = {"path": str(sheet or data / "samples.tsv"), "column": "trait", "control": "control"}
    return {"genotypes": {"path": str(data / "genotypes.bed")}, "phenotype": chosen | phenotype}


def compare(label: str, ours: Timing, peer_label: str, peer: Timing, aim: float) -> None:
    print(
        f"{label}: {ours.cpu_seconds:.1f} s, {ours.peak_mb:,.0f} MB; {peer_label}: "
        f"{peer.cpu_seconds:.1f} s; ratio {ours.cpu_seconds / peer.cpu_seconds:.2f} (aim: {aim})",
        flush=True,
    )


def show_stages(outdir: Path) -> None:
    """Each step's CPU time over its jobs, and its largest job, from the logs."""
    seconds, peaks = defaultdict(float), defaultdict(int)
    for log in outdir.glob("work/logs/*.log"):
        if done := re.search(r"^Done.*, ([\d.]+) s of CPU, (\d+) MB", log.read_text(), re.M):
            step = log.name.partition(".")[0]
            seconds[step] += float(done[1])
            peaks[step] = max(peaks[step], int(done[2]))
    for step in sorted(seconds, key=seconds.get, reverse=True):
        print(f"  {step}: {seconds[step]:.1f} s, {peaks[step]:,} MB", flush=True)


def bundled(data: Path, scratch: Path) -> None:
    run(scratch, EXAMPLE_CONFIG)
    whole = run(scratch, EXAMPLE_CONFIG)
    (scratch / "Snakefile").write_text('rule all:\n    input: "Snakefile"\n')
    idle = time_process([sys.executable, "-m", "snakemake", "--cores", 1], scratch)
    compare("The bundled study", whole, "a Snakemake with nothing to do", idle, 12)
    show_stages(scratch / "results/hapmap")


def first(data: Path, scratch: Path) -> None:
    os.environ["NUMBA_CACHE_DIR"] = str(scratch / "cache")
    cold, warm = (run(scratch, EXAMPLE_CONFIG, cores=2) for _ in range(2))
    del os.environ["NUMBA_CACHE_DIR"]
    compare("The first run", cold, "a later one", warm, 2)
    print(f"  In wall time on two cores: {cold.seconds:.1f} s and {warm.seconds:.1f} s")


def million(data: Path, scratch: Path) -> None:
    run(scratch, config(simulated(data, 2000, 20_000, *ONE_POPULATION)))
    study = simulated(data, 10_000, 1_000_000, *ONE_POPULATION)
    compare(
        "10,000 x 1,000,000",
        run(scratch, config(study)),
        "plink1.9",
        plink_scan(study, scratch),
        2.5,
    )
    show_stages(scratch / "results")


def many_hits(data: Path, scratch: Path) -> None:
    study = simulated(data, 10_000, 1_000_000, *ONE_POPULATION)
    timing = run(scratch, config(study) | {"selection": {"threshold": 0.055}})
    hits = len(pd.read_csv(scratch / "results/selected.tsv", sep="\t", usecols=["snp"]))
    compare(
        f"{hits:,} SNPs selected of a million", timing, "plink1.9", plink_scan(study, scratch), 6
    )
    show_stages(scratch / "results")


def traits(data: Path, scratch: Path) -> None:
    study = simulated(data, 10_000, 1_000_000, *ONE_POPULATION)
    sheet, random = pd.read_csv(study / "samples.tsv", sep="\t"), np.random.default_rng(1)
    names = [f"trait{number}" for number in range(10)]
    for name in names:
        # Each keeps most of the planted effects, so that all its stages have work.
        redrawn = random.random(len(sheet)) < 0.1
        sheet[name] = sheet["trait"].mask(redrawn, random.permutation(sheet["trait"]))
    sheet.to_csv(path := scratch / "traits.tsv", sep="\t", index=False)
    one, ten = (run(scratch, config(study, path, column=it)) for it in (names[0], names))
    compare("Ten traits", ten, "one", one, 5)


def centres(data: Path, scratch: Path) -> None:
    sizes, sheet = (4000, 44_000), scratch / "centres.tsv"
    studies = [simulated(data, 5000, snps, *ONE_POPULATION, "--covariates", 20) for snps in sizes]
    names, timings = [f"c{number + 1}" for number in range(20)], []
    for study in (studies[0], *studies):
        table = pd.read_csv(study / "samples.tsv", sep="\t")
        centre = np.random.default_rng(1).integers(100, size=len(table))
        table.assign(centre=[f"site{it}" for it in centre]).to_csv(sheet, sep="\t", index=False)
        chosen = config(study, sheet, covariates=[*names, "centre"])
        timings.append(run(scratch, chosen, "association.parquet").cpu_seconds)
    options = ["--covar", sheet, "--covar-name", *names, "centre", "--thin-count", 100, "--seed", 1]
    glm = ["--glm", "genotypic", "hide-covar", "--threads", 1]
    peer = time_process(["plink2", "--bfile", studies[1] / "genotypes", *options, *glm], scratch)
    ours, theirs = 1000 * (timings[2] - timings[1]) / (sizes[1] - sizes[0]), 10 * peer.cpu_seconds
    print(f"20 PCs and 100 centres: {ours:.2f} ms a SNP (aim: 0.3); plink2: {theirs:.0f} ms")


def scale(data: Path, scratch: Path) -> None:
    families = ("--groups", 3, "--sibship", 4, "--sibling-share", 0.4, "--levels", 1)
    for samples, snps in SCALES:
        study = config(simulated(data, samples, snps, *families), control=None)
        timing = run(scratch, study)
        print(f"{samples:,} x {snps:,} with families: {timing.cpu_seconds:.0f} s")
        show_stages(scratch / "results")


def main() -> None:
    cases = {it.__name__: it for it in (bundled, first, million, many_hits, traits, centres, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"{', '.join(cases)}; default: all but scale")
    parser.add_argument("--data", type=Path, required=True)
    options = parser.parse_args()
    for name in options.cases or list(cases)[:-1]:
        with tempfile.TemporaryDirectory() as scratch:
            cases[name](options.data.absolute(), Path(scratch))


if __name__ == "__main__":
    main()

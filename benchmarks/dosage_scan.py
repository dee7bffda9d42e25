"""What each added SNP costs from BGEN and pgen, against `plink2 --glm genotypic` on the same file.

    python -m benchmarks.dosage_scan --data DIR

The study is 10,000 samples that minimac4 imputed, with five covariates. It is kept in DIR. Whole
runs to the scan are timed on one chromosome, and on copies of it that make a longer one. A
difference of two times is noisy, so each time is the least of several.
"""

import argparse
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from benchmarks.timing import LMLPIPE, Timing, bring_into_cache, time_process
from validation.imputation import LENGTH, impute, run

SAMPLES, FEW, MANY = 10_000, 35, 70
COVARIATES = [f"c{at}" for at in range(5)]
# The most that an added SNP may cost, as a share of PLINK's cost.
TARGETS = {"quantitative": 1, "binary": 0.5}


def prepare(data: Path) -> None:
    imputed, one = impute(data, 1, SAMPLES, 0, LENGTH), data / "one"
    run("bcftools", "view", imputed, "-Oz1", "-o", f"{one}.vcf.gz")
    run(
        "plink2",
        "--vcf",
        f"{one}.vcf.gz",
        "dosage=DS",
        "--maf",
        0.01,
        "--make-pgen",
        "erase-phase",
        "--out",
        one,
    )
    sites = pd.read_csv(f"{one}.pvar", sep="\t", comment="#", header=None, usecols=range(5))
    sites.columns = ["#CHROM", "POS", "ID", "REF", "ALT"]
    for copy in range(MANY):
        moved = sites.assign(POS=sites["POS"] + copy * LENGTH, ID=sites["ID"] + f"_{copy}")
        moved.to_csv(data / f"copy{copy}.pvar", sep="\t", index=False)
        for ending in ("pgen", "psam"):
            (data / f"copy{copy}.{ending}").unlink(missing_ok=True)
            (data / f"copy{copy}.{ending}").symlink_to(f"{one}.{ending}")
    for copies in (FEW, MANY):
        stem = data / f"x{copies}"
        listed = (f"{data}/copy{copy}\n" for copy in range(copies))
        (data / "list").write_text("".join(listed))
        run("plink2", "--pmerge-list", data / "list", "--out", stem)
        run("plink2", "--pfile", stem, "--export", "bgen-1.2", "bits=8", "ref-first", "--out", stem)
    random = np.random.default_rng(1)
    sheet = pd.read_csv(f"{one}.psam", sep="\t")[["#IID"]].assign(
        **{name: random.normal(size=SAMPLES) for name in ("quantitative", *COVARIATES)},
        binary=random.integers(1, 3, SAMPLES),
    )
    sheet.to_csv(data / "samples.tsv", sep="\t", index=False)


def ours(data: Path, file: Path, trait: str) -> Timing:
    shutil.rmtree(data / "results", ignore_errors=True)
    phenotype = {"path": "samples.tsv", "column": trait, "covariates": COVARIATES}
    # The work on structure stops growing at some 41,000 well-imputed SNPs, which `FEW` has.
    config = {
        "genotypes": {"path": file.name},
        "phenotype": phenotype,
        "structure": {"adjust": "none"},
    }
    (data / "study.yaml").write_text(yaml.safe_dump(config))
    return time_process([*LMLPIPE, "run", "study.yaml", "association.parquet", "--cores", 1], data)


def plink(data: Path, file: Path, trait: str) -> Timing:
    bgen = ["--bgen", file, "ref-first", "--sample", file.with_suffix(".sample")]
    source = bgen if file.suffix == ".bgen" else ["--pfile", file.with_suffix("")]
    columns = ["--pheno", "samples.tsv", "--pheno-name", trait, "--covar", "samples.tsv"]
    options = ["--covar-name", *COVARIATES, "--glm", "genotypic", "hide-covar", "--threads", 1]
    return time_process(["plink2", *source, *columns, *options, "--memory", 2000], data)


def quickest(program: Callable[..., Timing], file: Path, trait: str, repeats: int) -> Timing:
    timings = []
    for _ in range(repeats):
        bring_into_cache(file)
        timings.append(program(file.parent, file, trait))
    return min(timings, key=lambda timing: timing.cpu_seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    data = arguments.data.absolute()
    if not (data / "samples.tsv").exists():
        prepare(data)
    added = (MANY - FEW) * (len((data / "copy0.pvar").read_text().splitlines()) - 1)
    for ending in ("pgen", "bgen"):
        few, many = (data / f"x{copies}.{ending}" for copies in (FEW, MANY))
        for trait, target in TARGETS.items():
            # The first run compiles the kernels.
            ours(data, few, trait)
            costs = []
            for program in (plink, ours):
                before, after = (
                    quickest(program, it, trait, arguments.repeats) for it in (few, many)
                )
                costs.append(1e6 * (after.cpu_seconds - before.cpu_seconds) / added)
            kept = sum(it.stat().st_size for it in (data / "results").rglob("*") if it.is_file())
            print(
                f"{ending}, {trait}: {costs[1]:.0f} µs a SNP against {costs[0]:.0f}, a ratio of "
                f"{costs[1] / costs[0]:.2f} (target: at most {target}); {after.peak_mb:.0f} MB of "
                f"memory, and {kept / many.stat().st_size:.2f} times the input on disk",
                flush=True,
            )


if __name__ == "__main__":
    main()

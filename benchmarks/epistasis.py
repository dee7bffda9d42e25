"""The CPU time of each pair of SNPs in the search, against plink1.9's.

python -m benchmarks.epistasis DATA [--snps 100000]

Studies of 4,000 samples with 0.5% missing calls are simulated under DATA. lmlpipe adjusts for five
covariates, and PLINK for none. With --snps, the whole pipeline also searches a study of that size.
"""

import argparse
import logging
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import lmlpipe
from benchmarks.timing import LMLPIPE, simulated, time_process
from lmlpipe.association.in_memory import config_of, scan_trait
from lmlpipe.epistasis.plan import plan_search
from lmlpipe.epistasis.search import Search
from lmlpipe.samples.from_values import trait_of
from lmlpipe.signals.scanned import SNP_COLUMNS, Scanned

SAMPLES, SNPS = 4000, 16_000
DESIGN = ("--missing", 0.005, "--covariates", 5, "--groups", 1, "--min-maf", 0.05)
NO_EFFECTS = ("--effects", 0, "--graphs", 0)
# The levels of the trait, PLINK's search, and as many SNPs as that takes a few seconds for.
PEERS = (2, ["--fast-epistasis", "boost"], 4000), (1, ["--epistasis"], 1200)


def ours(study: Path) -> float:
    """The screen's seconds for each pair. Its survivors hardly grow with the pairs."""
    genotypes = lmlpipe.Genotypes.open(study / "genotypes.bed")
    sheet = pd.read_table(study / "samples.tsv")
    values = sheet["trait"].replace({"control": 0, "case": 1}).to_numpy(float)
    trait = trait_of(genotypes.ids, values, sheet.filter(regex=r"^c\d").to_numpy())
    frame, null, locations = scan_trait(genotypes, trait, config_of(genotypes, {}, None))
    scanned, none = Scanned(frame[SNP_COLUMNS], locations, null), np.zeros(0, np.int64)
    # The first, small search loads the compiled code.
    for snps in 100, len(frame):
        search = Search(scanned, none, plan_search("all", snps, SAMPLES, none))
        started = time.process_time()
        survivors = search.survivors()
        screened = time.process_time()
        search.leads(survivors)
    print(f"{len(survivors)} survivors took {time.process_time() - screened:.1f} s")
    return (screened - started) / search.plan.pairs


def plink(study: Path, search: list[str], snps: int) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        command = ["plink1.9", "--bfile", study / "genotypes", "--threads", 1, *search]
        few, many = (
            time_process([*command, "--thin-count", it, "--seed", 1], Path(scratch)).cpu_seconds
            for it in (2, snps)
        )
    return (many - few) / (snps * (snps - 1) / 2)


def whole_run(data: Path, snps: int) -> None:
    study = simulated(data, SAMPLES, snps, *DESIGN, "--epistasis", 3)
    with tempfile.TemporaryDirectory() as scratch:
        config = yaml.safe_load((study / "study.yaml").read_text())
        config |= {"outdir": scratch + "/results", "interactions": {"pairs": "all"}}
        (study / "pairs.yaml").write_text(yaml.safe_dump(config))
        run = time_process([*LMLPIPE, "run", study / "pairs.yaml", "epistasis.tsv"], Path(scratch))
        found = pd.read_table(f"{scratch}/results/epistasis.tsv").query("finding")
        logs = sorted(Path(scratch, "results/work/logs").glob("pair_screen.*"))
        print(*(log.read_text().splitlines()[-1] for log in logs), sep="\n")
    print(f"{snps:,} SNPs: {run.cpu_seconds:.0f} s of CPU; found {found['edges'].tolist()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda text: Path(text).absolute())
    parser.add_argument("--snps", type=int)
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    for levels, options, count in PEERS:
        folder = simulated(given.data, SAMPLES, SNPS, *DESIGN, *NO_EFFECTS, "--levels", levels)
        own, theirs = ours(folder), plink(folder, options, count)
        peer = f"{' '.join(options)} {theirs * 1e9:,.0f} ns"
        print(f"lmlpipe {own * 1e9:.1f} ns, {peer}: ratio {own / theirs:.4f}", flush=True)
    if given.snps:
        whole_run(given.data, given.snps)

"""The search of one locus, against the plink2 runs that a forward selection by hand would take.

python -m benchmarks.signals
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import to_bed
from scipy.special import expit

from benchmarks.timing import time_process
from lmlpipe.settings.signals import Signals
from lmlpipe.signals.find import find_signals
from tests.signals.studies import null_of, scan_of

SNPS, SAMPLES, COVARIATES = 5_000, 10_000, 10
CAUSAL = [1_000, 1_040, 3_000]
GENOME_WIDE = -np.log10(5e-8)


def locus(rng):
    """Neighbours have r = 0.99."""
    calls, alleles = np.empty((SNPS, SAMPLES), np.int8), rng.random(2 * SAMPLES) < 0.3
    for own in calls:
        alleles[rng.integers(len(alleles), size=200)] = rng.random(200) < 0.3
        own[:] = alleles.reshape(2, -1).sum(axis=0)
    return calls


def plink(folder):
    """The CPU seconds of a scan, and its -log10 p."""
    files = ["--bfile", "g", "--pheno", "p.tsv", "--covar", "p.tsv", "--out", "scan"]
    columns = ["--pheno-name", "y", "--covar-name", f"c0-c{COVARIATES - 1}"]
    options = ["--threads", 1, "--memory", 2000, "--glm", "hide-covar", "log10"]
    seconds = time_process(["plink2", *files, *columns, *options], folder).cpu_seconds
    (result,) = folder.glob("scan.y.glm.*")
    tails = pd.read_table(result).filter(like="LOG10_P").iloc[:, 0].to_numpy()
    result.unlink()
    return seconds, tails


def main():
    rng = np.random.default_rng(1)
    calls, covariates = locus(rng), rng.normal(size=(COVARIATES, SAMPLES))
    mean = 0.25 * calls[CAUSAL].sum(axis=0) + 0.3 * covariates[0]
    traits = {0: mean + rng.normal(size=SAMPLES), 2: rng.binomial(1, expit(2 * mean - 1.5)) * 1.0}
    ids, names = [f"i{at}" for at in range(SAMPLES)], [f"s{at}" for at in range(SNPS)]
    positions = 100 * np.arange(1, SNPS + 1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        about = {"iid": ids, "sid": names, "chromosome": ["1"] * SNPS, "bp_position": positions}
        to_bed(folder / "g.bed", calls.T, about, num_threads=1)
        for levels, trait in traits.items():
            sheet = {"#IID": ids, "y": trait + 1} | {f"c{i}": it for i, it in enumerate(covariates)}
            pd.DataFrame(sheet).to_csv(folder / "p.tsv", sep="\t", index=False)
            seconds, tails = plink(folder)
            scanned = scan_of(
                calls, null_of(trait, levels, covariates), "1", positions, tails=tails
            )
            start = time.process_time()
            found = find_signals(scanned, tails >= GENOME_WIDE, GENOME_WIDE, "additive", Signals())
            ours = time.process_time() - start
            # By hand, each signal costs one more scan, which takes no less than the first.
            theirs = seconds * len(found.leads)
            print(
                f"{'binary' if levels else 'quantitative'}: {len(found.leads)} signals with their "
                f"credible sets in {ours:.1f} s; as many plink2 scans {theirs:.1f} s; "
                f"ratio {ours / theirs:.2f}"
            )


if __name__ == "__main__":
    main()

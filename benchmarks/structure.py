"""Principal components and kinship against plink2, and memory in a large cohort, on one thread.

python -m benchmarks.structure speed     # 10,000 x 100,000, with 1,000 sibships of four
python -m benchmarks.structure memory    # 100,000 x 50,000
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import LMLPIPE, time_process

SIZES = {"speed": (10_000, 100_000), "memory": (100_000, 50_000)}
# One process that reads the files, and finds markers, relatives, components and failed samples.
OURS = """
import sys
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.qc.samples import check_samples
check_samples(Genotypes.open(sys.argv[1]))
"""
PEERS = {
    "principal components": ["--pca", "approx"],
    "kinship": ["--make-king-table", "--king-table-filter", "0.0884"],
}


def simulate(folder: Path, samples: int, snps: int) -> Path:
    design = ["--groups", 3, "--sibship", 4, "--sibling-share", 0.4, "--block-size", 3]
    time_process([*LMLPIPE, "simulate", folder, "--samples", samples, "--snps", snps, *design])
    return folder / "genotypes.bed"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=SIZES)
    work = parser.parse_args().work
    with tempfile.TemporaryDirectory() as scratch:
        # Compile first.
        time_process([sys.executable, "-c", OURS, simulate(Path(scratch, "small"), 200, 5000)])
        bed = simulate(Path(scratch, "study"), *SIZES[work])
        ours = time_process([sys.executable, "-c", OURS, bed])
        print(f"all checks: {ours.cpu_seconds:.1f} s, {ours.peak_mb:.0f} MB", flush=True)
        for name, options in PEERS.items() if work == "speed" else ():
            # With no founders among the siblings, plink2 needs telling to count them.
            command = ["plink2", "--bfile", bed.with_suffix(""), "--nonfounders", *options]
            peer = time_process([*command, "--threads", 1], Path(scratch)).cpu_seconds
            print(f"plink2's {name}: {peer:.0f} s, {peer / ours.cpu_seconds:.1f} times ours")


if __name__ == "__main__":
    main()

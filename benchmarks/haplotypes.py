"""CPU time for a window of five SNPs in 10,000 samples, against haplo.score of haplo.stats.

Usage: python -m benchmarks.haplotypes [RSCRIPT]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from lmlpipe.signals.haplotypes.sets import Tester
from lmlpipe.signals.haplotypes.windows import slide
from lmlpipe.structure.result import Structure
from tests.signals.studies import linked, null_of, scan_of

SAMPLES, WIDTH, WINDOWS = 10_000, 5, 20
HAPLO_SCORE = """
suppressMessages(library(haplo.stats))
data <- as.matrix(read.table(commandArgs(TRUE)[1], na.strings = "-1"))
calls <- data[, -(1:2)]
cat(system.time(for (start in 1:(ncol(calls) - 4)) {
  alleles <- lapply(start + 0:4, function(at) cbind(calls[, at] > 0, calls[, at] > 1) + 1)
  geno <- do.call(cbind, alleles)
  haplo.score(data[, 1], geno, "binomial", x.adj = data[, 2], skip.haplo = 0.01, miss.val = NA)
})[["user.self"]])
"""


def main() -> None:
    random = np.random.default_rng(1)
    trait, age = random.integers(2, size=SAMPLES), random.normal(size=SAMPLES)
    for missing in (0, 0.01):
        calls = linked(random, WINDOWS + WIDTH - 1, SAMPLES)
        calls[random.random(calls.shape) < missing] = -1
        scanned = scan_of(calls, null_of(trait, 2, age))
        tester = Tester(scanned.null, Structure.unchecked(SAMPLES))
        # The first pass loads the compiled code.
        for _ in range(2):
            started = time.process_time()
            list(slide(scanned, tester, [np.arange(len(calls))], WIDTH))
            ours = (time.process_time() - started) / WINDOWS
        with tempfile.TemporaryDirectory() as scratch:
            np.savetxt(data := Path(scratch, "data"), np.c_[trait, age, calls.T], "%g")
            (script := Path(scratch, "peer.R")).write_text(HAPLO_SCORE)
            command = [*(sys.argv[1:] or ["Rscript"]), script, data]
            theirs = (
                float(subprocess.run(command, check=True, capture_output=True).stdout) / WINDOWS
            )
        times = f"{1000 * ours:.1f} ms against {1000 * theirs:.0f} ms"
        print(f"{missing:.0%} missing calls: {times}, a ratio of {ours / theirs:.4f}")


if __name__ == "__main__":
    main()

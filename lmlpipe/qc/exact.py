"""The exact Hardy-Weinberg test: the sum over all outcomes no likelier than the one observed."""

import math

import numpy as np

from lmlpipe.compute.compiled import kernel
from lmlpipe.stats.arrays import Counts, Floats, Integers
from lmlpipe.stats.factorials import log_factorials

# Probabilities this close count as equal, as in R.
TIE = 1e-7
NEGLIGIBLE = 1e-14

LOG_2 = math.log(2)


def hardy_weinberg_p(counts: Counts) -> Floats:
    """(k,) two-sided p-values for (k, 3) genotype counts, heterozygotes in the middle."""
    counts = np.ascontiguousarray(counts, dtype=np.int64)
    p = np.empty(len(counts))
    _hardy_weinberg(counts, log_factorials((6 * int(counts.max(initial=0))).bit_length()), p)
    return p


@kernel
def _hardy_weinberg(counts: Integers, log_factorial: Floats, p: Floats) -> None:
    for snp in range(len(p)):
        hets = counts[snp, 1]
        rare, common = min(counts[snp, 0], counts[snp, 2]), max(counts[snp, 0], counts[snp, 2])
        n = rare + hets + common
        observed = math.exp(
            log_factorial[n]
            + log_factorial[2 * rare + hets]
            + log_factorial[2 * common + hets]
            - log_factorial[2 * n]
            - log_factorial[rare]
            - log_factorial[hets]
            - log_factorial[common]
            + hets * LOG_2
        )
        if observed < 1e-300:
            p[snp] = 0.0
            continue
        # A step turns two heterozygotes into two homozygotes, or back. Go uphill first.
        uphill = 1 if hets * (hets - 1) > 4 * (rare + 1) * (common + 1) else -1
        likelier = rest = 0.0
        for direction in (uphill, -uphill):
            a, h, b, relative = float(rare), float(hets), float(common), 1.0
            while True:
                if direction > 0:
                    relative *= h * (h - 1) / (4 * (a + 1) * (b + 1))
                else:
                    relative *= 4 * a * b / ((h + 1) * (h + 2))
                a, h, b = a + direction, h - 2 * direction, b + direction
                if relative > 1 + TIE:
                    likelier += relative
                elif relative < NEGLIGIBLE or likelier * observed < 0.95:
                    # A large p-value is the complement of the few likelier outcomes.
                    break
                else:
                    rest += relative
        likelier *= observed
        p[snp] = 1 - likelier if likelier < 0.95 else (1 + rest) * observed

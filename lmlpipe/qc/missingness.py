"""Find the SNPs whose missing calls go with the trait.

Calls seldom fail at random with respect to genotype, so such a SNP can be a hit with no effect.
Where cases and controls were genotyped apart, all SNPs differ somewhat; a SNP must also stand out
from that.
"""

from typing import Any

import numpy as np

from lmlpipe.genotypes.counting import count_snps
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.io.arrow import to_numpy
from lmlpipe.qc.probes import probe_snps
from lmlpipe.stats.arrays import Counts, Flags, Floats
from lmlpipe.stats.tails import chi_squared_p

# The spread of the statistic is taken from SNPs with this many missing calls, if there are enough.
FEWEST_MISSING, ENOUGH_TO_CALIBRATE = 5, 50


class MissingnessRule:
    """`values` are the samples' levels, or a quantitative trait, which is cut at its median.

    Attributes:
        masks: the samples of each level, whose counts a call needs; none if the rule is off.
    """

    def __init__(
        self, genotypes: Genotypes, values: Floats, categorical: bool, threshold: float
    ) -> None:
        self._threshold = threshold
        if not categorical:
            middle = np.median(values)
            values = (values >= middle if middle == values.max() else values > middle).astype(float)
        levels = [values == level for level in np.unique(values)] if threshold else []
        self.masks = [genotypes.mask(level) for level in levels]
        # By `females_only`.
        self._sizes = np.array(
            [[(it & among).sum() for it in levels] for among in (True, genotypes.females)], float
        )
        self._usual, self._spread = np.ones(len(levels)), 1.0
        if levels and len(probes := probe_snps(genotypes)):
            missing, sizes = self._missing(
                count_snps(genotypes, probes, np.array(self.masks)), probes
            )
            rates = np.median(missing / np.maximum(sizes, 1), axis=0)
            self._usual = rates + 1 / len(genotypes)
            telling = missing.sum(axis=1) >= FEWEST_MISSING
            if telling.sum() >= ENOUGH_TO_CALIBRATE:
                statistics = _chi_squared(missing[telling], sizes[telling], self._usual)
                df = max(len(levels) - 1, 1)
                # Wilson and Hilferty's median of the chi-squared distribution.
                self._spread = max(1.0, np.median(statistics) / (df * (1 - 2 / (9 * df)) ** 3))

    def __call__(self, counts: Counts, snps: Any) -> tuple[Floats, Flags]:
        """(k,) p-values for equal call rates, and the SNPs that fail; `counts` is (k, masks, 3)."""
        if not self.masks:
            return np.full(len(counts), np.nan), np.zeros(len(counts), dtype=bool)
        missing, sizes = self._missing(counts, snps)
        df = np.count_nonzero(sizes, axis=1) - 1
        p = chi_squared_p(_chi_squared(missing, sizes, np.ones(len(self.masks))), df)
        failed = p < self._threshold
        statistics = _chi_squared(missing[failed], sizes[failed], self._usual) / self._spread
        failed[failed] = chi_squared_p(statistics, df[failed]) < self._threshold
        return p, failed

    def _missing(self, counts: Counts, snps: Any) -> tuple[Floats, Floats]:
        """(k, levels) missing calls, and the samples that should have a call."""
        sizes = self._sizes[to_numpy(snps["females_only"]).astype(np.intp)]
        return sizes - (counts[..., 0] + counts[..., 1] + counts[..., 2]), sizes


def _chi_squared(missing: Floats, sizes: Floats, rates: Floats) -> Floats:
    """(k,) against missing rates in proportion to `rates`.

    It is the lesser of Pearson's statistic and the deviance, as each overstates in some sparse
    tables. The deviance is dear, and matters only where Pearson's is large.
    """
    shares = np.einsum("kl->k", missing) / np.maximum(sizes @ rates, 1e-9)
    expected = np.maximum(sizes * np.minimum(np.outer(shares, rates), 1 - 1e-9), 1e-12)
    others = np.maximum(sizes - expected, 1e-12)
    pearson = np.einsum("kl,kl->k", (missing - expected) ** 2, 1 / expected + 1 / others)
    large = pearson > 2 * len(rates) + 5
    cells = ((missing[large], expected[large]), (sizes[large] - missing[large], others[large]))
    deviance = 2 * sum(
        (seen * np.log(np.maximum(seen, 1) / due)).sum(axis=1) for seen, due in cells
    )
    pearson[large] = np.minimum(pearson[large], deviance)
    return np.asarray(pearson)

"""Find the SNPs whose missing calls go with the trait.

Calls seldom fail at random with respect to genotype, so such a SNP can be a hit with no effect.
Where cases and controls were genotyped apart, all SNPs differ somewhat; a SNP must also stand out
from that, and from what call rates that differ by ancestry give.
"""

from typing import Any

import numpy as np

from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.io.arrow import to_numpy
from lmlpipe.qc.probes import probe_snps
from lmlpipe.qc.strata import ancestry_strata, count_in_strata
from lmlpipe.stats.arrays import Counts, Flags, Floats, Integers
from lmlpipe.stats.tails import chi_squared_p
from lmlpipe.structure.result import Structure

# The spread of the statistic is taken from SNPs with this many missing calls, if there are enough.
FEWEST_MISSING, ENOUGH_TO_CALIBRATE = 5, 50


class MissingnessRule:
    """`values` are the samples' levels, or a quantitative trait, which is cut at its median.

    Attributes:
        masks: the samples of each level, whose counts a call needs; none if the rule is off.
    """

    def __init__(
        self,
        genotypes: Genotypes,
        values: Floats,
        categorical: bool,
        threshold: float,
        structure: Structure | None = None,
    ) -> None:
        self._genotypes, self._threshold = genotypes, threshold
        if not categorical:
            middle = np.median(values)
            values = (values >= middle if middle == values.max() else values > middle).astype(float)
        levels = [values == level for level in np.unique(values)] if threshold else []
        self.masks = [genotypes.mask(level) for level in levels]
        if not levels:
            return
        everyone = np.ones(len(genotypes), dtype=bool)
        structure = structure or Structure.unchecked(len(genotypes))
        self._strata = ancestry_strata(genotypes, structure, everyone)
        # (2, levels, strata), for the autosomes and for X.
        cells = np.array(self.masks)[:, None] & self._strata
        self._sizes = np.array(
            [
                np.bitwise_count(cells & genotypes.mask(it)).sum(axis=2)
                for it in (everyone, genotypes.females)
            ],
            float,
        )
        self._usual, self._spread = np.ones(len(levels)), 1.0
        if len(probes := probe_snps(genotypes)):
            missing, sizes = self._missing_in_strata(probes)
            # The median SNP's missing calls in each level, over those that its strata would give.
            slack = np.array([level.mean() for level in levels])
            due = np.median(_expected(missing, sizes, self._usual), axis=0)
            self._usual = (np.median(missing.sum(axis=2), axis=0) + slack) / (due + slack)
            telling = missing.sum(axis=(1, 2)) >= FEWEST_MISSING
            if telling.sum() >= ENOUGH_TO_CALIBRATE:
                statistics = _chi_squared(missing[telling], sizes[telling], self._usual)
                df = max(len(levels) - 1, 1)
                # Wilson and Hilferty's median of the chi-squared distribution.
                self._spread = max(1.0, np.median(statistics) / (df * (1 - 2 / (9 * df)) ** 3))

    def __call__(self, counts: Counts, snps: Any) -> tuple[Floats, Flags]:
        """(k,) p-values for equal call rates, and the SNPs that fail; `counts` is (k, masks, 3)."""
        if not self.masks:
            return np.full(len(counts), np.nan), np.zeros(len(counts), dtype=bool)
        sizes = self._sizes.sum(axis=2)[_on_x(snps)]
        missing = sizes - (counts[..., 0] + counts[..., 1] + counts[..., 2])
        df = np.count_nonzero(sizes, axis=1) - 1
        pooled = _chi_squared(missing[..., None], sizes[..., None], np.ones(len(self.masks)))
        p = chi_squared_p(pooled, df)
        failed = p < self._threshold
        if (suspects := np.flatnonzero(failed)).size:
            statistics = _chi_squared(*self._missing_in_strata(snps.take(suspects)), self._usual)
            failed[suspects] = (
                chi_squared_p(statistics / self._spread, df[suspects]) < self._threshold
            )
        return p, failed

    def _missing_in_strata(self, snps: Any) -> tuple[Floats, Floats]:
        """(k, levels, strata) missing calls, and the samples that should have a call."""
        counts = count_in_strata(self._genotypes, snps, np.array(self.masks), self._strata)
        sizes = self._sizes[_on_x(snps)]
        return sizes - counts.sum(axis=3), sizes


def _on_x(snps: Any) -> Integers:
    return to_numpy(snps["females_only"]).astype(np.intp)


def _expected(missing: Floats, sizes: Floats, rates: Floats) -> Floats:
    """(k, levels) missing calls, if each stratum's fall on the levels in proportion to `rates`."""
    shares = np.einsum("kls->ks", missing) / np.maximum(np.einsum("kls,l->ks", sizes, rates), 1e-9)
    return np.asarray(
        np.einsum("kls,kls->kl", sizes, np.minimum(shares[:, None] * rates[:, None], 1 - 1e-9))
    )


def _chi_squared(missing: Floats, sizes: Floats, rates: Floats) -> Floats:
    """(k,) of (k, levels, strata) counts, against the `_expected` ones.

    It is the lesser of Pearson's statistic and the deviance, as each overstates in some sparse
    tables. The deviance is dear, and matters only where Pearson's is large.
    """
    expected = np.maximum(_expected(missing, sizes, rates), 1e-12)
    missing, sizes = np.einsum("kls->kl", missing), np.einsum("kls->kl", sizes)
    others = np.maximum(sizes - expected, 1e-12)
    pearson = np.einsum("kl,kl->k", (missing - expected) ** 2, 1 / expected + 1 / others)
    large = pearson > 2 * len(rates) + 5
    cells = ((missing[large], expected[large]), (sizes[large] - missing[large], others[large]))
    deviance = 2 * sum(
        (seen * np.log(np.maximum(seen, 1) / due)).sum(axis=1) for seen, due in cells
    )
    pearson[large] = np.minimum(pearson[large], deviance)
    return np.asarray(pearson)

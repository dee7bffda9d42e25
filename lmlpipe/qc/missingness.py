"""Find the SNPs whose missing calls go with the trait.

Calls seldom fail at random with respect to genotype, so such a SNP can be a hit with no effect.
Where cases and controls were genotyped apart, all SNPs differ somewhat; a SNP must also stand out
from that, and from what call rates that differ by ancestry give. On X each sex is judged apart.
"""

from typing import Any

import numpy as np

from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.io.arrow import to_numpy
from lmlpipe.qc.call_rates import count_calls
from lmlpipe.qc.probes import probe_snps
from lmlpipe.qc.strata import ancestry_strata
from lmlpipe.stats.arrays import Counts, Flags, Floats, Integers, row_sums
from lmlpipe.stats.tails import chi_squared_p
from lmlpipe.structure.result import Structure

# The spread of the statistic is taken from SNPs with this many missing calls, if there are enough.
FEWEST_MISSING, ENOUGH_TO_CALIBRATE = 5, 50
EVERYONE, FEMALES, MALES = range(3)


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
        strata = ancestry_strata(genotypes, structure, everyone)
        # (3, levels, strata): everyone, for the autosomes; and the females and the males, for X.
        cells = np.array(self.masks)[:, None] & strata
        sets = (everyone, genotypes.females, genotypes.males)
        self._cells = np.array([cells & genotypes.mask(it) for it in sets])
        self._sizes = np.bitwise_count(self._cells).sum(axis=3, dtype=float)
        self._usual, self._spread = np.ones(len(levels)), 1.0
        if len(probes := probe_snps(genotypes)):
            sex = FEMALES if genotypes.females.any() else MALES
            # Arrow would import pandas to take rows by a numpy array.
            own = np.rec.fromarrays([*map(to_numpy, probes.columns)], names=probes.column_names)
            missing, sizes = self._missing_in_strata(own, sex * _on_x(own))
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
        p, failed = self._test(counts[..., 0] + counts[..., 1] + counts[..., 2], snps, _on_x(snps))
        if (rows := np.flatnonzero(_on_x(snps) * self._sizes[MALES].any())).size:
            own, males = snps.take(rows), np.bitwise_or.reduce(self._cells[MALES], axis=1)
            called = count_calls(self._genotypes, own, males)
            in_males, fails = self._test(called, own, np.full(len(rows), MALES))
            p[rows], failed[rows] = np.fmin(p[rows], in_males), failed[rows] | fails
        return p, failed

    def _test(self, called: Counts | Integers, snps: Any, sets: Integers) -> tuple[Floats, Flags]:
        """Of the (k, levels) calls in each SNP's set of samples."""
        sizes = self._sizes.sum(axis=2).take(sets, 0)
        missing, df = sizes - called, row_sums(sizes > 0) - 1
        pooled = _chi_squared(missing[..., None], sizes[..., None], np.ones(len(self.masks)))
        p = chi_squared_p(pooled, df)
        failed = p < self._threshold
        if (suspects := np.flatnonzero(failed)).size:
            in_strata = self._missing_in_strata(snps.take(suspects), sets[suspects])
            statistics = _chi_squared(*in_strata, self._usual)
            failed[suspects] = (
                chi_squared_p(statistics / self._spread, df[suspects]) < self._threshold
            )
        return p, failed

    def _missing_in_strata(self, snps: Any, sets: Integers) -> tuple[Floats, Floats]:
        """(k, levels, strata) missing calls, and the samples that should have a call."""
        sizes = self._sizes[sets]
        missing = sizes.copy()
        for at in np.unique(sets):
            rows, masks = np.flatnonzero(sets == at), np.concatenate(self._cells[at])
            called = count_calls(self._genotypes, snps.take(rows), masks)
            missing[rows] -= called.reshape(len(rows), *sizes.shape[1:])
        return missing, sizes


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

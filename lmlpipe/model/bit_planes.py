"""The fast path from hard calls to `Products`: no genotype is unpacked.

Values are added as fixed-point integers, so that no sum depends on the order of the file.
"""

import numpy as np

from lmlpipe.compute.compiled import kernel
from lmlpipe.compute.intrinsics import popcount
from lmlpipe.genotypes.counting import SAMPLES_A_WORD, VALUES_AT_ONCE, sum_over_masks
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.model.fit import Fit
from lmlpipe.model.outcome import Missing
from lmlpipe.model.score import Products
from lmlpipe.stats.arrays import Floats, Integers, Words


class BitPlanes:
    """For a fit that is not whitened."""

    def __init__(self, fit: Fit, genotypes: Genotypes) -> None:
        self.fit = fit
        parts = [np.vstack([it.roots, it.rows]) * it.roots for it in fit.outcomes]
        self._borders, values = np.cumsum([len(part) for part in parts]), np.vstack(parts)
        largest = np.maximum(np.abs(values).sum(axis=1), 1e-200)
        self._scales = 2.0 ** (61 - np.ceil(np.log2(largest)))
        self._sample_at = np.zeros(genotypes.words * SAMPLES_A_WORD, dtype=np.int64)
        self._sample_at[genotypes.columns] = np.arange(len(genotypes))
        self._in_order = bool((np.diff(genotypes.columns) > 0).all())
        groups = -(-len(values) // VALUES_AT_ONCE)
        self._values = np.zeros((groups, len(self._sample_at), VALUES_AT_ONCE), dtype=np.int64)
        for at, (row, scale) in enumerate(zip(values, self._scales, strict=True)):
            group, place = divmod(at, VALUES_AT_ONCE)
            self._values[group, genotypes.columns, place] = np.rint(row * scale)
        self._fitted = genotypes.mask(fit.rows)

    def products(self, wm: Words, mm: Words, uncalled: Words, alleles: Floats) -> Products:
        """Of the indicators of WM and MM, from the (k, words) masks of k SNPs."""
        sums = np.stack([self._sums(wm), self._sums(mm)], axis=1)
        parts = np.split(sums, self._borders[:-1], axis=2)
        uncalled = uncalled & self._fitted
        starts = np.r_[0, np.bitwise_count(uncalled).sum(axis=1, dtype=np.int64).cumsum()]
        samples = np.empty(starts[-1], dtype=np.int64)
        _list(uncalled, self._sample_at, starts, samples)
        if not self._in_order:
            apart = np.repeat(np.arange(len(uncalled)) * len(self._sample_at), np.diff(starts))
            samples = np.sort(samples + apart) - apart
        own = [(part[..., :1] * np.eye(2), part[..., 1:]) for part in parts]
        return self.fit.gathered(own, Missing(starts, samples), alleles)

    def _sums(self, masks: Words) -> Floats:
        return sum_over_masks(masks, self._values)[:, : len(self._scales)] / self._scales


@kernel
def _list(masks: Words, sample_at: Integers, starts: Integers, samples: Integers) -> None:
    one = np.uint64(1)
    for snp in range(len(masks)):
        at = starts[snp]
        for word in range(masks.shape[1] if at < starts[snp + 1] else 0):
            bits = masks[snp, word]
            while bits:
                samples[at] = sample_at[32 * word + np.int64(popcount(~bits & (bits - one)) >> one)]
                bits &= bits - one
                at += 1

"""Regress many strata, such as a study's centres, out of the cross-products of one outcome.

A sample is in one stratum only, so this takes a sum for each, where covariates take a square.
"""

import numpy as np

from lmlpipe.genotypes.counting import SAMPLES_A_WORD, add_by_stratum
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.stats.arrays import Floats, Integers, Words
from lmlpipe.stats.sweep import COLLINEAR


class Absorber:
    """For the `Moments` of this `basis` and these (n,) `residuals`; `codes` number the strata."""

    def __init__(
        self, genotypes: Genotypes, codes: Integers, basis: Floats, residuals: Floats,
        weights: Floats | float = 1.0,
    ) -> None:  # fmt: skip
        self._least = COLLINEAR * np.bincount(codes)
        values = np.vstack([weights * basis, residuals]).T
        self._scale = 2.0 ** (61 - int(np.ceil(np.log2(np.abs(values).sum(axis=0).max()))))
        places = genotypes.words * SAMPLES_A_WORD
        self._codes = np.zeros(places, dtype=np.int64)
        self._values = np.zeros((places, values.shape[1]), dtype=np.int64)
        self._codes[genotypes.columns] = codes
        self._values[genotypes.columns] = np.rint(values * self._scale)
        self._weights = self._values[:, :1].copy()
        self._totals = self._sums(genotypes.mask()[None], self._values)
        self.snp_bytes = 32 * self._totals.size

    def __call__(self, matrices: Floats, wm: Words, mm: Words, left_out: Words) -> Floats:
        """Change the (k, d, d) `matrices` in place; their intercept is then collinear.

        Returns the (k, strata, d) weighted means of their columns, all 0 for an empty stratum.
        """
        called = self._totals - self._sums(left_out, self._values)
        genotypes = (self._sums(mask, self._weights) for mask in (wm, mm))
        sums = np.dstack([called[..., :-1], *genotypes, called[..., -1:]]) / self._scale
        sizes = sums[..., :1]
        means = np.asarray(sums / np.where(sizes > self._least[:, None], sizes, np.inf))
        matrices -= sums.mT @ means
        return means

    def _sums(self, masks: Words, values: Integers) -> Integers:
        sums = np.zeros((len(masks), len(self._least), values.shape[1]), dtype=np.int64)
        add_by_stratum(masks, self._codes, values, sums)
        return sums

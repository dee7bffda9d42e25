"""A SNP's call rate, among the samples that it was typed in."""

from collections.abc import Sequence

import numpy as np

from lmlpipe.genotypes.counting import count_genotypes
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.stats.arrays import Flags, Floats, Integers, Records


class CallRates:
    """Samples that are `partly_typed` count only at a SNP where most of them have a call.

    On X it is the rate among the females, or among the males if there is no female.
    """

    def __init__(self, genotypes: Genotypes, partly_typed: Sequence[int]) -> None:
        self._genotypes = genotypes
        self._partly = np.isin(np.arange(len(genotypes)), partly_typed)

    def __call__(self, snps: Records, called: Integers) -> Floats:
        """`called` is how many calls each SNP has; on X, in the females."""
        genotypes, on_x = self._genotypes, snps["females_only"]
        rates = np.empty(len(snps))
        rates[~on_x] = self._among(np.ones_like(self._partly), snps[~on_x], called[~on_x])
        if genotypes.females.any():
            rates[on_x] = self._among(genotypes.females, snps[on_x], called[on_x])
        else:
            in_males = self._calls(genotypes.males, snps[on_x])
            rates[on_x] = self._among(genotypes.males, snps[on_x], in_males)
        return rates

    def _among(self, samples: Flags, snps: Records, called: Integers) -> Floats:
        partly, whole = samples & self._partly, samples & ~self._partly
        rates = called / max(samples.sum(), 1)
        if not (partly.any() and whole.any()):
            return np.asarray(rates)
        own = self._calls(partly, snps)
        return np.where(2 * own > partly.sum(), rates, (called - own) / whole.sum())

    def _calls(self, samples: Flags, snps: Records) -> Integers:
        genotypes, called = self._genotypes, np.zeros(len(snps), np.int64)
        for block in genotypes.reads(len(snps)):
            packed = genotypes.packed(snps[block], any_sex=True)
            called[block] = count_genotypes(packed, genotypes.mask(samples)[None]).sum(axis=(1, 2))
        return called

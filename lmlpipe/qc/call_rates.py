"""A SNP's call rate, among the samples that it was typed in."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lmlpipe.genotypes.counting import count_genotypes
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.io.arrow import to_numpy
from lmlpipe.stats.arrays import Flags, Floats, Integers, Records, Words


class CallRates:
    """Samples that are `partly_typed` count only at a SNP where most of them have a call.

    On X those of unknown sex never count, nor do the males at a SNP where none has a call.
    """

    def __init__(self, genotypes: Genotypes, partly_typed: Sequence[int]) -> None:
        self._genotypes = genotypes
        self._partly = np.isin(np.arange(len(genotypes)), partly_typed)

    def __call__(self, snps: Records, called: Integers) -> Floats:
        """`called` is how many calls each SNP has; on X, in the females."""
        genotypes, on_x = self._genotypes, snps["females_only"]
        rates = np.empty(len(snps))
        rates[~on_x] = self._among(np.ones_like(self._partly), snps.compress(~on_x), called[~on_x])
        snps, called = snps[on_x], called[on_x]
        in_males = self._calls(genotypes.males, snps)
        both = self._among(genotypes.females | genotypes.males, snps, called + in_males)
        rates[on_x] = np.where(in_males, both, self._among(genotypes.females, snps, called))
        return rates

    def _among(self, samples: Flags, snps: Records, called: Integers) -> Floats:
        partly, whole = samples & self._partly, samples & ~self._partly
        rates = called / max(samples.sum(), 1)
        if not (partly.any() and whole.any()):
            return np.asarray(rates)
        own = self._calls(partly, snps)
        return np.where(2 * own > partly.sum(), rates, (called - own) / whole.sum())

    def _calls(self, samples: Flags, snps: Records) -> Integers:
        return count_calls(self._genotypes, snps, self._genotypes.mask(samples)[None])[:, 0]


def count_calls(genotypes: Genotypes, snps: Any, masks: Words) -> Integers:
    """(k, masks) the calls that are tested. On X a heterozygous male has none, but for dosages."""
    on_x = to_numpy(snps["females_only"]).astype(bool)
    called = np.zeros((len(snps), len(masks)), np.int64)
    females, males = (masks & genotypes.mask(it) for it in (genotypes.females, genotypes.males))
    sets = np.vstack([masks, females, males]) if on_x.any() else masks
    for block in genotypes.reads(len(snps)):
        counts = count_genotypes(genotypes.packed(snps[block], any_sex=True), sets)
        called[block] = counts[:, : len(masks)].sum(axis=2)
        if (own := on_x[block]).any():
            _, in_females, in_males = np.split(counts[own], 3, axis=1)
            in_males[~genotypes.has_dosages(snps[block])[own], :, 1] = 0
            called[block][own] = in_females.sum(axis=2) + in_males.sum(axis=2)
    return called

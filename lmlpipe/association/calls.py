"""The SNPs that a test is given."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lmlpipe.compute.compiled import kernel, vectorised
from lmlpipe.compute.parallel import shard_chunks
from lmlpipe.genotypes.counting import count_genotypes, genotype_masks
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.genotypes.packing import unpack
from lmlpipe.stats.arrays import Counts, Flags, Floats, Integers, Records, Singles, Words

NAN_BITS = np.uint32(0x7F800000)
# Mutant alleles for each of PLINK's codes, where the wild allele is allele 2 and allele 1.
MUTANT_ALLELES = np.array([2, -1, 1, 0, 0, -1, 1, 2], dtype=np.int8)
# So many genotypes stay in the processor's cache as numbers.
VALUES_A_BLOCK = 1 << 19
# Less than this many expected samples of a genotype is the imputer's rounding.
ABSENT = 0.5
# Dosages are as good as calls if less than this share of their squares is in doubt.
NO_DOUBT = 0.005
IMPUTATION = np.dtype(
    [
        ("expected", np.float64, 3),
        ("frequency", np.float64),
        ("info", np.float64),
        ("counts_only", bool),
    ]
)


@dataclass(frozen=True)
class Calls:
    """k SNPs, as records of `LOCATION`. On X a male counts as a homozygote."""

    genotypes: Genotypes
    snps: Records

    def __len__(self) -> int:
        return len(self.snps)

    def take(self, rows: Integers | Flags | slice) -> Calls:
        return replace(self, snps=self.snps[rows])

    def packed(self) -> Words:
        """(k, words) PLINK codes."""
        return self.genotypes.packed_with_males(self.snps)

    def count(self, masks: Words) -> Counts:
        """(k, sets, 3) samples of each of the (sets, words) masks that are WW, WM and MM."""
        counts = np.empty((len(self), len(masks), 3), dtype=np.int32)
        for part in self.genotypes.reads(len(self)):
            counts[part] = count_genotypes(self.take(part).packed(), masks)
        return np.where(self.snps["wild_is_allele1"][:, None, None], counts, counts[:, :, ::-1])

    def masks(self) -> tuple[Words, Words, Words]:
        """(k, words) the samples that are WM, that are MM, and that have no call."""
        return genotype_masks(self.packed(), self.snps["wild_is_allele1"], self.genotypes.mask())

    def likeliest(self) -> Counts:
        """(k, samples) mutant alleles, or -1."""
        codes = unpack(self.packed().view(np.uint8)).take(self.genotypes.columns, axis=1)
        return MUTANT_ALLELES.take(codes + 4 * self.snps["wild_is_allele1"][:, None].view(np.uint8))

    @cached_property
    def imputed(self) -> Flags:
        return self.genotypes.has_dosages(self.snps)

    def terms(self) -> Singles:
        """(k, 2, samples) the probabilities of WM and of MM, or NaN."""
        return np.concatenate([np.zeros((0, 2, len(self.genotypes)), np.float32), *self.blocks()])

    def imputation(self) -> Records:
        """(k,) records of `IMPUTATION`."""
        described = np.zeros(len(self), IMPUTATION)
        deque(self.blocks(described=described), maxlen=0)
        return described

    def blocks(self, fewest: int = 1, described: Records | None = None) -> Iterator[Singles]:
        """`terms`, for at least so many SNPs at a time; their `IMPUTATION` may be `described`."""
        genotypes, sums = self.genotypes, np.zeros((len(self), 7))
        for part in shard_chunks(len(self), max(fewest, VALUES_A_BLOCK // len(genotypes))):
            snps, own = self.snps[part], sums[part]
            terms = genotypes.probabilities(snps, with_males=True)
            _orient(terms, np.ascontiguousarray(snps["wild_is_allele1"]), own)
            if (on_x := snps["females_only"]).any():
                males = terms[on_x, 1][:, genotypes.males]
                own[on_x, 4], own[on_x, 5] = (
                    np.isfinite(males).sum(axis=1),
                    np.nansum(males, axis=1),
                )
            # The allele count stays as it is.
            folded = own[:, 1:3] < ABSENT
            if genotypes.counts_only:
                doubt = own[:, 1] + 4 * own[:, 2] - own[:, 3]
                own[:, 6] = in_doubt = doubt > NO_DOUBT * own[:, 3]
                folded[in_doubt] = True, False
            for row, term in np.argwhere(folded & (own[:, 1:3] != 0)):
                terms[row, 1 - term] += terms[row, term] * (2 if term else 0.5)
                terms[row, term] *= 0
            yield terms
        if described is not None:
            _describe(sums, described)


@kernel
def _orient(terms: Singles, wild_is_allele1: Flags, sums: Floats) -> None:
    """Make each second term P(MM), and sum the known samples, both terms, and squared dosages."""
    for snp in range(len(terms)):
        _orient_one(terms[snp, 0], terms[snp, 1], not wild_is_allele1[snp], sums[snp])


@vectorised
def _orient_one(first: Singles, second: Singles, turned: bool, sums: Floats) -> None:
    known, bits = np.float32(0), first.view(np.uint32)
    wms = mms = squares = zero = np.float32(0)
    for at in range(len(first)):
        # A NaN is told by its bits, and takes no part in any arithmetic.
        one = np.float32(bits[at] & NAN_BITS != NAN_BITS)
        wm, other = (first[at], second[at]) if one else (zero, zero)
        mm = one - (wm + other) if turned else other
        second[at], dosage = mm if one else first[at], wm + mm + mm
        known, wms, mms, squares = known + one, wms + wm, mms + mm, squares + dosage * dosage
    sums[0], sums[1], sums[2], sums[3] = known, wms, mms, squares


def _describe(sums: Floats, described: Records) -> None:
    """The imputation r² is the dosages' variance over that of genotypes in equilibrium."""
    n, wm, mm, squares, males, male_mutants, described["counts_only"] = sums.T
    described["expected"] = np.column_stack([n - wm - mm, wm, mm])
    described["frequency"] = share = (wm + 2 * mm - male_mutants) / np.maximum(2 * n - males, 1)
    spread = squares - (wm + 2 * mm) ** 2 / np.maximum(n, 1)
    due = 2 * share * (1 - share) * (n + males)
    described["info"] = np.clip(spread / np.maximum(due, 1e-9), 0, 1)


def level_masks(genotypes: Genotypes, phenotype: Floats, levels: int) -> Words:
    """(levels, words) masks of the phenotype's levels; one of everyone if it has none."""
    return np.array(
        [genotypes.mask(phenotype == one) for one in range(levels)] or [genotypes.mask()]
    )

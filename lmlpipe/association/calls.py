"""The SNPs that a test is given."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lmlpipe.association.records import take_records
from lmlpipe.compute.parallel import shard_chunks
from lmlpipe.genotypes.counting import count_genotypes, genotype_masks
from lmlpipe.genotypes.dosages import dosage_block_length
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.genotypes.packing import unpack
from lmlpipe.genotypes.terms import IMPUTATION, SUMS, describe, mutant_terms
from lmlpipe.stats.arrays import Counts, Flags, Floats, Integers, Records, Singles, Words

# Mutant alleles for each of PLINK's codes, where the wild allele is allele 2 and allele 1.
MUTANT_ALLELES = np.array([2, -1, 1, 0, 0, -1, 1, 2], dtype=np.int8)


@dataclass(frozen=True)
class Calls:
    """k SNPs, as records of `LOCATION`. On X a male counts as a homozygote."""

    genotypes: Genotypes
    snps: Records

    def __len__(self) -> int:
        return len(self.snps)

    def take(self, rows: Integers | Flags | slice) -> Calls:
        return replace(self, snps=take_records(self.snps, rows))

    def packed(self) -> Words:
        """(k, words) PLINK codes."""
        return self.genotypes.packed_with_males(self.snps)

    def diploid(self) -> Flags:
        """(k, samples)."""
        return np.asarray(self.genotypes.ploidy(self.snps).T == 2)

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
        """The records of `IMPUTATION` of those that are `imputed`."""
        described = np.zeros(self.imputed.sum(), IMPUTATION)
        deque(self.take(self.imputed).blocks(described=described), maxlen=0)
        return described

    def counts_only(self) -> Flags:
        """(k,) whose genotypes mislead, because their imputation goes with the trait."""
        found = self.imputed.copy()
        found[found] = self.imputation()["counts_only"]
        return found

    def blocks(self, fewest: int = 1, described: Records | None = None) -> Iterator[Singles]:
        """`terms`, for at least so many SNPs at a time; their `IMPUTATION` may be `described`."""
        sums, step = np.empty((SUMS, len(self))), dosage_block_length(len(self.genotypes))
        for part in shard_chunks(len(self), max(fewest, step)):
            terms, sums[:, part] = mutant_terms(self.genotypes, self.snps[part])
            yield terms
        if described is not None:
            describe(sums, described)


def level_masks(genotypes: Genotypes, phenotype: Floats, levels: int) -> Words:
    """(levels, words) masks of the phenotype's levels; one of everyone if it has none."""
    return np.array(
        [genotypes.mask(phenotype == one) for one in range(levels)] or [genotypes.mask()]
    )

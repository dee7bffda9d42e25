"""What a test is, and the SNPs that it is given."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import pyarrow as pa

from lmlpipe.genotypes.counting import count_genotypes, genotype_masks
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.io.arrow import to_arrow
from lmlpipe.stats.arrays import Counts, Floats, Integers, Records, Words

ONE = np.uint64(1)
BYTES_A_CHUNK = 1 << 26


class Test(Protocol):
    """Tests k SNPs under the five genetic models, and for a departure from additivity."""

    # The memory that a call needs for each SNP.
    snp_bytes: int

    def __call__(self, calls: Calls) -> Records:
        """(k,) records of `models.result_type`."""


def chunk_size(*tests: Test, other_bytes: int = 1) -> int:
    """How many SNPs any of the tests may be given at once, if each takes `other_bytes` more."""
    return max(1, BYTES_A_CHUNK // (max(test.snp_bytes for test in tests) + other_bytes))


@dataclass(frozen=True)
class Calls:
    """k SNPs. On X only females have calls, unless `with_males`.

    Attributes:
        snps: records of `LOCATION`.
        levels: (levels, words) masks of the phenotype's levels; one of everyone if it has none.
        counted: `tables`, where they are known already.
    """

    genotypes: Genotypes
    snps: Records
    chromosomes: pa.Array
    levels: Words
    with_males: bool = False
    counted: Counts | None = None

    def __len__(self) -> int:
        return len(self.snps)

    def take(self, rows: Integers) -> Calls:
        return replace(
            self,
            snps=self.snps[rows],
            chromosomes=self.chromosomes.take(to_arrow(rows)),
            counted=None if self.counted is None else self.counted[rows],
        )

    def joined_by_males(self) -> Calls:
        """For SNPs on X. A male counts as a homozygote, and has no call if he is heterozygous."""
        return replace(self, with_males=True, counted=None)

    @cached_property
    def packed(self) -> Words:
        """(k, words) PLINK codes."""
        genotypes = self.genotypes
        packed = genotypes.packed(self.snps, any_sex=self.with_males)
        if not self.with_males:
            return packed
        blank = packed >> ONE & ~packed & genotypes.mask(genotypes.males)
        blank |= genotypes.mask(~(genotypes.males | genotypes.females))
        return packed & ~(blank << ONE) | blank

    @cached_property
    def tables(self) -> Counts:
        """(k, levels, 3) samples that are WW, WM and MM."""
        return self.count(self.levels) if self.counted is None else self.counted

    def count(self, masks: Words) -> Counts:
        """(k, sets, 3) samples of each of the (sets, words) masks that are WW, WM and MM."""
        counts = count_genotypes(self.packed, masks)
        return np.where(self.snps["wild_is_allele1"][:, None, None], counts, counts[:, :, ::-1])

    def masks(self) -> tuple[Words, Words, Words]:
        """(k, words) the samples that are WM, that are MM, and that have no call."""
        everyone = np.bitwise_or.reduce(self.levels)
        return genotype_masks(self.packed, self.snps["wild_is_allele1"], everyone)


def level_masks(genotypes: Genotypes, phenotype: Floats, levels: int) -> Words:
    return np.array(
        [genotypes.mask(phenotype == one) for one in range(levels)] or [genotypes.mask()]
    )

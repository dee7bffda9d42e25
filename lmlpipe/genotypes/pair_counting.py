"""Count the joint genotypes of pairs and of small sets of SNPs, on bit planes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmlpipe.compute.compiled import kernel
from lmlpipe.compute.intrinsics import popcount, scratch
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.io.arrow import to_numpy
from lmlpipe.stats.arrays import Flags, Floats, Integers, Words

SNP_COLUMNS = ("part", "record", "females_only", "wild_is_allele1")
LOW_BITS = np.uint64(0x5555555555555555)
LOW_OF_BYTES = 0x01010101
ONE = np.uint64(1)
# Small enough for the planes to stay in the processor's cache.
WORDS_AT_ONCE = 2**16


def read_codes(genotypes: Genotypes, snps: Any, any_sex: bool = False) -> NDArray[np.int8]:
    """`genotypes.genotypes(snps)`, compiled: the adjusted graphs decode every call."""
    packed = genotypes.packed(snps, any_sex).view(np.uint8)
    codes = np.empty((len(packed), len(genotypes)), dtype=np.int8)
    wild_first = np.array(to_numpy(snps["wild_is_allele1"]), dtype=bool)
    columns, fours = genotypes.columns.astype(np.uint32), np.empty(packed.shape[1], np.uint32)
    _decode(packed, wild_first, columns, fours, fours.view(np.int8), codes)
    return codes


class JointCounter:
    """Counts tables with the axes WM, WW, MM. SNPs are given by their row in `snps`.

    `snps` holds an array for each of `SNP_COLUMNS`.
    """

    def __init__(self, genotypes: Genotypes, snps: Mapping[str, NDArray[Any]]) -> None:
        self.genotypes = genotypes
        self.snps = snps
        self.everyone = self.masks([None])

    def masks(self, sets: Sequence[Flags | None]) -> Words:
        """(sets, words) for `pairs`, from flags over the analysed samples; None is all of them."""
        fields = np.zeros(
            (len(sets), self.genotypes.words + self.genotypes.words % 2), dtype=np.uint64
        )
        for row, chosen in zip(fields, sets, strict=True):
            row[: self.genotypes.words] = self.genotypes.mask(chosen)
        front, back = np.hsplit(fields, 2)
        return front | back << ONE

    def planes(self, rows: Integers) -> Words:
        """(k, 3, words): a bit for each sample that is called, that is WW, and that is MM."""
        snps = {name: self.snps[name][rows] for name in SNP_COLUMNS}
        planes = np.empty((len(rows), 3, self.everyone.shape[1]), dtype=np.uint64)
        _split(self.genotypes.packed(snps), snps["wild_is_allele1"], planes)
        return planes

    def codes(self, rows: Integers) -> NDArray[np.int8]:
        """(k, samples): 0 for WM, 1 for WW, 2 for MM, and -1 for no call."""
        return read_codes(self.genotypes, {name: self.snps[name][rows] for name in SNP_COLUMNS})

    def pairs(self, first: Integers, second: Integers, masks: Words) -> Floats:
        """(k, sets, 3, 3) tables of the pairs, where `first` is sorted and `second` is later."""
        tables = np.empty((len(first), len(masks), 3, 3))
        reach = int((second - first).max(initial=0))
        stride = max(WORDS_AT_ONCE // self.genotypes.words, 4 * reach, 1)
        start = 0
        while start < len(first):
            low = first[start]
            part = slice(start, start := int(np.searchsorted(first, low + stride)))
            planes = self.planes(np.arange(low, second[part].max() + 1))
            _count_pairs(planes, masks, first[part] - low, second[part] - low, tables[part])
        return tables

    def joint(self, planes: Words, axes: Sequence[int]) -> Floats:
        """The table of the `axes` of `planes`, in the samples called for all of `planes`."""
        table = np.zeros(3 ** len(axes))
        complete = np.bitwise_and.reduce(planes[:, 0]) & self.everyone[0]
        if axes:
            _count_joint(planes[list(axes)], complete, table)
        else:
            table[0] = np.bitwise_count(complete).sum()
        return table.reshape((3,) * len(axes))


@kernel
def _decode(
    packed: NDArray[np.uint8],
    wild_is_allele1: Flags,
    columns: NDArray[np.uint32],
    fours: NDArray[np.uint32],
    row: NDArray[np.int8],
    codes: NDArray[np.int8],
) -> None:
    """`fours` and `row` are one piece of scratch memory, so that a byte's calls go at once."""
    for snp in range(len(packed)):
        first = np.uint32(1 if wild_is_allele1[snp] else 2)
        for at in range(len(fours)):
            byte = np.uint32(packed[snp, at])
            spread = np.uint32(byte | byte << 6 | byte << 12 | byte << 18)
            low, high = np.uint32(spread & LOW_OF_BYTES), np.uint32(spread >> 1 & LOW_OF_BYTES)
            homozygotes = (LOW_OF_BYTES ^ (low | high)) * first + (low & high) * (3 - first)
            fours[at] = homozygotes + (low & ~high) * 0xFF
        for sample in range(len(columns)):
            codes[snp, sample] = row[columns[sample]]


@kernel
def _split(packed: Words, wild_is_allele1: Flags, planes: Words) -> None:
    half = planes.shape[2]
    for snp in range(len(packed)):
        front, back = packed[snp, :half], packed[snp, half:]
        called, low, high = planes[snp, 0], planes[snp, 1], planes[snp, 2]
        # Folding the row's halves together fills all 64 bits of a word.
        low[half - 1] = front[half - 1] & LOW_BITS
        high[half - 1] = (front[half - 1] >> ONE) & LOW_BITS
        for word in range(len(back)):
            low[word] = (front[word] & LOW_BITS) | ((back[word] & LOW_BITS) << ONE)
            high[word] = ((front[word] >> ONE) & LOW_BITS) | (back[word] & ~LOW_BITS)
        flip = ~np.uint64(0) if wild_is_allele1[snp] else np.uint64(0)
        for word in range(half):
            a, b = low[word] ^ flip, high[word] ^ flip
            called[word] = high[word] | ~low[word]
            low[word], high[word] = a & b, ~(a | b)


@kernel
def _count_pairs(
    planes: Words, masks: Words, first: Integers, second: Integers, tables: Floats
) -> None:
    for pair in range(len(first)):
        called, wild, mutant = (
            planes[second[pair], 0],
            planes[second[pair], 1],
            planes[second[pair], 2],
        )
        for index in range(len(masks)):
            mask, table = masks[index], tables[pair, index]
            for level in range(3):
                plane = planes[first[pair], level]
                total = in_wild = in_mutant = np.uint64(0)
                for word in range(len(mask)):
                    bits = plane[word] & mask[word]
                    total += popcount(bits & called[word])
                    in_wild += popcount(bits & wild[word])
                    in_mutant += popcount(bits & mutant[word])
                table[level, 0] = total - in_wild - in_mutant
                table[level, 1], table[level, 2] = in_wild, in_mutant
            for column in range(3):
                table[0, column] -= table[1, column] + table[2, column]


@kernel
def _count_joint(planes: Words, complete: Words, table: Floats) -> None:
    cells = scratch(64, np.uint64)
    for word in range(len(complete)):
        for bit in range(64):
            cells[bit] = 0
        for axis in range(len(planes)):
            wild, mutant = planes[axis, 1, word], planes[axis, 2, word]
            for bit in range(64):
                level = (wild >> np.uint64(bit) & ONE) | (mutant >> np.uint64(bit) & ONE) << ONE
                cells[bit] = np.uint64(3) * cells[bit] + level
        for bit in range(64):
            table[cells[bit]] += complete[word] >> np.uint64(bit) & ONE

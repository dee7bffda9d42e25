"""Count and sum over packed genotypes, without unpacking them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmlpipe.compute.compiled import kernel
from lmlpipe.compute.intrinsics import ROW_BYTES, add_lines, popcount, scratch
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.stats.arrays import Counts, Flags, Integers, Words, aligned

U = np.uint64
LOW_BITS = U(0x5555555555555555)
ONE = U(1)
SAMPLES_A_WORD = 32
VALUES_AT_ONCE = ROW_BYTES // 8
# A table for so many words stays in the processor's first cache.
WORDS_A_TABLE, SUBSETS_A_WORD = 3, 8 * 16


def count_genotypes(packed: Words, masks: Words) -> NDArray[np.int32]:
    """(k, sets, 3) samples with 0, 1 and 2 copies of allele 2.

    `packed` is (k, words), from `Genotypes.packed`; `masks` is (sets, words), from its `mask`.
    """
    # Folding each row's halves together fills all 64 bits of a word, which halves the counting.
    half = -(-masks.shape[1] // 2)
    folded = masks[:, :half].copy()
    folded[:, : masks.shape[1] - half] |= masks[:, half:] << ONE
    sizes = np.bitwise_count(folded).sum(axis=1, dtype=np.int64)
    counts = np.empty((len(packed), len(masks), 3), dtype=np.int32)
    _count(packed, folded, sizes, counts)
    return counts


def count_snps(genotypes: Genotypes, snps: Any, masks: Words) -> Counts:
    """`count_genotypes` of any number of SNPs."""
    counts = np.empty((len(snps), len(masks), 3), dtype=np.int32)
    for block in genotypes.reads(len(snps)):
        counts[block] = count_genotypes(genotypes.packed(snps[block]), masks)
    return counts


def genotype_masks(
    packed: Words, wild_is_allele1: Flags, mask: Words
) -> tuple[Words, Words, Words]:
    """(k, words) masks of the samples of `mask` that are WM, that are MM, and that have no call."""
    masks = np.empty((3, *packed.shape), dtype=np.uint64)
    _split(packed, np.where(wild_is_allele1, U(0), LOW_BITS), mask, masks)
    return masks[0], masks[1], masks[2]


def sum_over_masks(masks: Words, values: Integers) -> Integers:
    """(k, groups * 8) sums of the (groups, samples, 8) `values` that each of k masks holds.

    `values` covers whole words. Integer sums are exact, so they do not depend on the order of the
    samples in the file.
    """
    sums = aligned((len(values), len(masks), VALUES_AT_ONCE), np.int64)
    table = aligned((SUBSETS_A_WORD * WORDS_A_TABLE, VALUES_AT_ONCE), np.int64)
    sums[:] = table[:] = 0
    for own, total in zip(values, sums, strict=True):
        _sum(masks.view(np.int64), own, table, total)
    return np.hstack(list(sums))


@kernel
def _count(
    packed: Words,
    folded: Words,
    sizes: Integers,
    counts: NDArray[np.int32],
) -> None:
    half = folded.shape[1]
    low, high = scratch(half, np.uint64), scratch(half, np.uint64)
    for snp in range(len(packed)):
        front, back = packed[snp, :half], packed[snp, half:]
        low[half - 1] = front[half - 1] & LOW_BITS
        high[half - 1] = (front[half - 1] >> ONE) & LOW_BITS
        for word in range(len(back)):
            low[word] = (front[word] & LOW_BITS) | ((back[word] & LOW_BITS) << ONE)
            high[word] = ((front[word] >> ONE) & LOW_BITS) | (back[word] & ~LOW_BITS)
        for index in range(len(folded)):
            mask = folded[index]
            lows = highs = both = U(0)
            for word in range(half):
                lows += popcount(low[word] & mask[word])
                highs += popcount(high[word] & mask[word])
                both += popcount(low[word] & high[word] & mask[word])
            counts[snp, index, 0] = sizes[index] - np.int64(lows + highs - both)
            counts[snp, index, 1] = highs - both
            counts[snp, index, 2] = both


@kernel
def _sum(masks: Integers, values: Integers, table: Integers, sums: Integers) -> None:
    """`table` gets the sums of all 16 subsets of each four samples, so a byte is one look-up."""
    for first in range(0, masks.shape[1], WORDS_A_TABLE):
        words = min(WORDS_A_TABLE, masks.shape[1] - first)
        block = values[SAMPLES_A_WORD * first :]
        for sample in range(SAMPLES_A_WORD * words):
            start, bit = 16 * (sample >> 2), 1 << (sample & 3)
            for subset in range(start, start + bit):
                add_lines(table, subset + bit, table, subset, block, sample)
        for snp in range(len(masks)):
            row = masks[snp, first:]
            for word in range(words):
                bits = row[word]
                if bits:
                    bits = (bits | bits >> 1) & 0x3333333333333333
                    bits |= bits >> 2
                    for byte in range(0, 8, 2):
                        at, own = SUBSETS_A_WORD * word + 16 * byte, bits >> 8 * byte
                        subsets = at + (own & 15), at + 16 + (own >> 8 & 15)
                        add_lines(sums, snp, sums, snp, table, subsets)


@kernel
def _split(
    packed: Words,
    flips: Words,
    mask: Words,
    masks: Words,
) -> None:
    for snp in range(len(packed)):
        row, flip = packed[snp], flips[snp]
        wm, mm, missing = masks[0, snp], masks[1, snp], masks[2, snp]
        for word in range(len(row)):
            low, high = row[word] & mask[word], (row[word] >> ONE) & mask[word]
            wm[word], missing[word] = high & ~low, low & ~high
            mm[word] = (low ^ flip) & (high ^ flip) & mask[word]

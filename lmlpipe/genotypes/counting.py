"""Count and sum over packed genotypes, without unpacking them."""

from typing import Any

import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from lmlpipe.compute.compiled import kernel
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.stats.arrays import Counts, Flags, Integers, Words

U = np.uint64
LOW_BITS = U(0x5555555555555555)
ONE = U(1)
SAMPLES_A_WORD = 32
VALUES_AT_ONCE = 8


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


def add_over_masks(masks: Words, first_word: int, values: Integers, sums: Integers) -> None:
    """Add to `sums` (k, f) the rows of `values` (samples, f) that each of k masks holds.

    `values` covers whole words from `first_word` on, and f is a multiple of `VALUES_AT_ONCE`.
    Integer sums are exact, so they do not depend on the order of the samples in the file.
    """
    _add(masks, first_word, values, sums)


def _define_popcount(_typing: Any, word: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return word(word), generate


# The number of set bits of a word, for use in kernels.
popcount: Any = intrinsic(_define_popcount)


@kernel
def _count(
    packed: Words,
    folded: Words,
    sizes: Integers,
    counts: NDArray[np.int32],
) -> None:
    half = folded.shape[1]
    low, high = np.empty(half, np.uint64), np.empty(half, np.uint64)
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
def _add(masks: Words, first_word: int, values: Integers, sums: Integers) -> None:
    words = len(values) // SAMPLES_A_WORD
    width = U(values.shape[1])
    flat = values.reshape(values.size)
    for snp in range(len(masks)):
        row = masks[snp, first_word : first_word + words]
        for column in range(0, values.shape[1], VALUES_AT_ONCE):
            # Named sums stay in registers, and unsigned indices need no check for negative ones.
            a = b = c = d = e = f = g = h = 0
            for word in range(words):
                bits = row[word]
                while bits:
                    sample = U(word * SAMPLES_A_WORD) + (popcount(~bits & (bits - ONE)) >> ONE)
                    bits &= bits - ONE
                    at = sample * width + U(column)
                    a, b = a + flat[at], b + flat[at + U(1)]
                    c, d = c + flat[at + U(2)], d + flat[at + U(3)]
                    e, f = e + flat[at + U(4)], f + flat[at + U(5)]
                    g, h = g + flat[at + U(6)], h + flat[at + U(7)]
            for offset, total in enumerate((a, b, c, d, e, f, g, h)):
                sums[snp, column + offset] += total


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

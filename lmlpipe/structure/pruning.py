"""Drop markers that are in linkage disequilibrium with an earlier one."""

import numpy as np

from lmlpipe.compute.compiled import kernel
from lmlpipe.genotypes.counting import popcount
from lmlpipe.stats.arrays import Flags, Integers, Words

MOST_R2 = 0.2
# A marker is compared with this many of those kept before it.
WINDOW = 50
# They give r2 to within about 0.025.
MOST_SAMPLES = 1024


def prune(packed: Words, columns: Integers, chromosomes: Integers) -> Flags:
    """(m,) which of the (m, words) markers, in map order, are kept.

    `columns` are the samples' places in the rows.
    """
    # Drawn at random, since even steps could meet only the mothers of trios.
    columns = np.sort(np.random.default_rng(0).permutation(columns)[:MOST_SAMPLES])
    codes = packed.view(np.uint8).take(columns >> 2, axis=1)
    low, high = (
        _bits(codes & (bit << 2 * (columns & 3)).astype(np.uint8) > 0) for bit in np.array([1, 2])
    )
    called = (high | ~low) & _bits(np.ones((1, len(columns)), dtype=bool))
    kept = np.zeros(len(packed), dtype=bool)
    _prune(high, high & low, called, chromosomes, kept)
    return kept


def _bits(flags: Flags) -> Words:
    words = np.zeros((len(flags), MOST_SAMPLES // 8), dtype=np.uint8)
    words[:, : -(-flags.shape[1] // 8)] = np.packbits(flags, axis=1)
    return words.view(np.uint64)


@kernel
def _prune(some: Words, two: Words, called: Words, chromosomes: Integers, kept: Flags) -> None:
    """The planes hold the samples with a copy or more, with two, and with a call."""
    means, squares = np.empty(len(kept)), np.empty(len(kept))
    earlier, count = np.empty(len(kept), dtype=np.int64), 0
    for x in range(len(kept)):
        somes = twos = calls = np.uint64(0)
        for word in range(some.shape[1]):
            somes += popcount(some[x, word])
            twos += popcount(two[x, word])
            calls += popcount(called[x, word])
        means[x] = (somes + twos) / calls
        squares[x] = somes + 3.0 * twos - calls * means[x] ** 2
        kept[x] = True
        for y in earlier[max(0, count - WINDOW) : count][::-1]:
            if chromosomes[y] != chromosomes[x] or not kept[x]:
                break
            xy = xs = ys = calls = np.uint64(0)
            for word in range(some.shape[1]):
                x1, x2, y1, y2 = some[x, word], two[x, word], some[y, word], two[y, word]
                xy += popcount(x1 & y1) + popcount(x1 & y2) + popcount(x2 & y1) + popcount(x2 & y2)
                xs += popcount(x1 & called[y, word]) + popcount(x2 & called[y, word])
                ys += popcount(y1 & called[x, word]) + popcount(y2 & called[x, word])
                calls += popcount(called[x, word] & called[y, word])
            products = xy - means[y] * xs - means[x] * ys + means[x] * means[y] * calls
            kept[x] = products**2 <= MOST_R2 * squares[x] * squares[y]
        if kept[x]:
            earlier[count] = x
            count += 1

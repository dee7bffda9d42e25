"""Sums over genotypes that are packed four markers to a byte.

A byte has 256 values. So a sum over four markers is one look-up in a table made for them, and a
sum over samples is a histogram of their bytes. Each handles `LANES` columns in one instruction.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmlpipe.compute.compiled import kernel
from lmlpipe.compute.intrinsics import ROW_BYTES, add_lines, scratch
from lmlpipe.compute.parallel import shard_chunks, threaded_map
from lmlpipe.stats.arrays import Singles, aligned

# (markers / 4, samples) PLINK codes, with a sample's first marker of four in the lowest bits.
Quads = NDArray[np.uint8]

LANES = ROW_BYTES // 4
# Their rows stay in the processor's second cache.
SAMPLES_A_TILE = 8192
QUADS_A_TASK = 512


def sum_by_code(quads: Quads, weights: NDArray[Any], threads: int) -> Singles:
    """(markers, 4, k) sums of (samples, k) `weights` by code, for k up to `LANES`."""
    rows, sums = _rows(len(weights)), _rows(16 * len(quads))
    rows[:, : weights.shape[1]] = weights

    def tally(part: slice) -> None:
        _tally(quads[part], rows, sums[16 * part.start : 16 * part.stop])

    list(threaded_map(tally, shard_chunks(len(quads), QUADS_A_TASK), threads))
    return sums.reshape(-1, 4, LANES)[..., : weights.shape[1]]


def sum_by_sample(quads: Quads, values: NDArray[Any], threads: int) -> Singles:
    """(samples, k) sums of the (markers, 4, k) `values` of each sample's codes, likewise."""
    rows, sums = _rows(16 * (len(quads) + 1)), _rows(quads.shape[1])
    rows.reshape(-1, 4, LANES)[: len(values), :, : values.shape[2]] = values

    def look_up(part: slice) -> None:
        _look_up(quads, part.start, rows, sums[part])

    tiles = threads * -(-len(sums) // (threads * SAMPLES_A_TILE))
    list(threaded_map(look_up, shard_chunks(len(sums), -(-len(sums) // tiles)), threads))
    return sums[:, : values.shape[2]]


def _rows(count: int) -> Singles:
    (rows := aligned((count, LANES)))[:] = 0
    return rows


@kernel
def _tally(quads: Quads, weights: Singles, sums: Singles) -> None:
    last = len(quads) - 1
    for start in range(0, len(weights), SAMPLES_A_TILE):
        tile = weights[start : start + SAMPLES_A_TILE]
        for first in range(0, len(quads), 2):
            one, other = quads[first, start:], quads[min(first + 1, last), start:]
            bins = scratch((512 + 64, LANES), np.float32)
            # Eight codes are read at once, since a load must often wait for the stores before it.
            whole = len(tile) // 8 * 8
            ones, others = one[:whole].view(np.int64), other[:whole].view(np.int64)
            for word in range(len(ones)):
                xs, ys = ones[word], others[word]
                for place in range(8):
                    x, y = xs >> 8 * place & 255, (ys >> 8 * place & 255) + 256
                    add_lines(bins, x, bins, x, tile, 8 * word + place)
                    add_lines(bins, y, bins, y, tile, 8 * word + place)
            for sample in range(whole, len(tile)):
                x, y = np.intp(one[sample]), np.intp(other[sample]) + 256
                add_lines(bins, x, bins, x, tile, sample)
                add_lines(bins, y, bins, y, tile, sample)
            for quad in range(first, min(first + 2, last + 1)):
                # Bytes are summed into their two halves, and each half into its two markers.
                full, halves = 256 * (quad - first), 512 + 32 * (quad - first)
                for step in range(256):
                    # In this order no sum waits for the one before.
                    byte = 17 * step & 255
                    a, b = halves + (byte & 15), halves + 16 + (byte >> 4)
                    add_lines(bins, a, bins, a, bins, full + byte)
                    add_lines(bins, b, bins, b, bins, full + byte)
                for half in range(32):
                    at = 16 * quad + 8 * (half >> 4)
                    a, b = at + (half & 3), at + 4 + (half >> 2 & 3)
                    add_lines(sums, a, sums, a, bins, halves + half)
                    add_lines(sums, b, sums, b, bins, halves + half)


@kernel
def _look_up(quads: Quads, start: int, values: Singles, sums: Singles) -> None:
    """`values` ends in a quad of zeros, which pairs with an odd last one."""
    halves, table = 512, scratch((512 + 32, LANES), np.float32)
    for first in range(0, len(quads), 2):
        for quad in range(2):
            for half in range(32):
                at = 16 * (first + quad) + 8 * (half >> 4)
                a, b = at + (half & 3), at + 4 + (half >> 2 & 3)
                add_lines(table, halves + half, values, a, values, b)
            for byte in range(256):
                low, high = halves + (byte & 15), halves + 16 + (byte >> 4)
                add_lines(table, 256 * quad + byte, table, low, table, high)
        one, other = quads[first, start:], quads[min(first + 1, len(quads) - 1), start:]
        for sample in range(len(sums)):
            x, y = np.intp(one[sample]), np.intp(other[sample]) + 256
            add_lines(sums, sample, sums, sample, table, (x, y))

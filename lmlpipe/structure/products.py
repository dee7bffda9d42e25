"""Sums over genotypes that are packed four markers to a byte.

A byte has 256 values. So a sum over four markers is one look-up in a table made for them, and a
sum over samples is a histogram of their bytes. Each handles `LANES` columns in one instruction.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from lmlpipe.compute.compiled import kernel
from lmlpipe.compute.parallel import shard_chunks, threaded_map
from lmlpipe.stats.arrays import Singles, aligned

# (markers / 4, samples) PLINK codes, with a sample's first marker of four in the lowest bits.
Quads = NDArray[np.uint8]

LANES = 16
# Their rows stay in the processor's second cache.
SAMPLES_A_TILE = 8192
QUADS_A_TASK = 512


def sum_by_code(quads: Quads, weights: NDArray[Any], threads: int) -> Singles:
    """(markers, 4, k) sums of (samples, k) `weights` by code, for k up to `LANES`."""
    rows, sums = _rows(len(weights)), _rows(16 * len(quads))
    rows[:, : weights.shape[1]] = weights

    def tally(part: slice) -> None:
        _tally(quads[part], rows, _rows(4 * 256), sums[16 * part.start : 16 * part.stop])

    list(threaded_map(tally, shard_chunks(len(quads), QUADS_A_TASK), threads))
    return sums.reshape(-1, 4, LANES)[..., : weights.shape[1]]


def sum_by_sample(quads: Quads, values: NDArray[Any], threads: int) -> Singles:
    """(samples, k) sums of the (markers, 4, k) `values` of each sample's codes, likewise."""
    rows, sums = _rows(16 * (len(quads) + 1)), _rows(quads.shape[1])
    rows.reshape(-1, 4, LANES)[: len(values), :, : values.shape[2]] = values

    def look_up(part: slice) -> None:
        _look_up(quads, part.start, rows, _rows(2 * 256 + 2 * 16 + 1), sums[part])

    tiles = threads * -(-len(sums) // (threads * SAMPLES_A_TILE))
    list(threaded_map(look_up, shard_chunks(len(sums), -(-len(sums) // tiles)), threads))
    return sums[:, : values.shape[2]]


def _rows(count: int) -> Singles:
    (rows := aligned((count, LANES)))[:] = 0
    return rows


def _define_add(_typing: Any, out: Any, at: Any, one: Any, i: Any, other: Any, j: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def row(place: int) -> Any:
            array = context.make_array(signature.args[place])(context, builder, arguments[place])
            rows = builder.bitcast(array.data, ir.VectorType(ir.FloatType(), LANES).as_pointer())
            return builder.gep(rows, [arguments[place + 1]])

        total = builder.fadd(builder.load(row(2), align=4), builder.load(row(4), align=4))
        builder.store(total, row(0), align=4)

    return types.void(out, types.intp, one, types.intp, other, types.intp), generate


# out[at] = one[i] + other[j], for rows of `LANES`. numba does not vectorise so short a loop.
_add: Any = intrinsic(_define_add)


@kernel
def _tally(quads: Quads, weights: Singles, bins: Singles, sums: Singles) -> None:
    last = len(quads) - 1
    for start in range(0, len(weights), SAMPLES_A_TILE):
        tile = weights[start : start + SAMPLES_A_TILE]
        for first in range(0, len(quads), 2):
            one, other = quads[first, start:], quads[min(first + 1, last), start:]
            bins[: 512 + 64] = 0
            # Eight codes are read at once, since a load must often wait for the stores before it.
            whole = len(tile) // 8 * 8
            ones, others = one[:whole].view(np.int64), other[:whole].view(np.int64)
            for word in range(len(ones)):
                xs, ys = ones[word], others[word]
                for place in range(8):
                    x, y = xs >> 8 * place & 255, (ys >> 8 * place & 255) + 256
                    _add(bins, x, bins, x, tile, 8 * word + place)
                    _add(bins, y, bins, y, tile, 8 * word + place)
            for sample in range(whole, len(tile)):
                x, y = np.intp(one[sample]), np.intp(other[sample]) + 256
                _add(bins, x, bins, x, tile, sample)
                _add(bins, y, bins, y, tile, sample)
            for quad in range(first, min(first + 2, last + 1)):
                # Bytes are summed into their two halves, and each half into its two markers.
                full, halves = 256 * (quad - first), 512 + 32 * (quad - first)
                for step in range(256):
                    # In this order no sum waits for the one before.
                    byte = 17 * step & 255
                    a, b = halves + (byte & 15), halves + 16 + (byte >> 4)
                    _add(bins, a, bins, a, bins, full + byte)
                    _add(bins, b, bins, b, bins, full + byte)
                for half in range(32):
                    at = 16 * quad + 8 * (half >> 4)
                    a, b = at + (half & 3), at + 4 + (half >> 2 & 3)
                    _add(sums, a, sums, a, bins, halves + half)
                    _add(sums, b, sums, b, bins, halves + half)


@kernel
def _look_up(quads: Quads, start: int, values: Singles, table: Singles, sums: Singles) -> None:
    """`values` ends in a quad of zeros, which pairs with an odd last one."""
    halves, spare = 512, 512 + 32
    for first in range(0, len(quads), 2):
        for quad in range(2):
            for half in range(32):
                at = 16 * (first + quad) + 8 * (half >> 4)
                _add(
                    table, halves + half, values, at + (half & 3), values, at + 4 + (half >> 2 & 3)
                )
            for byte in range(256):
                low, high = halves + (byte & 15), halves + 16 + (byte >> 4)
                _add(table, 256 * quad + byte, table, low, table, high)
        one, other = quads[first, start:], quads[min(first + 1, len(quads) - 1), start:]
        for sample in range(len(sums)):
            _add(table, spare, table, np.intp(one[sample]), table, np.intp(other[sample]) + 256)
            _add(sums, sample, sums, sample, table, spare)

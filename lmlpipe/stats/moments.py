"""The products of sets of columns with each other, and with rows that all sets share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmlpipe.compute.compiled import kernel, vectorised
from lmlpipe.stats.arrays import Floats, Singles

# Four rows of so many samples stay in the processor's first cache.
SAMPLES_A_TILE = 1024
# With fewer samples the kernel would not repay its compilation.
MANY_SAMPLES = 2048
ZERO = np.float32(0)


def moments(columns: NDArray[Any], rows: NDArray[Any]) -> tuple[Floats, Floats]:
    """(k, c, c) and (k, c, p), from (k, c, n) columns and (p, n) rows of the same precision.

    A NaN makes its set's squares NaN: the kernels only multiply and add, so it comes through.
    """
    count, c, n = columns.shape
    if c == 2 and columns.dtype == np.float32 and n >= MANY_SAMPLES:
        # BLAS spends longer on copying such thin matrices than on multiplying them.
        squares, sums = np.zeros((count, 2, 2)), np.zeros((count, 2, len(rows) + 3))
        _of_pairs(np.ascontiguousarray(columns), np.ascontiguousarray(rows), squares, sums)
        return squares, sums[..., : len(rows)]
    squares = columns @ columns.mT if c > 2 else np.vecdot(columns[:, :, None], columns[:, None])
    return squares, (columns.reshape(-1, n) @ rows.T).reshape(count, c, -1)


@kernel
def _of_pairs(columns: Singles, rows: Singles, squares: Floats, sums: Floats) -> None:
    last = len(rows) - 1
    for start in range(0, rows.shape[1], SAMPLES_A_TILE):
        stop = start + SAMPLES_A_TILE
        for row in range(0, len(rows), 4):
            a, b = rows[row, start:stop], rows[min(row + 1, last), start:stop]
            c, d = rows[min(row + 2, last), start:stop], rows[min(row + 3, last), start:stop]
            for at in range(len(columns)):
                x, y = columns[at, 0, start:stop], columns[at, 1, start:stop]
                _add_four(x, y, a, b, c, d, sums[at, 0, row:], sums[at, 1, row:])
                if row == 0:
                    _add_squares(x, y, squares[at])


@vectorised
def _add_squares(x: Singles, y: Singles, out: Floats) -> None:
    xx = xy = yy = ZERO
    for at in range(len(x)):
        xx, xy, yy = xx + x[at] * x[at], xy + x[at] * y[at], yy + y[at] * y[at]
    out[0, 0] += xx
    out[1, 1] += yy
    out[0, 1] = out[1, 0] = out[0, 1] + xy


@vectorised
def _add_four(
    x: Singles, y: Singles, a: Singles, b: Singles, c: Singles, d: Singles, xs: Floats, ys: Floats
) -> None:
    xa = xb = xc = xd = ya = yb = yc = yd = ZERO
    for at in range(len(x)):
        u, v = x[at], y[at]
        xa, xb, xc, xd = xa + u * a[at], xb + u * b[at], xc + u * c[at], xd + u * d[at]
        ya, yb, yc, yd = ya + v * a[at], yb + v * b[at], yc + v * c[at], yd + v * d[at]
    xs[0], xs[1], xs[2], xs[3] = xs[0] + xa, xs[1] + xb, xs[2] + xc, xs[3] + xd
    ys[0], ys[1], ys[2], ys[3] = ys[0] + ya, ys[1] + yb, ys[2] + yc, ys[3] + yd

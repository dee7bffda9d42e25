"""The weighted cross-products of a design, which are most of a logit fit's time."""

import numpy as np

from lmlpipe.compute.compiled import kernel, vectorised
from lmlpipe.stats.arrays import Floats

SAMPLES_A_BLOCK = 1024


def weighted_products(design: Floats, weights: Floats) -> Floats:
    """(d, d) X W X' for a (d, n) design. BLAS takes thrice as long over so few rows."""
    padded = np.zeros((len(design) + 3, len(design) + 3))
    _add_products(np.ascontiguousarray(design, dtype=float), np.ascontiguousarray(weights), padded)
    return padded[:-3, :-3]


@kernel
def _add_products(design: Floats, weights: Floats, out: Floats) -> None:
    for start in range(0, len(weights), SAMPLES_A_BLOCK):
        stop = min(start + SAMPLES_A_BLOCK, len(weights))
        for row in range(0, len(design), 4):
            for column in range(row, len(design), 3):
                _add_tile(design, weights, row, column, start, stop, out)
    for row in range(len(design)):
        for column in range(row):
            out[row, column] = out[column, row]


@vectorised
def _add_tile(
    design: Floats, weights: Floats, row: int, column: int, start: int, stop: int, out: Floats
) -> None:
    """Four rows by three columns, whose sums stay in registers. The last row pads the others."""
    last = len(design) - 1
    a, b, c, d = row, min(row + 1, last), min(row + 2, last), min(row + 3, last)
    e, f, g = column, min(column + 1, last), min(column + 2, last)
    s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = u0 = u1 = u2 = u3 = 0.0
    for i in range(np.uint64(start), np.uint64(stop)):
        x0, x1, x2, x3 = design[a, i], design[b, i], design[c, i], design[d, i]
        s, t, u = weights[i] * design[e, i], weights[i] * design[f, i], weights[i] * design[g, i]
        s0, s1, s2, s3 = s0 + s * x0, s1 + s * x1, s2 + s * x2, s3 + s * x3
        t0, t1, t2, t3 = t0 + t * x0, t1 + t * x1, t2 + t * x2, t3 + t * x3
        u0, u1, u2, u3 = u0 + u * x0, u1 + u * x1, u2 + u * x2, u3 + u * x3
    for at, total in enumerate((s0, s1, s2, s3, t0, t1, t2, t3, u0, u1, u2, u3)):
        out[row + at % 4, column + at // 4] += total

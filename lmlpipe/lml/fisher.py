"""Fisher's exact test of many 2x2 tables, with no table of factorials, as counts may be huge."""

import numpy as np
from numpy.typing import ArrayLike

from lmlpipe.compute.compiled import kernel
from lmlpipe.stats.arrays import Floats

TIE = 1 + 1e-7
NEGLIGIBLE = 1e-12
UNDERFLOW = 1e-290


def fisher_p(both: ArrayLike, first: ArrayLike, second: ArrayLike, n: ArrayLike) -> Floats:
    """Two-sided p-values, from how many of n subjects have two events and each of them.

    The arguments broadcast, and the cells are rounded. A p-value under 1e-290 is 0.
    """
    a, b, c, total = np.broadcast_arrays(both, first, second, n)
    cells = np.rint(np.stack([a, b - a, c - a, total - b - c + a], axis=-1, dtype=float))
    p = np.empty(cells.shape[:-1])
    _fisher_p(np.ascontiguousarray(cells).reshape(-1, 4), p.reshape(-1))
    return p


@kernel
def _fisher_p(tables: Floats, p: Floats) -> None:
    for row in range(len(p)):
        both = tables[row, 0]
        first, second = both + tables[row, 1], both + tables[row, 2]
        n = first + second - both + tables[row, 3]
        mode = (first + 1) * (second + 1) // (n + 2)
        total, tail, observed = 1.0, 0.0, 1.0 if both == mode else 0.0
        # Probabilities relative to the mode's, outwards from it, on the observed side first.
        step = 1.0 if both >= mode else -1.0
        for _ in range(2):
            count, term = mode, 1.0
            while term > UNDERFLOW and term > observed * NEGLIGIBLE:
                neither = n - first - second + count
                if step > 0:
                    term *= (first - count) * (second - count) / ((count + 1) * (neither + 1))
                else:
                    term *= count * neither / ((first - count + 1) * (second - count + 1))
                count += step
                total += term
                if count == both:
                    observed = term
                    # Two modes may tie, and both were passed before this was known.
                    if term * TIE >= 1:
                        tail = np.inf
                if term <= observed * TIE:
                    tail += term
            step = -step
        p[row] = 1.0 if both == mode else min(tail / total, 1.0)

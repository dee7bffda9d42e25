"""The sweep operator, which solves least squares and finds collinear columns on the way."""

import numpy as np

from lmlpipe.compute.compiled import kernel
from lmlpipe.compute.intrinsics import scratch
from lmlpipe.stats.arrays import Flags, Floats

# A column is collinear if the earlier ones leave it less information than this, for each sample.
COLLINEAR = 1e-10


def sweep(matrices: Floats, start: int, stop: int, tolerance: Floats | float) -> Flags:
    """Regress on columns `start` to `stop` of (k, d, d) cross-products, in place.

    Afterwards the swept block holds minus its inverse, the swept rows hold the coefficients of the
    other columns, and the rest holds residual cross-products. A column whose pivot is not above
    `tolerance`, which may be (k,), is set to zero. Returns (k, stop - start): the columns used.
    """
    used = np.empty((len(matrices), stop - start), dtype=bool)
    _sweep(matrices, start, np.full(len(matrices), tolerance, dtype=float), used)
    return used


def eliminate(matrices: Floats, stop: int, tolerance: float) -> Flags:
    """`sweep` from column 0 in a sixth of the time, leaving nothing of use in the swept block."""
    used = np.empty((len(matrices), stop), dtype=bool)
    _eliminate(matrices, float(tolerance), used)
    return used


@kernel
def _eliminate(matrices: Floats, tolerance: float, used: Flags) -> None:
    # Unsigned indices need no check for negatives, which lets the inner loops be vectorised.
    size, stop, one = np.uint64(matrices.shape[1]), np.uint64(used.shape[1]), np.uint64(1)
    pivot_row = scratch(matrices.shape[1])
    for index in range(len(matrices)):
        matrix = matrices[index]
        for pivot in range(stop):
            used[index, pivot] = kept = matrix[pivot, pivot] > tolerance
            inverse = 1 / matrix[pivot, pivot] if kept else 0.0
            for column in range(pivot + one, size):
                pivot_row[column] = matrix[pivot, column]
                matrix[pivot, column] *= inverse
            for row in range(pivot + one, size):
                factor = matrix[pivot, row]
                if factor != 0:
                    for column in range(row, size):
                        matrix[row, column] -= factor * pivot_row[column]
        for column in range(stop, size):
            for back in range(stop):
                at = stop - one - back
                total = matrix[at, column]
                for later in range(at + one, stop):
                    total -= matrix[at, later] * matrix[column, later]
                matrix[at, column] = matrix[column, at] = total
            for row in range(stop, column):
                matrix[column, row] = matrix[row, column]


@kernel
def _sweep(matrices: Floats, start: int, tolerances: Floats, used: Flags) -> None:
    size = matrices.shape[1]
    pivot_row = scratch(size)
    for index in range(len(matrices)):
        matrix = matrices[index]
        for pivot in range(start, start + used.shape[1]):
            used[index, pivot - start] = matrix[pivot, pivot] > tolerances[index]
            inverse = 1 / matrix[pivot, pivot] if used[index, pivot - start] else 0.0
            for column in range(size):
                pivot_row[column] = matrix[pivot, column]
            for row in range(size):
                factor = pivot_row[row] * inverse
                if factor != 0:
                    for column in range(size):
                        matrix[row, column] -= factor * pivot_row[column]
            for column in range(size):
                matrix[pivot, column] = matrix[column, pivot] = pivot_row[column] * inverse
            matrix[pivot, pivot] = -inverse

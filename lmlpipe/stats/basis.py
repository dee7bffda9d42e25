"""Predictors as a basis: orthogonal rows with a mean square of 1, the intercept first."""

from collections.abc import Iterable

import numpy as np

from lmlpipe.stats.arrays import Flags, Floats
from lmlpipe.stats.sweep import eliminate

# The share of a row's length that must be left by the earlier ones, as in R.
INDEPENDENT = 1e-7
# The same for its sum of squares, where only cross-products are at hand.
COLLINEAR_SHARE = 1e-9


def intercept(samples: int) -> Floats:
    return np.ones((1, samples))


def extend_basis(basis: Floats, rows: Iterable[Floats]) -> Floats:
    """The (p, n) basis with those of the (n,) rows that add something to it."""
    return extend_and_tell(basis, rows)[0]


def extend_and_tell(basis: Floats, rows: Iterable[Floats]) -> tuple[Floats, Flags]:
    """`extend_basis`, and which of the rows were used."""
    listed = list(rows)
    extended = np.vstack([basis, *listed])
    rank, used = len(basis), np.zeros(len(listed), dtype=bool)
    for index, row in enumerate(listed):
        centred = row - np.median(row)
        left = residuals(centred, extended[:rank])
        if left.std() > INDEPENDENT * centred.std():
            extended[rank], used[index] = left / left.std(), True
            rank += 1
    return extended[:rank], used


def basis_among(basis: Floats, samples: Flags) -> Floats:
    """A basis of the same predictors for some of the samples."""
    rows = basis[1:, samples]
    # What rounding leaves of a predictor that is constant there must not count as one.
    return extend_basis(intercept(rows.shape[1]), rows[rows.std(axis=1) > INDEPENDENT])


def residuals(values: Floats, basis: Floats) -> Floats:
    """What the basis leaves of the values; the second pass removes the first one's rounding."""
    for _ in range(2):
        values = values - (basis @ values / len(values)) @ basis
    return values


def independent(rows: Floats) -> Flags:
    """Which of the (k, n) rows are not collinear with those before them."""
    products = rows @ rows.T
    lengths = np.sqrt(np.maximum(np.diag(products), np.finfo(float).tiny))
    scaled = (products / lengths / lengths[:, None])[None]
    return np.asarray(eliminate(scaled, len(rows), COLLINEAR_SHARE)[0])


def orthonormal(rows: Floats) -> Floats:
    """Rows of length 1 with the same span."""
    return np.ascontiguousarray(np.linalg.qr(rows[independent(rows)].T).Q.T)


def without(values: Floats, space: Floats) -> Floats:
    """What the orthonormal rows of `space` leave of (..., n) values."""
    held = (values @ space.T) @ space
    return np.subtract(values, held, out=held)

"""One outcome of a fit, as least squares in a space where its residuals are independent."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmlpipe.compute.compiled import kernel
from lmlpipe.model.families.family import Working
from lmlpipe.stats.arrays import Flags, Floats, Integers, Singles, aligned
from lmlpipe.stats.basis import COLLINEAR_SHARE, orthonormal, without
from lmlpipe.stats.moments import moments
from lmlpipe.stats.sweep import eliminate

# BLAS copies the factor to solve for several columns at once, which so few do not repay.
FEW_COLUMNS = 4


class Polygenic(NamedTuple):
    """An outcome's polygenic term, exactly or by variance ratios.

    Attributes:
        cholesky: (n, n) the lower factor of the samples' correlations, whose inverse whitens them.
        predicted: without that, (scales, n) what the other samples predict of each response.
        ratios: then also the share of its information that any column keeps, and the further
            shares that allele counts and dominance keep, being more alike among relatives.
        variance: what the information must be multiplied by to be the scores' variance.
        enrichment: by what share sampling families for their cases raises an allele's score.
    """

    cholesky: Singles | None = None
    predicted: Floats | None = None
    ratios: tuple[float, ...] = (1.0, 1.0, 1.0)
    variance: float = 1.0
    enrichment: float = 0.0


class Missing(NamedTuple):
    """The samples that each of k sets of columns lacks: `samples[starts[i] : starts[i + 1]]`."""

    starts: Integers
    samples: Integers


@dataclass(frozen=True)
class Outcome:
    """Attributes:
    roots: (n,) of the weights; 0 for a sample that is left out.
    space: (p, n) orthonormal rows that span the lifted covariates.
    residuals: (scales, n) what they leave of the lifted response.
    """

    roots: Floats
    space: Floats
    residuals: Floats
    residual_df: int
    skew: float
    polygenic: Polygenic

    @classmethod
    def of(cls, working: Working, design: Floats, rows: Flags, polygenic: Polygenic) -> Outcome:
        """`working` is of the `rows` alone."""
        roots, response = np.zeros(len(rows)), np.zeros((len(working.response), len(rows)))
        roots[rows], response[:, rows] = working.roots, working.response
        if polygenic.predicted is not None:
            response -= polygenic.predicted[-len(response) :] * (roots > 0)
        lifted = _whitened(np.vstack([design * roots, response]), polygenic.cholesky)
        absent = np.zeros((0, len(rows)))
        if polygenic.cholesky is not None and not rows.all():
            # No sample can leave the factor, but one with a mean of its own tells nothing.
            own = np.flatnonzero(~rows)[:, None] == np.arange(len(rows))
            absent = np.linalg.qr(_whitened(own * 1.0, polygenic.cholesky).T).Q.T
            lifted = without(lifted, absent)
        space, response = orthonormal(lifted[: len(design)]), lifted[len(design) :]
        left = without(without(response, space), space)
        left[np.vecdot(left, left) <= COLLINEAR_SHARE**2 * np.vecdot(response, response)] = 0
        left /= polygenic.variance
        df = int(np.count_nonzero(roots)) - len(space)
        return cls(roots, np.vstack([space, absent]), left, df, working.skew, polygenic)

    def lift(self, columns: NDArray[Any]) -> NDArray[Any]:
        """Take (..., n) columns to the residuals' space, in their own precision."""
        if self._weighted:
            columns = columns * (self._singles[0] if columns.dtype == np.float32 else self.roots)
        return _whitened(columns, self.polygenic.cholesky)

    def moments(self, columns: NDArray[Any]) -> tuple[Floats, Floats]:
        """The squares and sums of (k, c, n) columns, as `products` takes them."""
        rows = self._singles[1] if columns.dtype == np.float32 else self.rows
        return moments(self.lift(columns), rows)

    def adjusted(self, columns: Floats) -> Floats:
        """The part of each lifted column that the covariates do not hold."""
        lifted = self.lift(columns)
        left = without(lifted, self.space)
        left[np.vecdot(left, left) <= COLLINEAR_SHARE * np.vecdot(lifted, lifted)] = 0
        return left

    def by_sample(self) -> Floats:
        """(n,) the residuals such that a column's score is its sum with them times `roots`."""
        return _whitened(self.residuals[0], self.polygenic.cholesky, transposed=True)

    @cached_property
    def rows(self) -> Floats:
        """(p + scales, n) all that a lifted column is multiplied with."""
        return np.vstack([self.space, self.residuals])

    @cached_property
    def _singles(self) -> tuple[Singles, Singles]:
        (rows := aligned(self.rows.shape))[:] = self.rows
        return self.roots.astype(np.float32), rows

    @cached_property
    def _weighted(self) -> bool:
        return bool((self.roots != 1).any())

    @cached_property
    def _by_row(self) -> Floats:
        return self.rows.T.copy()

    def products(self, squares: Floats, sums: Floats, missing: Missing) -> tuple[Floats, Integers]:
        """(k, c + scales, c + scales) products of columns and residuals, given the covariates.

        They come from the lifted columns' (k, c, c) products with each other and (k, c, p + scales)
        with `rows`. The covariates are fitted again without the `missing` samples, at which the
        columns are 0. Also returns the (k,) residual degrees of freedom.
        """
        (count, columns), p = sums.shape[:2], len(self.space)
        products = np.empty((count, *[columns + len(self.residuals)] * 2))
        products[:, :columns, :columns] = squares - sums[..., :p] @ sums[..., :p].mT
        products[:, :columns, columns:] = sums[..., p:]
        products[:, columns:, :columns] = sums[..., p:].mT
        products[:, columns:, columns:] = self.residuals @ self.residuals.T
        df = np.full(count, self.residual_df)
        if len(some := np.flatnonzero(np.diff(missing.starts))):
            size = len(self.rows)
            whole = np.empty((len(some), size + columns, size + columns))
            whole[:, :size, :size] = self._whole
            whole[:, :size, size:], whole[:, size:, size:] = sums[some].mT, squares[some]
            _leave_out(whole, self._by_row, self.roots, some, *missing, df)
            df[some] += p - eliminate(whole, p, COLLINEAR_SHARE).sum(axis=1)
            order = np.r_[size : size + columns, p:size]
            products[some] = whole[:, order[:, None], order]
        return products, df

    @cached_property
    def _whole(self) -> Floats:
        return self.rows @ self.rows.T


def _whitened(
    values: NDArray[Any], cholesky: Singles | None, transposed: bool = False
) -> NDArray[Any]:
    if cholesky is None:
        return values
    from scipy.linalg.blas import strsm, strsv  # Slow to import.

    flat = values.reshape(-1, len(cholesky)).astype(np.float32)
    if len(flat) <= FEW_COLUMNS:
        solved = np.array([strsv(cholesky, it, lower=1, trans=transposed) for it in flat])
    else:
        solved = strsm(1.0, cholesky, flat.T, lower=1, trans_a=transposed, overwrite_b=1).T
    return np.asarray(solved.reshape(values.shape), values.dtype)


@kernel
def _leave_out(
    whole: Floats, rows: Floats, roots: Floats, sets: Integers, starts: Integers, samples: Integers,
    df: Integers,
) -> None:  # fmt: skip
    """Take the samples' products from the upper triangles, and those with weight from `df`."""
    size = np.uint64(rows.shape[1])
    for at in range(len(sets)):
        matrix = whole[at]
        for sample in samples[starts[sets[at]] : starts[sets[at] + 1]]:
            df[sets[at]] -= roots[sample] > 0
            own = rows[sample]
            for row in range(size):
                factor = own[row]
                for column in range(row, size):
                    matrix[row, column] -= factor * own[column]

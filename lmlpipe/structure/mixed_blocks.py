"""Block-diagonal matrices over the samples: a block for each family, or one for everyone."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmlpipe.stats.arrays import Floats, Integers, Singles

# Larger blocks go to LAPACK one by one, and their triangles are multiplied a panel at a time.
PANEL = 192
POWER_STEPS = 12


@dataclass(frozen=True)
class Blocks:
    """`order` lists the samples block by block, smallest first; rows of columns follow it.

    `shapes` is (stacks, 2): how many blocks there are of each size, and that size. `values` holds
    the blocks' entries end to end.
    """

    order: Integers
    shapes: Integers
    values: Singles

    @classmethod
    def zeros(cls, labels: Integers) -> Blocks:
        """A block for each set of samples with the same label."""
        _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        distinct, counts = np.unique(sizes, return_counts=True)
        values = np.zeros(int(counts @ distinct**2), dtype=np.float32)
        return cls(np.lexsort((labels, sizes[labels])), np.column_stack([counts, distinct]), values)

    def holding(self, values: Singles) -> Blocks:
        return Blocks(self.order, self.shapes, values)

    def stacks(self) -> Iterator[tuple[slice, Singles]]:
        """For each size: its rows, and a (blocks, size, size) view of its entries."""
        row = entry = 0
        for count, size in self.shapes.tolist():
            stack = self.values[entry : entry + count * size**2].reshape(count, size, size)
            yield slice(row, row + count * size), stack
            row, entry = row + count * size, entry + stack.size

    def diagonal(self) -> Floats:
        parts = [np.einsum("bii->bi", stack).ravel() for _, stack in self.stacks()]
        return np.concatenate(parts, dtype=np.float64)

    def scale(self, factors: Floats) -> None:
        """Multiply each row and each column by its factor."""
        for rows, stack in self.stacks():
            own = factors[rows].astype(np.float32).reshape(len(stack), -1, 1)
            stack *= own
            stack *= own.mT

    def add_products(self, columns: Singles) -> None:
        """Add the blocks of `columns @ columns.T`."""
        for rows, stack in self.stacks():
            own = columns[rows].reshape(*stack.shape[:2], -1)
            stack += own @ own.mT

    def whitener(self, factors: Floats) -> Blocks:
        """The inverse Cholesky factor of I + F K F, for this matrix K and the diagonal F."""
        result = self.holding(self.values.copy())
        result.scale(factors)
        for _, stack in result.stacks():
            np.einsum("bii->bi", stack)[:] += 1
            if stack.shape[1] <= PANEL:
                stack[:] = np.linalg.inv(np.linalg.cholesky(stack))
            else:
                for block in stack:
                    _invert_factor(block)
        return result

    def lower_times(self, columns: NDArray[Any], transposed: bool = False) -> NDArray[Any]:
        """The product of lower triangular blocks, or of their transposes, with (n, k) columns."""
        product = np.empty(columns.shape, dtype=columns.dtype)
        for rows, stack in self.stacks():
            count, size, _ = stack.shape
            own, out = (one[rows].reshape(count, size, -1) for one in (columns, product))
            if size == 1:
                np.multiply(stack, own, out=out)
                continue
            own = own.astype(np.float32, copy=False)
            for start in range(0, size, PANEL):
                panel, stop = slice(start, start + PANEL), start + PANEL
                if transposed:
                    np.matmul(stack[:, start:, panel].mT, own[:, start:], out=out[:, panel])
                else:
                    np.matmul(stack[:, panel, :stop], own[:, :stop], out=out[:, panel])
        return product

    def column_squares(self) -> Floats:
        """(n,) the sum of squares of each column."""
        parts = [np.einsum("bij,bij->bj", one, one, dtype=float) for _, one in self.stacks()]
        return np.concatenate([part.ravel() for part in parts])

    def leading_vectors(self, count: int) -> Floats:
        """(n, count) the first eigenvectors of a matrix that is one block."""
        ((_, (matrix,)),) = self.stacks()
        shape = len(matrix), min(2 * count, len(matrix))
        vectors = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
        for _ in range(POWER_STEPS):
            vectors = np.linalg.qr(matrix @ vectors).Q
        rotation = np.linalg.eigh(vectors.T @ matrix @ vectors).eigenvectors[:, ::-1]
        return np.asarray(vectors @ rotation[:, :count], dtype=float)


def _invert_factor(block: Singles) -> None:
    from scipy.linalg import lapack  # Slow to import, and families do not need it.

    # LAPACK reads the transpose in place, so its upper triangle is our lower one.
    factor, failed = lapack.spotrf(block.T, lower=False, overwrite_a=True, clean=True)
    if failed:
        raise np.linalg.LinAlgError("the covariance is not positive definite")
    lapack.strtri(factor, lower=False, overwrite_c=True)


def family_labels(samples: int, a: Integers, b: Integers, kinship: Floats, most: int) -> Integers:
    """(samples,) labels that join related pairs, the closest first, in sets of at most `most`."""
    heads, sizes = list(range(samples)), [1] * samples

    def head(sample: int) -> int:
        while heads[sample] != sample:
            heads[sample] = sample = heads[heads[sample]]
        return sample

    closest = np.argsort(-kinship, kind="stable")
    for one, other in zip(a[closest].tolist(), b[closest].tolist(), strict=True):
        one, other = sorted((head(one), head(other)))
        if one != other and sizes[one] + sizes[other] <= most:
            heads[other] = one
            sizes[one] += sizes[other]
    return np.array([head(sample) for sample in range(samples)])

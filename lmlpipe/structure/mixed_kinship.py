"""The relationship matrix of the mixed model, with any one chromosome left out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lmlpipe.genotypes.packing import MISSING_CALL
from lmlpipe.stats.arrays import Floats, Integers, Records, Singles
from lmlpipe.structure.mixed import Whitening
from lmlpipe.structure.mixed_blocks import Blocks

# Takes the locations of k SNPs, and gives their (k, n) PLINK codes.
ReadCalls = Callable[[Records], NDArray[np.uint8]]

CALLS_A_READ = 1 << 23
# Scaffolds are left out in runs, since each part that is left out costs a fit.
MOST_FOLDS = 40
# A chromosome with a larger share of the markers stays in: the rest could not stand for the genome.
LARGEST_SHARE_LEFT_OUT = 2 / 3
NO_FOLD = -1
MOST_PROBES = 4000


@dataclass(frozen=True)
class Kinship:
    """`total` sums, within blocks, the products of the markers' residuals from `basis`.

    `folds` gives each marker's part of the genome, and `chromosomes` its chromosome.
    """

    total: Blocks
    basis: Floats
    markers: Records
    chromosomes: NDArray[np.str_]
    folds: Integers

    @classmethod
    def of_markers(
        cls,
        read: ReadCalls,
        markers: Records,
        chromosomes: Sequence[str] | NDArray[np.str_],
        labels: Integers,
        basis: Floats,
    ) -> Kinship:
        """Markers are in map order; samples with the same label share a block."""
        names = np.array(chromosomes, dtype=str)
        kinship = cls(Blocks.zeros(labels), basis, markers, names, _folds(names))
        kinship._add(kinship.total, read, markers)
        return kinship

    @classmethod
    def of_pedigree(
        cls, a: Integers, b: Integers, kinship: Floats, labels: Integers, no_markers: Records
    ) -> Kinship:
        total = Blocks.zeros(labels)
        places = np.argsort(total.order)
        together = labels[a] == labels[b]
        a, b, shared = places[a[together]], places[b[together]], 2 * kinship[together]
        for rows, stack in total.stacks():
            here = (rows.start <= a) & (a < rows.stop)
            block, one = np.divmod(a[here] - rows.start, stack.shape[1])
            other = (b[here] - rows.start) % stack.shape[1]
            stack[block, one, other] = stack[block, other, one] = shared[here]
            # Distant pairs are not listed, and without them a block can have negative variances.
            values, vectors = np.linalg.eigh(stack + np.eye(stack.shape[1]))
            stack[:] = (vectors * np.maximum(values, 0)[:, None]) @ vectors.mT
        nothing = np.zeros(0, dtype=np.int64)
        return cls(total, np.zeros((0, len(labels))), no_markers, nothing.astype(str), nothing)

    def fold_of(self, chromosome: str) -> int:
        """The part of the genome that is left out for the SNPs of a chromosome."""
        own = self.folds[self.chromosomes == chromosome]
        return int(own[0]) if len(own) else NO_FOLD

    def without(self, fold: int, read: ReadCalls) -> Blocks:
        """The matrix of the other markers, with a mean diagonal of 1."""
        rest = self.total.holding(np.zeros_like(self.total.values))
        if fold != NO_FOLD:
            self._add(rest, read, self.markers[self.folds == fold])
        np.subtract(self.total.values, rest.values, out=rest.values)
        diagonal = rest.diagonal()
        if rest.shapes[:, 0].sum() == 1:
            diagonal[:] = diagonal.mean()
        # Between families only the diagonal would differ, and that says little of heritability.
        rest.scale(np.maximum(diagonal, 1e-3 * diagonal.mean()) ** -0.5)
        return rest

    def mean_statistic(self, fit: Whitening, read: ReadCalls) -> float:
        """The mean additive chi-squared of an even sample of the markers."""
        markers = self.markers[:: -(-len(self.markers) // MOST_PROBES)]
        step, squares, variances = max(1, CALLS_A_READ // len(fit.weights)), 0.0, 0.0
        for start in range(0, len(markers), step):
            columns = fit.project(_standardised(read(markers[start : start + step]).T))
            squares += np.square(fit.residuals @ columns).sum()
            variances += np.square(columns).sum() * fit.scale
        return float(squares / variances)

    def _add(self, sums: Blocks, read: ReadCalls, markers: Records) -> None:
        samples = len(sums.order)
        basis = (self.basis[:, sums.order] / np.sqrt(samples)).astype(np.float32)
        step = max(1, CALLS_A_READ // samples)
        for start in range(0, len(markers), step):
            columns = _standardised(read(markers[start : start + step]).T[sums.order])
            columns -= basis.T @ (basis @ columns)
            sums.add_products(columns)


def _standardised(calls: NDArray[np.uint8]) -> Singles:
    """(n, k) allele counts less their mean, over their SD; 0 where there is no call."""
    called = calls != MISSING_CALL
    columns = ((calls >> 1) + (calls == 3)).astype(np.float32)
    columns -= columns.sum(axis=0) / np.maximum(called.sum(axis=0, dtype=np.float32), 1)
    columns *= called
    variances = np.einsum("nk,nk->k", columns, columns) / len(columns)
    # A marker that is rare among one trait's samples must not outweigh the others.
    columns /= np.sqrt(np.maximum(variances, 0.05))
    return columns


def _folds(chromosomes: NDArray[np.str_]) -> Integers:
    _, firsts, folds = np.unique(chromosomes, return_index=True, return_inverse=True)
    if len(firsts) > MOST_FOLDS:
        folds = firsts[folds] * MOST_FOLDS // len(chromosomes)
    too_large = np.bincount(folds) > LARGEST_SHARE_LEFT_OUT * len(folds)
    return np.where(too_large[folds], NO_FOLD, folds)

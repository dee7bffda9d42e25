"""The samples' relationship matrix, from markers or a pedigree, with a part of the genome left out.

It has no particular scale. Multiplying by it takes time as the samples, and not as their square.
"""

from __future__ import annotations

from typing import Protocol

import numpy as np

from lmlpipe.genotypes.counting import count_snps
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.stats.arrays import Floats, Integers, Singles
from lmlpipe.stats.basis import orthonormal, without
from lmlpipe.structure.marker_matrix import CALLED, COPIES, HETEROZYGOUS, MarkerMatrix
from lmlpipe.structure.parts import WHOLE
from lmlpipe.structure.relatives import Relatives
from lmlpipe.structure.survey import evenly, informative_rows, locate, suitable

# Unrelated people share only short stretches, so predicting their trait takes many markers. More
# than so many for each sample would tell too little of each to gain anything.
MARKERS_A_SAMPLE, MOST_CALLS, LEAST_FREQUENCY = 16, 2**32, 0.01
DOMINANCE_MARKERS = 300


class Relationship(Protocol):
    def times(self, vectors: Floats, left_out: Integers) -> Floats:
        """(k, n) products of the vectors, each with the matrix that lacks its part."""

    def traces(self, loadings: Floats, space: Floats, left_out: list[int]) -> Floats:
        """(k, 2) of each matrix between the (n,) `loadings`: in all, and within the `space`."""

    def dense(self) -> Singles:
        """(n, n) the lower triangle of the whole matrix."""


def denser_markers(genotypes: Genotypes, rows: Integers) -> Integers:
    """These rows of the variants, or more if so many samples can use them."""
    most = min(MARKERS_A_SAMPLE * len(genotypes), MOST_CALLS // len(genotypes))
    if most <= len(rows):
        return rows
    rows = np.union1d(rows, evenly(informative_rows(genotypes, on_x=False), 2 * most))
    counts = count_snps(genotypes, locate(genotypes, rows), genotypes.mask()[None])[:, 0]
    return evenly(rows[suitable(counts, len(genotypes), LEAST_FREQUENCY)], most)


def shared_dominance(genotypes: Genotypes, markers: Integers, pairs: Relatives) -> Floats:
    """(k, pairs) correlations of dominance: a quarter for siblings, and 0 for parent and child.

    With no markers to tell those apart, there is a row for each.
    """
    if not len(markers) or not len(pairs):
        return np.array([0 * pairs.best_kinship, (2 * pairs.best_kinship) ** 2])
    found, rows = np.zeros(len(pairs)), evenly(markers, DOMINANCE_MARKERS)
    for calls in genotypes.calls(locate(genotypes, rows)):
        counts, called = COPIES[calls], CALLED[calls]
        own = without(HETEROZYGOUS[calls], orthonormal(np.array([called, counts])))
        found += own[pairs.a] * own[pairs.b] / max(float(np.mean(own**2)), 1e-3)
    return found[None] / len(rows)


class MarkerRelationship:
    def __init__(self, matrix: MarkerMatrix, parts: Integers) -> None:
        self.matrix, self.parts = matrix, parts

    def times(self, vectors: Floats, left_out: Integers) -> Floats:
        kept = self.parts[:, None] != left_out
        return self.matrix.combine(self.matrix.dot(vectors.T) * kept).T

    def traces(self, loadings: Floats, space: Floats, left_out: list[int]) -> Floats:
        sums = self.matrix.sum_by_code(np.vstack([loadings**2, space * loadings]).T)
        values = self.matrix.values
        squares = np.einsum("mc,mc->m", values**2, sums[..., 0], dtype=float)
        held = np.square(np.einsum("mc,mcp->mp", values, sums[..., 1:], dtype=float)).sum(1)
        return np.array([np.vecdot([squares, held], self.parts != part) for part in left_out])

    def dense(self) -> Singles:
        return self.matrix.gram()


class PedigreeRelationship:
    def __init__(self, relatives: Relatives, samples: int) -> None:
        from scipy import sparse  # Slow to import.
        from scipy.sparse.linalg import eigsh

        pairs = relatives.a, relatives.b
        half = sparse.csr_array((2 * relatives.best_kinship, pairs), (samples, samples))
        # Distant pairs are not listed, and without them some variances could be negative.
        start = np.random.default_rng(0).standard_normal(samples)
        least = eigsh(half + half.T, 1, which="SA", v0=start, tol=1e-3)[0][0]
        self.matrix = half + half.T + max(1.0, -least) * sparse.eye_array(samples)

    def times(self, vectors: Floats, left_out: Integers) -> Floats:
        return np.asarray((self.matrix @ vectors.T).T)

    def traces(self, loadings: Floats, space: Floats, left_out: list[int]) -> Floats:
        held = (space * loadings).T
        traces = self.matrix.diagonal() @ loadings**2, (held * (self.matrix @ held)).sum()
        return np.tile(traces, (len(left_out), 1))

    def dense(self) -> Singles:
        return np.asarray(self.matrix.astype(np.float32).toarray(order="F"))


class WithFamilies:
    """Relationships to which an environment is added, which the samples of one label share.

    Its variance is `weight` times that of the genome.
    """

    def __init__(self, genome: Relationship, labels: Integers, weight: float) -> None:
        self.genome, self.labels, n = genome, labels, len(labels)
        self.weight = weight * genome.traces(np.ones(n), np.zeros((0, n)), [WHOLE])[0, 0] / n

    def _sums(self, vectors: Floats) -> Floats:
        return np.array([np.bincount(self.labels, own) for own in vectors])

    def times(self, vectors: Floats, left_out: Integers) -> Floats:
        shared = self.weight * self._sums(vectors)[:, self.labels]
        return self.genome.times(vectors, left_out) + shared

    def traces(self, loadings: Floats, space: Floats, left_out: list[int]) -> Floats:
        shared = np.array([loadings @ loadings, np.square(self._sums(space * loadings)).sum()])
        return np.asarray(self.genome.traces(loadings, space, left_out) + self.weight * shared)

    def dense(self) -> Singles:
        matrix = self.genome.dense()
        matrix[self.labels[:, None] == self.labels] += self.weight
        return matrix

"""Each sample's shortfall of heterozygotes, F: against the pooled sample, and given ancestry."""

from typing import NamedTuple

import numpy as np

from lmlpipe.stats.arrays import Floats
from lmlpipe.structure.marker_matrix import CALLED, HETEROZYGOUS, MarkerMatrix


class Heterozygosity(NamedTuple):
    """(n,) heterozygous calls, those expected where the sample has a call, and all its calls."""

    observed: Floats
    expected: Floats
    calls: Floats

    @property
    def inbreeding(self) -> Floats:
        """PLINK's F; NaN for a sample with no calls."""
        return 1 - self.observed / np.where(self.expected > 0, self.expected, np.nan)


class GivenAncestry(NamedTuple):
    """(n,) F, and how far it could fall merely because the parents' ancestries differ."""

    inbreeding: Floats
    allowance: Floats


def heterozygosity(matrix: MarkerMatrix) -> Heterozygosity:
    expected = 2 * matrix.frequencies * (1 - matrix.frequencies)
    values = np.broadcast_arrays(HETEROZYGOUS, np.outer(expected, CALLED), CALLED)
    return Heterozygosity(*matrix.sum_by_sample(np.dstack(values)).T)


def given_ancestry(matrix: MarkerMatrix, pooled: Heterozygosity, ancestry: Floats) -> GivenAncestry:
    """Against each sample's own allele frequencies, which are linear in its `ancestry` (n, k)."""
    if not ancestry.shape[1]:
        return GivenAncestry(pooled.inbreeding, np.zeros(matrix.samples))
    frequency = matrix.frequencies
    variance = 2 * frequency * (1 - frequency)
    basis = np.linalg.qr(ancestry - ancestry.mean(axis=0)).Q
    slopes = np.sqrt(variance)[:, None] * matrix.dot(basis)
    # With d more copies expected than the pooled 2p, 2pq changes by (1 - 2p) d - d^2 / 2.
    linear = basis @ ((1 - 2 * frequency) @ slopes) / variance.sum()
    drift = ((basis @ (slopes.T @ slopes)) * basis).sum(axis=1) / (2 * variance.sum())
    # Frequencies that are fitted to a sample lean towards its own genotypes.
    leverage = (basis**2).sum(axis=1)
    ratio = np.maximum(1 + linear - drift, 0.1) / (1 - leverage / 2)
    allowance = np.maximum(np.median(drift) - drift, 0) / ratio
    return GivenAncestry(1 - (1 - pooled.inbreeding) / ratio, allowance)

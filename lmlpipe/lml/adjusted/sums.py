"""The sums over samples from which two variables' edges are tested, given covariates."""

from dataclasses import dataclass

import numpy as np

from lmlpipe.stats.arrays import Flags, Floats

ROWS_AT_ONCE = 2**13


@dataclass(frozen=True)
class EdgeSums:
    """For the e edges of k pairs of variables, with residuals r and fitted probabilities p.

    Attributes:
        scores: (k, e) the sums of r_a r_b.
        null: (k, e, e) their covariance under independence.
        free: (k, e, e) the same, but observed for two edges that share no vertex, since that
            covariance depends on the other edges.
        expected: (k, e) the sums of p_a p_b.
        squares, inside: (k, e) the sums of (r_a r_b)^2, and of r_a r_b in the edge's own cell.
    """

    scores: Floats
    null: Floats
    free: Floats
    expected: Floats
    squares: Floats
    inside: Floats


def edge_sums(
    has: tuple[Flags, Flags], chances: tuple[Floats, Floats], weights: Floats, factors: Floats
) -> EdgeSums:
    """Of one pair of variables, from each one's (vertices, rows) indicators and probabilities.

    A row stands for `weights` samples, and adds `factors` times its variance.
    """
    a, b = np.indices((len(has[0]), len(has[1]))).reshape(2, -1)
    same_a, same_b = a[:, None] == a, b[:, None] == b
    null, observed = np.zeros((2, len(a), len(a)))
    scores, expected, inside = np.zeros((3, len(a)))
    for start in range(0, len(weights), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        y, z, p, q = has[0][a, rows], has[1][b, rows], chances[0][a, rows], chances[1][b, rows]
        apart, products = p * q, (y - p) * (z - q)
        spread = apart * factors[rows]
        null += spread @ apart.T - same_a * (spread @ q.T) - same_b * (spread @ p.T)
        null += np.diag(spread.sum(axis=1))
        observed += products * weights[rows] @ products.T
        scores += products @ weights[rows]
        expected += apart @ weights[rows]
        inside += products * (y & z) @ weights[rows]
    free = np.where(same_a | same_b, null, observed)
    return EdgeSums(*(it[None] for it in (scores, null, free, expected, np.diag(observed), inside)))


def variance_factors(basis: Floats) -> Floats:
    """Each sample's share of a score's variance, given a (d, n) basis: n / (n - 1) in a group of n,
    as in the Cochran-Mantel-Haenszel test. A sample that is fitted exactly adds nothing."""
    free = 1 - np.einsum("dn,dn->n", basis, basis, dtype=np.float64) / basis.shape[1]
    return np.where(free > 1e-5, 1 / np.maximum(free, 0.25), 0)

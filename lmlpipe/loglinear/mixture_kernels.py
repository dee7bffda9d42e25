"""Kernels for mixtures of independent categorical variables.

Every level of every variable has a row in one flat list, and `rows` (m, p) holds each of m
profiles as its rows in that list. Arrays over levels have a column for each cluster.
"""

import math

import numpy as np
from numpy.typing import NDArray

from lmlpipe.compute.compiled import kernel
from lmlpipe.compute.intrinsics import scratch
from lmlpipe.stats.arrays import Floats, Integers

Rows = NDArray[np.uint16]


@kernel
def memberships(rows: Rows, log_phi: Floats, log_weights: Floats, out: Floats) -> None:
    """Fill `out` (m, C) with each profile's probability of each cluster."""
    clusters = len(log_weights)
    for i in range(len(rows)):
        for c in range(clusters):
            out[i, c] = log_weights[c]
        for v in range(rows.shape[1]):
            row = rows[i, v]
            for c in range(clusters):
                out[i, c] += log_phi[row, c]
        top, total = -math.inf, 0.0
        for c in range(clusters):
            if out[i, c] > top:
                top = out[i, c]
        for c in range(clusters):
            out[i, c] = math.exp(out[i, c] - top)
            total += out[i, c]
        for c in range(clusters):
            out[i, c] /= total


@kernel
def add_tallies(rows: Rows, members: Floats, out: Floats) -> None:
    """Add to `out` (levels, C) the `members` (m, C) that have each level."""
    for i in range(len(rows)):
        for c in range(members.shape[1]):
            if members[i, c] > 0:
                for v in range(rows.shape[1]):
                    out[rows[i, v], c] += members[i, c]


@kernel
def add_information(
    rows: Rows,
    members: Floats,
    phi: Floats,
    overall: Floats,
    starts: Integers,
    negligible: float,
    out: Floats,
) -> None:
    """Add to `out[a, b]`, a < b, the information of a and b given the rest of each profile.

    `out[a, a]` gets the divergence of a given the rest from its `overall` (levels,) margin. That
    bounds its pairs, which are skipped if it is `negligible`. `members` (m, C) is each profile's
    weight times its `memberships`; `starts` (p + 1,) holds each variable's first row.
    """
    clusters, size = phi.shape[1], rows.shape[1]
    given = scratch(clusters)
    margins = scratch(len(phi))
    for a in range(size - 1, -1, -1):
        for b in range(a, size):
            if b > a and (out[a, a] < negligible or out[b, b] < negligible):
                continue
            for i in range(len(rows)):
                weight, total = 0.0, 0.0
                for c in range(clusters):
                    weight += members[i, c]
                    given[c] = members[i, c] / phi[rows[i, a], c]
                    if b > a:
                        given[c] /= phi[rows[i, b], c]
                    total += given[c]
                for y in range(starts[b], starts[b + 1]):
                    margins[y] = 0.0
                    for c in range(clusters):
                        margins[y] += given[c] * phi[y, c]
                    margins[y] /= total
                for x in range(starts[a], starts[a + 1]):
                    if b == a:
                        out[a, a] += weight * margins[x] * math.log(margins[x] / overall[x])
                        continue
                    margin = 0.0
                    for c in range(clusters):
                        margin += given[c] * phi[x, c]
                    for y in range(starts[b], starts[b + 1]):
                        joint = 0.0
                        for c in range(clusters):
                            joint += given[c] * phi[x, c] * phi[y, c]
                        out[a, b] += weight * joint / total * math.log(joint / margin / margins[y])

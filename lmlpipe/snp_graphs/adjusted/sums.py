"""The sums over samples from which a pair's adjusted tests are made."""

from dataclasses import dataclass

import numpy as np

from lmlpipe.compute.compiled import inner_kernel, kernel, vectorised
from lmlpipe.lml.adjusted.sums import EdgeSums
from lmlpipe.stats.arrays import Floats, Integers, Singles

# The rows of `Residuals.values`; a kernel may not read them from another module.
P1, P2, RD, RR, MEAN, DOMINANCE = range(6)
ZERO, HALF, ONE, TWO = np.float32(0), np.float32(0.5), np.float32(1), np.float32(2)
SUMS = 37


@dataclass(frozen=True)
class DepartureSums:
    """The scores for a non-linear mean count of M: at the first SNP given the second, and back.

    Attributes:
        scores, squares: (k, 2) their sums and sums of squares.
        products: (k,) the sum of their products.
        random_mating: (k, 2) the variances that ordinary LD would give under random mating.
    """

    scores: Floats
    squares: Floats
    products: Floats
    random_mating: Floats


def unpack_sums(sums: Floats, tables: Floats) -> tuple[EdgeSums, DepartureSums]:
    """From the (k, `SUMS`) of `add_pairs`, and the (k, 3, 3) counts."""
    # Of the two vertices' covariance matrix, entry [j, l] is number j + l.
    a, b = np.divmod(np.arange(4), 2)
    null = sums[:, 4 + 3 * np.add.outer(a, a) + np.add.outer(b, b)]
    # Each SNP was fitted on its own calls, so its residuals need not sum to 0 on the pair's.
    counts = np.hstack([np.einsum("kij->ki", tables)[:, 1:], np.einsum("kij->kj", tables)[:, 1:]])
    fitted, n = sums[:, 33:], np.maximum(np.einsum("kij->k", tables), 1)[:, None]
    off, ratio = counts - fitted, counts / np.maximum(fitted, 1e-9)
    scores = sums[:, :4] - off[:, a] * off[:, 2 + b] / n
    expected = sums[:, 13:17] * ratio[:, a] * ratio[:, 2 + b]
    spread = counts * (n - counts) / np.maximum(fitted * (n - fitted), 1e-9)
    scales = np.sqrt(spread[:, a] * spread[:, 2 + b])
    null = null * scales[:, :, None] * scales[:, None, :]
    free = null.copy()
    free[:, range(4), range(3, -1, -1)] = sums[:, 25:26]
    edges = EdgeSums(scores, null, free, expected, sums[:, 17:21], sums[:, 21:25])
    return edges, DepartureSums(sums[:, 26:28], sums[:, 28:30], sums[:, 30], sums[:, 31:33])


@kernel
def add_pairs(
    order: Integers,
    values: Singles,
    weights: Singles,
    first: Integers,
    second: Integers,
    sums: Floats,
) -> None:
    """Fill (k, `SUMS`) for pairs of rows of a `Residuals`' `order` and `values`."""
    ranked, maps = np.empty(18), np.empty((2, 2, 3))
    for pair in range(len(first)):
        a, b, out = values[first[pair]], values[second[pair]], sums[pair]
        for side, snp in enumerate((first[pair], second[pair])):
            # Each vertex's indicator, from a constant and those of the two rarer genotypes.
            for vertex in range(2):
                maps[side, vertex, 0] = order[snp, 0] == vertex + 1
                for rank in (1, 2):
                    is_vertex = order[snp, rank] == vertex + 1
                    maps[side, vertex, rank] = is_vertex - maps[side, vertex, 0]
        _fitted_sums(a, b, weights, ranked)
        _to_vertices(ranked, maps, out)
        slope_ab, slope_ba = _residual_sums(a, b, out)
        _departure_sums(a, b, np.float32(slope_ab), np.float32(slope_ba), out)


@inner_kernel
def _to_vertices(ranked: Floats, maps: Floats, out: Floats) -> None:
    for entry in range(9):
        left, right = _product_map(maps[0], entry // 3), _product_map(maps[1], entry % 3)
        out[4 + entry] = 0
        for cell in range(9):
            out[4 + entry] += left[cell // 3] * right[cell % 3] * ranked[cell]
    for edge in range(4):
        out[13 + edge] = out[33 + edge] = 0
        side, vertex = edge // 2, edge % 2
        for cell in range(9):
            scale = maps[0, edge // 2, cell // 3] * maps[1, edge % 2, cell % 3]
            out[13 + edge] += scale * ranked[9 + cell]
        for rank in range(3):
            out[33 + edge] += maps[side, vertex, rank] * ranked[9 + rank * (1 if side else 3)]


@inner_kernel
def _product_map(vertices: Floats, entry: int) -> tuple[float, float, float]:
    u, v = vertices[entry // 2], vertices[(entry + 1) // 2]
    return u[1] * v[1], u[1] * v[2] + u[2] * v[1], u[2] * v[2]


@vectorised
def _fitted_sums(a: Singles, b: Singles, weights: Singles, out: Floats) -> None:
    """For the two rarer genotypes of each SNP: the scores' null covariance, and then the products
    of one SNP's (1, p1, p2) with the other's."""
    v0 = v1 = v2 = v3 = v4 = v5 = v6 = v7 = v8 = ZERO
    e0 = e1 = e2 = e3 = e4 = e5 = e6 = e7 = e8 = ZERO
    for i in range(len(weights)):
        p1, p2, q1, q2 = a[P1, i], a[P2, i], b[P1, i], b[P2, i]
        w1, w2 = weights[i] * p1, weights[i] * p2
        a0, a1, a2 = w1 - w1 * p1, w1 * p2, w2 - w2 * p2
        b0, b1, b2 = q1 - q1 * q1, q1 * q2, q2 - q2 * q2
        v0, v1, v2 = v0 + a0 * b0, v1 + a0 * b1, v2 + a0 * b2
        v3, v4, v5 = v3 + a1 * b0, v4 + a1 * b1, v5 + a1 * b2
        v6, v7, v8 = v6 + a2 * b0, v7 + a2 * b1, v8 + a2 * b2
        e4, e5, e7, e8 = e4 + p1 * q1, e5 + p1 * q2, e7 + p2 * q1, e8 + p2 * q2
        if p1 * q1 > 0:
            e0, e1, e2, e3, e6 = e0 + ONE, e1 + q1, e2 + q2, e3 + p1, e6 + p2
    for entry, total in enumerate(
        (v0, -v1, v2, -v3, v4, -v5, v6, -v7, v8, e0, e1, e2, e3, e4, e5, e6, e7, e8)
    ):
        out[entry] = total


@vectorised
def _residual_sums(a: Singles, b: Singles, out: Floats) -> tuple[float, float]:
    """The scores, and what their intervals need. Returns each SNP's slope on the other's count."""
    u0 = u1 = u2 = u3 = q0 = q1 = q2 = q3 = s0 = s1 = s2 = s3 = cross = aa = bb = ZERO
    for i in range(a.shape[1]):
        rd, rr, sd, sr = a[RD, i], a[RR, i], b[RD, i], b[RR, i]
        dd, dr, dr2, r2 = rd * sd, rd * sr, rr * sd, rr * sr
        u0, u1, u2, u3 = u0 + dd, u1 + dr, u2 + dr2, u3 + r2
        q0, q1, q2, q3 = q0 + dd * dd, q1 + dr * dr, q2 + dr2 * dr2, q3 + r2 * r2
        cross += dd * r2
        g, h = rr - rd, sr - sd
        if a[P1, i] * b[P1, i] > 0:
            aa, bb = aa + g * g, bb + h * h
        # A residual is positive just where the sample has that genotype.
        rd, rr, sd, sr = max(rd, ZERO), max(rr, ZERO), max(sd, ZERO), max(sr, ZERO)
        s0, s1, s2, s3 = s0 + rd * sd, s1 + rd * sr, s2 + rr * sd, s3 + rr * sr
    out[0], out[1], out[2], out[3] = u0, u1, u2, u3
    for entry, total in enumerate((q0, q1, q2, q3, s0, s1, s2, s3, cross)):
        out[17 + entry] = total
    ab = out[0] - out[1] - out[2] + out[3]
    return ab / max(float(bb), 1e-6), ab / max(float(aa), 1e-6)


@vectorised
def _departure(
    a: Singles, b: Singles, i: int, slope: np.float32, called: np.float32
) -> tuple[np.float32, np.float32]:
    """One sample's score for a given b, and twice its variance under random mating."""
    count, dominance = b[RR, i] - b[RD, i], called * b[DOMINANCE, i]
    mean, copies = a[MEAN, i] + slope * count, b[MEAN, i] + count
    variance = mean * (TWO - mean) - slope * slope * copies * (TWO - copies)
    residual = a[RR, i] - a[RD, i] - slope * count
    return residual * dominance, dominance * dominance * max(variance, ZERO)


@vectorised
def _departure_sums(
    a: Singles, b: Singles, slope_ab: np.float32, slope_ba: np.float32, out: Floats
) -> None:
    s0 = s1 = q0 = q1 = product = v0 = v1 = ZERO
    for i in range(a.shape[1]):
        forth, forth_variance = _departure(a, b, i, slope_ab, ONE if a[MEAN, i] > 0 else ZERO)
        back, back_variance = _departure(b, a, i, slope_ba, ONE if b[MEAN, i] > 0 else ZERO)
        s0, s1, q0, q1 = s0 + forth, s1 + back, q0 + forth * forth, q1 + back * back
        product, v0, v1 = product + forth * back, v0 + forth_variance, v1 + back_variance
    for entry, total in enumerate((s0, s1, q0, q1, product, HALF * v0, HALF * v1)):
        out[26 + entry] = total

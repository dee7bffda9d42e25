"""The sums over samples from which a pair's adjusted tests are made."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lmlpipe.compute.compiled import kernel, vectorised
from lmlpipe.compute.intrinsics import scratch
from lmlpipe.lml.adjusted.sums import EdgeSums
from lmlpipe.snp_graphs.adjusted.design import Design
from lmlpipe.snp_graphs.adjusted.residuals import Residuals
from lmlpipe.stats.arrays import Flags, Floats, Integers, Singles, aligned

ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)
SUMS = 37
# The sums are bound by memory, so residuals are made for a block of samples, which stays cached.
BLOCK = 1536
# A block's rows in the first pass: the residuals of the vertices.
RD, RR = range(2)
# And in the second: the residual of the count of M; its mean, less one; and the heterozygote's
# residual, made orthogonal to the count's. With no call, the mean is `UNCALLED` and the rest are 0.
COUNT, MEAN, DOMINANCE = range(3)
UNCALLED = np.float32(8)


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
    """From the (k, `SUMS`) of `PairSums`, and the (k, 3, 3) counts."""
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


class PairSums:
    """Adds up pairs of rows of padded `fits`, which may be refitted between calls."""

    def __init__(self, fits: Residuals, design: Design) -> None:
        weights = design.padded_weights
        # Each kind of row is apart from the others. LLVM looks for overlap over all SNPs at once,
        # and would otherwise take the loops that fill them one sample at a time.
        rows = aligned((3, len(fits.codes), min(BLOCK, len(weights))))
        self._arrays = fits.codes, fits.order, fits.chances, weights, rows

    def __call__(self, first: Integers, second: Integers) -> Floats:
        """(k, `SUMS`). It is quickest if one SNP of the pairs comes in runs."""
        sums = np.zeros((len(first), SUMS + 20))
        _add_pairs(*self._arrays, first, second, sums)
        return sums[:, :SUMS]


@kernel
def _add_pairs(
    codes: NDArray[np.int8],
    order: Integers,
    chances: Singles,
    weights: Singles,
    rows: Singles,
    first: Integers,
    second: Integers,
    sums: Floats,
) -> None:
    used, maps = scratch(len(order), np.bool_), scratch((len(order), 2, 3), np.float32)
    for pair in range(len(sums)):
        used[first[pair]] = used[second[pair]] = True
    for snp in range(len(order)):
        # Each vertex's indicator, from a constant and those of the two rarer genotypes.
        for vertex in range(2):
            maps[snp, vertex, 0] = order[snp, 0] == vertex + 1
            for rank in range(1, 3):
                maps[snp, vertex, rank] = (order[snp, rank] == vertex + 1) - maps[snp, vertex, 0]
    _add_blocks(codes, order, chances, weights, rows, used, maps, first, second, sums)


@vectorised
def _add_blocks(
    codes: NDArray[np.int8],
    order: Integers,
    chances: Singles,
    weights: Singles,
    rows: Singles,
    used: Flags,
    maps: Singles,
    first: Integers,
    second: Integers,
    sums: Floats,
) -> None:
    """Past `SUMS`, `sums` holds what `_fitted_sums` gives, and the two counts' sums of squares."""
    blocks = -(-len(weights) // BLOCK)
    for second_pass in range(2):
        for block in range(blocks):
            # Back again, while the last blocks are still cached.
            start = BLOCK * (blocks - 1 - block if second_pass else block)
            # Unsigned, or each index would be checked for a minus sign.
            at, size = np.uint64(start), np.uint64(min(BLOCK, len(weights) - start))
            for snp in range(len(order)):
                own = codes[snp], order[snp], chances[snp], maps[snp]
                if used[snp] and second_pass:
                    _count_residuals(*own, at, size, rows, snp)
                elif used[snp]:
                    _vertex_residuals(*own, at, size, rows, snp)
            for pair in range(len(sums)):
                a, b, out = first[pair], second[pair], sums[pair]
                if second_pass:
                    _departure_sums(rows, a, b, size, out)
                else:
                    _fitted_sums(chances[a], chances[b], weights, at, size, out)
                    _residual_sums(rows, chances, a, b, at, size, out)
    for pair in range(len(sums)):
        _to_vertices(maps[first[pair]], maps[second[pair]], sums[pair])


@vectorised
def _to_vertices(first: Singles, second: Singles, out: Floats) -> None:
    """From the two rarer genotypes of each SNP, given the maps of its vertices."""
    for entry in range(9):
        left, right = _product_map(first, entry // 3), _product_map(second, entry % 3)
        for cell in range(9):
            out[4 + entry] += left[cell // 3] * right[cell % 3] * out[SUMS + cell]
    for edge in range(4):
        for cell in range(9):
            scale = first[edge // 2, cell // 3] * second[edge % 2, cell % 3]
            out[13 + edge] += scale * out[SUMS + 9 + cell]
    for vertex in range(2):
        for rank in range(3):
            out[33 + vertex] += first[vertex, rank] * out[SUMS + 9 + 3 * rank]
            out[35 + vertex] += second[vertex, rank] * out[SUMS + 9 + rank]


@vectorised
def _product_map(vertices: Singles, entry: int) -> tuple[float, float, float]:
    u, v = vertices[entry // 2], vertices[(entry + 1) // 2]
    return u[1] * v[1], u[1] * v[2] + u[2] * v[1], u[2] * v[2]


@vectorised
def _vertex_residuals(
    codes: NDArray[np.int8],
    order: Integers,
    chances: Singles,
    maps: Singles,
    at: np.uint64,
    size: np.uint64,
    out: Singles,
    snp: int,
) -> None:
    second, third = np.int8(order[1]), np.int8(order[2])
    d1, d2, m1, m2 = maps[0, 1], maps[0, 2], maps[1, 1], maps[1, 2]
    for i in range(size):
        r1 = (ONE if codes[at + i] == second else ZERO) - chances[0, at + i]
        r2 = (ONE if codes[at + i] == third else ZERO) - chances[1, at + i]
        out[RD, snp, i], out[RR, snp, i] = d1 * r1 + d2 * r2, m1 * r1 + m2 * r2


@vectorised
def _count_residuals(
    codes: NDArray[np.int8],
    order: Integers,
    chances: Singles,
    maps: Singles,
    at: np.uint64,
    size: np.uint64,
    out: Singles,
    snp: int,
) -> None:
    second, third = np.int8(order[1]), np.int8(order[2])
    base, step1, step2 = maps[1, 0] - maps[0, 0], maps[1, 1] - maps[0, 1], maps[1, 2] - maps[0, 2]
    het1, het2 = -maps[0, 1] - maps[1, 1], -maps[0, 2] - maps[1, 2]
    for i in range(size):
        code, p1, p2 = codes[at + i], chances[0, at + i], chances[1, at + i]
        r1, r2 = (ONE if code == second else ZERO) - p1, (ONE if code == third else ZERO) - p2
        shift, count = step1 * p1 + step2 * p2, step1 * r1 + step2 * r2
        along1, along2 = p1 * (step1 - shift), p2 * (step2 - shift)
        variance = max(step1 * along1 + step2 * along2, np.float32(1e-6))
        # A slope of the heterozygote's indicator on the count is never steeper than 1.
        slope = min(max((het1 * along1 + het2 * along2) / variance, -ONE), ONE)
        out[COUNT, snp, i], out[MEAN, snp, i] = count, base + shift if code >= 0 else UNCALLED
        # With two genotypes there is no dominance.
        out[DOMINANCE, snp, i] = het1 * r1 + het2 * r2 - slope * count if p2 > 0 else ZERO


@vectorised
def _fitted_sums(
    a: Singles, b: Singles, weights: Singles, at: np.uint64, size: np.uint64, out: Floats
) -> None:
    """For the two rarer genotypes of each SNP: the scores' null covariance, and then the products
    of one SNP's (1, p1, p2) with the other's."""
    v0 = v1 = v2 = v3 = v4 = v5 = v6 = v7 = v8 = ZERO
    e0 = e1 = e2 = e3 = e4 = e5 = e6 = e7 = e8 = ZERO
    for i in range(at, at + size):
        p1, p2, q1, q2 = a[0, i], a[1, i], b[0, i], b[1, i]
        w1, w2 = weights[i] * p1, weights[i] * p2
        a0, a1, a2 = w1 - w1 * p1, w1 * p2, w2 - w2 * p2
        b0, b1, b2 = q1 - q1 * q1, q1 * q2, q2 - q2 * q2
        v0, v1, v2 = v0 + a0 * b0, v1 + a0 * b1, v2 + a0 * b2
        v3, v4, v5 = v3 + a1 * b0, v4 + a1 * b1, v5 + a1 * b2
        v6, v7, v8 = v6 + a2 * b0, v7 + a2 * b1, v8 + a2 * b2
    # A loop of its own, here and below, so that the sums fit the 16 registers of AVX2.
    for i in range(at, at + size):
        p1, p2, q1, q2 = a[0, i], a[1, i], b[0, i], b[1, i]
        e4, e5, e7, e8 = e4 + p1 * q1, e5 + p1 * q2, e7 + p2 * q1, e8 + p2 * q2
        if p1 * q1 > 0:
            e0, e1, e2, e3, e6 = e0 + ONE, e1 + q1, e2 + q2, e3 + p1, e6 + p2
    for entry, total in enumerate(
        (v0, -v1, v2, -v3, v4, -v5, v6, -v7, v8, e0, e1, e2, e3, e4, e5, e6, e7, e8)
    ):
        out[SUMS + entry] += total


@vectorised
def _residual_sums(
    rows: Singles, chances: Singles, a: int, b: int, at: np.uint64, size: np.uint64, out: Floats
) -> None:
    """The scores, and what their intervals and the second pass need."""
    u0 = u1 = u2 = u3 = q0 = q1 = q2 = q3 = s0 = s1 = s2 = s3 = cross = aa = bb = ZERO
    for i in range(size):
        rd, rr, sd, sr = rows[RD, a, i], rows[RR, a, i], rows[RD, b, i], rows[RR, b, i]
        dd, dr, dr2, r2 = rd * sd, rd * sr, rr * sd, rr * sr
        u0, u1, u2, u3 = u0 + dd, u1 + dr, u2 + dr2, u3 + r2
        q0, q1, q2, q3 = q0 + dd * dd, q1 + dr * dr, q2 + dr2 * dr2, q3 + r2 * r2
        cross += dd * r2
    for i in range(size):
        rd, rr, sd, sr = rows[RD, a, i], rows[RR, a, i], rows[RD, b, i], rows[RR, b, i]
        g, h = rr - rd, sr - sd
        if min(chances[a, 0, at + i], chances[b, 0, at + i]) > 0:
            aa, bb = aa + g * g, bb + h * h
        # A residual is positive just where the sample has that genotype.
        rd, rr, sd, sr = max(rd, ZERO), max(rr, ZERO), max(sd, ZERO), max(sr, ZERO)
        s0, s1, s2, s3 = s0 + rd * sd, s1 + rd * sr, s2 + rr * sd, s3 + rr * sr
    for entry, total in enumerate((u0, u1, u2, u3)):
        out[entry] += total
    for entry, total in enumerate((q0, q1, q2, q3, s0, s1, s2, s3, cross)):
        out[17 + entry] += total
    out[-2] += aa
    out[-1] += bb


@vectorised
def _departure_sums(rows: Singles, a: int, b: int, size: np.uint64, out: Floats) -> None:
    """The scores for a's count given b and back, and twice their variances under random mating."""
    ab = out[0] - out[1] - out[2] + out[3]
    slope_a, slope_b = np.float32(ab / max(out[-1], 1e-6)), np.float32(ab / max(out[-2], 1e-6))
    rest_a, rest_b = ONE - slope_a * slope_a, ONE - slope_b * slope_b
    s0 = s1 = q0 = q1 = product = v0 = v1 = ZERO
    for i in range(size):
        g, h, called = (
            rows[COUNT, a, i],
            rows[COUNT, b, i],
            rows[MEAN, a, i] + rows[MEAN, b, i] < HALF * UNCALLED,
        )
        d, e = rows[DOMINANCE, a, i], rows[DOMINANCE, b, i]
        d, e = d if called else ZERO, e if called else ZERO
        forth, back = (g - slope_a * h) * e, (h - slope_b * g) * d
        s0, s1, q0, q1 = s0 + forth, s1 + back, q0 + forth * forth, q1 + back * back
        product += forth * back
        # Only a heterozygote's dominance is positive.
        mean_a, mean_b = rows[MEAN, a, i] + slope_a * h, rows[MEAN, b, i] + slope_b * g
        v0 += e * e * max((rest_a if e > 0 else ONE) - mean_a * mean_a, ZERO)
        v1 += d * d * max((rest_b if d > 0 else ONE) - mean_b * mean_b, ZERO)
    for entry, total in enumerate((s0, s1, q0, q1, product, HALF * v0, HALF * v1)):
        out[26 + entry] += total

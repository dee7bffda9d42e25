"""Test that a vertex is independent of having two others: pooled, or given the adjustment."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from lmlpipe.compute.compiled import kernel, vectorised
from lmlpipe.compute.intrinsics import popcount, scratch
from lmlpipe.genotypes.pair_counting import JointCounter
from lmlpipe.lml.adjusted.events import count_p
from lmlpipe.lml.fisher import fisher_p
from lmlpipe.snp_graphs.adjusted.adjustment import Adjustment
from lmlpipe.snp_graphs.adjusted.relatives import Inflation
from lmlpipe.snp_graphs.adjusted.residuals import fit_genotypes
from lmlpipe.snp_graphs.union.constraints import Vertices
from lmlpipe.stats.arrays import Floats, Integers, Singles, Words

WORDS_AT_ONCE = 2**19
CALLS_AT_ONCE = 2**19
# Enough for one vertex with all its partners.
FEWEST_SNPS_AT_ONCE = 96
ZERO, ONE, TWO = np.float32(0), np.float32(1), np.float32(2)


def pooled_p(counter: JointCounter, rows: Vertices) -> Floats:
    """Fisher's exact test."""

    def test(snps: Integers, places: Integers) -> Floats:
        counts = np.empty((4, len(places)))
        _count(counter.planes(snps) & counter.everyone, places, counts)
        return fisher_p(*counts)

    return np.concatenate([*_in_parts(test, rows, WORDS_AT_ONCE // counter.everyone.shape[1])])


def adjusted_p(counter: JointCounter, adjustment: Adjustment, rows: Vertices) -> Floats:
    """The score test of the lone vertex's residuals against the other event, given that event.

    It needs only the lone SNP's fit to be right.
    """
    design = adjustment.design

    def test(snps: Integers, places: Integers) -> Floats:
        codes, cumulants = counter.codes(snps), np.empty((3, len(places)))
        chances = fit_genotypes(codes, design).vertex_probabilities()
        _cumulants(codes, chances, design.weights, places, cumulants)
        if adjustment.inflation != Inflation():
            cumulants /= _inflation(adjustment, snps, codes, places)
        return count_p(*cumulants)

    return np.concatenate([*_in_parts(test, rows, CALLS_AT_ONCE // len(design.weights))])


def _inflation(
    adjustment: Adjustment, snps: Integers, codes: NDArray[np.int8], places: Integers
) -> Floats:
    """(k,) what relatives do to the lone vertex's edge with the more familial of the others."""
    wm, ww, mm = (np.count_nonzero(codes == it, axis=1) / 1.0 for it in range(3))
    n = np.maximum(wm + ww + mm, 1)
    shares, mean = np.column_stack([ww, mm]) / n[:, None], ((wm + 2 * mm) / n)[:, None]
    variance = ((wm + 4 * mm) / n)[:, None] - mean**2
    # The share of each vertex's variance that the allele count holds.
    additive = shares * ([0, 2] - mean) ** 2 / np.maximum((1 - shares) * variance, 1e-12)
    parts = np.column_stack([additive.ravel(), 1 - additive.ravel()])
    lone, others = places[:, 0], (places[:, 1], places[:, 2])
    edges = (
        np.einsum(
            "ki,kj,kij->k",
            parts[lone],
            parts[other],
            adjustment.factors(snps[lone // 2], snps[other // 2]).reshape(-1, 2, 2),
        )
        for other in others
    )
    return np.asarray(np.maximum(*edges))


def _in_parts(
    test: Callable[[Integers, Integers], Floats], rows: Vertices, most: int
) -> Iterator[Floats]:
    """Give `test` about `most` SNPs at a time, and their constraints as places among those."""
    lowest = int(rows.min()) // 2
    present = np.bincount(rows.ravel() // 2 - lowest) > 0
    parts = min(-(-int(present.sum()) // max(most, FEWEST_SNPS_AT_ONCE)), len(rows))
    if parts == 1:
        places = (np.cumsum(present) - 1)[rows // 2 - lowest]
        yield test(lowest + np.flatnonzero(present), (2 * places + rows % 2).astype(np.int64))
        return
    for part in np.array_split(rows, min(parts + parts // 4 + 1, len(rows))):
        yield from _in_parts(test, part, most)


@kernel
def _count(planes: Words, rows: Integers, counts: Floats) -> None:
    """Samples with all three vertices, with the first, with the other two, and in all."""
    for row in range(len(rows)):
        a, b, c = rows[row, 0], rows[row, 1], rows[row, 2]
        called_a, called_b, called_c = planes[a // 2, 0], planes[b // 2, 0], planes[c // 2, 0]
        has_a, has_b = planes[a // 2, 1 + a % 2], planes[b // 2, 1 + b % 2]
        has_c = planes[c // 2, 1 + c % 2]
        both = first = second = n = np.uint64(0)
        for word in range(len(has_a)):
            called = called_a[word] & called_b[word] & called_c[word]
            lone, others = has_a[word] & called, has_b[word] & has_c[word] & called
            both += popcount(lone & others)
            first += popcount(lone)
            second += popcount(others)
            n += popcount(called)
        counts[0, row], counts[1, row], counts[2, row], counts[3, row] = both, first, second, n


@kernel
def _cumulants(
    codes: NDArray[np.int8], chances: Singles, weights: Singles, rows: Integers, found: Floats
) -> None:
    """Fill (3, k) with each score, and its second and third cumulants."""
    samples = codes.shape[1]
    # Rows of whole vectors, so that no loop has a remainder.
    has = scratch((2 * len(codes), -(-samples // 64) * 64), np.float32)
    fitted, padded = scratch(has.shape, np.float32), scratch(has.shape[1], np.float32)
    ones = scratch(len(padded), np.float32)
    for i in range(samples):
        padded[i], ones[i] = weights[i], ONE
    for vertex in range(len(has)):
        calls, own, code = codes[vertex // 2], chances[vertex // 2, vertex % 2], 1 + vertex % 2
        for i in range(samples):
            has[vertex, i] = calls[i] == code
            fitted[vertex, i] = max(own[i], np.float32(1e-12)) if calls[i] >= 0 else ZERO
    for row in range(len(rows)):
        a, b, c = rows[row, 0], rows[row, 1], rows[row, 2]
        third = ones if b == c else fitted[c]
        found[0, row], found[1, row], found[2, row] = _event_sums(
            has[a], fitted[a], has[b], fitted[b], has[c], third, padded
        )


@vectorised
def _event_sums(
    y: Singles, p: Singles, y_b: Singles, p_b: Singles, y_c: Singles, p_c: Singles, weights: Singles
) -> tuple[float, float, float]:
    """The event is centred on a multiple of its chance if its two vertices were independent."""
    seen = apart = ZERO
    for i in range(len(y)):
        called = ONE if p[i] > 0 else ZERO
        seen, apart = seen + called * y_b[i] * y_c[i], apart + called * p_b[i] * p_c[i]
    scale = seen / max(apart, np.float32(1e-20))
    score = variance = skew = ZERO
    for i in range(len(y)):
        event = y_b[i] * y_c[i] - scale * p_b[i] * p_c[i]
        spread = weights[i] * p[i] * (ONE - p[i]) * event * event
        score, variance = score + (y[i] - p[i]) * event, variance + spread
        skew += spread * (ONE - TWO * p[i]) * event
    return float(score), float(variance), float(skew)

"""Fit each SNP's genotype to the design by a multinomial logit, and keep what is left."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lmlpipe.compute.compiled import inner_kernel, kernel, vectorised
from lmlpipe.snp_graphs.adjusted.design import Design, aligned, padded
from lmlpipe.stats.arrays import Floats, Integers, Singles

# The rows of `Residuals.values`.
ROWS = P1, P2, RD, RR, MEAN, DOMINANCE = range(6)
# While a SNP is fitted, those two hold the residuals of its second and third genotypes.
R1, R2 = RD, RR
# A score's error is the product of two SNPs' errors, so this much deviance may be left for every
# few samples of the rarest genotype.
CONVERGED, FEW = 1e-4, 20
MOST_STEPS = 300
# Samples whose predictors stay in the processor's nearest caches.
BLOCK = 1024
ZERO, ONE = np.float32(0), np.float32(1)


@dataclass(frozen=True)
class Residuals:
    """The fits of k SNPs. Single precision is enough because the commonest genotype is implicit.

    Attributes:
        order: (k, 3) the genotypes (0 WM, 1 WW, 2 MM), the commonest first.
        values: (k, 6, n), all 0 where there is no call. The fitted probabilities of the second and
            third genotypes; the residuals of the vertices D and R; the mean count of M; and the
            heterozygote's residual, made orthogonal to that of the count for each sample.
    """

    order: Integers
    values: Singles

    def vertex_probabilities(self) -> Singles:
        """(k, 2, n) for WW and MM; they mean nothing where there is no call."""
        ranks = np.argsort(self.order, axis=1)[:, 1:, None]
        commonest = (ranks == 0).astype(np.float32)
        return commonest + ((ranks == [1, 2]) - commonest) @ self.values[:, P1 : P2 + 1]

    @property
    def additive(self) -> Singles:
        """(k, n) the residuals of the count of M."""
        return self.values[:, RR] - self.values[:, RD]

    @property
    def heterozygous(self) -> Singles:
        """(k, n) the residuals of WM."""
        return -self.values[:, RR] - self.values[:, RD]


def fit_genotypes(codes: NDArray[np.int8], design: Design) -> Residuals:
    """`codes` is (k, n): 0 WM, 1 WW, 2 MM, or -1 for no call."""
    order, values = empty_fits(len(codes), design)
    fit_into(padded_codes(codes), design.padded_basis, order, values)
    return Residuals(order, values[..., : codes.shape[1]])


def empty_fits(snps: int, design: Design) -> tuple[Integers, Singles]:
    """The `order` and `values` for `fit_into`, with rows as long as the design's padded ones."""
    return np.empty((snps, 3), np.int64), aligned((snps, len(ROWS), design.padded_basis.shape[1]))


def padded_codes(codes: NDArray[np.int8]) -> NDArray[np.int8]:
    return padded(codes.astype(np.int8, copy=False), -1)


@kernel
def fit_into(codes: NDArray[np.int8], basis: Singles, order: Integers, values: Singles) -> None:
    """Fill the `order` and `values` of `Residuals`."""
    counts = np.empty(3)
    for snp in range(len(codes)):
        counts[0], counts[1], counts[2] = _count(codes[snp])
        first = 0
        for genotype in (1, 2):
            first = genotype if counts[genotype] > counts[first] else first
        second, third = (first + 1) % 3, (first + 2) % 3
        if counts[third] > counts[second]:
            second, third = third, second
        order[snp, 0], order[snp, 1], order[snp, 2] = first, second, third
        if counts[second] == 0:
            values[snp] = 0
            continue
        _maximise(codes[snp], basis, counts, second, third, values[snp])
        _split(values[snp], codes[snp], first, second, third, counts[third] > 0)


@inner_kernel
def _maximise(
    codes: NDArray[np.int8], basis: Singles, counts: Floats, second: int, third: int, out: Singles
) -> None:
    """BFGS, from the fit and the exact curvature of the intercept alone.

    Under separation it stops once the separated samples' residuals are negligible.
    """
    d = len(basis)
    commonest, has_third = counts[3 - second - third], counts[third] > 0
    rarest = counts[third] if has_third else counts[second]
    inverse = np.zeros((2 * d, 2 * d))
    point, trial, step = np.zeros(2 * d), np.zeros(2 * d), np.zeros(2 * d)
    score, reached, pushed = np.zeros(2 * d), np.zeros(2 * d), np.zeros(2 * d)
    for row in range(d):
        inverse[row, row] = 1 / commonest + 1 / counts[second]
        if has_third:
            inverse[d + row, d + row] = 1 / commonest + 1 / counts[third]
            inverse[row, d + row] = inverse[d + row, row] = 1 / commonest
    point[0] = np.log(counts[second] / commonest)
    point[d] = np.log(counts[third] / commonest) if has_third else 0.0
    _evaluate(codes, basis, point, second, third, has_third, out, score)
    for _ in range(MOST_STEPS):
        gain = _multiply(inverse, score, step)
        if gain < CONVERGED * max(rarest / FEW, 1):
            break
        longest = 0.0
        for row in range(2 * d):
            longest = max(longest, abs(step[row]))
        length, slope = min(1.0, 2 / longest), 0.0
        for _ in range(30):
            for row in range(2 * d):
                trial[row] = point[row] + length * step[row]
            _evaluate(codes, basis, trial, second, third, has_third, out, reached)
            slope = 0.0
            for row in range(2 * d):
                slope += reached[row] * step[row]
            if slope > -0.5 * gain:
                break
            length *= max(gain / (gain - slope), 0.1)
        for row in range(2 * d):
            step[row] *= length
            score[row] -= reached[row]
        curvature = length * (gain - slope)
        if curvature > 1e-12:
            stretch = (1 + _multiply(inverse, score, pushed) / curvature) / curvature
            _update(inverse, step, pushed, stretch, 1 / curvature)
        point, trial, score, reached = trial, point, reached, score


@vectorised
def _count(codes: NDArray[np.int8]) -> tuple[float, float, float]:
    wm = ww = mm = ZERO
    for sample in range(len(codes)):
        wm += ONE if codes[sample] == 0 else ZERO
        ww += ONE if codes[sample] == 1 else ZERO
        mm += ONE if codes[sample] == 2 else ZERO
    return float(wm), float(ww), float(mm)


@vectorised
def _multiply(matrix: Floats, vector: Floats, product: Floats) -> float:
    """Fill `product`, and return its inner product with `vector`."""
    form = 0.0
    for row in range(len(vector)):
        total = 0.0
        for column in range(len(vector)):
            total += matrix[row, column] * vector[column]
        product[row] = total
        form += total * vector[row]
    return form


@vectorised
def _update(inverse: Floats, step: Floats, pushed: Floats, stretch: float, scale: float) -> None:
    for row in range(len(step)):
        along, across = stretch * step[row] - scale * pushed[row], scale * step[row]
        for column in range(len(step)):
            inverse[row, column] += along * step[column] - across * pushed[column]


@vectorised
def _exp(x: np.float32) -> np.float32:
    """For x <= 0, to 1e-5, and never under exp(-24). The library's exp does not vectorise."""
    y = max(x, np.float32(-24)) * np.float32(1 / 64)
    y = ONE + y * (ONE + y * (np.float32(1 / 2) + y * (np.float32(1 / 6) + y * (
        np.float32(1 / 24) + y * np.float32(1 / 120)))))  # fmt: skip
    for _ in range(6):
        y *= y
    return y


@vectorised
def _evaluate(
    codes: NDArray[np.int8],
    basis: Singles,
    point: Floats,
    second: int,
    third: int,
    has_third: bool,
    out: Singles,
    score: Floats,
) -> None:
    """Fill the probabilities and residuals of `out`, and the score."""
    d, present = len(basis), ONE if has_third else ZERO
    code1, code2 = np.int8(second), np.int8(third)
    flat = True
    for row in range(2 * d):
        score[row] = 0
        flat &= point[row] == 0 or row in (0, d)
    for start in range(0, len(codes), BLOCK):
        # Unsigned, or each index would be checked for a minus sign.
        samples = range(np.uint64(start), np.uint64(min(start + BLOCK, len(codes))))
        b1, b2 = np.float32(point[0]), np.float32(point[d])
        for i in samples:
            out[P1, i], out[P2, i] = b1, b2
        for row in range(1, 1 if flat else d, 4):
            j, k, m = min(row + 1, d - 1), min(row + 2, d - 1), min(row + 3, d - 1)
            u0, u1, u2, u3 = _four(point, row, d)
            v0, v1, v2, v3 = _four(point, d + row, 2 * d)
            for i in samples:
                x0, x1, x2, x3 = basis[row, i], basis[j, i], basis[k, i], basis[m, i]
                out[P1, i] += u0 * x0 + u1 * x1 + u2 * x2 + u3 * x3
                out[P2, i] += v0 * x0 + v1 * x1 + v2 * x2 + v3 * x3
        s0 = t0 = ZERO
        for i in samples:
            top = max(ZERO, max(out[P1, i], out[P2, i]))
            e1, e2 = _exp(out[P1, i] - top), present * _exp(out[P2, i] - top)
            share = (ONE if codes[i] >= 0 else ZERO) / (_exp(-top) + e1 + e2)
            r1 = (ONE if codes[i] == code1 else ZERO) - e1 * share
            r2 = (ONE if codes[i] == code2 else ZERO) - e2 * share
            out[P1, i], out[P2, i], out[R1, i], out[R2, i] = e1 * share, e2 * share, r1, r2
            s0, t0 = s0 + r1, t0 + r2
        score[0] += s0
        score[d] += t0
        for row in range(1, d, 4):
            j, k, m = min(row + 1, d - 1), min(row + 2, d - 1), min(row + 3, d - 1)
            s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = ZERO
            for i in samples:
                x0, x1, x2, x3 = basis[row, i], basis[j, i], basis[k, i], basis[m, i]
                r1, r2 = out[R1, i], out[R2, i]
                s0, s1, s2, s3 = s0 + r1 * x0, s1 + r1 * x1, s2 + r1 * x2, s3 + r1 * x3
                t0, t1, t2, t3 = t0 + r2 * x0, t1 + r2 * x1, t2 + r2 * x2, t3 + r2 * x3
            for offset in range(min(4, d - row)):
                score[row + offset] += (s0, s1, s2, s3)[offset]
                score[d + row + offset] += (t0, t1, t2, t3)[offset]


@vectorised
def _four(point: Floats, at: int, stop: int) -> tuple[np.float32, ...]:
    """Four coefficients, with 0 past `stop`. Taking predictors by fours saves loads and stores."""
    return (
        np.float32(point[at]),
        np.float32(point[at + 1]) if at + 1 < stop else ZERO,
        np.float32(point[at + 2]) if at + 2 < stop else ZERO,
        np.float32(point[at + 3]) if at + 3 < stop else ZERO,
    )


@vectorised
def _indicator(genotype: int, first: int, second: int, third: int) -> tuple[np.float32, np.float32]:
    """A genotype's residual, as multiples of those of the second and the third."""
    commonest = first == genotype
    return np.float32((second == genotype) - commonest), np.float32((third == genotype) - commonest)


@vectorised
def _split(
    out: Singles, codes: NDArray[np.int8], first: int, second: int, third: int, has_third: bool
) -> None:
    """Fill the rows from `RD` on. With two genotypes there is no dominance."""
    dose = (ONE, ZERO, np.float32(2))
    base, step1, step2 = dose[first], dose[second] - dose[first], dose[third] - dose[first]
    het1, het2 = _indicator(0, first, second, third)
    d1, d2 = _indicator(1, first, second, third)
    m1, m2 = _indicator(2, first, second, third)
    present = ONE if has_third else ZERO
    p1, p2, r1, r2, mean, dominance = out[P1], out[P2], out[R1], out[R2], out[MEAN], out[DOMINANCE]
    for i in range(len(codes)):
        shift = step1 * p1[i] + step2 * p2[i]
        along1, along2 = p1[i] * (step1 - shift), p2[i] * (step2 - shift)
        variance = max(step1 * along1 + step2 * along2, np.float32(1e-6))
        g = step1 * r1[i] + step2 * r2[i]
        # A slope of the heterozygote's indicator on the count is never steeper than 1.
        slope = min(max((het1 * along1 + het2 * along2) / variance, -ONE), ONE)
        dominance[i] = present * (het1 * r1[i] + het2 * r2[i] - slope * g)
        r1[i], r2[i] = d1 * r1[i] + d2 * r2[i], m1 * r1[i] + m2 * r2[i]
        mean[i] = base + shift if codes[i] >= 0 else ZERO

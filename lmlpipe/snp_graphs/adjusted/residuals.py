"""Fit each SNP's genotype to the design by a multinomial logit, and keep what is left."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lmlpipe.compute.compiled import inner_kernel, kernel, vectorised
from lmlpipe.compute.intrinsics import scratch
from lmlpipe.snp_graphs.adjusted.design import Design
from lmlpipe.stats.arrays import Floats, Integers, Singles, aligned

# A score's error is the product of two SNPs' errors, so this much deviance may be left for every
# few samples of the rarest genotype.
CONVERGED, FEW = 1e-4, 20
MOST_TRIALS = 600
# Gives a separated genotype a finite fit, and is nothing beside one sample's information.
RIDGE = 1e-7
# Samples whose predictors stay in the processor's nearest caches.
BLOCK = 2048
# No chance is under exp(-40), so the product of two is positive where both SNPs have a call.
LARGEST_LOGIT, LEAST_LOGIT = np.float32(16), np.float32(-24)
ZERO, ONE = np.float32(0), np.float32(1)


@dataclass(frozen=True)
class Residuals:
    """The fits of k SNPs. Single precision is enough because the commonest genotype is implicit.

    Attributes:
        codes: (k, n) 0 for WM, 1 for WW, 2 for MM, or -1 for no call.
        order: (k, 3) those genotypes, the commonest first.
        chances: (k, 2, n) the fitted probabilities of the second and third; 0 with no call.
    """

    codes: NDArray[np.int8]
    order: Integers
    chances: Singles

    def __getitem__(self, rows: slice) -> "Residuals":
        return Residuals(self.codes[rows], self.order[rows], self.chances[rows])

    @classmethod
    def empty(cls, snps: int, design: Design) -> "Residuals":
        """For `fit`, with rows as long as the design's padded ones."""
        samples = len(design.padded_weights)
        codes = aligned((snps, samples), np.int8)
        codes[:] = -1
        return cls(codes, np.empty((snps, 3), np.int64), aligned((snps, 2, samples)))

    def fit(self, codes: NDArray[np.int8], design: Design) -> None:
        """Become the fits of these (k, n) genotypes."""
        self.codes[:, : codes.shape[1]] = codes
        _fit(self.codes, *design.short_basis, self.order, self.chances)

    def vertex_probabilities(self) -> Singles:
        """(k, 2, n) for WW and MM; they mean nothing where there is no call."""
        ranks = np.argsort(self.order, axis=1)[:, 1:, None]
        commonest = (ranks == 0).astype(np.float32)
        return commonest + ((ranks == [1, 2]) - commonest) @ self.chances

    @property
    def additive(self) -> Singles:
        """(k, n) the residuals of the count of M."""
        return self._residuals(np.array([1, 0, 2], np.float32))

    @property
    def heterozygous(self) -> Singles:
        """(k, n) the residuals of WM."""
        return self._residuals(np.array([1, 0, 0], np.float32))

    def _residuals(self, scores: Singles) -> Singles:
        steps = scores[self.order[:, 1:]] - scores[self.order[:, :1]]
        seen = self.codes[:, None] == self.order[:, 1:, None].astype(np.int8)
        return np.asarray(np.einsum("kg,kgn->kn", steps, seen - self.chances))


def fit_genotypes(codes: NDArray[np.int8], design: Design) -> Residuals:
    """`codes` is (k, n), as in `Residuals`."""
    fits, samples = Residuals.empty(len(codes), design), codes.shape[1]
    fits.fit(codes, design)
    return Residuals(fits.codes[:, :samples], fits.order, fits.chances[..., :samples])


@kernel
def _fit(
    codes: NDArray[np.int8],
    basis: NDArray[np.int16],
    units: Floats,
    order: Integers,
    chances: Singles,
) -> None:
    counts, block = scratch(3), scratch(2 * BLOCK, np.float32)
    for snp in range(len(codes)):
        counts[0], counts[1], counts[2] = _count(codes[snp])
        first = 0
        for genotype in (1, 2):
            first = genotype if counts[genotype] > counts[first] else first
        second, third = (first + 1) % 3, (first + 2) % 3
        if counts[third] > counts[second]:
            second, third = third, second
        order[snp, 0], order[snp, 1], order[snp, 2] = first, second, third
        _maximise(codes[snp], basis, units, counts, second, third, chances[snp], block)


@inner_kernel
def _maximise(
    codes: NDArray[np.int8],
    basis: NDArray[np.int16],
    units: Floats,
    counts: Floats,
    second: int,
    third: int,
    out: Singles,
    block: Singles,
) -> None:
    """BFGS, from the fit and the exact curvature of the intercept alone."""
    d = len(basis)
    if counts[second] == 0:
        for i in range(len(codes)):
            out[0, i] = out[1, i] = 0
        return
    commonest, has_third = counts[3 - second - third], counts[third] > 0
    rarest = counts[third] if has_third else counts[second]
    work = scratch((2 * d + 6, 2 * d))
    inverse, point, trial, step = work[6:], work[0], work[1], work[2]
    score, reached, pushed = work[3], work[4], work[5]
    for row in range(d):
        inverse[row, row] = 1 / commonest + 1 / counts[second]
        if has_third:
            inverse[d + row, d + row] = 1 / commonest + 1 / counts[third]
            inverse[row, d + row] = inverse[d + row, row] = 1 / commonest
    point[0] = np.log(counts[second] / commonest)
    point[d] = np.log(counts[third] / commonest) if has_third else 0.0
    gain = length = 0.0
    for trials in range(MOST_TRIALS):
        for row in range(2 * d):
            trial[row] = point[row] + length * step[row]
        _evaluate(
            codes, basis, units, trial, second, third, has_third, trials == 0, out, block, reached
        )
        slope = 0.0
        for row in range(2 * d):
            reached[row] -= RIDGE * trial[row]
            slope += reached[row] * step[row]
        if slope < -0.5 * gain:
            length *= max(gain / (gain - slope), 0.1)
            continue
        for row in range(2 * d):
            step[row] *= length
            score[row] -= reached[row]
        curvature = length * (gain - slope)
        if curvature > 1e-12:
            stretch = (1 + _multiply(inverse, score, pushed) / curvature) / curvature
            _update(inverse, step, pushed, stretch, 1 / curvature)
        point, trial, score, reached = trial, point, reached, score
        gain = _multiply(inverse, score, step)
        if gain < CONVERGED * max(rarest / FEW, 1):
            return
        if trials == 0:
            # The first step is linear discriminant analysis, whose intercepts save a further one.
            for row in range(1, d):
                usual = ((score[row] + score[d + row]) / commonest) ** 2
                step[0] -= ((score[row] / counts[second]) ** 2 - usual) / 2
                step[d] -= ((score[d + row] / counts[third]) ** 2 - usual) / 2 if has_third else 0
        length = 1.0
        for row in range(2 * d):
            length = min(length, (2 + abs(point[row]) / 2) / abs(step[row]))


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
    """To 4e-6, as a whole power of two times a polynomial. The library's does not vectorise."""
    twos = max(x, LEAST_LOGIT) * np.float32(1.442695)
    whole = np.rint(twos)
    y = twos - whole
    y = ONE + y * (np.float32(0.69312419) + y * (np.float32(0.24024099) + y * (
        np.float32(0.05590643) + y * np.float32(0.00958285))))  # fmt: skip
    bits = np.int32(np.float32(y).view(np.int32) + (np.int32(whole) << 23))
    return bits.view(np.float32)


@vectorised
def _evaluate(
    codes: NDArray[np.int8],
    basis: NDArray[np.int16],
    units: Floats,
    point: Floats,
    second: int,
    third: int,
    has_third: bool,
    flat: bool,
    out: Singles,
    block: Singles,
    score: Floats,
) -> None:
    """Fill the probabilities of `out`, and the score. A `flat` point has only intercepts."""
    d, present = len(basis), ONE if has_third else ZERO
    code1, code2 = np.int8(second), np.int8(third)
    b1, b2 = np.float32(point[0]), np.float32(point[d])
    # Each holds a block's logits, and then its residuals.
    first, last = block[:BLOCK], block[BLOCK:]
    for row in range(2 * d):
        score[row] = 0
    for start in range(0, len(codes), BLOCK):
        # Unsigned, or each index would be checked for a minus sign.
        at, samples = np.uint64(start), range(np.uint64(min(BLOCK, len(codes) - start)))
        s0 = t0 = ZERO
        if flat:
            e1, e2 = _exp(b1), present * _exp(b2)
            e1, e2 = e1 / (ONE + e1 + e2), e2 / (ONE + e1 + e2)
            for i in samples:
                code = codes[at + i]
                p1, p2 = e1 if code >= 0 else ZERO, e2 if code >= 0 else ZERO
                r1, r2 = _residual(code == code1, p1), _residual(code == code2, p2)
                out[0, at + i], out[1, at + i], first[i], last[i] = p1, p2, r1, r2
        else:
            for i in samples:
                first[i], last[i] = b1, b2
            for row in range(1, d, 4):
                j, k, m = min(row + 1, d - 1), min(row + 2, d - 1), min(row + 3, d - 1)
                u0, u1, u2, u3 = _four(point, units, 0, row)
                v0, v1, v2, v3 = _four(point, units, d, row)
                for i in samples:
                    x0, x1 = np.float32(basis[row, at + i]), np.float32(basis[j, at + i])
                    x2, x3 = np.float32(basis[k, at + i]), np.float32(basis[m, at + i])
                    first[i] += u0 * x0 + u1 * x1 + u2 * x2 + u3 * x3
                    last[i] += v0 * x0 + v1 * x1 + v2 * x2 + v3 * x3
            for i in samples:
                code, excess = codes[at + i], max(max(first[i], last[i]) - LARGEST_LOGIT, ZERO)
                e1, e2 = _exp(first[i] - excess), present * _exp(last[i] - excess)
                share = ONE / (ONE + e1 + e2) if code >= 0 else ZERO
                p1, p2 = e1 * share, e2 * share
                r1, r2 = _residual(code == code1, p1), _residual(code == code2, p2)
                out[0, at + i], out[1, at + i], first[i], last[i] = p1, p2, r1, r2
                s0, t0 = s0 + r1, t0 + r2
        score[0] += s0
        score[d] += t0
        for row in range(1, d, 4):
            j, k, m = min(row + 1, d - 1), min(row + 2, d - 1), min(row + 3, d - 1)
            s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = ZERO
            for i in samples:
                x0, x1 = np.float32(basis[row, at + i]), np.float32(basis[j, at + i])
                x2, x3 = np.float32(basis[k, at + i]), np.float32(basis[m, at + i])
                r1, r2 = first[i], last[i]
                s0, s1, s2, s3 = s0 + r1 * x0, s1 + r1 * x1, s2 + r1 * x2, s3 + r1 * x3
                t0, t1, t2, t3 = t0 + r2 * x0, t1 + r2 * x1, t2 + r2 * x2, t3 + r2 * x3
            for offset in range(min(4, d - row)):
                score[row + offset] += (s0, s1, s2, s3)[offset] * units[row + offset]
                score[d + row + offset] += (t0, t1, t2, t3)[offset] * units[row + offset]


@vectorised
def _residual(seen: bool, chance: np.float32) -> np.float32:
    return ONE - chance if seen else -chance


@vectorised
def _four(point: Floats, units: Floats, start: int, row: int) -> tuple[np.float32, ...]:
    """Four coefficients, with 0 past the last row. Going by fours saves loads and stores."""
    at, left = start + row, len(units) - row
    return (
        np.float32(point[at] * units[row]),
        np.float32(point[at + 1] * units[row + 1]) if left > 1 else ZERO,
        np.float32(point[at + 2] * units[row + 2]) if left > 2 else ZERO,
        np.float32(point[at + 3] * units[row + 3]) if left > 3 else ZERO,
    )

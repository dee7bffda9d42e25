"""Fit DD+RR to 3x3 tables; DR+RD is this model, relabelled.

The cells are linear in the six parameters (r1, r2, c1, c2, p12, p21) and in the products r1 * c1
and r2 * c2 of the margins. A primal-dual interior-point method raises the small counts to a floor,
and follows the maximum as the floor falls to nothing, so it reaches maxima on the boundary.
"""

import math

import numpy as np

from lmlpipe.compute.compiled import inner_kernel, kernel
from lmlpipe.stats.arrays import Floats

LINEAR = np.array(
    [
        [-1.0, 0, 0, 1, 0, 0, 0, 0, 0],
        [-1, 0, 0, 0, 0, 0, 1, 0, 0],
        [-1, 1, 0, 0, 0, 0, 0, 0, 0],
        [-1, 0, 1, 0, 0, 0, 0, 0, 0],
        [1, 0, -1, -1, 0, 1, 0, 0, 0],
        [1, -1, 0, 0, 0, 0, -1, 1, 0],
    ]
)
PRODUCTS = np.array([[1.0, -1, 0, -1, 1, 0, 0, 0, 0], [1, 0, -1, 0, 0, 0, -1, 0, 1]])
# Beyond the usual number, the climb is on an almost flat, curved ridge, which can take thousands.
USUAL_ITERATIONS = 25
MAX_ITERATIONS = 200_000


@inner_kernel
def _factor(matrix: Floats, slopes: Floats, scale: Floats, bend1: float, bend2: float) -> bool:
    """Build and eliminate the 6x6 Newton matrix; false unless it is positive definite."""
    for a in range(6):
        for b in range(a, 6):
            entry = 0.0
            for k in range(9):
                entry += slopes[a, k] * scale[k] * slopes[b, k]
            matrix[a, b] = entry
        matrix[a, a] *= 1 + 1e-14
    matrix[0, 2] -= bend1
    matrix[1, 3] -= bend2
    for a in range(6):
        if not matrix[a, a] > 0:
            return False
        matrix[a, a] = 1 / matrix[a, a]
        for b in range(a + 1, 6):
            factor = matrix[a, b] * matrix[a, a]
            for c in range(b, 6):
                matrix[b, c] -= factor * matrix[a, c]
    return True


@inner_kernel
def _solve(matrix: Floats, slopes: Floats, pull: Floats, step: Floats) -> None:
    """The step in the parameters for a pull on each cell, given the factored matrix."""
    for a in range(6):
        entry = 0.0
        for k in range(9):
            entry += slopes[a, k] * pull[k]
        for b in range(a):
            entry -= matrix[b, a] * matrix[b, b] * step[b]
        step[a] = entry
    for a in range(5, -1, -1):
        for b in range(a + 1, 6):
            step[a] -= matrix[a, b] * step[b]
        step[a] *= matrix[a, a]


@inner_kernel
def _second_order(step: Floats, k: int) -> float:
    return PRODUCTS[0, k] * step[0] * step[2] + PRODUCTS[1, k] * step[1] * step[3]


@inner_kernel
def _first_order(slopes: Floats, step: Floats, k: int) -> float:
    change = 0.0
    for a in range(6):
        change += slopes[a, k] * step[a]
    return change


@inner_kernel
def _climb(n: Floats, total: float, p: Floats, work: Floats) -> bool:
    """Put the cell probabilities of the maximum in p; true if it converged."""
    matrix, slopes = work[:6], work[6:12]
    dual, weight, scale, pull = work[12], work[13], work[14], work[15]
    step, arc, trial, linear, change = work[16], work[17], work[18], work[19], work[20]
    floor, enough = 0.1 * total, 1e-9 + 1e-14 * total
    fall = doubt = 1.0
    for k in range(9):
        p[k] = 1 / 9
        dual[k] = max(n[k], floor) / p[k]
    for iteration in range(MAX_ITERATIONS):
        added = 0.0
        for k in range(9):
            weight[k] = max(n[k], floor)
            added += weight[k] - n[k]
            pull[k], scale[k] = weight[k] / p[k], dual[k] / p[k]
            for a in range(6):
                slopes[a, k] = LINEAR[a, k]
            for v in range(2):
                slopes[v, k] += PRODUCTS[v, k] * (p[v + 1] + p[v + 4] + p[v + 7])
                slopes[v + 2, k] += PRODUCTS[v, k] * (p[3 * v + 3] + p[3 * v + 4] + p[3 * v + 5])
        bend1 = dual[0] - dual[1] - dual[3] + dual[4]
        bend2 = dual[0] - dual[2] - dual[6] + dual[8]
        # Where the likelihood is not concave, or a step overshot, leave out some curvature.
        doubt = doubt / 8 if fall < 3 else min(max(8 * doubt, 1e-3), 1.0)
        while not _factor(matrix, slopes, scale, (1 - doubt) * bend1, (1 - doubt) * bend2):
            if doubt == 1:
                break
            doubt = min(max(4 * doubt, 1e-9), 1.0)
        _solve(matrix, slopes, pull, step)
        gain = fall = 0.0
        for k in range(9):
            linear[k] = _first_order(slopes, step, k) / p[k]
            gain += weight[k] * linear[k]
            fall = max(fall, -linear[k])
        length = 0.9 / max(fall, 0.9)
        while True:
            for a in range(6):
                trial[a] = length * step[a]
            # A straight step would run into the curved boundary, so bend it along an arc.
            for _ in range(1 if iteration < USUAL_ITERATIONS else 6):
                for k in range(9):
                    pull[k] = -scale[k] * _second_order(trial, k)
                _solve(matrix, slopes, pull, arc)
                for a in range(6):
                    trial[a] = length * step[a] + arc[a]
            rise = 0.0
            for k in range(9):
                change[k] = (_first_order(slopes, trial, k) + _second_order(trial, k)) / p[k]
                rise += weight[k] * math.log1p(change[k]) if change[k] > -0.99 else -np.inf
            if rise >= 0.2 * length * gain - 1e-15 * total:
                break
            length /= 2
            if not length > 1e-30:
                return False
        for k in range(9):
            moved = dual[k] + length * (weight[k] / p[k] - dual[k] * (1 + linear[k]))
            p[k] *= 1 + change[k]
            dual[k] = max(moved, 0.01 * dual[k], 0.1 * weight[k] / p[k])
        if added < enough:
            if gain < enough:
                return True
        elif gain < (1e-2 if iteration < USUAL_ITERATIONS else 1e-5) * added + 1e-17 * total:
            floor /= 8
    return False


@kernel
def fit_two_missing(tables: Floats, fitted: Floats, work: Floats) -> None:
    """Fill (k, 9) with the fitted counts, or NaN without convergence; `work` is (21, 9)."""
    for t in range(len(tables)):
        total = 0.0
        for k in range(9):
            total += tables[t, k]
        converged = _climb(tables[t], total, fitted[t], work)
        for k in range(9):
            fitted[t, k] *= total if converged else np.nan

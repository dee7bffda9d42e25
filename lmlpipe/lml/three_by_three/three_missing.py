"""Fit DD+DR+RD to 3x3 tables; the other models with one edge left are this one, relabelled.

Row 1 and column 1 are independent of everything. That leaves the 2x2 block of the corners, q, with
a supplementary count for each of its rows and columns, and a concave likelihood.
"""

import numpy as np

from lmlpipe.compute.compiled import inner_kernel, kernel
from lmlpipe.stats.arrays import Floats

CORNERS = (0, 2, 6, 8)
MAX_ITERATIONS = 1000


@inner_kernel
def _ratio(top: float, bottom: float) -> float:
    return top / bottom if top > 0 else 0.0


@inner_kernel
def _fit_block(n: Floats, size: float, work: Floats) -> bool:
    """Newton's method for q, in work[0]; true if it converged.

    An empty cell is held at zero while the step would take it lower. The damping,
    1 / (1 + largest relative fall), never loses likelihood, so no line search is needed.
    """
    q, counts, slope, curvature, step = work[0], work[1], work[2], work[3], work[4]
    a0, a1, b0, b1 = n[1], n[7], n[3], n[5]
    for _ in range(MAX_ITERATIONS):
        u0, u1, v0, v1 = q[0] + q[1], q[2] + q[3], q[0] + q[2], q[1] + q[3]
        pull = (_ratio(a0, u0), _ratio(a1, u1), _ratio(b0, v0), _ratio(b1, v1))
        h0, h1 = _ratio(pull[0], u0), _ratio(pull[1], u1)
        h2, h3 = _ratio(pull[2], v0), _ratio(pull[3], v1)
        for k in range(4):
            own = _ratio(counts[k], q[k])
            shared = (h1 if k // 2 else h0) + (h3 if k % 2 else h2)
            slope[k] = own + pull[k // 2] + pull[2 + k % 2] - size
            # The small ridge settles directions along which the likelihood is flat.
            curvature[k] = _ratio(own, q[k]) + 1e-12 * (size + shared)
            if q[k] == 0 and slope[k] <= 0:
                curvature[k] = np.inf
        blocked = True
        while blocked:
            # Cells 0 and 3 share no margin, so eliminating them leaves a 2x2 system.
            e0, e3 = 1 / (curvature[0] + h0 + h2), 1 / (curvature[3] + h1 + h3)
            e1 = 1 / (curvature[1] + h0 + h3 - h0 * h0 * e0 - h3 * h3 * e3)
            link = -h0 * h2 * e0 - h1 * h3 * e3
            e2 = 1 / (curvature[2] + h1 + h2 - h2 * h2 * e0 - h1 * h1 * e3 - link * link * e1)
            g1 = slope[1] - h0 * e0 * slope[0] - h3 * e3 * slope[3]
            g2 = slope[2] - h2 * e0 * slope[0] - h1 * e3 * slope[3]
            step[2] = (g2 - link * e1 * g1) * e2
            step[1] = (g1 - link * step[2]) * e1
            step[0] = (slope[0] - h0 * step[1] - h2 * step[2]) * e0
            step[3] = (slope[3] - h3 * step[1] - h1 * step[2]) * e3
            blocked = False
            for k in range(4):
                if q[k] == 0 and step[k] < 0 and not blocked:
                    curvature[k], blocked = np.inf, True
        fall = max(
            -(step[0] + step[1]) / u0 if a0 else 0.0,
            -(step[2] + step[3]) / u1 if a1 else 0.0,
            -(step[0] + step[2]) / v0 if b0 else 0.0,
            -(step[1] + step[3]) / v1 if b1 else 0.0,
            0.0,
        )
        gain, reach = 0.0, 1.0
        for k in range(4):
            gain += slope[k] * step[k]
            if counts[k] > 0:
                fall = max(fall, -step[k] / q[k])
            elif step[k] < 0:
                reach = min(reach, -q[k] / step[k])
        length = min(reach, 1 / (1 + fall))
        for k in range(4):
            moved = q[k] + length * step[k]
            q[k] = moved if counts[k] > 0 or moved > 1e-14 * q[k] else 0.0
        if gain < 1e-10 + 1e-18 * size:
            return True
    return False


@kernel
def fit_three_missing(tables: Floats, fitted: Floats, work: Floats) -> None:
    """Fill (k, 9) with the fitted counts, or NaN without convergence; `work` is (5, 4) or more."""
    for t in range(len(tables)):
        n = tables[t]
        rows = (n[0] + n[1] + n[2], n[3] + n[4] + n[5], n[6] + n[7] + n[8])
        columns = (n[0] + n[3] + n[6], n[1] + n[4] + n[7], n[2] + n[5] + n[8])
        total = rows[0] + rows[1] + rows[2]
        size = rows[0] + rows[2] + n[3] + n[5]
        for k in range(4):
            i, j = 2 * (k // 2), 2 * (k % 2)
            shared_out = n[3 * i + 1] * _ratio(columns[j], columns[0] + columns[2])
            shared_out += n[3 + j] * _ratio(rows[i], rows[0] + rows[2])
            work[1, k] = n[CORNERS[k]]
            work[0, k] = _ratio(work[1, k] + shared_out, size) + 1e-9
        converged = size == 0 or _fit_block(n, size, work)
        mass = work[0, 0] + work[0, 1] + work[0, 2] + work[0, 3] if converged else np.nan
        row, column = rows[1] / total, columns[1] / total
        for k in range(9):
            fitted[t, k] = 0.0
        fitted[t, 4] = total * row * column
        for k in range(4):
            count = total * work[0, k] / mass
            fitted[t, CORNERS[k]] = count * (1 - row) * (1 - column)
            fitted[t, 6 * (k // 2) + 1] += count * (1 - row) * column
            fitted[t, 3 + 2 * (k % 2)] += count * row * (1 - column)

"""Maximise the multinomial likelihood under `Constraints`, boundary included.

This is a primal-dual interior-point method on the cell probabilities p. Each empty cell gets a
pseudo-count that shrinks to nothing, so it ends at 0 or takes mass, whichever is better. Newton's
equations use the exact Hessian and are solved in the few values of mu that the constraints involve:
their weighted covariance is one pass over the table, so no cells-by-cells matrix is formed.

At a maximum, p * dual = the observed share of each cell, where dual >= 0 is the gradient of the
constraints weighted by their multipliers.
"""

from typing import NamedTuple

import numpy as np

from lmlpipe.compute.compiled import inner_kernel, kernel
from lmlpipe.compute.intrinsics import scratch
from lmlpipe.lml.likelihood.constraints import Constraints
from lmlpipe.stats.arrays import Floats, Integers

# FLAT: still a maximum if the constraints curved CURVATURE_MARGIN times as much.
FAILED, CURVED, FLAT = range(3)
CURVATURE_MARGIN = 3.0
MAX_ITERATIONS = 200
TO_BOUNDARY = 0.99
BARRIER_SHRINK = 0.02
MIN_DAMPING = 1e-5
SADDLE_DAMPING = 1e-3  # a point that needs more damping than this is not a maximum
DEPENDENT_PIVOT = 1e-14
VANISHING = 0.5  # an empty cell that shrinks by this much with its pseudo-count is on its way to 0


class Newton(NamedTuple):
    """Work space for Newton's equations, with s involved cells of which f are free factors."""

    weights: Floats  # (cells,) the inverse of the likelihood's curvature
    totals: Floats  # (cells + 1,) the weights added up; the last stays 0
    upper: Floats  # (s, s) Cholesky factor of the covariance of the gaps and the factors
    inverses: Floats  # (s,)
    curved: Floats  # (f, f) Cholesky factor of the correction for the constraints' curvature
    curved_inverses: Floats  # (f,)
    lower: Floats  # (f, f)
    bent: Floats  # (f, f)
    change: Floats  # (s,)
    tail: Floats  # (f,)


@inner_kernel
def _add_up(model: Constraints, values: Floats) -> None:
    """Turn values for each cell into totals over the cells that have its levels, in place."""
    sums = model.sums
    for step in range(len(sums)):
        values[sums[step, 0]] += values[sums[step, 1]]


@kernel
def _evaluate(model: Constraints, p: Floats, mu: Floats, slopes: Floats, gaps: Floats) -> None:
    """Fill in mu, each equation's left side less its right, and the right side's derivatives."""
    involved, starts, factors, powers, _, _ = model
    for cell in range(len(p)):
        mu[cell] = p[cell]
    _add_up(model, mu)
    for row in range(len(gaps)):
        right = 1.0
        for term in range(starts[row], starts[row + 1]):
            factor = mu[involved[factors[term]]]
            right *= factor if powers[term] == 1 else factor ** powers[term]
        for term in range(starts[row], starts[row + 1]):
            slopes[term] = powers[term] * right / mu[involved[factors[term]]]
        gaps[row] = mu[involved[row]] - right


@inner_kernel
def _spread(model: Constraints, slopes: Floats, weights: Floats, out: Floats) -> None:
    """The gradient in p of a weighted sum of the equations and, after them, of the factors."""
    involved, starts, factors, _, _, sums = model
    for cell in range(len(out)):
        out[cell] = 0.0
    for row in range(len(weights)):
        out[involved[row]] = weights[row]
    for row in range(len(starts) - 1):
        for term in range(starts[row], starts[row + 1]):
            out[involved[factors[term]]] -= slopes[term] * weights[row]
    for step in range(len(sums)):
        out[sums[step, 1]] += out[sums[step, 0]]


@inner_kernel
def _subtract_products(
    out: Floats, row: int, left: Floats, right: Floats, lo: int | np.int64, hi: int
) -> None:
    """out[row, row:] -= left[lo:hi, row] @ right[lo:hi, row:]."""
    # Unsigned indices spare the check for negative ones, which lets the loops vectorise.
    first, last = np.uint64(row), np.uint64(out.shape[1])
    rest = lo + (hi - lo) // 4 * 4
    for k in range(lo, rest, 4):
        a, b, c, d = left[k, row], left[k + 1, row], left[k + 2, row], left[k + 3, row]
        for j in range(first, last):
            out[row, j] -= (
                a * right[k, j] + b * right[k + 1, j] + c * right[k + 2, j] + d * right[k + 3, j]
            )
    for k in range(rest, hi):
        a = left[k, row]
        for j in range(first, last):
            out[row, j] -= a * right[k, j]


@inner_kernel
def _cholesky(matrix: Floats, inverses: Floats) -> bool:
    """Overwrite the upper triangle by U, with U'U = matrix; say if it was positive definite.

    `inverses` brings the smallest pivot to accept for each row and leaves with 1 / U[row, row].
    A row with a smaller pivot depends on earlier ones and becomes 0.
    """
    definite = True
    for row in range(len(matrix)):
        _subtract_products(matrix, row, matrix, matrix, np.int64(0), row)
        accepted = matrix[row, row] > inverses[row]
        definite &= accepted
        inverse = inverses[row] = 1 / np.sqrt(matrix[row, row]) if accepted else 0.0
        for j in range(row, len(matrix)):
            matrix[row, j] *= inverse
    return definite


@inner_kernel
def _forward(upper: Floats, inverses: Floats, vector: Floats) -> None:
    """Solve U'x = vector in place."""
    for row in range(len(upper)):
        value = vector[row] = vector[row] * inverses[row]
        for j in range(np.uint64(row + 1), np.uint64(len(upper))):
            vector[j] -= value * upper[row, j]


@inner_kernel
def _backward(upper: Floats, inverses: Floats, vector: Floats) -> None:
    """Solve Ux = vector in place."""
    for row in range(len(upper) - 1, -1, -1):
        value = vector[row]
        for j in range(np.uint64(row + 1), np.uint64(len(upper))):
            value -= upper[row, j] * vector[j]
        vector[row] = value * inverses[row]


@inner_kernel
def _factorise(
    model: Constraints, p: Floats, dual: Floats, damping: float, mu: Floats, slopes: Floats,
    multipliers: Floats, newton: Newton,
) -> bool:  # fmt: skip
    """Prepare Newton's equations; say if the damped Hessian is definite along the model."""
    involved, starts, factors, powers, unions, _ = model
    weights, totals, upper, inverses, curved, curved_inverses, lower, bent, _, _ = newton
    rows, size, free = len(multipliers), len(upper), len(curved)
    for cell in range(len(weights)):
        totals[cell] = weights[cell] = p[cell] / (dual[cell] + damping)
    _add_up(model, totals)
    for row in range(size):
        for j in range(np.uint64(row), np.uint64(size)):
            upper[row, j] = totals[unions[row, j]]
        inverses[row] = DEPENDENT_PIVOT * upper[row, row]
    # Change from the mu of an equation's left side to its gap: on the rows, then on the columns.
    for row in range(rows):
        for term in range(starts[row], starts[row + 1]):
            slope, factor = slopes[term], factors[term]
            for j in range(np.uint64(row), np.uint64(size)):
                upper[row, j] -= slope * totals[unions[factor, j]]
        for j in range(row, rows):
            value = upper[row, j]
            for term in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
                value -= slopes[term] * upper[row, factors[term]]
            upper[row, j] = value
    _cholesky(upper, inverses)

    # With R the factors' block of U, and H the constraints' curvature: curved = I + R H R'.
    for i in range(free):
        curved_inverses[i] = 0.0
        for j in range(free):
            lower[i, j] = upper[rows + j, rows + i] if j <= i else 0.0
            curved[i, j] = 1.0 if i == j else 0.0
            bent[i, j] = 0.0
    for row in range(rows):
        for term in range(starts[row], starts[row + 1]):
            a = np.uint64(factors[term] - rows)
            scale = multipliers[row] * slopes[term]
            for other in range(starts[row], starts[row + 1]):
                power = powers[other] - (other == term)
                if power != 0:
                    b = np.uint64(factors[other] - rows)
                    value = scale * power / mu[involved[factors[other]]]
                    for j in range(b + np.uint64(1)):
                        bent[a, j] += value * lower[b, j]
    for i in range(free):
        _subtract_products(curved, i, lower, bent, i, free)
    return _cholesky(curved, curved_inverses)


@inner_kernel
def _solve(
    model: Constraints, slopes: Floats, gaps: Floats, pull: Floats, step: Floats, newton: Newton
) -> None:
    """The step in p that follows `pull` and closes `gaps`; `newton.change` is the multipliers'."""
    involved, starts, factors, _, _, _ = model
    weights, _, upper, inverses, curved, curved_inverses, _, _, change, tail = newton
    rows = len(gaps)
    for cell in range(len(step)):
        step[cell] = weights[cell] * pull[cell]
    _add_up(model, step)
    for row in range(len(change)):
        change[row] = step[involved[row]]
    for row in range(rows):
        change[row] += gaps[row]
        for term in range(starts[row], starts[row + 1]):
            change[row] -= slopes[term] * change[factors[term]]
    _forward(upper, inverses, change)
    for i in range(len(tail)):
        tail[i] = change[rows + i]
    _forward(curved, curved_inverses, tail)
    _backward(curved, curved_inverses, tail)
    for i in range(len(tail)):
        change[rows + i] -= tail[i]
    _backward(upper, inverses, change)
    _spread(model, slopes, change, step)
    for cell in range(len(step)):
        step[cell] = weights[cell] * (pull[cell] - step[cell])


@inner_kernel
def _room(p: Floats, dual: Floats, targets: Floats, step: Floats) -> tuple[float, float]:
    """How much of the step, up to all, keeps p positive, and how much keeps the dual so."""
    lowest = lowest_dual = -TO_BOUNDARY
    for cell in range(len(p)):
        ratio = step[cell] / p[cell]
        lowest = min(lowest, ratio)
        lowest_dual = min(lowest_dual, targets[cell] / (p[cell] * dual[cell]) - 1 - ratio)
    return -TO_BOUNDARY / lowest, -TO_BOUNDARY / lowest_dual


@inner_kernel
def _climb(model: Constraints, shares: Floats, p: Floats, tolerance: float) -> int:
    """Move `p` from a positive start to a local maximum; return FAILED, CURVED or FLAT."""
    cells, size, rows = len(p), len(model.involved), len(model.starts) - 1
    free = size - rows
    newton = Newton(
        scratch(cells), scratch(cells + 1), scratch((size, size)), scratch(size),
        scratch((free, free)), scratch(free), scratch((free, free)), scratch((free, free)),
        scratch(size), scratch(free),
    )  # fmt: skip
    mu, dual, targets, aims = scratch(cells), scratch(cells), scratch(cells), scratch(cells)
    pull, step, bend, trial = scratch(cells), scratch(cells), scratch(cells), scratch(cells)
    multipliers, change, penalties = scratch(rows), scratch(rows), scratch(rows)
    earlier, gaps, trial_gaps = scratch(cells), scratch(rows), scratch(rows)
    slopes, trial_slopes = scratch(len(model.powers)), scratch(len(model.powers))

    # An empty cell's pseudo-count starts at its p; `barrier` is their total.
    barrier, final_barrier = 0.0, tolerance
    for cell in range(cells):
        targets[cell] = shares[cell] if shares[cell] > 0 else p[cell]
        dual[cell] = targets[cell] / p[cell]
        if shares[cell] == 0:
            barrier += p[cell]
            final_barrier += tolerance / 100
    multipliers[0], damping = 1.0, MIN_DAMPING
    _evaluate(model, p, mu, slopes, gaps)
    last_steps = 0
    for _ in range(MAX_ITERATIONS):
        # The optimality conditions, each as the likelihood that its error could be worth.
        _spread(model, slopes, multipliers, pull)
        error = lowest = 0.0
        for cell in range(cells):
            gradient = pull[cell]
            pull[cell] = targets[cell] / p[cell] - gradient
            if shares[cell] > 0:
                error += (p[cell] * pull[cell]) ** 2 / shares[cell]
            else:
                error += abs(p[cell] * gradient)
                lowest = min(lowest, gradient)
        for row in range(rows):
            error += abs(gaps[row]) * (0.01 + abs(multipliers[row]))
        error += (5 * lowest) ** 2
        # Rounding can keep the error at a few times the barrier, so the last steps ask for less.
        optimal = error <= tolerance + min(1.5 * last_steps, 30) * barrier
        if optimal and last_steps > 0 and damping <= SADDLE_DAMPING:
            break
        last_steps += barrier <= final_barrier

        damping = max(damping / 10, MIN_DAMPING)
        while not _factorise(model, p, dual, damping, mu, slopes, multipliers, newton):
            damping *= 5
            if damping > 1e12:
                return FAILED
        _solve(model, slopes, gaps, pull, step, newton)
        length, dual_length = _room(p, dual, targets, step)
        for cell in range(cells):
            aims[cell] = targets[cell]
        if min(length, dual_length) < 0.8:
            # Gondzio's correction: lift the cells that would block a longer step, and solve again.
            length, dual_length = min(1.5 * length + 0.2, 1.0), min(1.5 * dual_length + 0.2, 1.0)
            for cell in range(cells):
                dual_step = (targets[cell] - dual[cell] * (p[cell] + step[cell])) / p[cell]
                product = (p[cell] + length * step[cell]) * (dual[cell] + dual_length * dual_step)
                lift = max(0.1 * targets[cell] - product, 0.0)
                aims[cell] += lift
                pull[cell] += lift / p[cell]
            _solve(model, slopes, gaps, pull, step, newton)
            length, dual_length = _room(p, dual, aims, step)

        ascent, distance, penalty = 0.0, 0.0, 0.0
        for cell in range(cells):
            ascent += targets[cell] * step[cell] / p[cell]
            distance += dual[cell] * step[cell] ** 2 / p[cell]
            bend[cell] = pull[cell] = 0.0
        for row in range(rows):
            change[row] = newton.change[row]
            needed = 1.5 * abs(multipliers[row] + change[row]) + 1e-3
            penalties[row] = max(needed, 0.5 * (needed + penalties[row]))
            penalty += penalties[row] * abs(gaps[row])
        boost = max(1.0, -1.2 * ascent / penalty) if penalty > 0 else 1.0
        ascent += boost * penalty

        # Backtrack until the penalised likelihood gains, along an arc that follows the model.
        fraction = 1.0
        for attempt in range(40):
            gain = boost * penalty
            for cell in range(cells):
                trial[cell] = p[cell] + fraction * (length * step[cell] + fraction * bend[cell])
                inside = trial[cell] > 0.1 * (1 - TO_BOUNDARY) * p[cell]
                gain += targets[cell] * np.log(trial[cell] / p[cell]) if inside else -np.inf
            _evaluate(model, trial, mu, trial_slopes, trial_gaps)
            for row in range(rows):
                gain -= boost * penalties[row] * abs(trial_gaps[row])
            if gain >= 1e-4 * fraction * length * ascent - tolerance:
                break
            if attempt == 0:
                for row in range(rows):
                    trial_gaps[row] -= (1 - length) * gaps[row]
                _solve(model, slopes, trial_gaps, pull, bend, newton)
            else:
                fraction *= 0.5
        else:
            return FAILED

        length *= fraction
        shrink = 1.0
        if barrier > final_barrier and min(length, dual_length) > 0.5 and distance <= 30 * barrier:
            shrink = max(BARRIER_SHRINK, 0.99 * final_barrier / barrier)
        for cell in range(cells):
            dual_step = (aims[cell] - dual[cell] * (p[cell] + step[cell])) / p[cell]
            dual[cell] += dual_length * dual_step
            p[cell] = trial[cell]
            if shares[cell] == 0:
                targets[cell] *= shrink
                earlier[cell] = p[cell] if barrier > 100 * final_barrier else earlier[cell]
        barrier *= shrink
        for row in range(rows):
            multipliers[row] += length * change[row]
        gaps, trial_gaps, slopes, trial_slopes = trial_gaps, gaps, trial_slopes, slopes
        damping = max(damping * 30, 1e-2) if fraction < 0.2 else damping
    else:
        return FAILED

    for row in range(rows):
        multipliers[row] *= CURVATURE_MARGIN
    flat = _factorise(model, p, dual, SADDLE_DAMPING, mu, slopes, multipliers, newton)
    for cell in range(cells):
        if p[cell] < min(VANISHING * earlier[cell], np.sqrt(tolerance)):
            p[cell] = 0.0
    return FLAT if flat else CURVED


@kernel
def climb(
    model: Constraints, shares: Floats, p: Floats, tolerances: Floats, outcomes: Integers
) -> None:
    """Move each row of the (k, cells) starts `p` to a maximum for that row of observed `shares`.

    `tolerances` are the errors allowed in the log-likelihood per subject. `outcomes` gets FAILED,
    CURVED or FLAT for each row.
    """
    for row in range(len(shares)):
        outcomes[row] = _climb(model, shares[row], p[row], tolerances[row])


def is_in_model(model: Constraints, p: Floats) -> bool:
    """Whether positive (cells,) probabilities meet the constraints."""
    gaps = np.zeros(len(model.starts) - 1)
    _evaluate(model, p, np.zeros(len(p)), np.zeros(len(model.powers)), gaps)
    return bool(np.abs(gaps).max() < 1e-11)

"""Kernels that find the posterior mode of a graphical log-linear model.

With baseline coding each parameter is a cell: the one with the term's levels, and baselines
elsewhere. X b and X' v are then running sums along the axes of the table, and an entry of X' W X
is an entry of X' w, so the design matrix is never formed. The prior precision X'X / (s K) has
the same form: it adds `ridge` = 1 / (s K) to the weight of every cell.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmlpipe.compute.compiled import inner_kernel, kernel
from lmlpipe.stats.arrays import Flags, Floats

Indices = NDArray[np.uint32]

MAX_STEPS = 200
MAX_HALVINGS = 40
# Of the Newton decrement. The log determinant is then right to about its square root.
TOLERANCE = 1e-9


class Problem(NamedTuple):
    """A flat table of K cells, its prior and its index arrays."""

    counts: Floats
    prior_mean: float  # of every cell's log mean
    ridge: float
    rough_log_means: Floats
    independence: Floats  # (K,) coefficients of a fit with main effects only
    children: Indices  # each is its parent with one variable moved off its baseline
    parents: Indices
    support: Indices  # (K,) a bit for each variable that is off its baseline
    packed: Indices  # (K,) the levels, a bit field each
    fields: Indices  # (K,) ones in the fields that are off their baseline
    unpacked: Indices  # the cell of each packed value


@kernel
def log_kernel(problem: Problem, columns: Indices, coefficients: Floats, cells: Floats) -> float:
    """Log likelihood plus log prior, less their constants.

    Leaves the cells' log means in `cells[0]` and their means in `cells[1]`.
    """
    counts, children, parents = problem.counts, problem.children, problem.parents
    log_means = cells[0]
    for cell in range(len(counts)):
        log_means[cell] = 0.0
    for i in range(len(columns)):
        log_means[columns[i]] = coefficients[i]
    for i in range(len(children)):
        log_means[children[i]] += log_means[parents[i]]
    total = 0.0
    for cell in range(len(counts)):
        mean = math.exp(log_means[cell])
        cells[1, cell] = mean
        away = log_means[cell] - problem.prior_mean
        total += counts[cell] * log_means[cell] - mean - 0.5 * problem.ridge * away * away
    return total


@inner_kernel
def solve_in_place(matrix: Floats, vector: Floats) -> None:
    """Turn the upper triangle into U, with U'U the matrix, and the vector into the solution."""
    # Unsigned indices need no check for negatives, which lets the inner loops be vectorised.
    size, one, two, three = np.uint64(len(vector)), np.uint64(1), np.uint64(2), np.uint64(3)
    for i in range(size):
        k = np.uint64(0)
        while k + three < i:
            a, b, c, d = matrix[k, i], matrix[k + one, i], matrix[k + two, i], matrix[k + three, i]
            for j in range(i, size):
                matrix[i, j] -= (a * matrix[k, j] + b * matrix[k + one, j]) + (
                    c * matrix[k + two, j] + d * matrix[k + three, j]
                )
            k += three + one
        for rest in range(k, i):
            a = matrix[rest, i]
            for j in range(i, size):
                matrix[i, j] -= a * matrix[rest, j]
        inverse = 1.0 / math.sqrt(matrix[i, i])
        matrix[i, i] *= inverse
        solved = vector[i] * inverse
        vector[i] = solved
        for j in range(i + one, size):
            matrix[i, j] *= inverse
            vector[j] -= solved * matrix[i, j]
    for back in range(size):
        row = size - one - back
        total = vector[row]
        for j in range(row + one, size):
            total -= matrix[row, j] * vector[j]
        vector[row] = total / matrix[row, row]


@kernel
def find_mode(
    problem: Problem,
    columns: Indices,
    vectors: Floats,
    factor: Floats,
    joins: Indices,
    cells: Floats,
) -> float:
    """Newton's method with step halving, from a start that depends on no earlier fit.

    Returns `log_kernel` at the mode minus half the log determinant of the Hessian, or NaN.
    Leaves the mode in `vectors[0]`, the Hessian's Cholesky factor in the upper triangle of
    `factor`, and the log means in `cells[0]`. Shapes: vectors (3, d), factor and joins (d, d),
    cells (4, K + 1).
    """
    size, count = len(columns), len(problem.counts)
    packed, fields = problem.packed, problem.fields
    children, parents = problem.children, problem.parents
    mode, step, trial = vectors[0], vectors[1], vectors[2]
    weights, scores = cells[2], cells[3]
    weights[count] = 0.0  # stands for two terms that want different levels of one variable
    for i in range(size):
        a = columns[i]
        mode[i] = problem.independence[a]
        for j in range(i, size):
            b = columns[j]
            clash = (packed[a] ^ packed[b]) & fields[a] & fields[b]
            joins[i, j] = np.uint32(count) if clash else problem.unpacked[packed[a] | packed[b]]
    value = log_kernel(problem, columns, mode, cells)

    for iteration in range(MAX_STEPS):
        # The first step is a weighted least-squares fit to the rough log means.
        for cell in range(count):
            at = cells[0, cell] if iteration else problem.rough_log_means[cell]
            mean = cells[1, cell] if iteration else math.exp(at)
            weights[cell] = mean + problem.ridge
            scores[cell] = problem.counts[cell] - mean - problem.ridge * (at - problem.prior_mean)
            scores[cell] += weights[cell] * (at - cells[0, cell])
        for i in range(len(children)):
            weights[parents[i]] += weights[children[i]]
            scores[parents[i]] += scores[children[i]]
        for row in range(np.uint64(size)):
            step[row] = scores[columns[row]]
            for column in range(row, np.uint64(size)):
                factor[row, column] = weights[joins[row, column]]
        solve_in_place(factor, step)
        decrement = 0.0
        for i in range(size):
            decrement += step[i] * scores[columns[i]]
        if iteration and decrement < TOLERANCE:
            for i in range(size):
                value -= math.log(factor[i, i])
            return value

        length = 1.0
        for halving in range(MAX_HALVINGS + 1):
            if halving == (MAX_HALVINGS if iteration else 2):
                length = 0.0
            for i in range(size):
                trial[i] = mode[i] + length * step[i]
            reached = log_kernel(problem, columns, trial, cells)
            if reached >= value - 1e-12 * abs(value):
                value = reached
                for i in range(size):
                    mode[i] = trial[i]
                break
            length *= 0.5
    return math.nan


@kernel
def select_columns(
    edges: NDArray[np.uint8], needs: Indices, support: Indices, complete: Flags,
    columns: Indices,
) -> int:  # fmt: skip
    """Write the cells that are parameters of the graph to `columns`, and return their number.

    A set of variables is complete if it is so without its first, and without its second, and
    those two are joined: `needs` (2^p, 3) holds the two subsets and the edge.
    """
    for subset in range(len(needs)):
        complete[subset] = subset & (subset - 1) == 0 or (
            complete[needs[subset, 0]]
            and complete[needs[subset, 1]]
            and edges[needs[subset, 2]] > 0
        )
    size = 0
    for cell in range(len(support)):
        if complete[support[cell]]:
            columns[size] = cell
            size += 1
    return size

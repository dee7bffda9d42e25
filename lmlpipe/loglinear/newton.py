"""Kernels that find the posterior mode of a graphical log-linear model.

With baseline coding each parameter is a cell: the one with the term's levels, and baselines
elsewhere. X b and X' v are then running sums along the axes of the table, and an entry of X' W X
is an entry of X' w, so the design matrix is never formed. The prior precision X'X / (s K) has
the same form: it adds `ridge` = 1 / (s K) to the weight of every cell.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from lmlpipe.compute.compiled import inner_kernel, kernel
from lmlpipe.compute.intrinsics import scratch
from lmlpipe.stats.arrays import Floats, Integers

Indices = NDArray[np.uint32]

MAX_STEPS = 200
MAX_HALVINGS = 40
# Of the Newton decrement. The log determinant is then right to about its square root.
TOLERANCE = 1e-9
# The columns of a Cholesky factor that are found together.
STRIP = 16
# A graph whose log evidence must end this far below the best is not fitted to the last digit.
HOPELESS = 100.0


class Problem(NamedTuple):
    """A flat table of K cells, its prior and its index arrays."""

    counts: Floats
    prior_mean: float  # of every cell's log mean
    ridge: float
    log_prior_pivots: Floats  # (K,) their sum over a model's parameters is half the log det of Q
    rough_log_means: Floats
    rough_means: Floats
    independence: Floats  # (K,) coefficients of a fit with main effects only
    children: Indices  # each is its parent with one variable moved off its baseline
    parents: Indices
    support: Indices  # (K,) a bit for each variable that is off its baseline
    packed: Indices  # (K,) the levels, a bit field each
    fields: Indices  # (K,) ones in the fields that are off their baseline
    unpacked: Indices  # the cell of each packed value


@kernel
def log_kernels(
    problem: Problem, columns: Indices, coefficients: Floats, cells: Floats, found: Floats
) -> None:
    """Of each row of (k, d) coefficients."""
    for row in range(len(found)):
        found[row] = _log_kernel(problem, columns, coefficients[row], cells)


@inner_kernel
def _log_kernel(problem: Problem, columns: Indices, coefficients: Floats, cells: Floats) -> float:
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


def _define_reduce_row(_typing: Any, matrix: Any, row: Any, start: Any) -> Any:
    """`matrix[row, strip] -= matrix[:row, row] @ matrix[:row, strip]`, for a strip from `start`.

    It is spelt out as one vector, since numba's loops spend most of so short a row on their ends.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        row, start, width = arguments[1], arguments[2], builder.extract_value(array.shape, 1)
        strip, first = ir.VectorType(ir.DoubleType(), STRIP), ir.VectorType(ir.IntType(32), STRIP)

        def at(row: Any, column: Any, kind: Any) -> Any:
            entry = builder.gep(array.data, [builder.add(builder.mul(row, width), column)])
            return builder.bitcast(entry, kind.as_pointer())

        left = cgutils.alloca_once_value(builder, builder.load(at(row, start, strip), align=8))
        with cgutils.for_range(builder, row) as above:
            entry = builder.load(at(above.index, row, strip.element))
            scale = builder.insert_element(strip(None), entry, row.type(0))
            scale = builder.shuffle_vector(scale, scale, first(None))
            other = builder.load(at(above.index, start, strip), align=8)
            product = builder.fmul(scale, other, flags=["contract"])
            builder.store(builder.fsub(builder.load(left), product, flags=["contract"]), left)
        builder.store(builder.load(left), at(row, start, strip), align=8)

    return types.void(matrix, types.int64, types.int64), generate


_reduce_row: Any = intrinsic(_define_reduce_row)


@inner_kernel
def _factorise(matrix: Floats, size: int) -> None:
    """Turn the upper triangle of A into U, with U'U = A, and the column v after it into U'^-1 v."""
    for i in range(size):
        for start in range(i, size + 1, STRIP):
            _reduce_row(matrix, i, start)
        inverse = 1.0 / math.sqrt(matrix[i, i])
        # Unsigned indices need no check for negatives, which lets the loop be vectorised.
        for j in range(np.uint64(i), np.uint64(size + 1)):
            matrix[i, j] *= inverse


@kernel
def find_modes(
    problem: Problem, columns: Indices, sizes: Integers, best: float, vectors: Floats,
    factor: Floats, cells: Floats, found: Floats,
) -> None:  # fmt: skip
    """Fill (k, 2) with each graph's log evidence, less the counts' constant, and the squared
    distance of its log means from the prior's. `best` is the highest such evidence so far.

    Leaves the last graph's mode in `vectors[0]`, its Hessian's Cholesky factor in the upper
    triangle of `factor`, and its log means in `cells[0]`. Shapes, for the largest d:
    vectors (3, d), factor (d, d + `STRIP`), cells (4, K + 1).
    """
    joins = scratch((len(factor), len(factor)), np.uint32)
    for graph in range(len(sizes)):
        own, constant, distance = columns[graph, : sizes[graph]], 0.0, 0.0
        for column in own:
            constant += problem.log_prior_pivots[column]
        floor = best - HOPELESS - constant
        found[graph, 0] = constant + _find_mode(problem, own, floor, vectors, factor, joins, cells)
        for cell in range(len(problem.counts)):
            distance += (cells[0, cell] - problem.prior_mean) ** 2
        best, found[graph, 1] = max(best, found[graph, 0]), distance


@inner_kernel
def _find_mode(
    problem: Problem, columns: Indices, floor: float, vectors: Floats, factor: Floats,
    joins: Indices, cells: Floats,
) -> float:  # fmt: skip
    """Newton's method with step halving, from a start that depends on no earlier fit.

    Returns `_log_kernel` at the mode minus half the log determinant of the Hessian, or NaN.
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
        for j in range(size, size + STRIP):
            factor[i, j] = 0.0
    value = _log_kernel(problem, columns, mode, cells)
    # The first step is a weighted least-squares fit to the rough log means.
    for cell in range(count):
        cells[1, cell] = problem.rough_means[cell]

    for iteration in range(MAX_STEPS):
        around = cells[0] if iteration else problem.rough_log_means
        for cell in range(count):
            at, mean = around[cell], cells[1, cell]
            weights[cell] = mean + problem.ridge
            scores[cell] = problem.counts[cell] - mean - problem.ridge * (at - problem.prior_mean)
            scores[cell] += weights[cell] * (at - cells[0, cell])
        for i in range(len(children)):
            parent, child = parents[i], children[i]
            weights[parent] += weights[child]
            scores[parent] += scores[child]
        for row in range(np.uint64(size)):
            factor[row, size] = scores[columns[row]]
            for column in range(row, np.uint64(size)):
                factor[row, column] = weights[joins[row, column]]
        _factorise(factor, size)
        decrement, laplace = 0.0, value
        for i in range(size):
            decrement += factor[i, size] ** 2
            laplace -= math.log(factor[i, i])
        # The most that the step could add, if every cell's weight were as low as the ridge.
        in_reach = decrement + math.sqrt(size * decrement / problem.ridge) / 2
        if iteration and (decrement < TOLERANCE or laplace + in_reach < floor):
            return laplace + decrement / 2
        for i in range(size - 1, -1, -1):
            total = factor[i, size]
            # The entry that was found last comes last, so that rows need not wait for each other.
            for later in range(size - 1, i, -1):
                total -= factor[i, np.uint64(later)] * step[np.uint64(later)]
            step[i] = total / factor[i, i]

        length = 1.0
        for halving in range(MAX_HALVINGS + 1):
            if halving == (MAX_HALVINGS if iteration else 2):
                length = 0.0
            for i in range(size):
                trial[i] = mode[i] + length * step[i]
            reached = _log_kernel(problem, columns, trial, cells)
            if reached >= value - 1e-12 * abs(value):
                value = reached
                for i in range(size):
                    mode[i] = trial[i]
                break
            length *= 0.5
    return math.nan


@kernel
def select_columns(
    edges: NDArray[np.uint8], needs: Indices, support: Indices, columns: Indices, sizes: Integers
) -> None:
    """Fill the start of each graph's row of `columns` with the cells that are its parameters.

    A set of variables is complete if it is so without its first, and without its second, and
    those two are joined: `needs` (2^p, 3) holds the two subsets and the edge.
    """
    complete = scratch(len(needs), np.bool_)
    for graph in range(len(edges)):
        for subset in range(len(needs)):
            complete[subset] = subset & (subset - 1) == 0 or (
                complete[needs[subset, 0]]
                and complete[needs[subset, 1]]
                and edges[graph, needs[subset, 2]] > 0
            )
        size = 0
        for cell in range(len(support)):
            columns[graph, size] = cell
            size += complete[support[cell]]
        sizes[graph] = size

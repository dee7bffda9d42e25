"""Select the graph of two variables from their edges' scores.

A model's statistic is the quadratic form of its missing edges' scores. That is Pearson's statistic
when there are no covariates, and far too large in the tail of a sparse table. So it is multiplied
by G^2 / X^2 of the cells that it rests on, which without covariates gives the deviance.
"""

import math

import numpy as np

from lmlpipe.compute.compiled import kernel, vectorised
from lmlpipe.compute.intrinsics import scratch
from lmlpipe.stats.arrays import Flags, Floats, Integers

EXHAUSTIVE_EDGES = 8
# The share of a score's variance that the earlier scores must leave.
INDEPENDENT = 1e-7
LEAST_VARIANCE = 0.02


@kernel
def select_graphs(
    residuals: Floats,
    expected: Floats,
    null: Floats,
    free: Floats,
    estimable: Flags,
    log_n: Floats,
    critical: Floats,
    missing: Flags,
    statistics: Floats,
    shrunk_scores: Floats,
) -> None:
    """Fill `missing`; (k, 2) with the statistics of that model and of independence; and (k, e) with
    each edge's score, shrunk by the ratio of its own 2x2 table.

    `residuals` and `expected` are (k, rows, columns), the baselines first; `null` and `free` are
    (k, e, e) as in `EdgeSums`; `estimable` and `missing` are (k, e); `critical` goes by df.
    Past `EXHAUSTIVE_EDGES`, edges are removed one at a time, the weakest first.
    """
    edges, columns = estimable.shape[1], residuals.shape[2] - 1
    scores, alone = scratch(edges), scratch(edges)
    trial, system = scratch(edges, np.bool_), scratch((edges + 1, edges + 1))
    cells = scratch((2, residuals.shape[1], residuals.shape[2]))
    places = scratch(edges + residuals.shape[1] + residuals.shape[2], np.int64)
    bounds = scratch(1 << min(edges, EXHAUSTIVE_EDGES))
    for t in range(len(residuals)):
        table, fitted, variance, usable = residuals[t], expected[t], null[t], estimable[t]
        shrunk = shrunk_scores[t]
        for edge in range(edges):
            missing[t, edge] = trial[edge] = False
        for edge in range(edges):
            scores[edge] = table[1 + edge // columns, 1 + edge % columns]
            trial[edge] = True
            _find_classes(trial, columns, len(table), places)
            shrunk[edge] = scores[edge] * math.sqrt(_deviance_ratio(table, fitted, cells, places))
            alone[edge] = shrunk[edge] ** 2 / variance[edge, edge] if usable[edge] else np.inf
            trial[edge] = False
        _find_classes(usable, columns, len(table), places)
        ratio = _deviance_ratio(table, fitted, cells, places)
        statistics[t, 0] = lowest = 0.0
        statistics[t, 1] = _statistic(scores, variance, usable, ratio, system, places)

        exhaustive = edges <= EXHAUSTIVE_EDGES
        for model in range(1, len(bounds) if exhaustive else edges + 1):
            df, bound = 0, 0.0
            if exhaustive:
                for edge in range(edges):
                    trial[edge] = model >> edge & 1
                    if trial[edge]:
                        df, bound = df + 1, max(bound, alone[edge], bounds[model ^ 1 << edge])
            else:
                weakest = 0
                for edge in range(edges):
                    weakest = edge if alone[edge] < alone[weakest] else weakest
                for edge in range(edges):
                    trial[edge] = missing[t, edge] or edge == weakest
                    df += trial[edge]
                bound, alone[weakest] = max(alone[weakest], statistics[t, 0]), np.inf
            limit = min(critical[df], lowest + df * log_n[t])
            if df > 1 and bound <= limit:
                found = _model_statistic(
                    table, fitted, scores, shrunk, variance, free[t], trial, cells, system, places
                )
                bound = max(bound, found)
            if exhaustive:
                bounds[model] = bound
            if bound <= limit:
                statistics[t, 0], lowest = bound, bound - df * log_n[t]
                for edge in range(edges):
                    missing[t, edge] = trial[edge]


@kernel
def model_statistic(
    residuals: Floats, expected: Floats, shrunk: Floats, null: Floats, free: Floats, missing: Flags
) -> float:
    """Of one model of one pair; the arguments are rows of those of `select_graphs`."""
    (rows, columns), edges = residuals.shape, len(missing)
    scores = scratch(edges)
    for edge in range(edges):
        scores[edge] = residuals[1 + edge // (columns - 1), 1 + edge % (columns - 1)]
    cells, system = scratch((2, rows, columns)), scratch((edges + 1, edges + 1))
    places = scratch(edges + rows + columns, np.int64)
    return _model_statistic(
        residuals, expected, scores, shrunk, null, free, missing, cells, system, places
    )


@vectorised
def _model_statistic(
    residuals: Floats,
    expected: Floats,
    scores: Floats,
    shrunk: Floats,
    null: Floats,
    free: Floats,
    missing: Flags,
    cells: Floats,
    system: Floats,
    places: Integers,
) -> float:
    """Missing edges that fill a collapsed table say that it is independent. Otherwise the edges
    that are present enter the covariance."""
    df = 0
    for lacking in missing:
        df += lacking
    if _find_classes(missing, residuals.shape[1] - 1, len(residuals), places) == df:
        ratio = _deviance_ratio(residuals, expected, cells, places)
        return _statistic(scores, null, missing, ratio, system, places)
    return _statistic(shrunk, free, missing, 1.0, system, places)


@kernel
def pivots(matrices: Floats, found: Floats) -> None:
    """Fill (k, e): each variance given the earlier variables. Overwrites the (k, e, e) matrices."""
    for t in range(len(matrices)):
        matrix = matrices[t]
        for pivot in range(len(matrix)):
            found[t, pivot] = max(matrix[pivot, pivot], 0.0)
            if found[t, pivot] > 1e-9:
                _eliminate(matrix, pivot, len(matrix))


@vectorised
def _eliminate(matrix: Floats, pivot: int, size: int) -> None:
    for row in range(pivot + 1, size):
        factor = matrix[row, pivot] / matrix[pivot, pivot]
        for column in range(pivot + 1, row + 1):
            matrix[row, column] -= factor * matrix[column, pivot]


@vectorised
def _statistic(
    scores: Floats,
    covariance: Floats,
    chosen: Flags,
    ratio: float,
    system: Floats,
    places: Integers,
) -> float:
    """`ratio` times the quadratic form, but no more than about twice a Poisson deviance for each
    score given the earlier ones: covariates can leave a contrast almost no variance, though every
    cell has some."""
    size, most = 0, 0.0
    for edge in range(len(chosen)):
        if chosen[edge]:
            places[size] = edge
            size += 1
    system[size, size] = 0
    for row in range(size):
        system[size, row] = scores[places[row]]
        for column in range(row + 1):
            system[row, column] = covariance[places[row], places[column]]
    for pivot in range(size):
        if system[pivot, pivot] > INDEPENDENT * covariance[places[pivot], places[pivot]]:
            score, variance = abs(system[size, pivot]), max(system[pivot, pivot], LEAST_VARIANCE)
            most += 4 * score * math.log(1 + score / variance)
            _eliminate(system, pivot, size + 1)
    return min(-ratio * system[size, size], most)


@vectorised
def _find_classes(chosen: Flags, columns: int, rows: int, classes: Integers) -> int:
    """Fill the class of each row and then each column: a level with no chosen edge joins the
    baseline. Returns how many edges the collapsed table has."""
    for level in range(rows + columns + 1):
        classes[level] = 0
    edge = in_rows = in_columns = 0
    for row in range(1, rows):
        for column in range(1, columns + 1):
            if chosen[edge]:
                in_rows += classes[row] == 0
                in_columns += classes[rows + column] == 0
                classes[row], classes[rows + column] = row, column
            edge += 1
    return in_rows * in_columns


@vectorised
def _deviance_ratio(residuals: Floats, expected: Floats, cells: Floats, classes: Integers) -> float:
    """G^2 / X^2 of the collapsed table."""
    rows, columns = residuals.shape
    for row in range(rows):
        for column in range(columns):
            cells[0, row, column] = cells[1, row, column] = 0
            cells[0, classes[row], classes[rows + column]] += residuals[row, column]
            cells[1, classes[row], classes[rows + column]] += expected[row, column]
    deviance = pearson = 0.0
    for row in range(rows):
        for column in range(columns):
            if cells[1, row, column] > 1e-9:
                excess = cells[0, row, column] / cells[1, row, column]
                term = excess * cells[0, row, column]
                pearson += term
                if abs(excess) < 1e-2:
                    deviance += term * (1 - excess / 3 + excess**2 / 6)
                elif excess <= -1:
                    deviance -= 2 * cells[0, row, column]
                else:
                    deviance += (
                        2 * term * ((1 + excess) * math.log(1 + excess) - excess) / excess**2
                    )
    return deviance / pearson if pearson > 0 else 1.0

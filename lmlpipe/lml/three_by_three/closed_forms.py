"""The ten models of a 3x3 table that have a closed form, and the choice among all 16.

A table is nine counts, row by row, with the baseline before the vertices D and R. A model is the
sum of its missing edges: DD = 1, DR = 2, RD = 4, RR = 8. The missing edge between row i and column
j says p[i, j] = p[i, +] * p[+, j].
"""

import math

import numpy as np

from lmlpipe.compute.compiled import inner_kernel, kernel
from lmlpipe.stats.arrays import Floats, Integers

# The deviance at which p = 0.05, by degrees of freedom.
CRITICAL = (np.inf, 3.841458820694124, 5.991464547107979, 7.814727903251179, 9.487729036781154)
DF = (0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4)
# On a tie the earlier one wins.
PREFERENCE = (0, 1, 2, 4, 8, 3, 5, 6, 9, 10, 12, 7, 11, 13, 14, 15)
BIC_TIE = 1e-6


@inner_kernel
def _xlogx(x: float) -> float:
    return x * math.log(x) if x > 0 else 0.0


@inner_kernel
def _margins(n: Floats) -> tuple[tuple[float, float, float], tuple[float, float, float]]:
    rows = (n[0] + n[1] + n[2], n[3] + n[4] + n[5], n[6] + n[7] + n[8])
    return rows, (n[0] + n[3] + n[6], n[1] + n[4] + n[7], n[2] + n[5] + n[8])


@inner_kernel
def _closed_forms(n: Floats, deviances: Floats) -> None:
    rows, columns = _margins(n)
    total = rows[0] + rows[1] + rows[2]
    whole = _xlogx(total)
    by_row = (_xlogx(rows[0]), _xlogx(rows[1]), _xlogx(rows[2]))
    by_column = (_xlogx(columns[0]), _xlogx(columns[1]), _xlogx(columns[2]))
    all_rows = by_row[0] + by_row[1] + by_row[2]
    all_columns = by_column[0] + by_column[1] + by_column[2]
    row_split = (by_row[1] + _xlogx(total - rows[1]), by_row[2] + _xlogx(total - rows[2]))
    column_split = (
        by_column[1] + _xlogx(total - columns[1]),
        by_column[2] + _xlogx(total - columns[2]),
    )
    deviances[15] = whole - all_rows - all_columns + _xlogx(n[0])
    for v in range(1, 3):
        in_row, in_column = _xlogx(n[3 * v]), _xlogx(n[v])
        deviances[15] += in_row + in_column
        in_row += _xlogx(columns[0] - n[3 * v])
        in_column += _xlogx(rows[0] - n[v])
        deviances[3 << (2 * v - 2)] = whole - row_split[v - 1] - all_columns + in_row
        deviances[5 << (v - 1)] = whole - column_split[v - 1] - all_rows + in_column
    for i in range(2):
        for j in range(2):
            count, row, column = n[3 * i + j + 4], rows[i + 1], columns[j + 1]
            cell, beside, below = _xlogx(count), _xlogx(row - count), _xlogx(column - count)
            cells = cell + beside + below + _xlogx(total - row - column + count)
            deviances[1 << (2 * i + j)] = whole - row_split[i] - column_split[j] + cells
            deviances[3 << (2 * i)] += cell + below
            deviances[5 << j] += cell + beside
            deviances[15] += cell
    deviances[0] = 0.0
    for model in range(16):
        deviances[model] = 2 * deviances[model] if deviances[model] > 2e-15 * abs(whole) else 0.0
    deviances[6] = max(deviances[2], deviances[4])
    deviances[9] = max(deviances[1], deviances[8])
    for i in range(2):
        for j in range(2):
            deviances[3 << (2 * i) | 5 << j] = max(deviances[3 << (2 * i)], deviances[5 << j])


@kernel
def bound_deviances(tables: Floats, deviances: Floats, unknown: Integers, sizes: Floats) -> None:
    """Fill (k, 16) with G^2 of the collapsed table where a model has one, else a lower bound.

    Also fills (k,) with the sum of the edges that are not estimable, and (k,) with n. A model that
    names such an edge gets NaN.
    """
    for t in range(len(tables)):
        _closed_forms(tables[t], deviances[t])
        rows, columns = _margins(tables[t])
        sizes[t] = rows[0] + rows[1] + rows[2]
        edges = 0
        for levels, d_edges, r_edges in ((rows, 3, 12), (columns, 5, 10)):
            # With two levels the one vertex is R if that level was observed, else D.
            if levels[0] == 0 or levels[1] == 0:
                edges |= d_edges
            if levels[2] == 0 or levels[0] + levels[1] == 0:
                edges |= r_edges
        unknown[t] = edges
        for model in range(16 if edges else 0):
            if model & edges:
                deviances[t, model] = np.nan


@kernel
def choose(deviances: Floats, sizes: Floats, rows: Integers, models: Integers) -> None:
    """For the given rows, set `models` to the one of lowest BIC among those with p >= 0.05."""
    for t in rows:
        penalty = math.log(sizes[t])
        best, lowest = 0, 0.0
        for model in PREFERENCE:
            bic = deviances[t, model] - DF[model] * penalty
            if deviances[t, model] <= CRITICAL[DF[model]] and bic < lowest - BIC_TIE:
                best, lowest = model, bic
        models[t] = best


@kernel
def fit_collapsed(tables: Floats, models: Integers, fitted: Floats) -> None:
    """Fill (k, 9): independence in the collapsed table, each cell shared out as the counts are."""
    for t in range(len(tables)):
        n, model = tables[t], models[t]
        rows, columns = _margins(n)
        total = rows[0] + rows[1] + rows[2]
        # A level whose vertex has no missing edge joins the baseline.
        row_class = (0, 1 if model & 3 else 0, 2 if model & 12 else 0)
        column_class = (0, 1 if model & 5 else 0, 2 if model & 10 else 0)
        for k in range(9):
            if model == 0 or total == 0:
                fitted[t, k] = n[k]
                continue
            observed = expected = 0.0
            for i in range(3):
                for j in range(3):
                    if row_class[i] == row_class[k // 3] and column_class[j] == column_class[k % 3]:
                        observed += n[3 * i + j]
                        expected += rows[i] * columns[j]
            share = n[k] * expected / observed if observed else rows[k // 3] * columns[k % 3]
            fitted[t, k] = share / total

"""Closed forms for two-way tables: the test of independence, and each edge on its own."""

import numpy as np
from scipy.special import xlogy

from lmlpipe.stats.arrays import Floats, Integers
from lmlpipe.stats.tails import Z_95


def independence_test(tables: Floats) -> tuple[Floats, Integers]:
    """The deviance and df of independence in (..., rows, columns) tables, on observed levels."""
    rows, columns = tables.sum(axis=-1), tables.sum(axis=-2)
    total = rows.sum(axis=-1)
    joint = xlogy(tables, tables).sum(axis=(-2, -1)) + xlogy(total, total)
    apart = xlogy(rows, rows).sum(axis=-1) + xlogy(columns, columns).sum(axis=-1)
    free_rows, free_columns = ((margin > 0).sum(axis=-1) - 1 for margin in (rows, columns))
    return np.maximum(2 * (joint - apart), 0), np.maximum(free_rows, 0) * free_columns


def edge_deviances(tables: Floats) -> Floats:
    """(..., rows - 1, columns - 1) the deviance of the model that lacks only that edge."""
    cells = edge_cells(tables)
    return independence_test(cells.reshape(*cells.shape[:-1], 2, 2))[0]


def edge_cells(tables: Floats) -> Floats:
    """(..., rows - 1, columns - 1, 4) each edge's own 2x2 table, row by row."""
    both, row, column, n = _edge_counts(tables)
    return np.stack([both, row - both, column - both, n - row - column + both], axis=-1).clip(0)


def edge_gammas(tables: Floats) -> tuple[Floats, Floats, Floats]:
    """(..., rows - 1, columns - 1) each edge's saturated gamma and the ends of its 95% interval.

    Where no subject has both levels, gamma is -inf and has no interval.
    """
    both, row, column, n = _edge_counts(tables)
    with np.errstate(divide="ignore", invalid="ignore"):
        gamma = np.log(both * n / (row * column))
        variance = 1 / both - 1 / row - 1 / column + 2 * both / (row * column) - 1 / n
    margin = Z_95 * np.sqrt(np.where(both > 0, np.maximum(variance, 0), np.nan))
    return gamma, gamma - margin, gamma + margin


def _edge_counts(tables: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    rows, columns = tables.sum(axis=-1, keepdims=True), tables.sum(axis=-2, keepdims=True)
    n = rows.sum(axis=-2, keepdims=True)
    return tables[..., 1:, 1:], rows[..., 1:, :], columns[..., 1:], n

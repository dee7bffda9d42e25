"""Maximum-likelihood fits of an expanded graph to arrays of counts."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lmlpipe.errors import InputError
from lmlpipe.lml import criterion
from lmlpipe.lml.graphs import Cell, ExpandedGraph
from lmlpipe.lml.likelihood.constraints import build_constraints
from lmlpipe.lml.likelihood.starts import maximise, seconds_per_start
from lmlpipe.lml.limits import check_cells
from lmlpipe.stats.arrays import Flags, Floats, Integers

Levels = Sequence[Sequence[int]]


@dataclass(frozen=True, eq=False)
class Estimates:
    """The fits of k tables: each field is (k,), and `fitted` is (k, *shape).

    `min_expected` is the smallest fitted count in the table that the deviance depends on, and
    NaN for a saturated model. Where a fit did not converge, all but `n` and `df` are NaN.
    """

    n: Floats
    deviance: Floats
    df: Integers
    p_value: Floats
    bic: Floats
    min_expected: Floats
    fitted: Floats


@dataclass(frozen=True, eq=False)
class Estimate:
    """The fit of one table, as in `Estimates`. `graph` lacks only edges that are estimable."""

    graph: ExpandedGraph
    n: float
    deviance: float
    df: int
    p_value: float
    bic: float
    min_expected: float
    fitted: Floats

    @property
    def converged(self) -> bool:
        return not math.isnan(self.deviance)


class Margin:
    """A model on the smallest table that its deviance depends on.

    A level in no constraint is merged with its baseline, which changes no other gamma
    (dichotomization invariance). So a variable with no missing edge is summed out.
    """

    def __init__(self, graph: ExpandedGraph, zeros: Sequence[Cell] = ()) -> None:
        self.shape = graph.shape
        self.kept = graph.touched_levels(zeros)
        self.graph = graph.restricted(self.kept)
        self.constraints = build_constraints(self.graph, _restricted_cells(zeros, self.kept))
        self.df = len(self.constraints.starts) - 2
        self.cost = _cost(math.prod(self.graph.shape), self.df)

    def collapse(self, counts: Floats) -> Floats:
        """(k, *shape) counts to (k, cells of the margin)."""
        for axis, kept in enumerate(self.kept, start=1):
            if len(kept) < counts.shape[axis]:
                merged = [level for level in range(counts.shape[axis]) if level not in kept[1:]]
                baseline = counts.take(merged, axis).sum(axis, keepdims=True)
                counts = np.concatenate([baseline, counts.take(kept[1:], axis)], axis)
        return np.ascontiguousarray(counts.reshape(len(counts), -1))

    def expand(self, fitted: Floats, counts: Floats) -> Floats:
        """Share out the margin's (k, cells) fitted counts in proportion to (k, *shape) counts.

        The likelihood does not say how to share out a cell with no subject, so that follows the
        one-way margins.
        """
        independent = np.ones_like(counts)
        for axis in range(1, counts.ndim):
            others = tuple(other for other in range(1, counts.ndim) if other != axis)
            one_way = counts.sum(others, keepdims=True)
            independent *= one_way / one_way.sum(axis, keepdims=True)
        weights = np.where(self._repeat(self.collapse(counts)) > 0, counts, independent)
        return weights * self._repeat(fitted / self.collapse(weights))

    def _repeat(self, values: Floats) -> Floats:
        values = values.reshape(len(values), *self.graph.shape)
        for axis, (size, kept) in enumerate(zip(self.shape, self.kept, strict=True), start=1):
            values = values.take([kept.index(i) if i in kept else 0 for i in range(size)], axis)
        return values


def fit_many(counts: ArrayLike, graph: ExpandedGraph, zeros: Iterable[Cell] = ()) -> Estimates:
    """Fit one model to each of (k, *graph.shape) tables, with the baseline first on every axis.

    gamma is also zero for the cells `zeros`. The maximum is over the closure of the model. In each
    table a level with no subject is dropped with its constraints; if that is the baseline, the
    first observed level takes its place.
    """
    tables = checked_counts(counts, graph, leading_axes=1)
    zeros = list(zeros)
    n = tables.sum(axis=tuple(range(1, tables.ndim)))
    deviance, df = np.zeros(len(n)), np.zeros(len(n), np.int64)
    min_expected, fitted = np.full(len(n), np.nan), tables.copy()
    for rows, kept in by_observed_levels(tables):
        margin = observed_margin(graph, kept, zeros)
        if margin.df == 0:
            continue
        where = np.ix_(rows, *map(np.array, kept))
        deviance[rows], probabilities = maximise(margin.constraints, margin.collapse(tables[where]))
        expected = probabilities * n[rows, None]
        fitted[where] = margin.expand(expected, tables[where])
        df[rows], min_expected[rows] = margin.df, expected.min(axis=1)
    p_value, bic = criterion.p_value(deviance, df), criterion.bic(deviance, df, n)
    return Estimates(n, deviance, df, p_value, bic, min_expected, fitted)


def fit_counts(counts: ArrayLike, graph: ExpandedGraph, zeros: Iterable[Cell] = ()) -> Estimate:
    """Fit one model to one array of counts, of shape `graph.shape`. See `fit_many`."""
    table = checked_counts(counts, graph)
    fits = fit_many(table[None], graph, zeros)
    return Estimate(
        estimable(graph, table),
        float(fits.n[0]),
        float(fits.deviance[0]),
        int(fits.df[0]),
        float(fits.p_value[0]),
        float(fits.bic[0]),
        float(fits.min_expected[0]),
        fits.fitted[0],
    )


def fit_cost(graph: ExpandedGraph) -> float:
    """Roughly the CPU seconds that a sparse table takes, from the model's size alone."""
    return _cost(math.prod(map(len, graph.touched_levels())), graph.df)


def _cost(cells: int, df: int) -> float:
    return 2 * seconds_per_start(cells, min(2 * df, cells))


def observed_levels(counts: Floats) -> list[list[int]]:
    """For each axis of one table, the levels that some subject has."""
    masks = np.split(_is_observed(counts[None])[0], np.cumsum(counts.shape)[:-1])
    return [np.flatnonzero(mask).tolist() for mask in masks]


def by_observed_levels(tables: Floats) -> Iterator[tuple[Integers, list[list[int]]]]:
    """The rows of (k, *shape) tables that have the same `observed_levels`, if any, and those."""
    patterns = np.packbits(_is_observed(tables), axis=1)
    order = np.lexsort(patterns.T)
    for rows in np.split(order, np.flatnonzero(np.diff(patterns[order], axis=0).any(axis=1)) + 1):
        if tables[rows[:1]].any():
            yield rows, observed_levels(tables[rows[0]])


def observed_margin(graph: ExpandedGraph, kept: Levels, zeros: Iterable[Cell] = ()) -> Margin:
    """What is left of a model in a table that has only the `kept` levels."""
    cells = _restricted_cells(_checked_zeros(zeros, graph.shape), kept)
    return Margin(graph.restricted(kept), cells)


def estimable(graph: ExpandedGraph, counts: Floats) -> ExpandedGraph:
    """The graph with those edges put back that a table cannot test, for want of a level."""
    vertices = {
        (axis, level) for axis, kept in enumerate(observed_levels(counts)) for level in kept[1:]
    }
    return ExpandedGraph(graph.shape, (edge for edge in graph.missing if vertices.issuperset(edge)))


def checked_counts(counts: ArrayLike, graph: ExpandedGraph, leading_axes: int = 0) -> Floats:
    """The counts as floats, if they are counts and have the graph's shape."""
    check_cells(graph.shape)
    tables = np.asarray(counts, dtype=float)
    if tables.shape[leading_axes:] != graph.shape:
        raise InputError(f"Counts of shape {tables.shape} do not fit a graph for {graph.shape}.")
    if not (np.isfinite(tables) & (tables >= 0)).all():
        raise InputError("Counts must be finite and not negative.")
    return tables


def _checked_zeros(zeros: Iterable[Cell], shape: tuple[int, ...]) -> list[Cell]:
    cells = [tuple(cell) for cell in zeros]
    for cell in cells:
        inside = len(cell) == len(shape) and all(
            0 <= level < size for level, size in zip(cell, shape, strict=True)
        )
        if not inside or np.count_nonzero(cell) < 2:
            raise InputError(f"{cell} is not the cell of an interaction in a table of {shape}.")
    return cells


def _is_observed(tables: Floats) -> Flags:
    """(k, the levels of all axes in turn)."""
    axes = range(1, tables.ndim)
    return np.hstack([tables.any(tuple(other for other in axes if other != a)) for a in axes])


def _restricted_cells(cells: Iterable[Cell], kept: Levels) -> list[Cell]:
    """The cells whose vertices are all among the kept ones, indexed as in that smaller table."""
    indices = [{0: 0} | {level: i for i, level in enumerate(levels) if i} for levels in kept]
    return [
        tuple(indices[axis][level] for axis, level in enumerate(cell))
        for cell in cells
        if all(level in indices[axis] for axis, level in enumerate(cell))
    ]

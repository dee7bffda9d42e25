"""A model's zeros of gamma as equations in mu, laid out for the solver."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmlpipe.compute.compiled import kernel
from lmlpipe.lml.graphs import Cell, ExpandedGraph
from lmlpipe.lml.limits import check_constraints
from lmlpipe.stats.arrays import Floats, Integers


class Constraints(NamedTuple):
    """Equations of the form mu(cell) = a product of powers of the mu of free cells.

    Unlike gamma = 0, this form still holds where mu is 0. Equation 0 is mu(no level) = 1.

    Attributes:
        involved: (s,) flat cells: the left side of each of the m equations, then the free factors.
        starts: (m + 1,) where the terms of each equation start.
        factors: for each term, its position in `involved`.
        powers: for each term, its power.
        unions: (s, s) the cell with the levels of both, or the number of cells if they conflict.
        sums: (k, 2) cells; adding each second to its first, in order, turns probabilities into mu.
    """

    involved: NDArray[np.uint32]
    starts: Integers
    factors: NDArray[np.uint32]
    powers: Floats
    unions: NDArray[np.uint32]
    sums: NDArray[np.uint32]


def build_constraints(graph: ExpandedGraph, zeros: Iterable[Cell] = ()) -> Constraints:
    """The equations of a graph's model in which gamma is also zero for the cells `zeros`."""
    cells, components = graph.disconnected_cells()
    check_constraints(len(cells))
    right_sides = {int(np.ravel_multi_index(cell, graph.shape)): cell for cell in zeros}
    splits = dict(zip(cells.tolist(), components.tolist(), strict=True))
    check_constraints(len(splits.keys() | right_sides.keys()))

    # A cell's subsets come before it, so theirs are already written in free cells.
    equations: dict[int, dict[int, int]] = {0: {}}
    for cell in sorted(splits.keys() | right_sides.keys()):
        if cell in splits:
            parts = [(splits[cell], 1), (cell - splits[cell], 1)]
        else:
            parts = _signed_subsets(right_sides[cell], graph.shape)
        terms: Counter[int] = Counter()
        for part, sign in parts:
            for factor, power in equations.get(part, {part: 1}).items():
                terms[factor] += sign * power
        equations[cell] = {factor: power for factor, power in terms.items() if power}

    rows = equations.values()
    involved = [*equations, *sorted({factor for row in rows for factor in row})]
    position = {cell: index for index, cell in enumerate(involved)}
    unions = np.zeros((len(involved),) * 2, dtype=np.uint32)
    levels = np.column_stack(np.unravel_index(involved, graph.shape))
    _find_unions(levels, np.array(graph.shape, dtype=np.int64), math.prod(graph.shape), unions)
    return Constraints(
        np.array(involved, dtype=np.uint32),
        np.cumsum([0, *map(len, rows)], dtype=np.int64),
        np.array([position[factor] for row in rows for factor in row], dtype=np.uint32),
        np.array([power for row in rows for power in row.values()], dtype=float),
        unions,
        _sums(graph.shape),
    )


def _signed_subsets(cell: Cell, shape: tuple[int, ...]) -> list[tuple[int, int]]:
    """The proper subsets of a cell, with the power of each when the cell's gamma is zero."""
    shares = [level * math.prod(shape[axis + 1 :]) for axis, level in enumerate(cell) if level]
    subsets = product(*((0, share) for share in shares))
    return [(sum(kept), 1 if kept.count(0) % 2 else -1) for kept in subsets if 0 in kept]


@lru_cache(maxsize=16)
def _sums(shape: tuple[int, ...]) -> NDArray[np.uint32]:
    cells = np.arange(math.prod(shape), dtype=np.uint32).reshape(shape)
    steps = [np.empty((0, 2), dtype=np.uint32)]
    for axis in range(len(shape)):
        baseline, *others = np.moveaxis(cells, axis, 0)
        steps += [np.column_stack([np.ravel(baseline), np.ravel(other)]) for other in others]
    return np.concatenate(steps)


@kernel
def _find_unions(levels: Integers, shape: Integers, cells: int, unions: NDArray[np.uint32]) -> None:
    for first in range(len(levels)):
        for second in range(first + 1):
            cell = 0
            for axis in range(len(shape)):
                a, b = levels[first, axis], levels[second, axis]
                if a != b and a != 0 and b != 0:
                    cell = cells
                    break
                cell = cell * shape[axis] + max(a, b)
            unions[first, second] = unions[second, first] = cell

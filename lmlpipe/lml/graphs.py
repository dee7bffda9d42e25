"""Expanded bi-directed graphs, and the cells whose gamma they set to zero."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, product

import numpy as np

from lmlpipe.compute.compiled import kernel
from lmlpipe.compute.intrinsics import scratch
from lmlpipe.errors import InputError
from lmlpipe.lml.limits import check_cells
from lmlpipe.stats.arrays import Flags, Integers

Vertex = tuple[int, int]  # (axis, level); level 0 is the baseline and has no vertex
Edge = tuple[Vertex, Vertex]
Cell = tuple[int, ...]


def edges_between(shape: Sequence[int], first: int, second: int) -> list[Edge]:
    """All edges between two variables, with the lower axis first and changing slowest."""
    ends = ([(axis, level) for level in range(1, shape[axis])] for axis in sorted((first, second)))
    return [(a, b) for a, b in product(*ends)]


def all_edges(shape: Sequence[int]) -> list[Edge]:
    """The edges of the complete graph, pair of variables by pair of variables."""
    pairs = combinations(range(len(shape)), 2)
    return [edge for first, second in pairs for edge in edges_between(shape, first, second)]


@dataclass(frozen=True, init=False)
class ExpandedGraph:
    """A bi-directed graph with a vertex for each non-baseline level, given by its missing edges.

    A variable that is not expanded is one whose levels all have the same neighbours, so this
    covers plain graphs and B-expanded ones for any B.
    """

    shape: tuple[int, ...]
    missing: frozenset[Edge]

    def __init__(self, shape: Sequence[int], missing: Iterable[Edge] = ()) -> None:
        edges = frozenset((a, b) if a < b else (b, a) for a, b in missing)
        for (first, a), (second, b) in edges:
            axes_exist = 0 <= first < second < len(shape)
            if not (axes_exist and 0 < a < shape[first] and 0 < b < shape[second]):
                raise InputError(
                    f"{(first, a)} and {(second, b)} are not non-baseline levels of two variables "
                    f"in a table of shape {tuple(shape)}."
                )
        object.__setattr__(self, "shape", tuple(shape))
        object.__setattr__(self, "missing", edges)

    @property
    def df(self) -> int:
        """The number of constraints: the cells whose vertices are disconnected."""
        return _df(self)

    def touched_levels(self, zeros: Iterable[Cell] = ()) -> list[list[int]]:
        """For each axis, the baseline and the levels in a missing edge or in one of `zeros`."""
        touched = [{0} for _ in self.shape]
        for vertices in (*self.missing, *map(enumerate, zeros)):
            for axis, level in vertices:
                touched[axis].add(level)
        return [sorted(levels) for levels in touched]

    def restricted(self, kept: Sequence[Sequence[int]]) -> ExpandedGraph:
        """The graph of a table with only the `kept` levels; the first kept one is the baseline."""
        renamed = {
            (axis, level): (axis, index)
            for axis, levels in enumerate(kept)
            for index, level in enumerate(levels)
            if index > 0
        }
        missing = ((renamed[a], renamed[b]) for a, b in self.missing if {a, b} <= renamed.keys())
        return ExpandedGraph([len(levels) for levels in kept], missing)

    def disconnected_cells(self) -> tuple[Integers, Integers]:
        """The flat index of each cell whose gamma is zero, and of one component of that cell."""
        check_cells(self.shape)
        offsets = [sum(self.shape[:axis]) for axis in range(len(self.shape))]
        apart = np.zeros((sum(self.shape),) * 2, dtype=np.bool_)
        for (first, a), (second, b) in self.missing:
            apart[offsets[first] + a, offsets[second] + b] = True
        component = np.zeros(math.prod(self.shape), dtype=np.int64)
        _find_components(np.array(self.shape, dtype=np.int64), apart | apart.T, component)
        cells = np.flatnonzero(component != np.arange(len(component)))
        return cells, component[cells]

    def expanded_axes(self) -> list[int]:
        """The smallest B that shows the graph: the variables whose levels differ in neighbours."""
        apart: dict[Vertex, set[Vertex]] = {}
        for a, b in self.missing:
            apart.setdefault(a, set()).add(b)
            apart.setdefault(b, set()).add(a)
        return [
            axis
            for axis, size in enumerate(self.shape)
            if any(apart.get((axis, level)) != apart.get((axis, 1)) for level in range(2, size))
        ]


@lru_cache(maxsize=4096)  # every graph on a 3x3x3 table, as those recur in `fit_many` runs
def _df(graph: ExpandedGraph) -> int:
    return len(graph.restricted(graph.touched_levels()).disconnected_cells()[0])


@kernel
def _find_components(shape: Integers, apart: Flags, component: Integers) -> None:
    """For each cell, the flat index of the connected component of one of its vertices."""
    vertices = scratch(len(shape), np.int64)
    shares = scratch(len(shape), np.int64)
    for cell in range(1, len(component)):
        count, stride, offset = 0, 1, len(apart)
        for axis in range(len(shape) - 1, -1, -1):
            level = cell // stride % shape[axis]
            offset -= shape[axis]
            if level > 0:
                vertices[count], shares[count] = offset + level, level * stride
                count += 1
            stride *= shape[axis]
        # Breadth first: vertices that have been reached are swapped to the front.
        done, reached = 0, 1
        while done < reached:
            component[cell] += shares[done]
            for other in range(reached, count):
                if not apart[vertices[done], vertices[other]]:
                    vertices[reached], vertices[other] = vertices[other], vertices[reached]
                    shares[reached], shares[other] = shares[other], shares[reached]
                    reached += 1
            done += 1

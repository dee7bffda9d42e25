"""The independences that an expanded graph states, in a short form."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np

from lmlpipe.lml.graphs import ExpandedGraph, Vertex
from lmlpipe.lml.limits import check_constraints
from lmlpipe.stats.arrays import Flags, Integers

Side = frozenset[Vertex]
Statement = tuple[Side, Side]


def independences(graph: ExpandedGraph) -> list[Statement]:
    """Pairs of independent sets of vertices that together are equivalent to the graph's model.

    A statement sets to zero the gamma of each cell that lies within its two sides and meets both.
    Every zero of the graph comes from some statement, and no statement follows from the others.
    """
    flat, components = graph.disconnected_cells()
    check_constraints(len(flat))
    cells = np.column_stack(np.unravel_index(flat, graph.shape))
    widest = _widest_statements(graph, np.column_stack(np.unravel_index(components, graph.shape)))
    covers = {statement: _covers(statement, cells, graph.shape) for statement in widest}

    # Statements about one variable read best, so they get the first pick.
    def order(statement: Statement) -> tuple[int, int, list[list[Vertex]]]:
        return _variables(statement[0]), -int(covers[statement].sum()), list(map(sorted, statement))

    chosen: dict[Statement, Flags] = {}
    times_stated = np.zeros(len(cells), dtype=int)
    for statement in sorted(widest, key=order):
        if (new := covers[statement] & (times_stated == 0)).any():
            needed = frozenset().union(*map(_vertices, cells[new]))
            trimmed = _oriented(statement[0] & needed, statement[1] & needed)
            chosen[trimmed] = _covers(trimmed, cells, graph.shape)
            times_stated += chosen[trimmed]
    for statement, covered in list(chosen.items()):
        if (times_stated[covered] > 1).all():
            times_stated -= chosen.pop(statement)
    return list(chosen)


def _widest_statements(graph: ExpandedGraph, components: Integers) -> set[Statement]:
    """Each vertex and each component against all it has no edge to, with both sides filled up."""
    apart: dict[Vertex, Side] = defaultdict(frozenset)
    for a, b in graph.missing:
        apart[a] |= {b}
        apart[b] |= {a}

    def apart_from_all(side: Collection[Vertex]) -> Side:
        return frozenset.intersection(*(apart[vertex] for vertex in side))

    seeds = {*(frozenset([vertex]) for vertex in apart), *map(_vertices, components)}
    return {_oriented(side, apart_from_all(side)) for side in map(apart_from_all, seeds)}


def _covers(statement: Statement, cells: Integers, shape: tuple[int, ...]) -> Flags:
    sides = np.full((len(shape), max(shape)), -1)
    sides[:, 0] = 0
    for number, side in enumerate(statement, start=1):
        for vertex in side:
            sides[vertex] = number
    met = sides[np.arange(len(shape)), cells]
    return np.asarray((met >= 0).all(axis=1) & (met == 1).any(axis=1) & (met == 2).any(axis=1))


def _oriented(a: Side, b: Side) -> Statement:
    first, second = sorted((a, b), key=lambda side: (_variables(side), min(side)))
    return first, second


def _variables(side: Side) -> int:
    return len({axis for axis, _ in side})


def _vertices(cell: Integers) -> Side:
    return frozenset((axis, level) for axis, level in enumerate(cell.tolist()) if level)

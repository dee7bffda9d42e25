"""Between vertices and their names: `Type=Atrium` is one vertex, and `Type` all of a variable's."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import product

from lmlpipe.errors import InputError, examples
from lmlpipe.lml.graphs import ExpandedGraph, Vertex
from lmlpipe.lml.limits import check_constraints
from lmlpipe.tables import CountTable


def vertex_name(table: CountTable, vertex: Vertex) -> str:
    axis, level = vertex
    return f"{table.variables[axis]}={table.levels[axis][level]}"


def short_names(table: CountTable, vertices: Collection[Vertex]) -> list[str]:
    """The names of the vertices, with a variable's own name where all of its are there."""
    names = []
    for axis in sorted({axis for axis, _ in vertices}):
        own = sorted(vertex for vertex in vertices if vertex[0] == axis)
        whole = len(own) == table.shape[axis] - 1
        names += [table.variables[axis]] if whole else [vertex_name(table, v) for v in own]
    return names


class NamedModel:
    """Missing edges and further zeros that are named in `table`, on its `observed` part.

    Attributes:
        not_estimable: those that name a level which is not in that part.
    """

    def __init__(
        self,
        table: CountTable,
        observed: CountTable,
        missing: Iterable[Sequence[str]],
        zeros: Iterable[Sequence[str]] = (),
    ) -> None:
        self._table = table
        self._kept = {
            (table.axis(variable), table.level_index(variable, name)): (axis, level)
            for axis, variable in enumerate(observed.variables)
            for level, name in enumerate(observed.levels[axis])
            if level > 0
        }
        self.not_estimable: list[tuple[str, ...]] = []
        edges = []
        for names in missing:
            if isinstance(names, str) or len(names) != 2:
                shown = examples([names] if isinstance(names, str) else names)
                raise InputError(f"A missing edge has two ends, not {shown}.")
            edges += [(a, b) for a, b in self._estimable_sets(names)]
        self.graph = ExpandedGraph(observed.shape, edges)
        cells = {
            tuple(dict(vertices).get(axis, 0) for axis in range(len(observed.shape)))
            for names in zeros
            for vertices in self._estimable_sets(names)
        }
        check_constraints(len(cells))
        self.zeros = sorted(cells)

    def _estimable_sets(self, names: Sequence[str]) -> Iterator[list[Vertex]]:
        for vertices in named_sets(self._table, names):
            if self._kept.keys() >= set(vertices):
                yield [self._kept[vertex] for vertex in vertices]
            else:
                self.not_estimable.append(tuple(vertex_name(self._table, it) for it in vertices))


def named_sets(table: CountTable, names: Iterable[str]) -> list[tuple[Vertex, ...]]:
    """Each way to take one vertex from every name; the names must be of different variables."""
    listed = [names] if isinstance(names, str) else list(names)
    vertices = dict(_parse(table, str(name)) for name in listed)
    if len(vertices) < max(len(listed), 2):
        raise InputError(
            f"An edge or interaction joins two or more different variables, not {examples(listed)}."
        )
    return list(product(*vertices.values()))


def _parse(table: CountTable, name: str) -> tuple[int, Sequence[Vertex]]:
    owners = [variable for variable in table.variables if name.startswith(f"{variable}=")]
    if name in table.variables or not owners:
        axis = table.axis(name if name in table.variables else name.partition("=")[0])
        return axis, [(axis, level) for level in range(1, table.shape[axis])]
    variable = max(owners, key=len)
    axis, level = table.axis(variable), table.level_index(variable, name[len(variable) + 1 :])
    if level > 0:
        return axis, [(axis, level)]
    if table.shape[axis] <= 2:
        return _parse(table, variable)
    raise InputError(
        f"{name} is the baseline of {variable}, so it has no vertex. Choose another baseline."
    )

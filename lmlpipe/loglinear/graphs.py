"""Undirected graphs as integers: bit e is set when the e-th pair of variables is joined."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from lmlpipe.errors import InputError, examples
from lmlpipe.stats.arrays import Integers


@cache
def pairs(size: int) -> list[tuple[int, int]]:
    """The pairs of `size` variables, in the order of a graph's bits."""
    return list(combinations(range(size), 2))


def from_cliques(cliques: Iterable[Iterable[int]], size: int) -> int:
    """The graph that joins every two variables of each set."""
    joined = {pair for clique in cliques for pair in combinations(sorted(clique), 2)}
    return sum(1 << bit for bit, pair in enumerate(pairs(size)) if pair in joined)


def edge_indicators(graphs: Sequence[int], size: int) -> NDArray[np.uint8]:
    """(graphs, pairs): 1 where the graph has the edge."""
    count = size * (size - 1) // 2
    width = count // 8 + 1
    packed = np.frombuffer(b"".join(graph.to_bytes(width, "little") for graph in graphs), np.uint8)
    return np.unpackbits(packed.reshape(-1, width), axis=1, count=count, bitorder="little")


def cliques(graph: int, size: int) -> list[tuple[int, ...]]:
    """The maximal complete sets, largest first."""
    edges = {pair for bit, pair in enumerate(pairs(size)) if graph >> bit & 1}
    complete: list[tuple[int, ...]] = [()]
    for new in range(size):
        complete += [(*old, new) for old in complete if all((v, new) in edges for v in old)]
    contained = {part for whole in complete[1:] for part in combinations(whole, len(whole) - 1)}
    return sorted(set(complete) - contained, key=lambda clique: (-len(clique), clique))


def term_name(term: Iterable[int], variables: Sequence[str]) -> str:
    """`ADE` when every variable is one letter, else `age:sex`, with R's quoting of `1:200`."""
    names = [variables[axis] for axis in term]
    if _single_letters(variables):
        return "".join(names)
    return ":".join(f"`{name}`" if {":", "+"} & set(name) else name for name in names)


def model_name(graph: int, variables: Sequence[str]) -> str:
    """The graph's generators, as in `ADE+AC+BC+BE+F`."""
    return "+".join(term_name(clique, variables) for clique in cliques(graph, len(variables)))


def parse_model(model: str, variables: Sequence[str]) -> int:
    """The graph of a model written as `model_name` writes it, with the terms in any order."""
    axes = {term_name([axis], variables): axis for axis in range(len(variables))}
    terms = []
    for term in _split_outside_quotes(model, "+"):
        names = list(term) if _single_letters(variables) else _split_outside_quotes(term, ":")
        if unknown := [name for name in names if name not in axes]:
            raise InputError(f"The model {model!r} has unknown variables: {examples(unknown)}.")
        terms.append([axes[name] for name in names])
    return from_cliques(terms, len(variables))


def components(size: int, links: Iterable[Iterable[int]]) -> Integers:
    """(size,) labels: the lowest variable that the links connect each variable to."""
    labels = list(range(size))
    for link in links:
        joined = {labels[variable] for variable in link}
        if len(joined) > 1:
            lowest = min(joined)
            labels = [lowest if label in joined else label for label in labels]
    return np.array(labels)


def _single_letters(variables: Sequence[str]) -> bool:
    return all(len(name) == 1 and name.isalpha() for name in variables)


def _split_outside_quotes(text: str, separator: str) -> list[str]:
    parts = [""]
    for character in text:
        if character == separator and parts[-1].count("`") % 2 == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts]

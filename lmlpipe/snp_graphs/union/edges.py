"""The union of the pairs' selected models, and the windows and blocks on which it is judged.

An edge is missing only where its pair's model lacks it, so a pair that was never searched adds no
constraint. SNPs are numbered in map order; SNP s has the vertices 2s (D) and 2s + 1 (R).
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from lmlpipe.lml.graphs import Edge, ExpandedGraph
from lmlpipe.lml.three_by_three.search import MODELS
from lmlpipe.stats.arrays import Integers

MAX_SNPS = 10
MAX_CONSTRAINTS = 1000


@dataclass(frozen=True)
class Union:
    """The union on a window or a block.

    Attributes:
        members: its SNPs.
        snps: those of them that touch a missing edge inside it.
        graph: with an axis for each of `snps`; None if it is past the limits of a likelihood fit.
    """

    members: Integers
    snps: Sequence[int]
    graph: ExpandedGraph | None


class MissingEdges:
    """The missing edges of all pairs, from their SNPs (`first` sorted) and selected models."""

    def __init__(self, snps: int, first: Integers, second: Integers, models: Integers) -> None:
        lacking = (models != 0) & (first >= 0) & (second >= 0)
        self.first, self.second, self.models = first[lacking], second[lacking], models[lacking]
        self.offsets = np.searchsorted(self.first, np.arange(snps + 1))
        self.next, self.previous = np.full(snps, snps), np.full(snps, -1)
        np.minimum.at(self.next, self.first, self.second)
        np.maximum.at(self.previous, self.second, self.first)

    def in_window(self, start: int, stop: int) -> Union:
        touched = (self.next[start:stop] < stop) | (self.previous[start:stop] >= start)
        return self._union(np.arange(start, stop), (start + np.flatnonzero(touched)).tolist())

    def blocks(self) -> list[Union]:
        """The union on each set of SNPs that missing edges link, in map order."""
        size = len(self.next)
        links = coo_array((self.models, (self.first, self.second)), shape=(size, size))
        members = defaultdict(list)
        for snp, block in enumerate(connected_components(links, directed=False)[1].tolist()):
            members[block].append(snp)
        return [self._union(np.array(snps), snps) for snps in members.values() if len(snps) > 1]

    def non_neighbours(self) -> csr_array:
        """(vertices, vertices) true, both ways, for each missing edge."""
        ends = []
        for bit in range(4):
            lacks = (self.models >> bit & 1).astype(bool)
            ends.append((2 * self.first[lacks] + bit // 2, 2 * self.second[lacks] + bit % 2))
        a, b = np.concatenate(ends, axis=1, dtype=np.int32)
        upper = csr_array((np.ones(len(a), dtype=bool), (a, b)), shape=(2 * len(self.next),) * 2)
        return upper + upper.T

    def _union(self, members: Integers, snps: list[int]) -> Union:
        if len(snps) > MAX_SNPS:
            return Union(members, snps, None)
        axes = {snp: axis for axis, snp in enumerate(snps)}
        pairs = []
        for axis, snp in enumerate(snps):
            own = slice(self.offsets[snp], self.offsets[snp + 1])
            partners = zip(self.second[own].tolist(), self.models[own].tolist(), strict=True)
            pairs += [(axis, axes[other], model) for other, model in partners if other in axes]
        return Union(members, snps, _graph(len(snps), tuple(pairs)))


def describe_edges(edges: Iterable[Edge], names: Sequence[str]) -> str:
    """Such as "rs1,rs2:DR+RR rs2,rs3:RD", given the name of each axis."""
    models: dict[tuple[int, int], int] = defaultdict(int)
    for (a, level_a), (b, level_b) in sorted(edges):
        models[a, b] |= 1 << (2 * level_a + level_b - 3)
    return " ".join(f"{names[a]},{names[b]}:{MODELS[models[a, b]]}" for a, b in sorted(models))


@lru_cache(maxsize=8192)
def _graph(size: int, pairs: tuple[tuple[int, int, int], ...]) -> ExpandedGraph | None:
    edges = [
        ((a, 1 + bit // 2), (b, 1 + bit % 2))
        for a, b, model in pairs
        for bit in range(4)
        if model >> bit & 1
    ]
    # Each set of a vertex's non-neighbours gives a constraint: a quick bound spares the count.
    choices: dict[tuple[int, int], list[int]] = defaultdict(lambda: [1] * size)
    for a, b in edges:
        choices[a][b[0]] += 1
        choices[b][a[0]] += 1
    if any(math.prod(levels) - 1 > MAX_CONSTRAINTS for levels in choices.values()):
        return None
    graph = ExpandedGraph((3,) * size, edges)
    return graph if not edges or graph.df <= MAX_CONSTRAINTS else None

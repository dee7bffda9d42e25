"""The union of the pairs' selected models, and the windows and blocks on which it is judged.

An edge is missing only where its pair's model lacks it, so a pair that was never searched adds no
constraint. SNPs are numbered in map order; SNP s has the vertices 2s (D) and 2s + 1 (R).
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from lmlpipe.compute.compiled import kernel
from lmlpipe.compute.intrinsics import scratch
from lmlpipe.io.arrow import text, text_array, to_arrow
from lmlpipe.lml.graphs import Edge, ExpandedGraph
from lmlpipe.lml.three_by_three.search import MODELS
from lmlpipe.stats.arrays import Integers

MAX_SNPS = 10
MAX_PAIRS = math.comb(MAX_SNPS, 2)
MAX_CONSTRAINTS = 1000


@dataclass(frozen=True)
class SnpSets:
    """Windows or blocks: set i holds the SNPs `members[starts[i] : starts[i + 1]]`, in order."""

    starts: Integers
    members: Integers

    @classmethod
    def of_windows(cls, bounds: Integers) -> "SnpSets":
        """From (k, 2) starts and stops."""
        sizes = bounds[:, 1] - bounds[:, 0]
        starts = np.r_[0, np.cumsum(sizes)]
        return cls(starts, np.arange(starts[-1]) + np.repeat(bounds[:, 0] - starts[:-1], sizes))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, index: int) -> Integers:
        return self.members[self.starts[index] : self.starts[index + 1]]

    @property
    def sizes(self) -> Integers:
        return np.diff(self.starts)

    @property
    def owners(self) -> Integers:
        """The set of each entry of `members`."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def batches(self, most: int) -> Iterator["SnpSets"]:
        """Runs of sets that add about `most` SNPs. Neighbouring windows share their constraints,
        so a run holds many, however wide they are."""
        new = np.bincount(
            self.owners[np.unique(self.members, return_index=True)[1]], None, len(self)
        )
        shared = int((self.sizes - new).max(initial=0))
        borders = np.flatnonzero(np.diff(np.cumsum(new) // max(most, shared), prepend=-1))
        for start, stop in pairwise([*borders, len(self)]):
            starts = self.starts[start : stop + 1]
            yield SnpSets(starts - starts[0], self.members[starts[0] : starts[-1]])


@dataclass(frozen=True)
class Union:
    """The union on a window or a block.

    Attributes:
        snps: those of its SNPs that touch a missing edge inside it.
        graph: with an axis for each of `snps`; None if it is past the limits of a likelihood fit.
    """

    snps: Sequence[int]
    graph: ExpandedGraph | None


class MissingEdges:
    """The missing edges of all pairs, from their SNPs (`first` sorted) and selected models."""

    def __init__(self, snps: int, first: Integers, second: Integers, models: Integers) -> None:
        lacking = (models != 0) & (first >= 0) & (second >= 0)
        self.first, self.second = first[lacking].astype(np.int64), second[lacking].astype(np.int64)
        self.models = models[lacking]
        self.offsets = np.searchsorted(self.first, np.arange(snps + 1))

    def blocks(self) -> SnpSets:
        """Each set of SNPs that missing edges link, in map order."""
        size = len(self.offsets) - 1
        links = coo_array((self.models, (self.first, self.second)), shape=(size, size))
        labels = connected_components(links, directed=False)[1]
        sizes, members = np.bincount(labels), np.argsort(labels, kind="stable")
        return SnpSets(np.r_[0, np.cumsum(sizes[sizes > 1])], members[sizes[labels[members]] > 1])

    def inside(self, sets: SnpSets) -> Integers:
        """(k, `MAX_PAIRS` + 1) each set's first pairs that lack an edge, and then -1."""
        pairs = np.full((len(sets), MAX_PAIRS + 1), -1)
        _list_inside(sets.starts, sets.members, self.offsets, self.second, pairs)
        return pairs

    def union(self, pairs: Integers) -> Union:
        """From a row of `inside`."""
        own = pairs[pairs >= 0]
        first, second = self.first[own].tolist(), self.second[own].tolist()
        snps = sorted({*first, *second})
        if len(snps) > MAX_SNPS:
            return Union(snps, None)
        axes = map(snps.index, first), map(snps.index, second)
        return Union(
            snps, _graph(len(snps), tuple(zip(*axes, self.models[own].tolist(), strict=True)))
        )

    def describe(self, pairs: Integers, names: pa.Array) -> pa.Array:
        """The rows of `inside` as `describe_edges` gives them; null where they are cut short."""
        own, counts = pairs[pairs >= 0], (pairs >= 0).sum(axis=1)
        ends = (names.take(to_arrow(it[own])) for it in (self.first, self.second))
        models = text_array(MODELS).take(to_arrow(self.models[own]))
        each = pc.binary_join_element_wise(
            pc.binary_join_element_wise(*ends, text(",")), models, text(":")
        )
        listed = pc.if_else(to_arrow(counts == 0), text("none"), joined(each, counts, " "))
        return pc.if_else(to_arrow(counts <= MAX_PAIRS), listed, pa.nulls(len(pairs), pa.string()))

    def non_neighbours(self) -> csr_array:
        """(vertices, vertices) true, both ways, for each missing edge."""
        ends = []
        for bit in range(4):
            lacks = (self.models >> bit & 1).astype(bool)
            ends.append((2 * self.first[lacks] + bit // 2, 2 * self.second[lacks] + bit % 2))
        a, b = np.concatenate(ends, axis=1, dtype=np.int32)
        upper = csr_array(
            (np.ones(len(a), dtype=bool), (a, b)), shape=(2 * len(self.offsets) - 2,) * 2
        )
        return upper + upper.T


def joined(texts: pa.Array, counts: Integers, separator: str) -> pa.Array:
    """Each run of so many texts as one."""
    starts = to_arrow(np.r_[0, np.cumsum(counts)].astype(np.int32))
    return pc.binary_join(pa.ListArray.from_arrays(starts, texts), text(separator))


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


@kernel
def _list_inside(
    starts: Integers, members: Integers, offsets: Integers, second: Integers, pairs: Integers
) -> None:
    lowest, highest = len(offsets), 0
    for snp in members:
        lowest, highest = min(lowest, snp), max(highest, snp)
    # The last set that had each SNP, counted from 1.
    owner = scratch(max(highest - lowest + 1, 0), np.int64)
    for index in range(len(pairs)):
        own, found = members[starts[index] : starts[index + 1]], 0
        for snp in own:
            owner[snp - lowest] = index + 1
        for snp in own:
            for pair in range(offsets[snp], offsets[snp + 1]):
                if found == pairs.shape[1]:
                    break
                if second[pair] <= highest and owner[second[pair] - lowest] > index:
                    pairs[index, found] = pair
                    found += 1

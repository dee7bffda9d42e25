"""Test the union's constraints on two and on three SNPs, in time that is linear in its length.

Three vertices are disconnected when one has no edge to either other, and the union then makes it
independent of having both. Each constraint is tested in the samples called for its own SNPs, as
few are called for all of a long block.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from lmlpipe.compute.compiled import kernel
from lmlpipe.genotypes.counting import popcount
from lmlpipe.lml.constraint_test import corrected, joint_p
from lmlpipe.lml.criterion import ALPHA
from lmlpipe.lml.fisher import fisher_p
from lmlpipe.lml.graphs import Edge
from lmlpipe.snp_graphs.union.edges import MissingEdges
from lmlpipe.stats.arrays import Floats, Integers, Words

# The pairs' own constraints were selected because they fit, so the news is in the triples.
SHARES = (0.1, 0.9)
# Each vertex meets its nearest non-neighbours: all of them in windows of up to five SNPs, and more
# while the whole study has under about this many triples.
LEAST_PARTNERS, TRIPLES = 16, 2_000_000
WORDS_AT_ONCE = 2**20

# Rows of a vertex and two that it has no edge to; for a single edge, the last two are the same.
Vertices = NDArray[np.int32]
# For some SNPs, (k, 3, words): a bit for each sample that is called, that is WW, and that is MM.
Planes = Callable[[Integers], Words]


@dataclass(frozen=True)
class Outcome:
    """The joint test of one window or block.

    Attributes:
        tested: the number of constraints.
        failing: those that fail, worst first.
        edge_p: if any fails, the own p-value of each missing edge, by its two vertices.
    """

    p: float
    tested: int
    failing: Vertices
    edge_p: dict[tuple[int, int], float]


class UnionConstraints:
    """The constraints of a whole study. Which are tested depends on the graph alone."""

    def __init__(self, missing: MissingEdges) -> None:
        self._apart = missing.non_neighbours()
        self._apart.sort_indices()
        vertices = max(int(np.count_nonzero(np.diff(self._apart.indptr))), 1)
        self._partners = max(LEAST_PARTNERS, math.isqrt(2 * TRIPLES // vertices))

    def at(self, snps: Integers) -> Vertices:
        """Those whose lone vertex belongs to one of these SNPs, in the order of that vertex."""
        vertices = (2 * snps[:, None] + [0, 1]).ravel()
        starts = self._apart.indptr[vertices]
        degrees = self._apart.indptr[vertices + 1] - starts
        parts = [np.empty((0, 3), dtype=np.int32)]
        for degree in np.unique(degrees[degrees > 0]):
            lone = vertices[degrees == degree, None]
            others = self._apart.indices[starts[degrees == degree, None] + np.arange(degree)]
            if degree > self._partners:
                nearest = np.argsort(np.abs(others // 2 - lone // 2), axis=1, kind="stable")
                others = np.take_along_axis(others, np.sort(nearest[:, : self._partners]), axis=1)
            first, second = (others[:, it] for it in np.triu_indices(others.shape[1]))
            # Nobody has both vertices of one SNP; and an edge is listed once, at its first end.
            kept = np.where(first == second, lone < first, first // 2 != second // 2)
            columns = np.broadcast_to(lone, kept.shape)[kept], first[kept], second[kept]
            parts.append(np.stack(columns, axis=1, dtype=np.int32))
        rows = np.concatenate(parts)
        return rows[np.argsort(rows[:, 0], kind="stable")]

    def edges_to_put_back(self, outcome: Outcome, already: Iterable[Edge] = ()) -> set[Edge]:
        """These, and few more missing edges, so that each failing constraint's set is connected."""
        sets = [sorted(set(row)) for row in outcome.failing.tolist()]
        lacking = [[edge for edge in combinations(it, 2) if self._lacks(*edge)] for it in sets]
        blame = Counter(edge for edges in lacking for edge in edges)
        back = {(2 * a + i - 1, 2 * b + j - 1) for (a, i), (b, j) in already}

        def suspicion(edge: tuple[int, int]) -> tuple[int, float, tuple[int, int]]:
            return blame[edge], -outcome.edge_p.get(edge, 1.0), edge

        for vertices, edges in zip(sets, lacking, strict=True):
            left = sorted(set(edges) - back, key=suspicion)
            # Three vertices are connected with one edge missing, and two with none.
            back.update(left[len(vertices) - 2 :])
        return {((a // 2, 1 + a % 2), (b // 2, 1 + b % 2)) for a, b in back}

    def _lacks(self, a: int, b: int) -> bool:
        others = self._apart.indices[self._apart.indptr[a] : self._apart.indptr[a + 1]]
        return b in others


class TestedConstraints:
    """The exact test of each constraint at some SNPs, for the windows or blocks among those."""

    def __init__(self, constraints: UnionConstraints, snps: Integers, planes: Planes) -> None:
        rows = constraints.at(snps)
        self._lowest, self._highest = rows.min(axis=1) // 2, rows.max(axis=1) // 2
        inside = (self._lowest >= snps[0]) & (self._highest <= snps[-1])
        self._lowest, self._highest = self._lowest[inside], self._highest[inside]
        self._rows, self._snps = rows[inside], snps
        self._offsets = np.r_[np.searchsorted(self._rows[:, 0], 2 * snps), len(self._rows)]
        self._p = np.empty(len(self._rows))
        step = max(WORDS_AT_ONCE // planes(snps[:1]).shape[2], 16)
        for start in range(0, len(snps), step):
            part = slice(self._offsets[start], self._offsets[min(start + step, len(snps))])
            if part.stop > part.start:
                self._p[part] = _exact_p(self._rows[part], planes)

    def within(self, members: Integers) -> Outcome:
        """The joint test of a window, or of a block."""
        rows = self._rows_at(np.searchsorted(self._snps, members))
        rows = rows[(self._lowest[rows] >= members[0]) & (self._highest[rows] <= members[-1])]
        is_edge = self._rows[rows, 1] == self._rows[rows, 2]
        edges, triples = rows[is_edge], rows[~is_edge]
        families = corrected([self._p[edges], self._p[triples]], SHARES)
        p = np.concatenate(families)
        failing = np.flatnonzero(p < ALPHA)
        failing = failing[np.argsort(p[failing], kind="stable")]
        listed = np.concatenate([edges, triples])[failing]
        wanted = edges if len(failing) else edges[:0]
        ends = zip(*self._rows[wanted, :2].T.tolist(), strict=True)
        edge_p = dict(zip(ends, self._p[wanted].tolist(), strict=True))
        return Outcome(joint_p(families), len(rows), self._rows[listed], edge_p)

    def _rows_at(self, places: Integers) -> Integers:
        if places[-1] - places[0] == len(places) - 1:
            return np.arange(self._offsets[places[0]], self._offsets[places[-1] + 1])
        return np.concatenate([np.arange(*self._offsets[at : at + 2]) for at in places])


def describe_constraint(row: Sequence[int], names: Sequence[str]) -> str:
    """Such as "rs2:R ~ rs1:D & rs3:D"."""
    lone, *others = (f"{names[vertex // 2]}:{'DR'[vertex % 2]}" for vertex in dict.fromkeys(row))
    return f"{lone} ~ {' & '.join(others)}"


def _exact_p(rows: Vertices, planes: Planes) -> Floats:
    snps, places = np.unique(rows // 2, return_inverse=True)
    counts = np.empty((4, len(rows)))
    _count(planes(snps.astype(np.int64)), (2 * places + rows % 2).astype(np.int64), counts)
    return fisher_p(*counts)


@kernel
def _count(planes: Words, rows: Integers, counts: Floats) -> None:
    """Samples with all three vertices, with the first, with the other two, and in all."""
    for row in range(len(rows)):
        a, b, c = rows[row, 0], rows[row, 1], rows[row, 2]
        called_a, called_b, called_c = planes[a // 2, 0], planes[b // 2, 0], planes[c // 2, 0]
        has_a, has_b = planes[a // 2, 1 + a % 2], planes[b // 2, 1 + b % 2]
        has_c = planes[c // 2, 1 + c % 2]
        both = first = second = n = np.uint64(0)
        for word in range(len(has_a)):
            called = called_a[word] & called_b[word] & called_c[word]
            lone, others = has_a[word] & called, has_b[word] & has_c[word] & called
            both += popcount(lone & others)
            first += popcount(lone)
            second += popcount(others)
            n += popcount(called)
        counts[0, row], counts[1, row], counts[2, row], counts[3, row] = both, first, second, n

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
from lmlpipe.compute.intrinsics import scratch
from lmlpipe.lml.criterion import ALPHA
from lmlpipe.lml.graphs import Edge
from lmlpipe.snp_graphs.union.edges import MissingEdges, SnpSets
from lmlpipe.stats.arrays import Flags, Floats, Integers

# The pairs' own constraints were selected because they fit, so the news is in the triples.
SHARES = (0.1, 0.9)
# Each vertex meets its nearest non-neighbours: all of them in windows of up to five SNPs, and more
# while the whole study has under about this many triples.
LEAST_PARTNERS, TRIPLES = 16, 2_000_000

# Rows of a vertex and two that it has no edge to; for a single edge, the last two are the same.
Vertices = NDArray[np.int32]


@dataclass(frozen=True)
class Outcome:
    """What fails in one window or block.

    Attributes:
        failing: the constraints, worst first.
        edge_p: the own p-value of each missing edge, by its two vertices.
    """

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
    """The joint test of each of some sets of SNPs; `test` gives the p-values of constraints.

    Attributes:
        tested, p: (k,) each set's number of constraints, and its p-value.
    """

    def __init__(
        self, constraints: UnionConstraints, sets: SnpSets, test: Callable[[Vertices], Floats]
    ) -> None:
        snps, members = np.unique(sets.members, return_inverse=True)
        self._sets, self._rows = SnpSets(sets.starts, members), constraints.at(snps)
        places = np.full(snps[-1] - snps[0] + 3, len(snps))
        places[snps - snps[0] + 1] = np.arange(len(snps))
        self._others = places.take(self._rows[:, 1:] // 2 - snps[0] + 1, mode="clip")
        self._offsets = np.r_[np.searchsorted(self._rows[:, 0], 2 * snps), len(self._rows)]
        self._is_edge = self._rows[:, 1] == self._rows[:, 2]
        self._p = np.ones(len(self._rows))
        if (used := self._summary()[0]).any():
            self._p[used] = test(self._rows[used])
        _, counts, least = self._summary()
        shares = (counts > 0) * SHARES
        self._factors = counts * shares.sum(axis=1, keepdims=True) / SHARES
        self.tested = counts.sum(axis=1)
        self.p = np.where(counts > 0, least * self._factors, 1).min(axis=1, initial=1)

    def outcome(self, index: int) -> Outcome:
        """What fails in one set."""
        members = self._sets[index]
        spans = np.column_stack([self._offsets[members], self._offsets[members + 1]])
        rows = SnpSets.of_windows(spans).members
        inside = np.zeros(len(self._offsets), dtype=bool)
        inside[members] = True
        rows = rows[inside[self._others[rows]].all(axis=1)]
        is_edge = self._is_edge[rows]
        p = self._p[rows] * np.where(is_edge, *self._factors[index])
        failing = rows[p < ALPHA][np.argsort(p[p < ALPHA], kind="stable")]
        ends = zip(*self._rows[rows[is_edge], :2].T.tolist(), strict=True)
        edge_p = dict(zip(ends, self._p[rows[is_edge]].tolist(), strict=True))
        return Outcome(self._rows[failing], edge_p)

    def _summary(self) -> tuple[Flags, Integers, Floats]:
        shape = len(self._sets), 2
        found = np.zeros(len(self._rows), bool), np.zeros(shape, np.int64), np.ones(shape)
        sets, rows = self._sets, (self._offsets, self._others, self._is_edge, self._p)
        _summarise(sets.starts, sets.members, *rows, *found)
        return found


def describe_constraint(row: Sequence[int], names: Sequence[str]) -> str:
    """Such as "rs2:R ~ rs1:D & rs3:D"."""
    lone, *others = (f"{names[vertex // 2]}:{'DR'[vertex % 2]}" for vertex in dict.fromkeys(row))
    return f"{lone} ~ {' & '.join(others)}"


@kernel
def _summarise(
    starts: Integers,
    members: Integers,
    offsets: Integers,
    others: Integers,
    is_edge: Flags,
    p: Floats,
    used: Flags,
    counts: Integers,
    least: Floats,
) -> None:
    """Flag the constraints that lie in some set, and fill (k, 2) with each set's number of them and
    least p-value, for the edges and the triples. SNPs are places among those of the sets."""
    # The last set that had each SNP, counted from 1.
    owner = scratch(len(offsets), np.int64)
    for index in range(len(counts)):
        own = members[starts[index] : starts[index + 1]]
        for snp in own:
            owner[snp] = index + 1
        for snp in own:
            for row in range(offsets[snp], offsets[snp + 1]):
                if owner[others[row, 0]] > index and owner[others[row, 1]] > index:
                    family, used[row] = 0 if is_edge[row] else 1, True
                    counts[index, family] += 1
                    least[index, family] = min(least[index, family], p[row])

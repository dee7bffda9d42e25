"""The best DAG, by dynamic programming over subsets (Silander and Myllymäki 2006)."""

import math
from functools import lru_cache
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from lmlpipe.bayesnet.score import Scorer
from lmlpipe.bayesnet.space import SearchSpace
from lmlpipe.compute.compiled import kernel
from lmlpipe.compute.intrinsics import scratch
from lmlpipe.errors import InputError
from lmlpipe.stats.arrays import Floats, Integers

MAX_VARIABLES = 24
MAX_MARGINS = 2**20


def margin_count(variables: int, max_parents: int) -> int:
    """How many margins the exact search scores."""
    return sum(math.comb(variables, size) for size in range(max_parents + 2))


def exact_search(scorer: Scorer, space: SearchSpace) -> list[int]:
    """The parents of each variable in a best DAG; of tied DAGs, one with the fewest arcs."""
    count = len(space.allowed)
    if count > MAX_VARIABLES:
        raise InputError(
            f"The exact search takes at most {MAX_VARIABLES} variables, not {count}. "
            "Use the heuristic search."
        )
    if margin_count(count, space.max_parents) > MAX_MARGINS:
        raise InputError(
            f"An exact search of {count} variables with up to {space.max_parents} parents needs "
            f"over {MAX_MARGINS:,} margins. Allow fewer parents, or use the heuristic search."
        )
    subsets = _subsets(count, space.max_parents + 1)
    margin = np.empty(1 << count)
    for axes, masks in subsets:
        margin[masks] = scorer.margins(axes)

    parent_sets = np.concatenate([masks for _, masks in subsets[:-1]])
    baseline = margin[parent_sets] + scorer.tolerance * np.bitwise_count(parent_sets)
    # Row v lists v's parent sets, best first. The last rank stands for "none is possible".
    impossible = len(parent_sets)
    ranked_sets = np.zeros((count, impossible + 1), dtype=np.int64)
    ranked_scores = np.full((count, impossible + 1), -np.inf)
    rank_type = np.uint16 if impossible < 2**16 else np.uint32
    best_rank = np.full((count, 1 << (count - 1)), impossible, dtype=rank_type)
    for child, (required, allowed) in enumerate(zip(space.required, space.allowed, strict=True)):
        usable = (parent_sets & ~allowed == 0) & (parent_sets & required == required)
        sets = parent_sets[usable]
        scores = margin[sets | 1 << child] - baseline[usable]
        order = np.argsort(-scores, kind="stable")
        ranked_sets[child, : len(sets)] = sets[order]
        ranked_scores[child, : len(sets)] = scores[order]
        below = (1 << child) - 1
        best_rank[child, (sets & below | sets >> 1 & ~below)[order]] = np.arange(len(sets))
        _spread_to_supersets(best_rank[child])

    parents = np.empty(count, dtype=np.int64)
    _best_dag(best_rank, ranked_scores, ranked_sets, parents)
    return [int(mask) for mask in parents]


@lru_cache(maxsize=2)
def _subsets(count: int, largest: int) -> list[tuple[Integers, Integers]]:
    """For each size from 0: the (k, size) axes of every subset, and their (k,) masks."""
    by_size = [
        np.array(list(combinations(range(count), size)), dtype=np.int64)
        for size in range(largest + 1)
    ]
    return [(axes, (1 << axes).sum(axis=1)) for axes in by_size]


@kernel
def _spread_to_supersets(rank: NDArray[np.unsignedinteger]) -> None:
    """Give each set the lowest rank of its subsets."""
    bit = 1
    while bit < len(rank):
        for start in range(0, len(rank), 2 * bit):
            # Unsigned indices spare the test for negative ones, so that the loop is vectorised.
            for offset in range(bit):
                without, including = np.uint64(start + offset), np.uint64(start + bit + offset)
                rank[including] = min(rank[including], rank[without])
        bit *= 2


@kernel
def _best_dag(
    best_rank: NDArray[np.unsignedinteger],
    ranked_scores: Floats,
    ranked_sets: Integers,
    parents: Integers,
) -> None:
    """Every DAG has a sink, so the best on S is the best sink plus the best on the rest of S.

    `best_rank[v]` is indexed by masks with v's own bit taken out.
    """
    count = len(parents)
    best = scratch(1 << count)
    for subset in range(1 << count):
        best[subset] = -np.inf
    best[0] = 0.0
    # When the sets before `end` are final, the last 2^sink of them lack the sink, and the next
    # 2^sink are the same sets with it. So the work comes in runs with no branch.
    for end in range(1, 1 << count):
        sink = 0
        while not end >> sink & 1:
            sink += 1
        start = end - (1 << sink)
        for offset in range(1 << sink):
            rank = np.uint32(best_rank[sink, np.uint64((start >> 1) + offset)])
            score = best[np.uint64(start + offset)] + ranked_scores[sink, rank]
            best[np.uint64(end + offset)] = max(best[np.uint64(end + offset)], score)

    subset = (1 << count) - 1
    for _ in range(count):
        for sink in range(count):
            bit = 1 << sink
            rank = np.uint32(best_rank[sink, subset & (bit - 1) | subset >> 1 & -bit])
            if subset & bit and best[subset ^ bit] + ranked_scores[sink, rank] == best[subset]:
                parents[sink] = ranked_sets[sink, rank]
                subset ^= bit
                break

"""Find the pairs and triples of variables that are plainly dependent in the data."""

import math
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri, xlogy

from lmlpipe.compute.compiled import kernel
from lmlpipe.compute.intrinsics import scratch
from lmlpipe.loglinear import graphs
from lmlpipe.loglinear.mixture import Profiles
from lmlpipe.stats.arrays import Floats, Integers

# The chance of any false pair, and likewise of any false triple.
ERROR_RATE = 0.01


def dependent_sets(profiles: Profiles, every_triple: bool = False) -> list[tuple[int, ...]]:
    """Pairs that fail a G-test of independence, strongest first; then interacting triples.

    Both are Bonferroni-corrected. A triple's statistic is G(a; b | c) - G(a; b), which is the
    same for any order. Without `every_triple`, those that the pairs connect are not tested.
    """
    size = len(profiles.sizes)
    columns = np.ascontiguousarray(profiles.codes.T)
    # A last, constant variable lets one kernel serve single variables, pairs and triples.
    columns = np.vstack([columns, np.zeros_like(columns[:1])])
    sizes = np.r_[profiles.sizes, 1]

    def count_log_count(sets: Integers) -> Floats:
        padded = np.full((len(sets), 3), size)
        padded[:, : sets.shape[1]] = sets
        out = np.empty(len(sets))
        _sum_count_log_count(columns, profiles.counts, sizes, padded, out)
        return out

    whole = xlogy(profiles.n, profiles.n)
    single = count_log_count(np.arange(size)[:, None])
    pairs = np.array(graphs.pairs(size), dtype=np.int64).reshape(-1, 2)
    pair = np.zeros((size, size))
    pair[tuple(pairs.T)] = count_log_count(pairs)
    statistic = 2 * (pair[tuple(pairs.T)] - single[pairs].sum(axis=1) + whole)
    found = _significant(pairs, statistic, profiles)

    triples = np.array(list(combinations(range(size), 3)), dtype=np.int64).reshape(-1, 3)
    if not every_triple:
        triples = triples[np.ptp(graphs.components(size, found)[triples], axis=1) > 0]
    a, b, c = triples.T
    lower = pair[a, b] + pair[a, c] + pair[b, c] - single[triples].sum(axis=1) + whole
    return found + _significant(triples, 2 * (count_log_count(triples) - lower), profiles)


def _significant(sets: Integers, statistic: Floats, profiles: Profiles) -> list[tuple[int, ...]]:
    freedom = (profiles.sizes[sets] - 1).prod(axis=1)
    sets, statistic, freedom = sets[freedom > 0], statistic[freedom > 0], freedom[freedom > 0]
    distinct, index = np.unique(freedom, return_inverse=True)
    critical = chdtri(distinct, ERROR_RATE / max(len(sets), 1))[index]
    # In sparse tables G runs high, by up to about a fifth of its mean.
    sparseness = np.minimum(1, profiles.sizes[sets].prod(axis=1) * 2 / profiles.n)
    excess = statistic / (critical * (1 + 0.25 * sparseness))
    return [tuple(sets[i].tolist()) for i in np.argsort(-excess, kind="stable") if excess[i] > 1]


@kernel
def _sum_count_log_count(
    columns: NDArray[np.uint8], counts: Integers, sizes: Integers, triples: Integers, out: Floats
) -> None:
    for t in range(len(triples)):
        a, b, c = triples[t, 0], triples[t, 1], triples[t, 2]
        second, third = sizes[b], sizes[c]
        cells = scratch(sizes[a] * second * third, np.int64)
        for i in range(len(counts)):
            cells[np.uint32((columns[a, i] * second + columns[b, i]) * third + columns[c, i])] += (
                counts[i]
            )
        out[t] = 0.0
        for count in cells:
            if count > 0:
                out[t] += count * math.log(count)

"""The expanded graph of a phenotype with each of many SNPs."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from lmlpipe.lml import criterion
from lmlpipe.lml.graphs import ExpandedGraph
from lmlpipe.lml.likelihood.fitting import Margin, by_observed_levels
from lmlpipe.lml.likelihood.starts import SAME_MAXIMUM, maximise
from lmlpipe.lml.searches.cache import critical_deviance
from lmlpipe.lml.two_way import edge_deviances, independence_test
from lmlpipe.stats.arrays import Flags, Floats

EXHAUSTIVE_LEVELS = 5
WM, WW, MM = range(3)


@dataclass(frozen=True)
class PhenotypeGraphs:
    """The selected graphs of k SNPs. Each missing edge is one degree of freedom.

    Attributes:
        missing, estimable: (k, levels - 1, 2), for each level's edges to D and to R.
        deviance: (k,), NaN for a SNP with no estimable edge.
        min_expected: (k,) the smallest fitted count in the table that the deviance depends on.
    """

    missing: Flags
    estimable: Flags
    deviance: Floats
    min_expected: Floats


def phenotype_graphs(tables: Floats) -> PhenotypeGraphs:
    """Select a graph for each of (k, levels, 3) tables: the baseline first, then WM, WW, MM.

    Every graph is weighed for up to `EXHAUSTIVE_LEVELS` observed levels. Beyond that, edges are
    removed one at a time, weakest first, wherever that improves the criterion.
    """
    edges = (len(tables), tables.shape[1] - 1, 2)
    found = PhenotypeGraphs(
        np.zeros(edges, bool), np.zeros(edges, bool), *np.full((2, len(tables)), np.nan)
    )
    for rows, kept in by_observed_levels(tables):
        levels, genotypes = map(np.array, kept)
        if len(levels) < 2 or len(genotypes) < 2:
            continue
        observed = tables[np.ix_(rows, levels, genotypes)]
        search = _weigh_all if len(levels) <= EXHAUSTIVE_LEVELS else _remove_weakest
        missing = search(observed)
        where = np.ix_(rows, levels[1:] - 1, genotypes[1:] - 1)
        found.missing[where], found.estimable[where] = missing, True
        found.deviance[rows], found.min_expected[rows] = _fit(observed, missing)
    return found


def inheritance_p_values(tables: Floats) -> tuple[Floats, Floats]:
    """(k,) tests of the classical modes, which are not graphs; NaN for want of a genotype.

    Dominant: the phenotype has one distribution in WM and MM. Recessive: one in WM and WW.
    """

    def same_in(genotypes: Floats) -> Floats:
        p_values = criterion.p_value(*independence_test(genotypes))
        return np.where(genotypes.sum(axis=1).all(axis=1), p_values, np.nan)

    return same_in(tables[..., [WM, MM]]), same_in(tables[..., [WM, WW]])


def seconds_per_snp(levels: int) -> float:
    """Roughly the CPU time of a search that its bounds help little."""
    if levels <= EXHAUSTIVE_LEVELS:
        return 1e-5 * 3 ** (levels - 1)
    return 2e-5 * levels**2 + 1e-6 * levels**3


def _weigh_all(tables: Floats) -> Flags:
    alone = edge_deviances(tables)
    edges = alone[0].size
    graphs = (np.arange(2**edges)[:, None] >> np.arange(edges) & 1).astype(bool)
    df, n = graphs.sum(axis=1), tables.sum(axis=(1, 2))
    deviances = np.full((len(tables), len(graphs)), np.nan)
    deviances[:, 0], deviances[:, df == 1] = 0, alone.reshape(-1, edges)
    best = np.zeros(len(tables))
    # Sparsest first: if one fits, its BIC rules out most others.
    for index in np.argsort(-df, kind="stable")[: -edges - 1]:
        missing = graphs[index].reshape(alone.shape[1:])
        critical, reward = critical_deviance(df[index]), df[index] * np.log(n)
        limit = np.minimum(critical, best + reward) + SAME_MAXIMUM
        rows = np.flatnonzero(alone[:, missing].max(axis=1) <= limit)
        found, _ = _fit(tables[rows], np.broadcast_to(missing, (len(rows), *missing.shape)))
        deviances[rows, index] = found
        best[rows] = np.minimum(best[rows], np.where(found <= critical, found - reward[rows], 0))
    return graphs[criterion.select(deviances, df, n[:, None], df)].reshape(alone.shape)


def _remove_weakest(tables: Floats) -> Flags:
    shape = (tables.shape[1] - 1, tables.shape[2] - 1)
    alone = edge_deviances(tables).reshape(len(tables), -1)
    missing, deviances = np.zeros(alone.shape, bool), np.zeros(len(tables))
    log_n = np.log(tables.sum(axis=(1, 2)))
    critical = np.array([critical_deviance(df) for df in range(alone.shape[1] + 1)])
    for edge in np.argsort(alone.round(8), axis=1, kind="stable").T:
        limit = np.minimum(critical[missing.sum(axis=1) + 1], deviances + log_n)
        rows = np.flatnonzero(alone[np.arange(len(edge)), edge] <= limit)
        trial = missing[rows]
        trial[np.arange(len(rows)), edge[rows]] = True
        found, _ = _fit(tables[rows], trial.reshape(len(rows), *shape))
        better = found <= limit[rows]
        missing[rows[better]], deviances[rows[better]] = trial[better], found[better]
    return missing.reshape(len(tables), *shape)


def _fit(tables: Floats, missing: Flags) -> tuple[Floats, Floats]:
    """The deviance and smallest fitted count of each table under its own missing edges."""
    deviances, smallest = np.zeros(len(tables)), np.full(len(tables), np.nan)
    # With the levels sorted by the edges they lack, many tables share one graph.
    lacks = missing @ (1 << np.arange(missing.shape[2]))
    order = np.argsort(np.pad(lacks, ((0, 0), (1, 0))), axis=1, kind="stable")
    tables = np.take_along_axis(tables, order[..., None], axis=1)
    kinds = (tables.shape[1] ** lacks).sum(axis=1)
    for kind in np.unique(kinds[lacks.any(axis=1)]):
        rows = np.flatnonzero(kinds == kind)
        margin = _margin(tables.shape[2], tuple(sorted(lacks[rows[0]].tolist())))
        counts = margin.collapse(tables[rows])
        deviances[rows], probabilities = maximise(margin.constraints, counts)
        smallest[rows] = probabilities.min(axis=1) * counts.sum(axis=1)
    return deviances, smallest


@lru_cache(maxsize=4096)
def _margin(genotypes: int, lacks: tuple[int, ...]) -> Margin:
    """Bit 0 of a level's entry in `lacks` is its edge to the first vertex, and bit 1 the second."""
    edges = [
        ((0, level), (1, vertex))
        for level, bits in enumerate(lacks, start=1)
        for vertex in (1, 2)
        if bits & vertex
    ]
    return Margin(ExpandedGraph((len(lacks) + 1, genotypes), edges))

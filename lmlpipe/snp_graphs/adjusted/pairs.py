"""The adjusted graphs of SNP pairs, and their departure from ordinary LD."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lmlpipe.lml.adjusted.graphs import AdjustedGraphs, adjusted_graphs
from lmlpipe.lml.three_by_three.search import select_models
from lmlpipe.snp_graphs.adjusted.adjustment import Adjustment
from lmlpipe.snp_graphs.adjusted.design import Design
from lmlpipe.snp_graphs.adjusted.relatives import added_covariance
from lmlpipe.snp_graphs.adjusted.residuals import Residuals
from lmlpipe.snp_graphs.adjusted.sums import BLOCK, SUMS, DepartureSums, PairSums, unpack_sums
from lmlpipe.stats.arrays import Floats, Integers
from lmlpipe.stats.tails import chi_squared_tail

# The (k, n) genotypes of some SNPs: 0 WM, 1 WW, 2 MM, or -1.
GenotypeReader = Callable[[Integers], NDArray[np.int8]]

BYTES_OF_FITS = 2**28
CALLS_AT_ONCE = 2**20
SNPS_AT_ONCE = 10
# Keeps rounding error from passing for a score where two SNPs are copies.
LEAST_VARIANCE = 1e-3
BITS = 1 << np.arange(4)


@dataclass(frozen=True)
class AdjustedPairs:
    """Results for k pairs.

    Attributes:
        neg_log10_nonadditive_p: (k,) the test that each SNP's mean count of M is linear in the
            other's; NaN unless one of them has all three genotypes.
        departures: (k, 2) its two standard scores, on the second SNP's genotypes and the first's.
        correlation: (k,) that of the two scores.
    """

    graphs: AdjustedGraphs
    neg_log10_nonadditive_p: Floats
    departures: Floats
    correlation: Floats

    @property
    def model(self) -> Integers:
        return self.graphs.missing @ BITS

    @property
    def not_estimable(self) -> Integers:
        return ~self.graphs.estimable @ BITS


def adjust_pairs(
    read: GenotypeReader,
    first: Integers,
    second: Integers,
    tables: Floats,
    not_estimable: Integers,
    adjustment: Adjustment,
) -> AdjustedPairs:
    """`first` is sorted. `tables` and `not_estimable` are those of the pooled search."""
    design, factors = adjustment.design, adjustment.factors(first, second)
    edges, departure = unpack_sums(_pair_sums(read, first, second, design), tables)
    observed = not_estimable[:, None] & BITS == 0
    graphs = adjusted_graphs(edges, tables, observed, added_covariance(edges.null, factors))
    # Linked SNPs are inherited together, so a departure runs in families as two counts do.
    inflation = np.maximum(factors[:, 1:3], np.maximum(factors[:, :1], adjustment.linked))
    return AdjustedPairs(graphs, *_test_departure(departure, tables, graphs, inflation))


def adjust_within(
    read: GenotypeReader, first: Integers, second: Integers, adjustment: Adjustment, level: int
) -> tuple[Floats, AdjustedPairs]:
    """The (k, 3, 3) tables and the results of some pairs in one level of the phenotype."""
    members = np.flatnonzero(adjustment.levels == level)

    def read_members(rows: Integers) -> NDArray[np.int8]:
        return read(rows)[:, members]

    tables = np.ascontiguousarray(call_tables(read_members, first, second)[:, 0, :3, :3])
    unobserved = select_models(tables).not_estimable
    found = adjust_pairs(read_members, first, second, tables, unobserved, adjustment.within(level))
    return tables, found


def call_tables(
    read: GenotypeReader, first: Integers, second: Integers, levels: Integers | None = None
) -> Floats:
    """(k, levels, 4, 4) counts of a few pairs, with the axes WM, WW, MM and no call."""
    offsets = np.zeros(1, np.int64) if levels is None else 16 * levels
    tables = np.empty((len(first), offsets.max() + 16))
    for table, pair in zip(tables, np.column_stack([first, second]), strict=True):
        a, b = read(pair) % 4
        table[:] = np.bincount(offsets + 4 * a + b, minlength=len(table))
    return tables.reshape(len(first), tables.shape[1] // 16, 4, 4)


def _pair_sums(read: GenotypeReader, first: Integers, second: Integers, design: Design) -> Floats:
    """Fit each SNP just before its first pair, into a ring that is small enough to stay cached."""
    sums, samples = np.empty((len(first), SUMS)), design.basis.shape[1]
    snps, places = np.unique(np.r_[first, second], return_inverse=True)
    a, b = places.reshape(2, -1)
    reach = int((b - a).max(initial=0))
    most = max(BYTES_OF_FITS // (9 * samples + 12 * BLOCK), 2)
    if reach >= most:
        # A wide window of many samples goes in tiles, and its SNPs are fitted once for each.
        side = most // 2
        tiles = a // side * len(snps) + b // side
        for tile in np.unique(tiles):
            inside = tiles == tile
            sums[inside] = _pair_sums(read, first[inside], second[inside], design)
        return sums
    size = reach + SNPS_AT_ONCE + -reach % SNPS_AT_ONCE
    ring, by_second = Residuals.empty(min(size, len(snps)), design), np.argsort(b, kind="stable")
    ends = np.searchsorted(b[by_second], np.arange(len(snps) + SNPS_AT_ONCE)).tolist()
    add, a, b = PairSums(ring, design), a[by_second] % size, b[by_second] % size
    step = max(CALLS_AT_ONCE // samples // SNPS_AT_ONCE, 1) * SNPS_AT_ONCE
    for start in range(0, len(snps), step):
        codes = read(snps[start : start + step])
        for snp in range(start, start + len(codes), SNPS_AT_ONCE):
            calls = codes[snp - start : snp - start + SNPS_AT_ONCE]
            ring[snp % size : snp % size + len(calls)].fit(calls, design)
            own = slice(ends[snp], ends[snp + SNPS_AT_ONCE])
            sums[by_second[own]] = add(a[own], b[own])
    return sums


def _test_departure(
    sums: DepartureSums, tables: Floats, graphs: AdjustedGraphs, inflation: Floats
) -> tuple[Floats, Floats, Floats]:
    """The observed variance holds under inbreeding and mixed LD. But it is far too small when a few
    MM samples happen to be alike at the other SNP, so random mating's is its floor."""
    margins = np.stack([np.einsum("kij->kj", tables), np.einsum("kij->ki", tables)], axis=1)
    # MM samples beyond Hardy-Weinberg's share have two copies of one haplotype: twice the variance.
    wm, _, mm = np.moveaxis(margins, 2, 0)
    by_chance = (2 * mm + wm) ** 2 / np.maximum(4 * margins.sum(axis=2), 1)
    floor = sums.random_mating * np.maximum(2 - by_chance / np.maximum(mm, 1), 1)
    variances = np.maximum(sums.squares, floor) + LEAST_VARIANCE
    tested = margins.all(axis=2) & (variances > 2 * LEAST_VARIANCE)
    tested &= ~np.isnan(graphs.deviance)[:, None]
    z = tested * sums.scores / np.sqrt(variances * inflation)
    correlation = tested.all(axis=1) * sums.products / np.sqrt(variances.prod(axis=1))
    correlation = np.clip(correlation, -0.999, 0.999)
    statistics = z[:, 0] ** 2 + (z[:, 1] - correlation * z[:, 0]) ** 2 / (1 - correlation**2)
    return chi_squared_tail(statistics, tested.sum(axis=1)), z, correlation

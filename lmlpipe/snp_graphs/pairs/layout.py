"""Which SNPs form pairs and windows. SNPs are numbered in map order."""

from dataclasses import dataclass

import numpy as np

from lmlpipe.errors import InputError
from lmlpipe.settings.union import Union
from lmlpipe.stats.arrays import Flags, Integers

MAX_PAIRS = 10_000_000


@dataclass(frozen=True)
class PairList:
    """Pairs in map order. SNP i's are `offsets[i]` to `offsets[i + 1]`, from `nearest[i]` on."""

    nearest: Integers
    offsets: Integers

    def __len__(self) -> int:
        return int(self.offsets[-1])

    def __getitem__(self, pairs: slice) -> tuple[Integers, Integers]:
        """The first and the second SNP of these pairs."""
        numbers = np.arange(*pairs.indices(len(self)))
        first = np.searchsorted(self.offsets, numbers, side="right") - 1
        return first, self.nearest[first] + numbers - self.offsets[first]


@dataclass(frozen=True)
class ListedPairs:
    """Any pairs, in map order."""

    first: Integers
    second: Integers

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, pairs: slice) -> tuple[Integers, Integers]:
        return self.first[pairs], self.second[pairs]


def flanking_rows(leads: Integers, chromosomes: Integers, flank: int) -> Integers:
    """The leads, and `flank` SNPs on each side as far as the chromosome goes."""
    rows = (leads[:, None] + np.arange(-flank, flank + 1)).clip(0, len(chromosomes) - 1)
    return np.unique(rows[chromosomes[rows] == chromosomes[leads, None]])


def graph_pairs(
    chromosomes: Integers,
    positions: Integers,
    tested_rows: Integers,
    selected: Flags,
    leads: Flags,
    settings: Union,
) -> PairList | ListedPairs:
    """The pairs of `selected` SNPs that share a window, and each lead with its flanking SNPs.

    `tested_rows` are the SNPs' numbers among all that were tested.
    """
    limit, chosen = settings.max_distance, np.flatnonzero(selected)
    pairs = list_pairs(chromosomes[chosen], positions[chosen], settings.window, limit)
    if not leads.any():
        return pairs
    lead = np.flatnonzero(leads)[:, None]
    other = (lead + np.arange(-settings.flank, settings.flank + 1)).clip(0, len(leads) - 1)
    a, b = np.minimum(lead, other), np.maximum(lead, other)
    kept = (a < b) & (chromosomes[a] == chromosomes[b])
    kept &= tested_rows[b] - tested_rows[a] <= settings.flank
    kept &= (positions[a] < positions[b]) | (positions[a] == 0)
    if limit is not None:
        kept &= (positions[a] > 0) & (positions[b] - positions[a] <= limit)
    first, second = pairs[:]
    keys = np.union1d(chosen[first] * len(leads) + chosen[second], (a * len(leads) + b)[kept])
    return ListedPairs(*np.divmod(keys, len(leads)))


def list_pairs(
    chromosomes: Integers, positions: Integers, window: int, max_distance: int | None = None
) -> PairList:
    """The pairs that share a window and are not too far apart.

    Two records of one site are no pair. Position 0 means unplaced: such a SNP shares its site with
    no other, and is never known to be within `max_distance` of one.
    """
    nearest, stop = np.empty((2, len(positions)), dtype=np.int64)
    for start, end in _runs(chromosomes):
        places = positions[start:end]
        after = np.arange(1, len(places) + 1)
        first = np.where(places > 0, np.searchsorted(places, places, side="right"), after)
        last = np.minimum(after + window - 1, len(places))
        if max_distance is not None:
            within = np.searchsorted(places, places + max_distance, side="right")
            last = np.where(places > 0, np.minimum(last, within), 0)
        nearest[start:end], stop[start:end] = start + first, start + np.maximum(last, first)
    pairs = PairList(nearest, np.r_[0, np.cumsum(stop - nearest)])
    if len(pairs) > MAX_PAIRS:
        raise InputError(
            f"The {len(positions):,} selected SNPs form {len(pairs):,} pairs; the limit is "
            f"{MAX_PAIRS:,}. Lower union.window, set union.max_distance, or select fewer SNPs."
        )
    return pairs


def list_windows(chromosomes: Integers, window: int) -> Integers:
    """(k, 2) starts and stops. A chromosome with fewer SNPs, but at least two, is one window."""
    bounds: list[Integers] = [np.empty((0, 2), dtype=np.int64)]
    for start, end in _runs(chromosomes):
        size = min(window, end - start)
        if size > 1:
            bounds.append(np.add.outer(np.arange(start, end - size + 1), [0, size]))
    return np.concatenate(bounds)


def _runs(chromosomes: Integers) -> list[tuple[int, int]]:
    borders = [0, *(np.flatnonzero(np.diff(chromosomes)) + 1).tolist(), len(chromosomes)]
    return [(borders[run], borders[run + 1]) for run in range(len(borders) - 1)]

"""Which SNPs form pairs and windows. SNPs are numbered in map order."""

from dataclasses import dataclass

import numpy as np

from lmlpipe.errors import InputError
from lmlpipe.stats.arrays import Integers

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

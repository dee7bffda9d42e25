"""Group hits into loci, by distance and then by LD."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from lmlpipe.signals.coding import BEYOND_CHANCE
from lmlpipe.signals.conditional import Signal
from lmlpipe.signals.scanned import Rows
from lmlpipe.stats.arrays import Flags, Floats, Integers
from lmlpipe.structure.survey import evenly

# A chain of hits ends this many distances from its best one, so that it cannot fill a chromosome.
LONGEST_CHAIN = 4
SAME_LOCUS_R2 = 0.2
# Beyond a locus, LD is tried at so many SNPs in each further distance.
TRIED = 32
MOST_FILLED = 5_000

# Gives the (k, samples) adjusted allele counts of rows on one chromosome, each with a length of 1.
Directions = Callable[[Rows], Floats]


class Joined(StrEnum):
    """Why a peak belongs to a locus."""

    BEST = "holds the best hit"
    LINKED = "in LD with a stronger peak"
    OVERLAPPING = "its LD overlaps that of a stronger peak"
    EXPLAINED = "explained by the locus's signals"


class Peak(NamedTuple):
    """A chain of hits, as rows of the scan."""

    best: int
    hits: Integers
    joined: Joined = Joined.BEST

    @property
    def is_shadow(self) -> bool:
        return self.joined is Joined.EXPLAINED


@dataclass
class Locus:
    """Rows of the scan: the SNPs to search, in map order, and those that are only shown.

    The first peak holds the best hit.
    """

    peaks: list[Peak]
    rows: Integers
    unsearched: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    signals: list[Signal] = field(default_factory=list)

    @property
    def best(self) -> int:
        return self.peaks[0].best

    @property
    def hits(self) -> Integers:
        return np.sort(np.concatenate([peak.hits for peak in self.peaks]))

    def take_peaks(self, other: "Locus", why: Joined) -> None:
        self.peaks += [other.peaks[0]._replace(joined=why), *other.peaks[1:]]

    def join_neighbours(self, tails: Floats) -> None:
        """On a sparse map each hit is a chain. Those with no SNP between them are one peak."""
        runs: list[Peak] = []
        for peak in sorted(self.peaks, key=lambda it: it.best):
            last = runs[-1] if runs else None
            if last and last.hits[-1] + 1 == peak.hits[0] and last.is_shadow == peak.is_shadow:
                strongest = min(last, peak, key=lambda it: (-tails[it.best], it.best != self.best))
                runs[-1] = strongest._replace(hits=np.r_[last.hits, peak.hits])
            else:
                runs.append(peak)
        self.peaks = sorted(runs, key=lambda it: (it.best != self.best, -tails[it.best]))


def clumps(
    chromosomes: Integers, positions: Integers, tails: Floats, hits: Flags, distance: int
) -> list[Locus]:
    """Chains of hits at most `distance` apart, with half of that on each side; strongest first.

    The SNPs are in map order. One at position 0 is unplaced, and so near no other.
    """
    # On one line, where no two chromosomes are near.
    stride, rows = int(positions.max(initial=0)) + distance + 1, np.flatnonzero(hits)
    line = positions + stride * np.cumsum(np.diff(chromosomes, prepend=0) != 0)
    places, free, spans = line[rows], np.ones(len(rows), dtype=bool), []
    apart = (np.diff(places) > distance) | (positions[rows[:-1]] == 0)
    chain = np.r_[0, np.cumsum(apart)]
    for best in np.argsort(-tails[rows], kind="stable"):
        if not free[best]:
            continue
        reach = places[best] + LONGEST_CHAIN * distance * np.array([-1, 1])
        low = max(np.searchsorted(places, reach[0]), np.searchsorted(chain, chain[best]))
        high = min(
            np.searchsorted(places, reach[1], "right"), np.searchsorted(chain, chain[best], "right")
        )
        members = low + np.flatnonzero(free[low:high])
        free[members] = False
        spans.append((int(rows[best]), rows[members]))
    taken, found = hits | (positions == 0), []
    for best_row, members in spans:
        first, last = line[members[[0, -1]]]
        low, high = np.searchsorted(line, [first - distance // 2, last + distance // 2 + 1])
        near = low + np.flatnonzero(~taken[low:high]) if positions[best_row] else members
        taken[near] = True
        found.append(Locus([Peak(best_row, members)], np.union1d(members, near)))
    return found


def follow_ld(
    locus: Locus, chromosomes: Integers, positions: Integers, distance: int, directions: Directions
) -> None:
    """Widen the locus for as long as SNPs are in LD with its best hit, as in a cross they are."""
    own = np.flatnonzero((chromosomes == chromosomes[locus.best]) & (positions > 0))
    if not positions[locus.best]:
        return
    (lead,), places = directions([locus.best]), positions[own]
    low, high = np.searchsorted(own, [locus.rows[positions[locus.rows] > 0][0], locus.rows[-1]])
    for beyond, gaps in (
        (own[:low][::-1], places[low] - places[:low][::-1]),
        (own[high + 1 :], places[high + 1 :] - places[high]),
    ):
        kept = tried = 0
        while tried < len(beyond):
            stop = max(int(np.searchsorted(gaps, gaps[tried] + distance)), tried + TRIED)
            some, tried = evenly(np.arange(tried, min(stop, len(beyond))), TRIED), stop
            linked = (directions(beyond[some]) @ lead) ** 2 >= _least_r2(len(lead))
            if not linked.any():
                break
            kept = int(some[linked][-1]) + 1
        locus.rows = np.union1d(locus.rows, beyond[:kept])


def _least_r2(samples: int) -> float:
    return max(SAME_LOCUS_R2, BEYOND_CHANCE / samples)


def merge_linked(
    loci: list[Locus], chromosomes: Integers, directions: Directions, most: int
) -> list[Locus]:
    """Join each locus to a stronger one of its chromosome if their best hits are in LD.

    Only the `most` strongest loci take others in.
    """
    merged: list[Locus] = []
    strongest: dict[int, list[tuple[Locus, Floats]]] = {}
    for locus in loci:
        earlier = strongest.setdefault(int(chromosomes[locus.best]), [])
        if not earlier and len(merged) >= most:
            merged.append(locus)
            continue
        (own,) = directions([locus.best])
        r2 = np.array([(other @ own) ** 2 for _, other in earlier])
        if r2.max(initial=0) >= _least_r2(len(own)):
            host = earlier[r2.argmax()][0]
            host.take_peaks(locus, Joined.LINKED)
            host.rows = np.union1d(host.rows, locus.rows)
            continue
        if len(merged) < most:
            earlier.append((locus, own))
        merged.append(locus)
    return merged


def merge_overlapping(loci: list[Locus], placed: Flags) -> list[Locus]:
    """Join the loci that LD has interleaved, and give each the SNPs in its gaps if they are few.

    The loci come and go strongest first. `placed` flags the SNPs that have a position.
    """
    spans = [locus.rows[placed[locus.rows]] for locus in loci]
    groups = [[at] for at, span in enumerate(spans) if not len(span)]
    end = -1
    for start, at in sorted((span[0], at) for at, span in enumerate(spans) if len(span)):
        if start > end:
            groups.append([])
        groups[-1].append(at)
        end = max(end, spans[at][-1])
    merged = []
    for group in sorted(groups, key=min):
        span = np.concatenate([spans[at] for at in group])
        rows = [loci[at].rows for at in group]
        if len(span) and np.ptp(span) < MOST_FILLED:
            rows.append(np.arange(span.min(), span.max()))
        host = Locus([*loci[min(group)].peaks], np.unique(np.concatenate(rows)))
        for at in sorted(group)[1:]:
            host.take_peaks(loci[at], Joined.OVERLAPPING)
        merged.append(host)
    return merged

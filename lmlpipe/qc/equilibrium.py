"""How far genotypes are from Hardy-Weinberg proportions, and how far a study's usually are."""

from __future__ import annotations

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from lmlpipe.stats.arrays import Counts, Floats

# Rarer SNPs have too few homozygotes to show what is usual.
INFORMATIVE_FREQUENCY = 0.05
SPREAD_QUANTILE = 0.9
# A quantile of the probes counts only as far as they prove it: less this many standard errors.
PROOF = 1.5


class Usual(NamedTuple):
    """What families, inbreeding, ancestry and crossing do to the SNPs of a set of samples.

    `deficit` and `excess` are the spreads of `deficit_z` on its two sides, where chance gives 1.
    """

    inbreeding: float = 0.0
    deficit: float = 1.0
    excess: float = 1.0

    @staticmethod
    def of(probes: Counts, least_excess_rank: int = 0) -> Usual:
        """From (k, strata, 3) counts. The fewer the probes, the nearer it is to equilibrium."""
        observed, expected = _cells(probes)
        least = 2 * INFORMATIVE_FREQUENCY * (1 - INFORMATIVE_FREQUENCY)
        informative = expected[:, 1] > least * observed.sum(axis=1)
        probes, shortfalls = probes[informative], _shortfalls(probes[informative])
        inbreeding = _proven(shortfalls, 0.5)
        by_chance = NormalDist().inv_cdf(SPREAD_QUANTILE)
        deficit = _proven(deficit_z(probes, inbreeding), SPREAD_QUANTILE) / by_chance
        excess = _proven(-deficit_z(probes), SPREAD_QUANTILE, least_excess_rank) / by_chance
        # A cross's excess is the square of the difference between the parents' frequencies, so
        # its tail is that of a square.
        return Usual(inbreeding, max(deficit, 1.0), max(excess, 1.0) ** 2)

    def at_least(self, other: Usual) -> Usual:
        return Usual(*map(max, self, other))

    def departures(self, counts: Counts) -> Floats:
        """(2, k) z for too few heterozygotes and for too many, beyond what is usual."""
        too_few = deficit_z(counts, self.inbreeding) / self.deficit
        return np.array([too_few, -deficit_z(counts) / self.excess])


def deficit_z(counts: Counts, inbreeding: float = 0.0) -> Floats:
    """(k,) the root deviance of (k, strata, 3) counts, positive for too few heterozygotes."""
    observed, expected = _cells(counts)
    expected += inbreeding * expected[:, 1:2] * [0.5, -1, 0.5]
    logs = np.log(np.maximum(observed, 1) / np.maximum(expected, 1e-9))
    deviance = np.maximum(2 * (observed * logs).sum(axis=1), 0)
    return np.asarray(np.sign(expected[:, 1] - observed[:, 1]) * np.sqrt(deviance))


def _shortfalls(counts: Counts) -> Floats:
    observed, expected = _cells(counts)
    return 1 - observed[:, 1] / expected[:, 1]


def _proven(values: Floats, quantile: float, least_rank: int = 0) -> float:
    """A lower confidence bound of the quantile, and at least 0."""
    error = math.sqrt(len(values) * quantile * (1 - quantile))
    rank = min(max(int(len(values) * quantile - PROOF * error), least_rank), len(values))
    return max(float(np.sort(values)[rank - 1]), 0.0) if rank else 0.0


def _cells(counts: Counts) -> tuple[Floats, Floats]:
    """(k, 3) the rarer homozygotes, heterozygotes and commoner ones of all strata, and expected."""
    rarer, commoner = counts[..., ::2].min(axis=2), counts[..., ::2].max(axis=2)
    hets = counts[..., 1].astype(np.float64)
    few, many = 2 * rarer + hets, 2 * commoner + hets
    pairs = np.stack([few * (few - 1) / 2, few * many, many * (many - 1) / 2], axis=2)
    expected = pairs / np.maximum(few + many - 1, 1)[..., None]
    return np.stack([rarer, hets, commoner], axis=2).sum(axis=1), expected.sum(axis=1)

"""Which pairs a search covers, how they are shared out, and what a finding must reach."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from lmlpipe.compute.parallel import shard_chunks
from lmlpipe.errors import InputError
from lmlpipe.stats.arrays import Floats, Integers

ALPHA = 0.05
# Of a pair's share of ALPHA, half goes to the test of all four edges and an eighth to each edge.
WHOLE_SHARE, EDGE_SHARE = 1 / 2, 1 / 8
MOST_SNPS, MOST_SURVIVORS, MOST_LEADS = 2_000_000, 1_000_000, 100
SURVIVOR = np.dtype([("a", np.int64), ("b", np.int64), ("strength", np.float64)])
# What a pair costs with AVX2, for itself and for each sample; `auto` searches all that are cheap.
SECONDS_A_PAIR, SECONDS_A_SAMPLE, CHEAP_SECONDS = 4e-9, 1e-11, 10
# A screen that multiplies numbers in place of bits takes this many times the time and memory.
DENSE = 16
UNITS = (3600, "h"), (60, "min"), (1, "s")
# A block of SNPs stays in memory, at three bits a call, while the later SNPs stream past it.
CALLS_A_BLOCK, MOST_SNPS_A_BLOCK, SNPS_A_TILE = 5e8, 16_384, 512


class TooManySurvivorsError(InputError):
    pass


class Tile(NamedTuple):
    """Places in `Plan.order`."""

    first: slice
    second: slice


@dataclass(frozen=True)
class Plan:
    """The first `leading` rows of `order` are paired with all later ones, less `skipped` pairs."""

    order: Integers
    leading: int
    samples: int
    dense: bool = False
    skipped: int = 0

    @property
    def pairs(self) -> int:
        return self.leading * (2 * len(self.order) - self.leading - 1) // 2 - self.skipped

    @property
    def is_exhaustive(self) -> bool:
        return self.leading == len(self.order)

    @property
    def seconds(self) -> float:
        """An estimate of the screen's CPU time."""
        return self.pairs * (SECONDS_A_PAIR + SECONDS_A_SAMPLE * self._load)

    @property
    def cost(self) -> str:
        size, unit = next((it for it in UNITS if self.seconds >= 2 * it[0]), UNITS[-1])
        return f"{self.pairs:,} pairs (about {math.ceil(self.seconds / size)} CPU {unit})"

    @property
    def _load(self) -> int:
        return self.samples * (DENSE if self.dense else 1)

    def statistics(self) -> tuple[float, float]:
        """The chi-squared that makes a finding: of one edge, and of all four."""
        level = ALPHA / max(self.pairs, 1)
        whole = least = -2 * math.log(level * WHOLE_SHARE)
        for _ in range(20):
            whole = least + 2 * math.log1p(whole / 2)
        return NormalDist().inv_cdf(level * EDGE_SHARE / 2) ** 2, whole

    def tiles(self, shard: int = 0, shards: int = 1) -> list[Tile]:
        """One shard's. Their borders do not depend on the number of shards."""
        size = SNPS_A_TILE * max(1, int(CALLS_A_BLOCK / self._load) // SNPS_A_TILE)
        tiles = [
            Tile(first, second)
            for first in shard_chunks(self.leading, min(size, MOST_SNPS_A_BLOCK))
            for second in shard_chunks(len(self.order), SNPS_A_TILE)[first.start // SNPS_A_TILE :]
        ]
        work = np.array([min(one.stop, other.stop) - one.start for one, other in tiles], np.int64)
        owners = (np.cumsum(work) - work) * shards // max(work.sum(), 1)
        return [tiles[at] for at in np.flatnonzero(owners == shard)]

    def probes(self, count: int) -> Integers:
        """(count, 2) rows of pairs that stand for all."""
        random = np.random.default_rng(0)
        places = random.integers([self.leading, len(self.order)], size=(count, 2))
        return self.order[places]


def pair_neg_log10_p(whole: float | Floats, edges: Floats) -> Floats:
    """From the -log10 p of all four edges and (..., 4) of each, allowing for the five tests."""
    best = np.fmax.reduce(edges + math.log10(EDGE_SHARE), axis=-1, initial=0)
    return np.asarray(np.fmax(whole + math.log10(WHOLE_SHARE), best))


def plan_search(pairs: str, snps: int, samples: int, leads: Integers, dense: bool = False) -> Plan:
    """For the setting `interactions.pairs`. `leads` are rows of the `snps` that were tested."""
    everything = Plan(np.arange(snps), snps, samples, dense)
    if pairs == "all":
        refuse_too_many(snps)
    if pairs == "all" or (pairs == "auto" and everything.seconds <= CHEAP_SECONDS):
        return everything
    leads = np.sort(leads[: 0 if pairs == "none" else len(leads)])
    return Plan(np.r_[leads, np.delete(everything.order, leads)], len(leads), samples, dense)


def refuse_too_many(snps: int) -> None:
    if snps > MOST_SNPS:
        raise InputError(
            f"interactions.pairs: all pairs are searched among at most {MOST_SNPS:,} SNPs, and "
            f"there are {snps:,}. Keep a pruned set with qc.keep_snps, or use `signals`."
        )


def too_many_survivors(limit: int) -> TooManySurvivorsError:
    return TooManySurvivorsError(
        f"Over {limit:,} pairs of SNPs seem to interact, which true interactions do not give. The "
        "usual causes are relatives, ancestry or batches that the model does not allow for, a "
        "skewed trait that is not transformed, and one that a few genes all but determine. Mend "
        "that, or set interactions.pairs: none; interactions.tsv has the pairs of signals."
    )

"""Which pairs a search covers, how they are shared out, and what a finding must reach."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from lmlpipe.compute.parallel import shard_chunks
from lmlpipe.errors import InputError
from lmlpipe.stats.arrays import Integers

ALPHA = 0.05
# Of a pair's share of ALPHA, half goes to the test of all four edges and an eighth to each edge.
WHOLE_SHARE, EDGE_SHARE = 1 / 2, 1 / 8
MOST_SURVIVORS = 1_000_000
# A block of SNPs stays in memory, at three bits a call, while the later SNPs stream past it.
CALLS_A_BLOCK, MOST_SNPS_A_BLOCK, SNPS_A_TILE = 5e8, 16_384, 512


class Tile(NamedTuple):
    """Places in `Plan.order`."""

    first: slice
    second: slice


@dataclass(frozen=True)
class Plan:
    """Each of the first `leading` rows of `order` is paired with every later one."""

    order: Integers
    leading: int
    samples: int

    @property
    def pairs(self) -> int:
        return self.leading * (2 * len(self.order) - self.leading - 1) // 2

    def statistics(self) -> tuple[float, float]:
        """The chi-squared that makes a finding: of one edge, and of all four."""
        level = ALPHA / max(self.pairs, 1)
        whole = least = -2 * math.log(level * WHOLE_SHARE)
        for _ in range(20):
            whole = least + 2 * math.log1p(whole / 2)
        return NormalDist().inv_cdf(level * EDGE_SHARE / 2) ** 2, whole

    def tiles(self, shard: int = 0, shards: int = 1) -> list[Tile]:
        """One shard's. Their borders do not depend on the number of shards."""
        size = SNPS_A_TILE * max(1, int(CALLS_A_BLOCK / self.samples) // SNPS_A_TILE)
        tiles = [
            Tile(first, second)
            for first in shard_chunks(self.leading, min(size, MOST_SNPS_A_BLOCK))
            for second in shard_chunks(len(self.order), SNPS_A_TILE)[first.start // SNPS_A_TILE :]
        ]
        work = np.array([min(first.stop, second.stop) - first.start for first, second in tiles])
        owners = (np.cumsum(work) - work) * shards // max(work.sum(), 1)
        return [tiles[at] for at in np.flatnonzero(owners == shard)]

    def probes(self, count: int) -> Integers:
        """(count, 2) rows of pairs that stand for all."""
        random = np.random.default_rng(0)
        places = random.integers([self.leading, len(self.order)], size=(count, 2))
        return self.order[places]


def too_many_survivors() -> InputError:
    return InputError("too many")

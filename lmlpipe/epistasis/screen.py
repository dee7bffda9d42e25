"""Pass over pairs of SNPs with a null model's residuals, and keep those that may interact."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from lmlpipe.association.calls import Calls
from lmlpipe.compute.parallel import shard_chunks
from lmlpipe.epistasis import kernels
from lmlpipe.epistasis.kernels import LANES, Bits, Rule
from lmlpipe.epistasis.layout import lay_out
from lmlpipe.epistasis.plan import MOST_SURVIVORS, SNPS_A_TILE, SURVIVOR, Plan, Tile
from lmlpipe.epistasis.tiling import screen_tiles
from lmlpipe.stats.arrays import Floats, Integers, Records, Singles

# The shares of a finding's statistic that a pair must reach in the bound, and then in its score.
# The rest allows for the rounding, and for what covariates and relatives do to one pair's variance.
BOUND_SHARE, SCORE_SHARE = 0.6, 0.7
PROBES, PAIRS_AT_ONCE = 500, 512
FEWEST_PASSING, FLOOD = 10, 20 * MOST_SURVIVORS
# Dense markers at two interacting loci pass by the million. A tile with so many keeps only the best
# of each square of so many SNPs by so many.
CROWDED, SQUARE = 10_000, 32


class _Block(NamedTuple):
    planes: Bits
    margins: Singles


class Screen:
    """The `plan`'s rows are those of `calls`.

    `weights` need only be in proportion to the variances of the `residuals`. If events are
    `counted`, each weight is about a sample's expected number, and a cell's likelihood Poisson's.
    """

    def __init__(
        self, calls: Calls, plan: Plan, residuals: Floats, weights: Floats, counted: bool = False
    ) -> None:
        self._calls, self._plan, genotypes = calls, plan, calls.genotypes
        used = weights > 0
        # In a small risk set the variance is less than the expected events, which bound a count.
        weights = np.maximum(weights, -residuals * (used & counted))
        unit = float(np.sqrt(np.mean(weights[used] if counted else residuals[used] ** 2))) or 1.0
        weights, residuals = weights / weights[used].mean(), used * residuals / unit
        self._layout = layout = lay_out(residuals, weights)
        self._columns = np.where(layout.samples >= 0, genotypes.columns[layout.samples], -1)
        self._totals = layout.exact.sum(axis=0).astype(np.float32)
        skew = float(np.mean(residuals[used] ** 3))
        kurtosis = float(np.mean(residuals[used] ** 4 - 3 * weights[used] ** 2))
        shape = (1 / unit, 0.0) if counted else (skew, max((kurtosis - skew**2) / 2, -1.0))
        self._rule = Rule(*shape, 1.0, 1.0, 1.0)
        # A mixed model's residuals vary less along genotypes than they do at random.
        _, statistics, df = self._scores(plan.probes(PROBES)).sum(axis=0)
        scale = min(max(statistics / max(df, 1), 0.1), 1.0)
        edge, whole = scale * np.array(plan.statistics())
        self._rule = self._rule._replace(
            bound=BOUND_SHARE * edge, edge=SCORE_SHARE * edge, whole=SCORE_SHARE * whole
        )

    def run(self, shard: int = 0, shards: int = 1, threads: int = 1) -> Records:
        """The `SURVIVOR`s of one shard, by their rows in map order; not all, if far too many."""
        return screen_tiles(
            self._plan,
            self._plan.tiles(shard, shards),
            self._block,
            self._screen,
            shard=shard,
            threads=threads,
            is_flooded=lambda: self.is_flooded,
        )

    @cached_property
    def is_flooded(self) -> bool:
        """Whether random pairs show that far too many will pass."""
        passing = np.count_nonzero(self.strengths(self._plan.probes(PROBES)) >= 1)
        return bool(passing >= FEWEST_PASSING and passing / PROBES * self._plan.pairs > FLOOD)

    def strengths(self, pairs: Integers) -> Floats:
        """(k,) for (k, 2) rows. A pair passes from 1."""
        return self._scores(pairs)[:, 0]

    def _scores(self, pairs: Integers) -> Floats:
        scores = np.empty((len(pairs), 3))
        for chunk in shard_chunks(len(pairs), PAIRS_AT_ONCE):
            rows, places = np.unique(pairs[chunk], return_inverse=True)
            kernels.score_pairs(self._planes(rows), places, self._layout, self._rule, scores[chunk])
        return scores

    def _screen(self, work: tuple[Tile, _Block]) -> Records:
        tile, first = work
        rows = self._plan.order[tile.first], self._plan.order[tile.second]
        second, found = self._block(rows[1]), np.empty((len(rows[0]) * len(rows[1]), 3))
        count = kernels.screen_tile(
            (first.planes, second.planes),
            (first.margins, second.margins),
            (len(rows[0]), len(rows[1])),
            tile.second.start - tile.first.start,
            self._layout,
            self._totals,
            self._rule,
            found,
        )
        found = found[:count]
        if count > CROWDED:
            found = found[np.argsort(-found[:, 2], kind="stable")]
            squares = (found[:, :2] // SQUARE) @ [len(rows[1]), 1]
            found = found[np.unique(squares, return_index=True)[1]]
        a, b = (own[found[:, side].astype(np.int64)] for side, own in enumerate(rows))
        survivors = np.empty(len(found), SURVIVOR)
        survivors["a"], survivors["b"] = np.minimum(a, b), np.maximum(a, b)
        survivors["strength"] = found[:, 2]
        return survivors

    def _block(self, rows: Integers) -> _Block:
        planes, layout = self._planes(rows), self._layout
        margins = np.empty((len(planes), 6, LANES), np.float32)
        kernels.fill_margins(
            planes, layout.borders, layout.rounded, self._totals, self._rule.skew, margins
        )
        return _Block(planes, margins)

    def _planes(self, rows: Integers) -> Bits:
        shape = (-(-len(rows) // LANES), 3, len(self._columns) // kernels.BITS, LANES)
        # A vector that straddles two cache lines takes twice as long to load.
        room = np.empty(int(np.prod(shape)) + LANES, np.uint32)
        planes = room[-room.ctypes.data // 4 % LANES :][: len(room) - LANES].reshape(shape)
        for chunk in shard_chunks(len(rows), SNPS_A_TILE):
            own = self._calls.take(rows[chunk])
            packed, wild_first = own.packed().view(np.uint32), own.snps["wild_is_allele1"].copy()
            kernels.fill_planes(packed, wild_first, self._columns, planes[chunk.start // LANES :])
        return planes

"""Run a screen over the tiles of one shard."""

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import TypeVar

import numpy as np

from lmlpipe.compute.parallel import threaded_map
from lmlpipe.compute.progress import progress
from lmlpipe.epistasis.plan import MOST_SURVIVORS, SURVIVOR, Plan, Tile
from lmlpipe.stats.arrays import Integers, Records

Block = TypeVar("Block")


def screen_tiles(
    plan: Plan,
    tiles: list[Tile],
    block_of: Callable[[Integers], Block],
    screen: Callable[[tuple[Tile, Block]], Records],
    *,
    shard: int,
    threads: int,
    is_flooded: Callable[[], bool] = lambda: False,
) -> Records:
    """The `SURVIVOR`s; not all, if far too many. Tiles with the same first SNPs share a block."""

    def with_blocks() -> Iterator[tuple[Tile, Block]]:
        for first, own in groupby(tiles, lambda tile: tile.first):
            block = block_of(plan.order[first])
            yield from ((tile, block) for tile in own)

    done = threaded_map(screen, with_blocks(), threads)
    found, count = [np.zeros(0, SURVIVOR)], 0
    for survivors in progress(done, f"{plan.cost} {shard}", len(tiles)):
        found.append(survivors)
        count += len(survivors)
        if count > MOST_SURVIVORS or is_flooded():
            break
    return np.concatenate(found)

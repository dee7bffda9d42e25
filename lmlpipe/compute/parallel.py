"""Run chunks of work on threads, in order and in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def threaded_map(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Like `map`, with at most `threads` items under way at once."""
    if threads <= 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def shard_chunks(count: int, chunk_size: int, shard: int = 0, shards: int = 1) -> list[slice]:
    """One shard's consecutive chunks of `range(count)`; a shard may get none.

    Chunk borders do not depend on the number of shards, so neither does any rounding error.
    """
    starts = range(0, count, chunk_size)
    mine = starts[len(starts) * shard // shards : len(starts) * (shard + 1) // shards]
    return [slice(start, min(start + chunk_size, count)) for start in mine]

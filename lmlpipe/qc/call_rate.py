"""Find the samples with too few calls, reading no more of the genotypes than it takes."""

import math
from collections.abc import Sequence
from io import BufferedReader
from pathlib import Path

import numpy as np

from lmlpipe.compute.parallel import shard_chunks, threaded_map
from lmlpipe.compute.progress import progress
from lmlpipe.genotypes.packing import read_records, row_bytes
from lmlpipe.genotypes.store import Part
from lmlpipe.stats.arrays import Flags, Integers

# Sums of 3 rows fit in a two-bit field and 5 of those in four bits; 8 rows make whole words.
ROW_MULTIPLE = 3 * 5 * 8
CACHED_BYTES = 1_000_000
BYTES_IN_A_TASK = 2**24
LOW_BITS, LOW_PAIRS = np.uint64(0x5555555555555555), np.uint64(0x3333333333333333)


def low_call_rate(
    parts: Sequence[Part],
    records: Sequence[Integers],
    columns: Sequence[Integers],
    min_rate: float,
    threads: int = 1,
) -> Flags:
    """(n,) which samples have less than `min_rate` of the records called.

    `records` and `columns` give, for each part, the records that count and the (n,) positions of
    the samples. The answer is exact, but reading stops once no sample's verdict can change.
    """
    total = sum(map(len, records))
    # The slack keeps a rate of exactly min_rate from failing by a rounding error.
    needed = math.ceil(min_rate * total - 1e-6)
    tasks = [
        (index, records[index][chunk])
        for index, part in enumerate(parts)
        for chunk in shard_chunks(len(records[index]), BYTES_IN_A_TASK // row_bytes(part.samples))
    ]

    def count_calls(task: tuple[int, Integers]) -> tuple[int, Integers]:
        index, chosen = task
        with Path(parts[index].bed).open("rb") as bed:
            missing = count_missing(bed, parts[index].samples, chosen)
        return len(chosen), len(chosen) - missing[columns[index]]

    called, unread = np.zeros(len(columns[0]), dtype=np.int64), total
    results = threaded_map(count_calls, tasks if needed else [], threads)
    for read, calls in progress(results, "Sample call rates", len(tasks)):
        called += calls
        unread -= read
        if ((called >= needed) | (called + unread < needed)).all():
            break
    return called < needed


def count_missing(bed: BufferedReader, samples: int, records: Integers) -> Integers:
    """(samples,) how many of these records of a .bed are missing in each sample."""
    width = row_bytes(samples)
    height = ROW_MULTIPLE * min(max(1, CACHED_BYTES // (ROW_MULTIPLE * width)), 64)
    rows = np.empty((height, width), dtype=np.uint8)
    words = rows.reshape(3, -1).view(np.uint64)
    missing = np.empty_like(words)
    totals = np.zeros((4, width), dtype=np.int64)
    chunks = shard_chunks(len(records), height)
    # A byte holds 17 sums of 15.
    for group in shard_chunks(len(chunks), 17):
        fields = np.zeros((2, 2, height // 15 * width), dtype=np.uint8)
        for chunk in chunks[group]:
            count = chunk.stop - chunk.start
            read_records(bed, records[chunk], rows[:count])
            rows[count:] = 0
            np.right_shift(words, 1, out=missing)
            missing ^= words
            missing &= words
            missing &= LOW_BITS
            threes = missing[0] + missing[1] + missing[2]
            for odd, pairs in enumerate((threes, threes >> 2)):
                fifteens = (pairs & LOW_PAIRS).reshape(5, -1).sum(axis=0).view(np.uint8)
                fields[0, odd] += fifteens & 15
                fields[1, odd] += fifteens >> 4
        totals += fields.reshape(4, -1, width).sum(axis=1, dtype=np.int64)
    return totals.T.reshape(-1)[:samples]

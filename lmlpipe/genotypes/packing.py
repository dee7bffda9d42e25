"""Genotypes at two bits each, in the layout of PLINK's .bed."""

from io import BufferedReader
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from lmlpipe.stats.arrays import Flags, Integers

BED_MAGIC = b"\x6c\x1b\x01"
BED_HEADER_BYTES = len(BED_MAGIC)
# PLINK's two-bit codes; the first sample of a byte is in its lowest bits.
HOM_ALLELE1, MISSING_CALL, HET, HOM_ALLELE2 = range(4)
# For each code, the one that it stands for where a heterozygote is a male's one copy of allele1.
DOUBLED = (HOM_ALLELE1, MISSING_CALL, HOM_ALLELE1, HOM_ALLELE2)
CALLS_IN_A_BLOCK = 2**18
# Records that lie this close are quicker to read with all those between them.
MOST_SPREAD = 6


def block_length(samples: int) -> int:
    """How many records to convert at once, so that the work stays in the processor's cache."""
    return max(1, min(CALLS_IN_A_BLOCK // samples, 4096))


def row_bytes(samples: int) -> int:
    return -(-samples // 4)


def unpack(packed: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """(k, bytes) packed rows to (k, 4 * bytes) two-bit codes."""
    codes = (np.arange(256, dtype=np.uint8)[:, None] >> np.arange(0, 8, 2, dtype=np.uint8)) & 3
    return np.take(codes.view(np.uint32)[:, 0], packed).view(np.uint8)


def pack(codes: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """(k, n) two-bit codes to (k, ceil(n / 4)) packed rows, padded with zero bits."""
    if spare := -codes.shape[1] % 4:
        codes = np.concatenate([codes, np.zeros((len(codes), spare), np.uint8)], axis=1)
    # The product gathers the low two bits of each of four bytes in the top byte.
    fours = np.ascontiguousarray(codes, np.uint8).view("<u4") * np.uint32(0x01041040)
    fours >>= np.uint32(24)
    return fours.astype(np.uint8)


def code_counts(calls: NDArray[np.uint8]) -> Integers:
    """(k, 4) how many of each row's samples have each two-bit code."""
    return np.stack([np.count_nonzero(calls == code, axis=1) for code in range(4)], axis=1)


def calls_of_copies(copies: NDArray[np.uint8], missing: Flags) -> NDArray[np.uint8]:
    """Two-bit codes from the number of copies of allele1."""
    calls = np.uint8(HOM_ALLELE2) - copies - (copies == 2)
    return calls * ~missing + missing


def read_records(bed: BufferedReader, records: Integers, rows: NDArray[np.uint8]) -> None:
    """Fill the (k, bytes) `rows` with these (k,) records of a .bed."""
    width = rows.shape[1]
    first, last = (records.min(), records.max()) if len(records) else (0, 0)
    if len(records) <= last - first < MOST_SPREAD * len(records):
        stretch = np.empty((last + 1 - first, width), dtype=np.uint8)
        read_records(bed, np.arange(first, last + 1), stretch)
        np.take(stretch, records - first, axis=0, out=rows, mode="clip")
        return
    jumps = (records[1:] - records[:-1] != 1).nonzero()[0] + 1
    # Plain reads, not a memory map, whose pages would count towards the job's memory.
    for start, stop in pairwise([0, *jumps.tolist(), len(records)]):
        bed.seek(BED_HEADER_BYTES + int(records[start]) * width)
        if bed.readinto(rows[start:stop].data) != (stop - start) * width:
            raise OSError(f"{bed.name} has become shorter since it was checked")

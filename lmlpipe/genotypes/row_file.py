"""A compressed file that holds a row of bytes for some or all of a genotype file's records."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lmlpipe.genotypes.packing import BED_MAGIC
from lmlpipe.stats.arrays import Integers

# Rows are compressed in chunks of about this size, so that one is quick to reach.
BYTES_A_CHUNK = 2**15
BYTES_A_WRITE = 2**18
CHUNK = np.dtype([("first_record", "<i8"), ("rows", "<i8"), ("offset", "<i8"), ("size", "<i8")])


class RowWriter:
    """Add rows in the order of their records, then close. With no rows there is no file.

    A chunk holds its records' numbers and then their rows. The file ends with a table of the
    chunks, and their count.
    """

    def __init__(self, path: Path, codec: str = "zstd") -> None:
        self._path, self._codec = path.with_suffix(f".{codec}"), pa.Codec(codec)
        self._chunks = bytearray()
        self._end = 0
        self._file: BinaryIO | None = None

    def add(self, records: Integers, rows: NDArray[np.uint8]) -> None:
        if not len(records):
            return
        step = max(1, BYTES_A_CHUNK // rows.shape[1])
        self._file = self._file or self._path.open("wb", buffering=BYTES_A_WRITE)
        records = records.astype("<i8")
        for start in range(0, len(records), step):
            own = records[start : start + step]
            content = b"".join([own.data, np.ascontiguousarray(rows[start : start + step]).data])
            size = self._file.write(self._codec.compress(content))
            self._chunks += struct.pack("<4q", own[0], len(own), self._end, size)
            self._end += size

    def close(self) -> None:
        if self._file:
            count = len(self._chunks) // CHUNK.itemsize
            with self._file as file:
                file.write(self._chunks + count.to_bytes(8, "little"))


class BedWriter:
    """As `RowWriter`, for a row of every record. With no compression it is far quicker to read."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("wb")
        self._file.write(BED_MAGIC)

    def add(self, _records: Integers, rows: NDArray[np.uint8]) -> None:
        self._file.write(rows.data)

    def close(self) -> None:
        self._file.close()


@dataclass(frozen=True, eq=False)
class RowFile:
    """What a `RowWriter` wrote, in rows of `width` bytes."""

    stem: Path
    width: int
    codec: str = "zstd"

    @property
    def _path(self) -> Path:
        return self.stem.with_suffix(f".{self.codec}")

    @cached_property
    def _chunks(self) -> NDArray[np.void]:
        if not self._path.exists():
            return np.zeros(0, CHUNK)
        with self._path.open("rb") as file:
            file.seek(-8, 2)
            size = int.from_bytes(file.read(), "little") * CHUNK.itemsize
            file.seek(-8 - size, 2)
            return np.frombuffer(file.read(size), CHUNK)

    @cached_property
    def _first_records(self) -> Integers:
        return np.ascontiguousarray(self._chunks["first_record"])

    def read(self, records: Integers) -> NDArray[np.uint8]:
        """(k, width); all zero for a record that has no row."""
        rows = np.zeros((len(records), self.width), dtype=np.uint8)
        if not (len(records) and len(self._chunks)):
            return rows
        order = np.argsort(records, kind="stable")
        records, codec = records[order], pa.Codec(self.codec)
        chunks = np.maximum(self._first_records.searchsorted(records, "right") - 1, 0)
        borders = (chunks[1:] != chunks[:-1]).nonzero()[0] + 1
        with self._path.open("rb", buffering=0) as file:
            for start, stop in pairwise([0, *borders.tolist(), len(records)]):
                _, count, offset, size = self._chunks[chunks[start]].item()
                file.seek(offset)
                content = codec.decompress(file.read(size), count * (8 + self.width))
                held = np.frombuffer(content, "<i8", count)
                stored = np.frombuffer(content, np.uint8, offset=8 * count).reshape(count, -1)
                at = held.searchsorted(records[start:stop], "right") - 1
                found = held[at] == records[start:stop]
                rows[order[start:stop][found]] = stored[at[found]]
        return rows

"""One genotype file's records, wherever they are kept: calls, probabilities and phases."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmlpipe.compute.parallel import shard_chunks
from lmlpipe.genotypes.dosages import (
    INDEX,
    DosageSource,
    Form,
    Index,
    Singles,
    StoredDosages,
    dosage_block_length,
)
from lmlpipe.genotypes.packing import (
    MISSING_CALL,
    block_length,
    code_counts,
    pack,
    read_records,
    row_bytes,
    unpack,
)
from lmlpipe.genotypes.row_file import RowFile
from lmlpipe.stats.arrays import Flags, Integers

# Calls are read again and again, so their codec is the faster one.
CALLS_CODEC = "lz4_raw"


class Correction(NamedTuple):
    """Of what ingest could not know, at these sorted records and these of the file's samples.

    `codes` gives what each two-bit code stands for. With none, haploid calls are missing.
    """

    codes: tuple[int, ...]
    records: Integers
    samples: Flags


@dataclass(frozen=True, eq=False)
class FileRows:
    """Rows by record number.

    Attributes:
        source: the calls: a user's `.bed`, our own copy, or (records, bytes) in memory.
        index: each record's `INDEX` entry in `dosages`, or the file that holds them.
        haploid: a bit for each call that has one allele, and is stored as its homozygote.
        origins: where each sample of the first file is in this one, if the orders differ.
        owner: a temporary folder that must last as long as its files are in use.
    """

    source: Path | RowFile | NDArray[np.uint8]
    samples: int
    dosages: DosageSource | None = None
    index: Path | Index | None = None
    haploid: RowFile | None = None
    corrections: tuple[Correction, ...] = ()
    origins: Integers | None = None
    owner: object = None

    @staticmethod
    def of_store(folder: Path, kind: str, path: Path, samples: int) -> FileRows:
        """`path` is the user's file, of the format `kind`."""
        if kind == "bed":
            return FileRows(path, samples)
        dosages: DosageSource = StoredDosages.in_store(folder, samples)
        if kind == "bgen":
            from lmlpipe.genotypes.formats.bgen_blocks import BgenDosages

            dosages = BgenDosages(path)
        elif kind == "pgen":
            from lmlpipe.genotypes.formats.pgen_dosages import PgenDosages

            dosages = PgenDosages(path, samples, folder / "index")
        plain, packed = (
            folder / "calls.bed",
            RowFile(folder / "calls", row_bytes(samples), CALLS_CODEC),
        )
        calls = plain if plain.exists() else packed
        haploid = RowFile(folder / "haploid", -(-samples // 8))
        return FileRows(calls, samples, dosages, folder / "index", haploid)

    def read(self, records: Integers) -> NDArray[np.uint8]:
        """(k, bytes) packed rows in the first file's order of samples."""
        if isinstance(self.source, Path):
            stored = np.empty((len(records), row_bytes(self.samples)), dtype=np.uint8)
            with self.source.open("rb") as bed:
                read_records(bed, records, stored)
        elif isinstance(self.source, RowFile):
            stored = self.source.read(records)
        else:
            stored = self.source[records]
        for rows, cells, codes in self._corrected(records):
            calls = unpack(stored[rows])[:, : self.samples]
            calls[cells] = np.take(codes, calls[cells]) if codes else MISSING_CALL
            stored[rows] = pack(calls)
        if self.origins is None:
            return stored
        calls = np.take(unpack(stored), self.origins, axis=1)
        calls[:, self.origins < 0] = MISSING_CALL
        return pack(calls)

    def blocks(self, records: Integers) -> list[Integers]:
        """These records, as many at a time as can be unpacked at once."""
        return [records[it] for it in shard_chunks(len(records), block_length(self.samples))]

    def calls(self, records: Integers, samples: Integers) -> NDArray[np.uint8]:
        """(k, len(samples)) two-bit codes. The sample -1 has no calls."""
        fields = self.read(records)[:, samples // 4] >> (2 * (samples % 4)).astype(np.uint8)
        return np.where(samples < 0, np.uint8(MISSING_CALL), fields & 3)

    def counts(self, records: Integers, samples: Integers) -> Integers:
        """(k, 4) how many of the samples have each two-bit code."""
        blocks = (code_counts(self.calls(own, samples)) for own in self.blocks(records))
        return np.concatenate([np.zeros((0, 4), np.int64), *blocks])

    def haploid_marks(self, records: Integers) -> Flags:
        """(k, samples) in this file's order."""
        assert self.haploid
        return np.unpackbits(self.haploid.read(records), axis=1, count=self.samples).view(bool)

    def has_dosages(self, records: Integers) -> Flags:
        if self.index is None:
            return np.zeros(len(records), dtype=bool)
        return self._index["form"][records] != Form.CALLS

    def fill_probabilities(self, records: Integers, columns: Integers, out: Singles) -> None:
        """Fill (k, 2, len(columns)), for records that have dosages."""
        from lmlpipe.genotypes.probabilities import fill_probabilities

        assert self.dosages
        own = columns if self.origins is None else self.origins[columns]
        present, index = np.maximum(own, 0).astype(np.uint32), self._index[records]
        for block in shard_chunks(len(records), dosage_block_length(self.samples)):
            fill_probabilities(self.dosages.read(index[block]), present, out[block])
        # Among dosages, the only codes are those that make one copy its homozygote.
        for rows, cells, doubled in self._corrected(records):
            for row, chosen in zip(rows, cells[:, present], strict=True):
                out[row][:, chosen] *= [[0], [1]] if doubled else np.nan
        if self.origins is not None:
            out[:, :, own < 0] = np.nan

    def phases(self, records: Integers, columns: Integers) -> NDArray[np.int8]:
        """(k, len(columns)) as `DosageSource.phases` gives them, or 0."""
        stored = self.dosages.phases(self._index[records]) if self.dosages else None
        if stored is None or not stored.size:
            return np.zeros((len(records), len(columns)), dtype=np.int8)
        return stored[:, columns if self.origins is None else self.origins[columns]]

    @cached_property
    def _index(self) -> Index:
        assert self.index is not None
        return np.fromfile(self.index, INDEX) if isinstance(self.index, Path) else self.index

    def _corrected(self, records: Integers) -> Iterator[tuple[Integers, Flags, tuple[int, ...]]]:
        """For each correction, the rows that it touches and their (rows, samples) cells."""
        for codes, own, samples in self.corrections:
            rows = np.flatnonzero(own[own.searchsorted(records, "right") - 1] == records)
            if len(rows):
                marks = True if codes else self.haploid_marks(records[rows])
                yield rows, np.broadcast_to(marks & samples, (len(rows), self.samples)), codes

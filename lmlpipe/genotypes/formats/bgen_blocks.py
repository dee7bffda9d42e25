"""The header and the blocks of probabilities of a BGEN file, which is read in place."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from functools import cached_property
from math import comb
from pathlib import Path
from typing import BinaryIO, NamedTuple

import deflate
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lmlpipe.compute.compiled import kernel
from lmlpipe.genotypes.dosages import (
    ABSENT,
    Dosages,
    Form,
    Index,
    Singles,
    against_the_rest,
    haplotype_phases,
)
from lmlpipe.genotypes.probabilities import as_probabilities

ZLIB, ZSTD = 1, 2
# In a sample's byte, beside its ploidy.
MISSING_BIT = 128


class Header(NamedTuple):
    """`ids_at` is where the sample IDs are, or 0."""

    first_variant: int
    variants: int
    samples: int
    compression: int
    layout: int
    ids_at: int

    @staticmethod
    def read(file: BinaryIO) -> Header:
        offset, length, variants, samples, magic = struct.unpack("<4I4s", file.read(20))
        file.seek(length)
        (flags,) = struct.unpack("<I", file.read(4))
        layout = flags >> 2 & 15
        if magic not in (b"bgen", bytes(4)) or layout not in (1, 2):
            raise ValueError("its header is not that of BGEN 1.1 to 1.3")
        return Header(
            offset + 4, variants, samples, flags & 3, layout, (flags >> 31) * (length + 4)
        )

    def block(self, file: BinaryIO) -> bytes:
        """The uncompressed probabilities that start at the file's position."""
        if self.layout == 1 and not self.compression:
            return file.read(6 * self.samples)
        stored = memoryview(file.read(*struct.unpack("<I", file.read(4))))
        if not self.compression:
            return bytes(stored)
        size = 6 * self.samples
        if self.layout == 2:
            (size,), stored = struct.unpack_from("<I", stored), stored[4:]
        if self.compression == ZLIB:
            return deflate.zlib_decompress(stored, size)  # type: ignore[return-value]
        return pa.decompress(stored, size, "zstd", asbytes=True)

    def decode(self, block: bytes, allele: int, out: Singles) -> tuple[Form, NDArray | None]:
        """Fill (2 * samples,) with an allele's values against the rest.

        Returns their form, and each sample's ploidy (0 if missing) unless all are diploid.
        """
        n, pairs = self.samples, out.reshape(-1, 2)
        if self.layout == 1:
            genotypes = np.frombuffer(block, "<u2", 3 * n).reshape(n, 3)
            total = genotypes.sum(axis=1, keepdims=True)
            pairs[:] = np.where(total > 0, genotypes[:, :2] / np.maximum(total, 1), ABSENT)
            return Form.PROBABILITIES, None
        samples, alleles, least, most = struct.unpack_from("<IHBB", block)
        if samples != n:
            raise ValueError(f"a variant has {samples:,} samples, and the header {n:,}")
        marks, phased, bits = np.frombuffer(block, np.uint8, n, 8), block[8 + n], block[9 + n]
        numbers, top = _numbers(memoryview(block)[10 + n :], bits), 2.0**bits - 1
        if alleles == least == most == 2:
            if len(numbers) < 2 * n:
                raise ValueError("a variant has too few probabilities")
            # A haplotype's number is for REF.
            _scale(numbers, marks, top * phased, top * (1 - 2 * phased), out)
            return Form.HAPLOTYPES if phased else Form.PROBABILITIES, None
        ploidy = (marks & 63).astype(np.int64)
        form = _decode_any(numbers / top, ploidy, phased, alleles, allele, pairs)
        pairs[marks >= MISSING_BIT], ploidy[marks >= MISSING_BIT] = ABSENT, 0
        return form, ploidy


@dataclass(frozen=True, eq=False)
class BgenDosages:
    """A record's `place` is the offset of its block."""

    path: Path

    @cached_property
    def _header(self) -> Header:
        with self.path.open("rb") as file:
            return Header.read(file)

    def read(self, index: Index) -> Dosages:
        header = self._header
        dosages = Dosages.empty(len(index), header.samples)
        with self.path.open("rb") as file:
            for row, (place, allele, _) in enumerate(index.tolist()):
                file.seek(place)
                dosages.forms[row], _ = header.decode(
                    header.block(file), allele, dosages.values[row]
                )
        return dosages

    def phases(self, index: Index) -> NDArray[np.int8]:
        forms, values = self.read(index)
        return haplotype_phases(values) * (forms == Form.HAPLOTYPES)[:, None]


@kernel
def _scale(
    numbers: NDArray[np.unsignedinteger],
    marks: NDArray[np.uint8],
    origin: float,
    unit: float,
    out: Singles,
) -> None:
    """Fill `out` with `(numbers - origin) / unit`, and mark the missing samples."""
    any_marks = np.uint8(0)
    for at in range(len(out)):
        out[at] = (np.float32(numbers[at]) - np.float32(origin)) / np.float32(unit)
    for at in range(len(marks)):
        any_marks = np.uint8(any_marks | marks[at])
    for at in range(len(marks) if any_marks & MISSING_BIT else 0):
        if marks[at] & MISSING_BIT:
            out[2 * at] = out[2 * at + 1] = -1


def _numbers(data: memoryview, bits: int) -> NDArray[np.unsignedinteger]:
    if bits in (8, 16, 32):
        return np.frombuffer(data, f"<u{bits // 8}")
    stream = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")
    digits = stream[: len(stream) // bits * bits].reshape(-1, bits)
    return digits @ (np.uint32(1) << np.arange(bits, dtype=np.uint32))


def _decode_any(
    values: NDArray, ploidy: NDArray, phased: int, alleles: int, allele: int, pairs: Singles
) -> Form:
    """With any number of alleles, and any ploidies. Samples past diploid are missing."""

    def stored(copies: int) -> int:
        """The last probability of each set is left out."""
        return copies * (alleles - 1) if phased else comb(copies + alleles - 1, alleles - 1) - 1

    lengths = np.array([stored(copies) for copies in range(ploidy.max() + 1)])[ploidy]
    starts = np.cumsum(lengths) - lengths

    def whole_set(firsts: NDArray, count: int) -> NDArray:
        given = values[firsts[:, None] + np.arange(count)]
        return np.column_stack([given, np.maximum(1 - given.sum(axis=1), 0).round(9)])

    haploid, diploid = ploidy == 1, ploidy == 2
    pairs[:] = ABSENT
    if phased:
        a, b = (whole_set(starts[diploid] + at, alleles - 1)[:, allele] for at in (0, alleles - 1))
        pairs[diploid] = np.column_stack([a, b])
        if not haploid.any():
            return Form.HAPLOTYPES
        as_probabilities(pairs)
    else:
        genotypes = whole_set(starts[diploid], stored(2))
        pairs[diploid] = against_the_rest(genotypes, alleles, allele)[:, :2]
    pairs[haploid, 0], pairs[haploid, 1] = 1 - whole_set(starts[haploid], alleles - 1)[:, allele], 0
    return Form.PROBABILITIES

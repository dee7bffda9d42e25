"""Uncertain genotypes, in the three forms in which files hold them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from lmlpipe.genotypes.row_file import RowFile
from lmlpipe.stats.arrays import Integers, aligned

Singles = NDArray[np.float32]
ABSENT = -1
# Where a record's dosages are: `place` and `allele` mean what their source needs.
INDEX = np.dtype([("place", "<i8"), ("allele", "<u2"), ("form", "u1")])
Index = NDArray[np.void]
# Values of up to four decimals are stored exactly.
STEPS, STORED_ABSENT = 30_000, 2**16 - 1
DOSAGES_A_BLOCK = 2**18


def dosage_block_length(samples: int) -> int:
    """So many records' values fit the processor's last cache, and repay Python's overhead."""
    return max(1, min(DOSAGES_A_BLOCK // samples, 4096))


class Form(IntEnum):
    """What a record's values are."""

    # There are none: the two-bit calls say everything.
    CALLS = 0
    # For each sample, the expected copies of allele1.
    DOSAGE = 1
    # For each sample, the probability of allele1 on either haplotype.
    HAPLOTYPES = 2
    # For each sample, the probabilities of allele2's homozygote and of the heterozygote.
    PROBABILITIES = 3


class Dosages(NamedTuple):
    """(k,) forms and (k, 2 * samples) values, of which a `DOSAGE` fills only the first half.

    A sample's values are negative where it has none.
    """

    forms: NDArray[np.uint8]
    values: Singles

    @staticmethod
    def empty(records: int, samples: int, form: Form = Form.CALLS) -> Dosages:
        return Dosages(np.full(records, form, dtype=np.uint8), aligned((records, 2 * samples)))

    @staticmethod
    def of_copies(copies: NDArray[np.floating]) -> Dosages:
        """From (k, samples) dosages of allele1, which are NaN or negative if missing."""
        dosages = Dosages.empty(len(copies), copies.shape[1], Form.DOSAGE)
        dosages.values[:, : copies.shape[1]] = np.where(copies >= 0, copies, ABSENT)
        dosages.values[:, copies.shape[1] :] = 0
        return dosages

    def encoded(self) -> NDArray[np.uint8]:
        """(k, 4 * samples), for `StoredDosages`."""
        steps = np.where(self.values < 0, STORED_ABSENT, np.rint(self.values.clip(0, 2) * STEPS))
        return steps.astype("<u2").view(np.uint8)


class DosageSource(Protocol):
    def read(self, index: Index) -> Dosages:
        """The records at these entries of the file's `INDEX`."""

    def phases(self, index: Index) -> NDArray[np.int8]:
        """(k, samples) 1 or -1 where allele1 is likelier on the first or second haplotype."""


@dataclass(frozen=True, eq=False)
class StoredDosages:
    """Our own copy, of formats in which one record cannot be reached quickly."""

    rows: Callable[[Integers], NDArray[np.uint8]]
    phase_bits: RowFile | None = None

    @staticmethod
    def in_store(folder: Path, samples: int) -> StoredDosages:
        phase_bits = RowFile(folder / "phases", 2 * -(-samples // 8))
        return StoredDosages(RowFile(folder / "dosages", 4 * samples).read, phase_bits)

    def read(self, index: Index) -> Dosages:
        steps = self.rows(index["place"]).view("<u2")
        values = np.divide(steps, np.float32(STEPS), dtype=np.float32)
        values[steps == STORED_ABSENT] = ABSENT
        return Dosages(np.ascontiguousarray(index["form"]), values)

    def phases(self, index: Index) -> NDArray[np.int8]:
        if self.phase_bits is None:
            return np.zeros((len(index), 0), dtype=np.int8)
        bits = self.phase_bits.read(index["place"]).reshape(len(index), 2, -1)
        sides = np.unpackbits(bits, axis=2).view(np.int8)
        return sides[:, 0] - sides[:, 1]


def haplotype_phases(haplotypes: Singles) -> NDArray[np.int8]:
    """`DosageSource.phases` from (k, 2 * samples) values. Nearly equal haplotypes have no phase."""
    return np.rint(haplotypes[:, ::2] - haplotypes[:, 1::2]).astype(np.int8)


def against_the_rest(genotypes: NDArray[np.floating], alleles: int, allele: int) -> Singles:
    """(n, 3) probabilities of 0, 1 and 2 copies of an allele, from those of all diploid genotypes.

    These are in the order of VCF and BGEN: 0/0, 0/1, 1/1, 0/2, 1/2 and so on.
    """
    copies = [(a == allele) + (b == allele) for b in range(alleles) for a in range(b + 1)]
    return (genotypes @ np.eye(3)[copies]).astype(np.float32)

"""The dosages and phases of a pgen, which are read in place."""

from __future__ import annotations

import os
import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lmlpipe.genotypes.dosages import INDEX, Dosages, Form, Index, haplotype_phases
from lmlpipe.genotypes.formats.files import import_extra
from lmlpipe.stats.arrays import Integers

MOST_OPEN_FILES = 16


@dataclass(frozen=True, eq=False)
class PgenDosages:
    """A record's `place` is its variant's number."""

    path: Path
    samples: int
    index: Path

    def read(self, index: Index) -> Dosages:
        return _reader(self, threading.get_ident())(index)

    def phases(self, index: Index) -> NDArray[np.int8]:
        index = index.copy()
        index["form"] = Form.HAPLOTYPES
        return haplotype_phases(self.read(index).values)


class PgenReader:
    """`places` are those of all the file's records. pgenlib reads what `Records` leaves undone."""

    def __init__(self, path: Path, samples: int, places: Integers) -> None:
        from lmlpipe.genotypes.formats.pgen_records import Records

        alleles = np.bincount(places) + 1
        offsets = np.r_[0, np.cumsum(alleles)].astype(np.uintp) if alleles.max() > 2 else None
        self.library = import_extra("pgenlib", "pgen", path).PgenReader(
            os.fsencode(path), samples, len(alleles), allele_idx_offsets=offsets
        )
        self._samples, self._records = samples, Records.of(path, samples)

    def __call__(self, index: Index) -> Dosages:
        """In the forms that the index asks for."""
        forms, values = Dosages.empty(len(index), self._samples)
        forms[:], done = index["form"], np.zeros(len(index), dtype=bool)
        if self._records:
            in_two, first = forms == Form.HAPLOTYPES, index["allele"] == 1
            done = self._records.decode(index["place"], in_two, first, values)
        library = self.library
        for row in (~done).nonzero()[0].tolist():
            place, allele, form = index[row].item()
            read = library.read_phased_dosages if form == Form.HAPLOTYPES else library.read_dosages
            read(place, values[row], allele)
        return Dosages(forms, values)


@lru_cache(MOST_OPEN_FILES)
def _reader(source: PgenDosages, _thread: int) -> PgenReader:
    return PgenReader(source.path, source.samples, np.fromfile(source.index, INDEX)["place"])

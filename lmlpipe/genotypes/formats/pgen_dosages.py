"""The dosages and phases of a pgen, which are read in place."""

from __future__ import annotations

import os
import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmlpipe.genotypes.dosages import INDEX, Dosages, Form, Index, haplotype_phases
from lmlpipe.genotypes.formats.files import import_extra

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
    """`library` is pgenlib's reader of the same file, for what `Records` leaves undone."""

    def __init__(self, path: Path, library: Any) -> None:
        from lmlpipe.genotypes.formats.pgen_records import Records

        self._library, self._samples = library, library.get_raw_sample_ct()
        self._records = Records.of(path, self._samples)

    def __call__(self, index: Index) -> Dosages:
        """In the forms that the index asks for."""
        forms, values = Dosages.empty(len(index), self._samples)
        forms[:], done = index["form"], np.zeros(len(index), dtype=bool)
        if self._records and (usual := (forms != Form.HAPLOTYPES) & (index["allele"] == 1)).any():
            done = self._records.decode(index["place"], usual, values)
        library = self._library
        for row in (~done).nonzero()[0].tolist():
            place, allele, form = index[row].item()
            read = library.read_phased_dosages if form == Form.HAPLOTYPES else library.read_dosages
            read(place, values[row], allele)
        return Dosages(forms, values)


@lru_cache(MOST_OPEN_FILES)
def _reader(source: PgenDosages, _thread: int) -> PgenReader:
    pgenlib = import_extra("pgenlib", "pgen", source.path)
    alleles = np.bincount(np.fromfile(source.index, INDEX)["place"]) + 1
    offsets = np.r_[0, np.cumsum(alleles)].astype(np.uintp) if alleles.max() > 2 else None
    name = os.fsencode(source.path)
    library = pgenlib.PgenReader(name, source.samples, allele_idx_offsets=offsets)
    return PgenReader(source.path, library)

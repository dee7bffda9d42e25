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
        return read_pgen_dosages(_reader(self, threading.get_ident()), index, self.samples)

    def phases(self, index: Index) -> NDArray[np.int8]:
        index = index.copy()
        index["form"] = Form.HAPLOTYPES
        return haplotype_phases(self.read(index).values)


def read_pgen_dosages(reader: Any, index: Index, samples: int) -> Dosages:
    """In the forms that the index asks for."""
    values = np.empty((len(index), 2 * samples), dtype=np.float32)
    for row, (place, allele, form) in zip(values, index.tolist(), strict=True):
        read = reader.read_phased_dosages if form == Form.HAPLOTYPES else reader.read_dosages
        read(place, row, allele)
    return Dosages(np.ascontiguousarray(index["form"]), values)


@lru_cache(MOST_OPEN_FILES)
def _reader(source: PgenDosages, _thread: int) -> Any:
    pgenlib = import_extra("pgenlib", "pgen", source.path)
    alleles = np.bincount(np.fromfile(source.index, INDEX)["place"]) + 1
    offsets = np.r_[0, np.cumsum(alleles)].astype(np.uintp) if alleles.max() > 2 else None
    return pgenlib.PgenReader(os.fsencode(source.path), source.samples, allele_idx_offsets=offsets)

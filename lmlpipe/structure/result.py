"""What is known of a study's ancestry and relatives."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np

from lmlpipe.stats.arrays import Flags, Floats, Integers
from lmlpipe.structure.relatives import Relatives


class Coverage(StrEnum):
    """How far a study's SNPs can speak for its samples' genomes."""

    GENOME = "genome"
    # Many SNPs, on so few chromosomes that two siblings may well be identical on all of them.
    PARTIAL = "partial"
    # A map too thin to judge samples by, which is used if it shows subpopulations or families.
    SPARSE = "sparse"
    FEW_SNPS = "few SNPs"
    FEW_SAMPLES = "few samples"

    @property
    def checked(self) -> bool:
        return self in (Coverage.GENOME, Coverage.PARTIAL, Coverage.SPARSE)


@dataclass(frozen=True)
class Structure:
    """Ancestry and relatives of n samples.

    Attributes:
        pcs: (n, k) principal components, of mean 0 and variance 1 where they were fitted.
        eigenvalues: (k,) of the genetic relationship matrix of those samples.
        variance_explained: (k,) each one's share of that matrix's trace.
        ancestry_pcs: how many leading components it takes to hold all that replicates between
            the two halves of the genome.
        inbred: whether the samples are inbred lines.
        markers: (m,) the rows of common, well-called autosomal variants, spread through the map.
        pruned: (m,) those that remain after pruning for linkage disequilibrium.
    """

    coverage: Coverage
    pcs: Floats
    eigenvalues: Floats
    variance_explained: Floats
    ancestry_pcs: int
    relatives: Relatives
    inbred: bool
    markers: Integers
    pruned: Flags

    @classmethod
    def unchecked(cls, samples: int, coverage: Coverage = Coverage.FEW_SNPS) -> Structure:
        pcs, none, markers = np.zeros((samples, 0)), np.zeros(0), np.zeros(0, np.int64)
        return cls(coverage, pcs, none, none, 0, Relatives.none(), False, markers, markers > 0)

    @property
    def checked(self) -> bool:
        return self.coverage.checked

    @property
    def ancestry(self) -> Floats:
        return self.pcs[:, : self.ancestry_pcs]

    @cached_property
    def unrelated(self) -> Flags:
        return self.relatives.unrelated(len(self.pcs))

    def subset(self, samples: Flags | Integers) -> Structure:
        """For these samples only, in this order. The components are not fitted again."""
        pcs, numbers = self.pcs[samples], np.full(len(self.pcs), -1)
        numbers[samples] = np.arange(len(pcs))
        return replace(self, pcs=pcs, relatives=self.relatives.renumbered(numbers))

    def arrays(self) -> dict[str, Any]:
        """For `numpy.savez`."""
        own = {it.name: getattr(self, it.name) for it in fields(self)}
        return vars(own.pop("relatives")) | own

    @classmethod
    def from_arrays(cls, saved: Mapping[str, Any]) -> Structure:
        own = {name: it if it.ndim else it.item() for name, it in saved.items()}
        own["relatives"] = Relatives(*(own[it.name] for it in fields(Relatives)))
        own["coverage"] = Coverage(own["coverage"])
        return cls(*(own[it.name] for it in fields(cls)))

"""What quality control found in each sample, and which samples a trait must therefore leave out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import numpy as np

from lmlpipe.stats.arrays import Flags, Integers, Records
from lmlpipe.structure.result import Structure

# `identical_to` is the first sample with the same genome: for most samples, itself. `copy_of` is
# the same, unless duplicates are to be kept.
MEASURES = np.dtype(
    [
        ("call_rate", float),
        ("partly_typed", bool),
        ("inbreeding", float),
        ("inbreeding_given_ancestry", float),
        ("x_inbreeding", float),
        ("inferred_female", bool),
        ("inferred_male", bool),
        ("failure", np.uint8),
        ("identical_to", np.int64),
        ("copy_of", np.int64),
    ]
)
DUPLICATE_OF = "duplicate of "
# Each is infinite, or for a call rate 0, where there is no such limit.
LIMITS = np.dtype(
    [
        ("least_call_rate", float),
        ("call_rate", float),
        ("inbreeding_low", float),
        ("inbreeding_high", float),
        ("kinship", float),
    ]
)


class Failure(IntEnum):
    """A sample has the first that applies."""

    NONE = 0
    FEW_CALLS = 1
    CALL_RATE = 2
    TOO_HETEROZYGOUS = 3
    TOO_HOMOZYGOUS = 4
    NOT_FEMALE = 5
    NOT_MALE = 6


@dataclass(frozen=True)
class SampleChecks:
    """`measures` holds a `MEASURES` for each sample, and `limits` is one `LIMITS`."""

    structure: Structure
    measures: Records
    limits: Records

    def reasons(self) -> dict[int, str]:
        """The samples that no trait may use."""
        limits = self.limits
        texts = {
            Failure.FEW_CALLS: f"call rate below {limits['least_call_rate']:g}",
            Failure.CALL_RATE: f"call rate is an outlier, below {limits['call_rate']:.3f}",
            Failure.TOO_HETEROZYGOUS: "heterozygosity is a high outlier, as from contamination",
            Failure.TOO_HOMOZYGOUS: "heterozygosity is a low outlier",
            Failure.NOT_FEMALE: "wrong sex: recorded as female, but male on X",
            Failure.NOT_MALE: "wrong sex: recorded as male, but female on X",
        }
        failures = self.measures["failure"]
        return {at: texts[Failure(failures[at])] for at in np.flatnonzero(failures).tolist()}

    def kept_copies(self, has_trait: Flags) -> Integers:
        """(n,) the sample that stands for each one's set of duplicates.

        It is one that passed and has the trait, if any does; of those, the best called.
        """
        measures = self.measures
        order = np.lexsort((-measures["call_rate"], ~has_trait, measures["failure"] > 0))
        sets, firsts = np.unique(measures["copy_of"][order], return_index=True)
        return order[firsts][np.searchsorted(sets, measures["copy_of"])]

    def left_out(self, has_trait: Flags, ids: Sequence[str]) -> dict[str, str]:
        """The reason for each ID that failed, or that duplicates one which is kept."""
        kept = self.kept_copies(has_trait)
        spare = np.flatnonzero(kept != np.arange(len(kept))).tolist()
        reasons = {at: DUPLICATE_OF + ids[kept[at]] for at in spare} | self.reasons()
        return {ids[at]: reason for at, reason in reasons.items()}

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez(file, measures=self.measures, limits=self.limits, **self.structure.arrays())

    @classmethod
    def load(cls, path: Path) -> SampleChecks:
        with np.load(path) as saved:
            return cls(Structure.from_arrays(saved), saved["measures"], saved["limits"])

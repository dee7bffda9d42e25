"""Sample IDs, which are always text, and how those of two files are matched."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from lmlpipe.errors import InputError, examples
from lmlpipe.samples.sheet import SampleSheet
from lmlpipe.stats.arrays import Integers

MAX_SAMPLES = 1_000_000
ID_NAMES = (
    *("IID", "id", "sample", "sample_id", "sampleid", "sample_name", "subject", "subject_id"),
    *("individual", "individual_id", "taxa", "ID_2"),
)
PEDIGREE_NAMES = ("fid", "iid", "sid", "pat", "mat", "sex")
CONTROL_WELL = re.compile(
    r"(ntc|blank|empty|water|h2o|(neg|pos)(ative|itive)?([ _-]?(control|ctrl))?)([ _-]?\d\d?)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Roster:
    """The samples of one file, in its order. `fids` is None where it has no family IDs."""

    path: Path
    iids: list[str]
    fids: list[str] | None = None

    @classmethod
    def of(cls, sheet: SampleSheet, id_column: int) -> Roster:
        family, ids = sheet.header.find("FID"), sheet.column(id_column)
        named = zip(ids.cells, ids.lines, strict=True)
        iids = [cell or f"(no ID, line {line})" for cell, line in named]
        if family is None or family == id_column:
            return cls(ids.path, iids)
        return cls(ids.path, iids, list(sheet.column(family).cells))

    @cached_property
    def joined(self) -> list[str]:
        """FID_IID, as PLINK writes the two in a VCF."""
        return [f"{fid}_{iid}" for fid, iid in zip(self.fids or (), self.iids, strict=False)]

    @cached_property
    def ids(self) -> list[str]:
        """The IIDs if they are unique, else FID_IID."""
        if len(set(self.iids)) == len(self.iids):
            return self.iids
        ids = self.joined or self.iids
        if repeated := [name for name, count in Counter(ids).items() if count > 1]:
            raise InputError(
                f"{self.path} has duplicate sample IDs: {examples(repeated)}. "
                "Rename or remove them."
            )
        return ids


def check_sample_count(path: Path, count: int) -> None:
    if count == 0:
        raise InputError(f"{path} has no samples, so there are no genotypes to analyse.")
    if count > MAX_SAMPLES:
        raise InputError(
            f"{path} has more than {MAX_SAMPLES:,} samples, which is the limit. Split the study."
        )


def is_study_sample(name: str, known: Collection[str], family: str = "") -> bool:
    """Whether a genotype table's row is a sample: no control well, and `known` if any are."""
    spellings = (name, f"{family or name}_{name}", f"0_{name}")
    is_known = not known or any(spelling in known for spelling in spellings)
    return bool(name) and is_known and not CONTROL_WELL.fullmatch(name)


def match_samples(wanted: Roster, other: Roster) -> tuple[Integers, str | None]:
    """Each wanted sample's row in `other` or -1, and a note if IIDs alone did not do."""
    unique = [roster.ids is roster.iids for roster in (wanted, other)]
    if all(unique) and ((rows := _rows(wanted.iids, other.iids)) >= 0).any():
        return rows, None
    if not all(unique) and wanted.fids and other.fids:
        attempts = [(wanted.joined, other.joined)]
    else:
        attempts = [(names, other.ids) for names in _as_plink_writes(wanted)]
        attempts += [(wanted.ids, names) for names in _as_plink_writes(other)]
    for names, other_names in attempts:
        if ((rows := _rows(names, other_names)) >= 0).any():
            return rows, f"{wanted.path.name} and {other.path.name} were matched on FID_IID."
    for roster, is_unique in zip((wanted, other), unique, strict=True):
        if not is_unique and not (wanted.fids and other.fids):
            repeated = [name for name, count in Counter(roster.iids).items() if count > 1]
            raise InputError(
                f"{roster.path} has duplicate IIDs, {examples(repeated)}, so both "
                f"{wanted.path.name} and {other.path.name} need a FID to tell them apart."
            )
    raise InputError(
        f"No sample ID of {wanted.path} ({examples(wanted.ids, 3)}) is in {other.path} "
        f"({examples(other.ids, 3)}). Check that they belong to one study, and phenotype.id."
    )


def _as_plink_writes(roster: Roster) -> list[list[str]]:
    if roster.fids:
        return [roster.joined]
    return [[f"{iid}_{iid}" for iid in roster.iids], [f"0_{iid}" for iid in roster.iids]]


def _rows(names: Sequence[str], among: Sequence[str]) -> Integers:
    row_of = {name: row for row, name in enumerate(among)}
    return np.array([row_of.get(name, -1) for name in names], dtype=np.int64)

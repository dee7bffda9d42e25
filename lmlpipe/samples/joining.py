"""Join the samples of the genotype files to their phenotypes, and say why any is left out."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

import numpy as np

from lmlpipe.errors import InputError, examples
from lmlpipe.io.cells import Column
from lmlpipe.io.sheets import Sheet, name_key
from lmlpipe.samples.ids import PEDIGREE_NAMES, Roster, match_samples
from lmlpipe.samples.lists import listed_samples
from lmlpipe.samples.sheet import SampleSheet, SampleSheets
from lmlpipe.samples.sheet_files import open_sheet
from lmlpipe.samples.variables import SEX_NAMES, read_sex
from lmlpipe.settings.phenotype import Phenotype
from lmlpipe.settings.qc import Qc
from lmlpipe.stats.arrays import Flags, Integers

DEFAULT_NAMES = ("phenotype", "pheno", "pheno1")
NOT_IN_EVERY_FILE = "not in every genotype file"
NOT_IN_SHEET = "not in the sample sheet"
NO_GENOTYPES = "in the sample sheet, but has no genotypes"


class Samples:
    """The samples of the first genotype file, in its order, with all that is known of them.

    Attributes:
        ids: their names in the results. Those of the sample sheet come first, so that the results
            do not depend on how a format writes them.
        kept: which are still to be analysed.
        columns: their position in each genotype file, or -1.
        sheets: each sheet with their rows in it, in the order that columns are looked for.
    """

    def __init__(self, roster: Roster, own: SampleSheet) -> None:
        self.roster = roster
        self.ids = list(roster.ids)
        self.kept = np.ones(len(self.ids), dtype=bool)
        self.columns = [np.arange(len(self.ids))]
        self.notes: list[str] = []
        self._reasons: dict[int, str] = {}
        self._strangers: dict[str, str] = {}
        self.sheets = [(own, self.columns[0])]

    def add_file(self, roster: Roster, needed: bool) -> None:
        """Match another genotype file. A sample that a `needed` one lacks is left out."""
        self.columns.append(self._match(roster, NOT_IN_EVERY_FILE))
        if needed:
            self.exclude(self.columns[-1] < 0, NOT_IN_EVERY_FILE)

    def add_sheet(self, path: Path, id_name: str | None, main: bool) -> None:
        """Match a sample sheet. The `main` one holds the phenotype and names the samples."""
        sheet, roster = open_sheet(path, id_name, main, {*self.roster.iids, *self.roster.ids})
        rows = self._match(roster, NO_GENOTYPES if main else None)
        self.sheets.insert(-1, (sheet, rows))
        if not main:
            return
        self.exclude(rows < 0, NOT_IN_SHEET)
        lacking = [self.ids[at] for at in np.flatnonzero(rows < 0)]
        spare = [roster.ids[row] for row in np.setdiff1d(np.arange(len(roster.ids)), rows)]
        for names, words in ((lacking, "Genotyped but not in"), (spare, "Not genotyped but in")):
            if names:
                self.notes.append(f"{words} {path.name}: {examples(sorted(names), 3)}.")
        for at in np.flatnonzero(rows >= 0):
            self.ids[at] = roster.ids[rows[at]]

    def apply_lists(self, qc: Qc) -> None:
        for action in ("keep", "drop"):
            if not (path := getattr(qc, f"{action}_samples")):
                continue
            listed, unknown = listed_samples(Path(path), self.roster, self.ids)
            if action == "keep" and not listed.any():
                raise InputError(f"{path} names no sample; their IDs are {examples(self.ids, 3)}.")
            if unknown:
                self.notes.append(f"{unknown:,} IDs in {Path(path).name} name no sample.")
            if action == "keep":
                self.exclude(~listed, "not in the keep list")
            else:
                self.exclude(listed, "in the drop list")

    def exclude(self, chosen: Flags, reason: str) -> None:
        self._reasons.update(dict.fromkeys(np.flatnonzero(chosen & self.kept).tolist(), reason))
        self.kept &= ~chosen
        if not self.kept.any():
            counts = Counter(self._reasons.values())
            listed = "; ".join(f"{why}: {count:,}" for why, count in counts.items())
            raise InputError(f"No sample of {self.roster.path} is left to analyse ({listed}).")

    def excluded(self) -> list[tuple[str, str]]:
        """The ID and reason of every sample read and left out, in order of ID."""
        own = set(self.ids)
        strangers = [(name, why) for name, why in self._strangers.items() if name not in own]
        return sorted([*strangers, *((self.ids[at], why) for at, why in self._reasons.items())])

    def aligned_sheets(self) -> SampleSheets:
        """With empty rows for the samples left out, whose text must not matter."""
        return SampleSheets(
            [sheet.at(np.where(self.kept, rows, -1)) for sheet, rows in self.sheets]
        )

    def sex(self, name: str | None, is_cross: bool) -> tuple[Flags, Flags]:
        """Known females and males: by the named column, else by all files if none disagrees."""
        if name:
            return read_sex(self.aligned_sheets().column(name), is_cross)
        female, male = np.zeros((2, len(self.ids)), dtype=bool)
        for sheet, rows in self.sheets:
            if (position := sheet.header.find(*SEX_NAMES)) is not None:
                females, males = read_sex(self._aligned(sheet.only(position), rows), is_cross)
                female, male = female | females, male | males
        if conflicts := [self.ids[at] for at in np.flatnonzero(female & male)]:
            self.notes.append(
                f"The files disagree on the sex of {examples(conflicts, 3)}; it is taken as "
                "unknown. phenotype.sex names the column to trust."
            )
        return female & ~male, male & ~female

    def _aligned(self, one_column: SampleSheet, rows: Integers) -> Column:
        return one_column.at(np.where(self.kept, rows, -1)).column(0)

    def _match(self, roster: Roster, reason: str | None) -> Integers:
        rows, note = match_samples(self.roster, roster)
        if note:
            self.notes.append(note)
        if reason:
            for row in np.setdiff1d(np.arange(len(roster.ids)), rows):
                self._strangers.setdefault(roster.ids[row], reason)
        return rows


def phenotype_name(settings: Phenotype, main: Sheet) -> str:
    """The phenotype's column in the main sheet. A PLINK file's first phenotype needs no naming."""
    held = [name for name in main.names if name_key(name) not in PEDIGREE_NAMES]
    if not settings.path and not held and main.find(settings.column or "") is None:
        raise InputError(
            f"{main.path} holds no phenotype. Name a sample sheet in phenotype.path, "
            "and its column in phenotype.column."
        )
    name = settings.column
    wants_default = not name or (name_key(name) in DEFAULT_NAMES and main.find(name) is None)
    is_usual = bool(held) and name_key(held[0]) in DEFAULT_NAMES
    has_default = (is_usual or len(held) == 1) if main.plink_coding else is_usual and not held[1:]
    if wants_default and has_default:
        return held[0]
    if not name:
        raise InputError(
            f"Set phenotype.column to the phenotype's column in {main.path}, whose columns are "
            f"{examples(main.names, 12)}."
        )
    return name

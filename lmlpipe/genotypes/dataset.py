"""The genotypes and sample sheets of a study, joined: all that its traits have in common."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import pyarrow.parquet as pq

from lmlpipe.genotypes.builds import Build
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.samples.sheet import SampleSheets


class Facts(msgspec.Struct):
    """What reading the files found.

    Attributes:
        shape: the numbers of samples and of variants.
        excluded: the reason for each ID that was read and is not in the dataset.
        spare_columns: for each genotype table, the columns that were not read as SNPs.
        builds: what the headers of the genotype files say.
        genetic_map: whether any positions came from centimorgans.
    """

    shape: tuple[int, int]
    excluded: dict[str, str]
    spare_columns: dict[str, list[str]]
    notes: list[str]
    builds: list[Build] = msgspec.field(default_factory=list)
    genetic_map: bool = False


@dataclass(frozen=True)
class Dataset:
    """Samples are sorted by ID, so that no result depends on their order in a file."""

    genotypes: Genotypes
    facts: Facts
    _sheets: SampleSheets | Path

    @cached_property
    def sheets(self) -> SampleSheets:
        """A row for each sample of `genotypes`."""
        if isinstance(self._sheets, Path):
            return SampleSheets.from_table(pq.ParquetFile(self._sheets).read(use_threads=False))
        return self._sheets

    def save(self, folder: Path, stores: Sequence[tuple[str, str]]) -> None:
        folder.mkdir(exist_ok=True)
        self.genotypes.save(folder, stores)
        pq.write_table(self.sheets.table(), folder / "sheets.parquet", use_dictionary=False)
        (folder / "facts.json").write_bytes(msgspec.json.encode(self.facts))

    @staticmethod
    def load(folder: Path, files: Sequence[Path]) -> Dataset:
        facts = msgspec.json.decode((folder / "facts.json").read_bytes(), type=Facts)
        return Dataset(Genotypes.load(folder, files), facts, folder / "sheets.parquet")

"""A run's results, as the report's sections take them."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from lmlpipe.genotypes.dataset import Dataset
from lmlpipe.io.exports import read_json
from lmlpipe.io.parquet_rows import read_rows
from lmlpipe.model.description import Reason
from lmlpipe.qc.analysis import Analysis
from lmlpipe.report.cells import MapUnits
from lmlpipe.report.page import MOST_ROWS
from lmlpipe.samples.trait import Trait
from lmlpipe.snp_graphs.pairs.highlights import RANKING_COLUMNS, best_first
from lmlpipe.stats.arrays import Integers

NEAR_A_LEAD = 6
MOST_BYTES_KEPT = 1 << 20
IMPUTATION = "imputation r²"
IMPUTATION_KEY = {IMPUTATION: "the share of a typed SNP's information that the dosages hold"}


@dataclass(frozen=True)
class Results:
    """The files are named as the report rule's inputs; an analysis that is off has none."""

    files: dict[str, Path]
    dataset: Dataset
    study: Analysis
    _small: dict[Path, pd.DataFrame] = field(default_factory=dict)
    _summaries: dict[str, Any] = field(default_factory=dict)

    def summary(self, name: str) -> dict[str, Any]:
        if name not in self._summaries:
            self._summaries[name] = read_json(self.files[name])
        return dict(self._summaries[name])

    def analysis(self, name: str) -> dict[str, Any] | None:
        """The `result.json` of an analysis with a folder of its own."""
        return read_json(self.files[name]) if name in self.files else None

    def count(self, name: str) -> int:
        return int(pq.read_metadata(self.files[name]).num_rows)

    def table(self, name: str, columns: list[str] | None = None) -> pd.DataFrame:
        return self.read(self.files[name], columns)

    def rows(self, name: str, numbers: Integers) -> pd.DataFrame:
        """These rows of a table that may be too large to hold, indexed by their numbers."""
        if self.files[name].stat().st_size <= MOST_BYTES_KEPT:
            return self.table(name).reset_index(drop=True).loc[numbers]
        wanted = np.unique(numbers)
        return read_rows(self.files[name], wanted).to_pandas().set_axis(wanted).loc[numbers]

    def imputation_column(self, snps: pd.Series) -> dict[str, pd.Series]:
        """Those SNPs' `info` under its title, or nothing where no selected SNP is imputed."""
        if not (self.table("selected", ["info"])["info"] < 1).any():
            return {}
        wanted = [("snp", "in", snps.tolist())]
        found = pq.read_table(self.files["association"], columns=["snp", "info"], filters=wanted)
        return {IMPUTATION: snps.map(dict(zip(*found.to_pydict().values(), strict=True))).round(2)}

    def signals(self, name: str, columns: list[str] | None = None) -> pd.DataFrame:
        """One of the tables on loci and signals."""
        return self.read(self.files["signals"] / f"{name}.parquet", columns)

    def read(self, path: Path, columns: list[str] | None = None) -> pd.DataFrame:
        """Many sections ask for the same tables, so the small ones are kept."""
        if path.stat().st_size > MOST_BYTES_KEPT:
            return pq.read_table(path, columns=columns).to_pandas()
        if path not in self._small:
            table = pq.ParquetFile(path, pre_buffer=False).read(use_threads=False)
            self._small[path] = table.to_pandas(use_threads=False)
        return self._small[path][columns] if columns else self._small[path].copy(deep=False)

    @cached_property
    def shown_pairs(self) -> pd.DataFrame:
        """The pairs on the page, best first. Departures are kept first, then those near a lead."""
        keys = self.table("pairs", [*RANKING_COLUMNS, "row_a", "row_b"])
        order = best_first({name: keys[name].to_numpy() for name in RANKING_COLUMNS})
        if len(order) > MOST_ROWS and not self.trait.absent:
            is_lead = self.table("graph_snps", ["snp"])["snp"].isin(self.signals("signals")["snp"])
            around = is_lead.rolling(2 * NEAR_A_LEAD + 1, min_periods=1, center=True)
            near = around.max().to_numpy() > 0
            by_lead = near[keys["row_a"]] & near[keys["row_b"]]
            kept = np.lexsort((~by_lead[order], ~keys["departs"].to_numpy()[order]))
            order = order[np.sort(kept[:MOST_ROWS])]
        return self.rows("pairs", order[:MOST_ROWS])

    @cached_property
    def chromosomes(self) -> dict[str, tuple[int, int]]:
        """Each one's start and length, with all laid end to end."""
        variants = self.study.genotypes.variants
        ends = variants.group_by("chromosome", use_threads=False).aggregate([("position", "max")])
        names, lengths = (ends[it].to_pylist() for it in ("chromosome", "position_max"))
        starts = np.cumsum([0, *lengths[:-1]]).tolist()
        return dict(zip(names, zip(starts, lengths, strict=True), strict=True))

    def link(self, name: str) -> str:
        """The way from the page to a file that all traits share."""
        return os.path.relpath(self.files[name], self.folder)

    def level(self, level: str) -> str:
        """A level that is only a code, such as 1, gets its trait's name."""
        return level if any(map(str.isalpha, level)) else f"{self.phenotype} {level}"

    @property
    def folder(self) -> Path:
        """Where the page is read from."""
        return self.files["provenance"].parent

    @property
    def mapped(self) -> bool:
        """If not, the SNPs' chromosomes and positions are only their order in the file."""
        return self.study.genotypes.mapped

    @property
    def units(self) -> MapUnits:
        return MapUnits(self.dataset.facts.genetic_map)

    @cached_property
    def trait_is_ancestry(self) -> bool:
        return bool(self.summary("scan")["null_model"]["reason"] == Reason.TRAIT_IS_ANCESTRY)

    @property
    def data_notes(self) -> list[str]:
        scan = self.summary("scan")
        stages = (self.dataset.facts.notes, self.summary("structure")["notes"], self.study.notes)
        notes = chain(
            *stages, [] if self.trait.absent else scan["null_model"]["notes"], scan["notes"]
        )
        return list(dict.fromkeys(notes))

    @property
    def signal_notes(self) -> list[str]:
        return list(read_json(self.files["signals"] / "summary.json")["notes"])

    @property
    def trait(self) -> Trait:
        return self.study.trait

    @property
    def phenotype(self) -> str:
        return self.trait.name

    @cached_property
    def config(self) -> dict[str, Any]:
        return dict(self.summary("provenance")["config"])

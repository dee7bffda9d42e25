"""A run's results, as the report's sections take them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from lmlpipe.io.exports import read_json
from lmlpipe.io.parquet_rows import read_rows
from lmlpipe.samples.analysis import Analysis
from lmlpipe.samples.dataset import Dataset
from lmlpipe.samples.trait import Trait
from lmlpipe.stats.arrays import Integers


@dataclass(frozen=True)
class Results:
    """The files are named as the report rule's inputs; an analysis that is off has none."""

    files: dict[str, Path]
    dataset: Dataset
    study: Analysis

    def summary(self, name: str) -> dict[str, Any]:
        return dict(read_json(self.files[name]))

    def analysis(self, name: str) -> dict[str, Any] | None:
        """The `result.json` of an analysis with a folder of its own."""
        return read_json(self.files[name]) if name in self.files else None

    def count(self, name: str) -> int:
        return int(pq.read_metadata(self.files[name]).num_rows)

    def table(self, name: str, columns: list[str] | None = None) -> pd.DataFrame:
        return pq.read_table(self.files[name], columns=columns).to_pandas()

    def rows(self, name: str, numbers: Integers) -> pd.DataFrame:
        """These rows of a table that may be too large to hold, indexed by their numbers."""
        wanted = np.unique(numbers)
        return read_rows(self.files[name], wanted).to_pandas().set_axis(wanted).loc[numbers]

    @property
    def trait(self) -> Trait:
        return self.study.trait

    @property
    def phenotype(self) -> str:
        return self.trait.name

    @cached_property
    def config(self) -> dict[str, Any]:
        return dict(self.summary("provenance")["config"])

"""The way to each locus and listed SNP on the page. A locus has a view, or else a table's row."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.report.cells import Cell
from lmlpipe.report.page import MOST_ROWS
from lmlpipe.report.study.results import Results

MOST_LOCI = 50
MOST_LISTED_SNPS = 100
TABLE_ANCHOR = "loci"


class Loci:
    def __init__(self, results: Results) -> None:
        self._results = results
        self.all = results.signals("loci").sort_values(
            "neg_log10_p", ascending=False, kind="stable"
        )
        self.shown: pd.DataFrame = self.all[self.all["signals"] > 0].head(MOST_LOCI)

    @cached_property
    def listed(self) -> list[str]:
        """The SNPs that have a table of genetic models and lead no signal, strongest first."""
        snps, leads = (self._results.signals(it)["snp"] for it in ("genetic_models", "signals"))
        return list(snps[~snps.isin(leads)].unique())

    @cached_property
    def signals(self) -> pd.DataFrame:
        """Those of the strongest locus first."""
        signals, rank = self._results.signals("signals"), pd.Index(self.all["locus"])
        return signals.iloc[np.lexsort((signals["signal"], rank.get_indexer(signals["locus"])))]

    def signals_of(self, locus: int) -> list[dict[Any, Any]]:
        return [self._records[at] for at in np.flatnonzero(self.signals["locus"] == locus)]

    @cached_property
    def _records(self) -> list[dict[Any, Any]]:
        return self.signals.to_dict("records")

    @cached_property
    def _of_snp(self) -> dict[str, int]:
        snps = self._results.signals("locus_snps", ["snp", "locus"])
        return dict(zip(snps["snp"].tolist(), snps["locus"].tolist(), strict=True))

    @cached_property
    def _of_listed(self) -> dict[str, str]:
        return {snp: f"#snp-{at}" for at, snp in enumerate(self.listed[:MOST_LISTED_SNPS], 1)}

    @cached_property
    def _on_page(self) -> set[int]:
        return set(self.all["locus"].head(MOST_ROWS))

    def link(self, locus: int) -> Cell:
        anchor = f"locus-{locus}" if locus in self._on_page else TABLE_ANCHOR
        return Cell(str(locus), locus, f"#{anchor}")

    def around(self, *snps: str) -> Cell:
        """The locus of the first of these SNPs that has one."""
        return next((self.link(self._of_snp[it]) for it in snps if it in self._of_snp), Cell(""))

    def anchor(self, snp: str) -> str | None:
        """The link to the view or the row that holds this SNP."""
        return self._of_listed.get(snp) or self.around(snp).target

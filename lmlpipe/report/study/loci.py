"""The loci that have a view on the page, and the way to each."""

from functools import cached_property

import pandas as pd

from lmlpipe.report.study.results import Results

MOST_LOCI = 60


class Loci:
    def __init__(self, results: Results) -> None:
        self._results = results
        self.all = results.signals("loci").sort_values(
            "neg_log10_p", ascending=False, kind="stable"
        )
        self.shown: pd.DataFrame = self.all[self.all["signals"] > 0].head(MOST_LOCI)

    @cached_property
    def _locus_of(self) -> dict[str, int]:
        snps = self._results.signals("locus_snps")
        snps = snps[snps["locus"].isin(self.shown["locus"])]
        return dict(zip(snps["snp"], snps["locus"], strict=True))

    def anchor(self, snp: str) -> str | None:
        """The link to the view that holds this SNP."""
        return f"#locus-{self._locus_of[snp]}" if snp in self._locus_of else None

"""The loci and listed SNPs that have a view on the page, and the way to each."""

from functools import cached_property

import pandas as pd

from lmlpipe.report.study.results import Results

MOST_LOCI = 50
MOST_LISTED_SNPS = 100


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
    def _anchors(self) -> dict[str, str]:
        snps = self._results.signals("locus_snps")
        snps = snps[snps["locus"].isin(self.shown["locus"])]
        inside = zip(snps["snp"].tolist(), snps["locus"].tolist(), strict=True)
        anchors = {snp: f"#locus-{locus}" for snp, locus in inside}
        return anchors | {
            snp: f"#snp-{at}" for at, snp in enumerate(self.listed[:MOST_LISTED_SNPS], 1)
        }

    def anchor(self, snp: str) -> str | None:
        """The link to the view that holds this SNP."""
        return self._anchors.get(snp)

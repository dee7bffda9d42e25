"""A finished scan, as the analyses that follow it see it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lmlpipe.association.calls import Calls
from lmlpipe.association.records import LOCATION
from lmlpipe.model.description import Reason
from lmlpipe.model.fit import Fit
from lmlpipe.model.null import NullModel
from lmlpipe.stats.arrays import Counts, Floats, Integers, Records

SNP_COLUMNS = [
    "snp",
    "chromosome",
    "position",
    "wild",
    "mutant",
    "neg_log10_p",
    "neg_log10_p_additive",
]
Rows = Integers | Sequence[int]


@dataclass(frozen=True)
class Scanned:
    """Attributes:
    snps: the `SNP_COLUMNS` of the SNPs tested, in map order and indexed by row.
    locations: where each is among the genotypes.
    removed: as `Tally.removed` gives them. Their rows are numbered on from the last of `snps`.
    """

    snps: pd.DataFrame
    locations: Records
    null: NullModel
    removed: pd.DataFrame | None = None

    @property
    def is_ancestry(self) -> bool:
        """Then every hit goes with every other, and conditional tests would mean nothing."""
        return self.null.description.reason == Reason.TRAIT_IS_ANCESTRY

    def fit(self, row: int) -> Fit:
        """The one that the scan tested this SNP against. Only the last is kept: go in map order."""
        return self.null.fit(self.key(row)).with_bias(self.bias([row]))

    def bias(self, rows: Rows) -> float:
        """`Fit.imputation_bias` for the product of these SNPs."""
        return float(self.located(rows).imputation()["bias"].prod())

    def key(self, row: int) -> int:
        on_x = bool(self.locations["females_only"][row])
        return self.null.key(self.snps["chromosome"].iat[row], on_x, self.snps["position"].iat[row])

    def linkage_group(self, row: int) -> int | str:
        """Equal for SNPs that may be linked: scaffolds that are linked share their fit."""
        key, chromosome = self.key(row), str(self.snps["chromosome"].iat[row])
        return key if key >= 0 and not self.null.plan.cuts else chromosome

    def located(self, rows: Rows) -> Calls:
        own = np.asarray(rows, dtype=np.int64)
        snps, late = np.zeros(len(own), LOCATION), own >= len(self.snps)
        snps[~late] = self.locations[own[~late]]
        if self.removed is not None and late.any():
            for name in LOCATION.names or ():
                snps[name][late] = self.removed[name].to_numpy()[own[late] - len(self.snps)]
        return Calls(self.null.genotypes, snps)

    def described(self, rows: Integers) -> pd.DataFrame:
        """These ascending rows of `snps`, or of those removed, which have a `reason`."""
        late = rows >= len(self.snps)
        tested = self.snps.iloc[rows[~late]].assign(reason="")
        if self.removed is None or not late.any():
            return tested
        removed = self.removed.iloc[rows[late] - len(self.snps)].set_axis(rows[late])
        return pd.concat([tested, removed[["snp", "position", "neg_log10_p", "reason"]]])

    def terms(self, rows: Rows) -> Floats:
        """(k, 2, samples) probabilities of WM and MM, or NaN."""
        return self.located(rows).terms().astype(float)

    def calls(self, rows: Rows) -> Counts:
        """(k, samples) the likeliest numbers of minor alleles, or -1."""
        return self.located(rows).likeliest()

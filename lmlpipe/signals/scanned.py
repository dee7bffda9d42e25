"""A finished scan, as the analyses that follow it see it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from lmlpipe.association.null_model import Adjustment, NullModel, Reason
from lmlpipe.signals.coding import Calls
from lmlpipe.signals.regression import Regression
from lmlpipe.stats.arrays import Integers, Records

if TYPE_CHECKING:
    from lmlpipe.genotypes.matrix import Genotypes

SNP_COLUMNS = [
    "snp",
    "chromosome",
    "position",
    "wild",
    "mutant",
    "neg_log10_p",
    "neg_log10_p_additive",
]


@dataclass
class Scanned:
    """`snps` has the `SNP_COLUMNS` of the SNPs tested, in map order, and is indexed by row.

    `calls` gives the (k, samples) minor allele counts of rows. A mixed model needs `genotypes`.
    """

    snps: pd.DataFrame
    calls: Callable[[Integers], Calls]
    null: NullModel
    mapped: bool = True
    genotypes: Genotypes | None = None
    _last: dict[str, Regression] = field(default_factory=dict)

    @classmethod
    def of(
        cls, genotypes: Genotypes, null: NullModel, snps: pd.DataFrame, locations: Records
    ) -> Scanned:
        """`locations` says where each tested SNP is among the genotypes."""

        def calls(rows: Integers) -> Calls:
            if not len(rows):
                return np.zeros((0, len(null.phenotype)), dtype=np.int8)
            own = locations[rows]
            codes = genotypes.calls(own).view(np.int8)
            # Arithmetic on PLINK's codes is several times faster than a look-up.
            counts = codes - (codes > 0)
            flipped = ~own["wild_is_allele1"].astype(bool)
            counts[flipped] = 2 - counts[flipped]
            return np.asarray(counts | -(codes == 1).view(np.int8))

        return cls(snps, calls, null, genotypes.mapped, genotypes)

    @property
    def is_ancestry(self) -> bool:
        """Then every hit goes with every other, and conditional tests would mean nothing."""
        return self.null.reason == Reason.TRAIT_IS_ANCESTRY

    @property
    def is_mixed(self) -> bool:
        return self.null.adjustment == Adjustment.MIXED

    def regression(self, chromosome: str) -> Regression:
        """A mixed model is fitted anew for each chromosome: take them one after another."""
        null = self.null
        plain = Regression(null.phenotype, null.levels, null.basis, null.tested)
        if not self.is_mixed:
            return plain
        if chromosome not in self._last:
            self._last.clear()
            assert self.genotypes is not None
            whitening = null.whitening(self.genotypes, chromosome)
            self._last[chromosome] = replace(plain, whitening=whitening)
        return self._last[chromosome]

    def in_own_units(self, chromosome: str) -> Regression:
        """For effects, where the tests are of the trait's normal scores."""
        return replace(self.regression(chromosome), phenotype=self.null.measured)

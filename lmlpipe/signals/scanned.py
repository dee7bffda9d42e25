"""A finished scan, as the analyses that follow it see it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from lmlpipe.association.null_model import Adjustment, NullModel, Reason
from lmlpipe.genotypes.pair_counting import read_codes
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
    locations: Records | None = None
    # The chromosomes on which `calls` has males too.
    haploid: frozenset[str] = frozenset()
    _last: dict[str, Regression] = field(default_factory=dict)

    @classmethod
    def of(
        cls, genotypes: Genotypes, null: NullModel, snps: pd.DataFrame, locations: Records
    ) -> Scanned:
        """`locations` says where each tested SNP is among the genotypes.

        X has females only, if there are any.
        """
        calls = partial(_minor_alleles, genotypes, locations, False)
        scanned = cls(snps, calls, null, genotypes.mapped, genotypes, locations)
        return scanned if genotypes.females.any() else scanned.with_males()

    def with_males(self) -> Scanned:
        """As in the scan's additive test: on X males are homozygotes, and sex is a covariate."""
        genotypes, locations = self.genotypes, self.locations
        if genotypes is None or locations is None or not genotypes.males.any():
            return self
        return replace(
            self,
            calls=partial(_minor_alleles, genotypes, locations, True),
            haploid=frozenset(self.snps["chromosome"][locations["females_only"]].unique()),
            _last={},
        )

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
        if self.genotypes is not None and chromosome in self.haploid:
            null = null.given(self.genotypes.males[None].astype(float))
        measured = null.measured if null.ranked else None
        plain = Regression(null.phenotype, null.levels, null.basis, null.tested, measured=measured)
        if not self.is_mixed:
            return plain
        if chromosome not in self._last:
            self._last.clear()
            assert self.genotypes is not None
            # A binary trait too: the weights of its own model would not suit a logistic fit.
            linear = replace(null, levels=0, log_odds=None)
            whitening = linear.whitening(self.genotypes, chromosome)
            self._last[chromosome] = replace(plain, whitening=whitening, inflation=null.inflation)
        return self._last[chromosome]


def _minor_alleles(genotypes: Genotypes, locations: Records, males: bool, rows: Integers) -> Calls:
    if not len(rows):
        return np.zeros((0, len(genotypes)), dtype=np.int8)
    own = locations[rows]
    codes = read_codes(genotypes, own, any_sex=males)
    # WM and WW change places.
    counts = codes ^ (codes & 2 == 0).view(np.int8)
    if males and (on_x := own["females_only"]).any():
        known = genotypes.females | (genotypes.males & (counts[on_x] != 1))
        counts[on_x] = np.where(known, counts[on_x], -1)
    return counts

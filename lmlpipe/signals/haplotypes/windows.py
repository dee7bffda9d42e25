"""Slide a window of haplotypes along the loci, or along all the SNPs of a small study."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.compute.progress import progress
from lmlpipe.limits import HINTED
from lmlpipe.signals.haplotypes.sets import Stretch, Tester
from lmlpipe.signals.scanned import Scanned
from lmlpipe.stats.arrays import Integers

# A study of more SNPs is no candidate-gene study.
MOST_SNPS_OF_A_STUDY = 5_000
MOST_SNPS_OF_A_LOCUS = 1_000


def regions(scanned: Scanned, loci: pd.DataFrame, distance: int) -> list[Integers]:
    """Runs of rows of the scan, in map order. None crosses a gap of more than `distance`."""
    chromosomes, positions = scanned.snps["chromosome"], scanned.snps["position"].to_numpy()
    wanted = np.full(len(positions), len(positions) <= MOST_SNPS_OF_A_STUDY)
    searched = loci[loci["signals"] > 0]
    leads = np.flatnonzero(scanned.snps["snp"].isin(searched["snp"]))
    for lead, locus in zip(leads, searched.itertuples(), strict=True):
        reach = MOST_SNPS_OF_A_LOCUS // 2
        near = slice(max(lead - reach, 0), lead + reach)
        inside = (positions[near] >= locus.start) & (positions[near] <= locus.end)
        wanted[near] |= inside & (chromosomes.iloc[near] == locus.chromosome).to_numpy()
    rows = np.flatnonzero(wanted & (positions > 0))
    apart = (np.diff(rows) > 1) | (np.diff(positions[rows]) > distance)
    apart |= np.diff(pd.factorize(chromosomes.iloc[rows])[0]) != 0
    return np.split(rows, np.flatnonzero(apart) + 1)


def slide(
    scanned: Scanned, tester: Tester, runs: list[Integers], width: int
) -> Iterator[dict[str, Any]]:
    """Each window's global test, with the number of its `region` and its first `row`."""
    long_enough = [rows for rows in runs if len(rows) >= width]
    for region, rows in enumerate(progress(long_enough, "Haplotype windows", len(long_enough)), 1):
        fit = scanned.fit(rows[0])
        for starts in np.array_split(np.arange(len(rows) - width + 1), math.ceil(len(rows) / 200)):
            read = rows[starts[0] : starts[-1] + width]
            stretch = Stretch.read(scanned.snps.iloc[read], scanned.located(read))
            for at in range(len(starts)):
                window = stretch[at : at + width]
                if not len(columns := tester.phased(window).columns):
                    continue
                test = fit.score_test(columns, np.eye(len(columns)))
                if test.neg_log10_p > -math.log10(HINTED):
                    test = fit.test(columns, np.eye(len(columns)))
                start, end = window.snps["position"].iloc[[0, -1]]
                yield {
                    "region": region,
                    "row": read[at],
                    "snps": window.name,
                    "chromosome": window.snps["chromosome"].iloc[0],
                    "start": start,
                    "end": end,
                    "df": test.df,
                    "neg_log10_p": test.neg_log10_p,
                    "test": test.method,
                    "snp_neg_log10_p": window.snps["neg_log10_p_additive"].max(),
                }

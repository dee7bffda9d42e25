"""Linkage disequilibrium with a lead SNP, and keeping one SNP of each set of near-duplicates."""

import numpy as np

from lmlpipe.association.calls import Calls
from lmlpipe.stats.arrays import Floats, Integers


def r2_with(snps: Calls, lead: Calls) -> Floats:
    """Each SNP's squared correlation with the one `lead`, over the samples that have both calls."""
    (wm, mm, missing), copies = lead.masks(), np.arange(3)
    # Whole numbers keep a perfect correlation exactly 1.
    tables = snps.count(np.vstack([snps.genotypes.mask() ^ wm ^ mm ^ missing, wm, mm]))
    rows, columns, n = tables.sum(axis=2), tables.sum(axis=1), tables.sum(axis=(1, 2))
    covariance = 1.0 * (n * (tables @ copies @ copies) - (rows @ copies) * (columns @ copies))
    one, other = (n * (margin @ copies**2) - (margin @ copies) ** 2 for margin in (rows, columns))
    return np.asarray(covariance**2 / np.maximum(1.0 * one * other, 1))


def clump(
    snps: Calls, positions: Integers, tails: Floats, least_r2: float, distance: int
) -> tuple[Integers, Floats]:
    """For SNPs of one chromosome in map order: the row of each one's lead SNP, and their r².

    The most significant free SNP becomes a lead, and takes every free SNP within `distance` whose
    r² with it is at least `least_r2`.
    """
    leads, r2 = np.where(positions == 0, np.arange(len(snps)), -1), np.ones(len(snps))
    starts = np.searchsorted(positions, positions - distance)
    stops = np.searchsorted(positions, positions + distance, side="right")
    for lead in np.argsort(-tails, kind="stable"):
        if leads[lead] >= 0:
            continue
        leads[lead] = lead
        if len(free := starts[lead] + np.flatnonzero(leads[starts[lead] : stops[lead]] < 0)):
            found = r2_with(snps.take(free), snps.take(slice(lead, lead + 1)))
            taken = found >= least_r2
            leads[free[taken]], r2[free[taken]] = lead, found[taken]
    return leads, r2

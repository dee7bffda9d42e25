"""Keep one SNP of each set of near-duplicates."""

import numpy as np
from numpy.typing import NDArray

from lmlpipe.genotypes.counting import count_genotypes, genotype_masks
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.stats.arrays import Floats, Integers, Records

BYTES_A_READ = 1 << 24


def clump(
    genotypes: Genotypes,
    snps: Records,
    positions: Integers,
    tails: Floats,
    least_r2: float,
    distance: int,
) -> tuple[Integers, Floats]:
    """For SNPs of one chromosome in map order: the row of each one's lead SNP, and their r².

    The most significant free SNP becomes a lead, and takes every free SNP within `distance` whose
    allele counts have a squared correlation with its own of at least `least_r2`.
    """
    leads, r2 = np.full(len(snps), -1), np.ones(len(snps))
    unplaced = np.flatnonzero(positions == 0)
    leads[unplaced] = unplaced
    starts = np.searchsorted(positions, positions - distance)
    stops = np.searchsorted(positions, positions + distance, side="right")
    everyone, step = genotypes.mask(), max(1, BYTES_A_READ // (8 * genotypes.words))
    for lead in np.argsort(-tails, kind="stable"):
        if leads[lead] >= 0:
            continue
        leads[lead] = lead
        free = starts[lead] + np.flatnonzero(leads[starts[lead] : stops[lead]] < 0)
        if not len(free):
            continue
        own = snps[lead : lead + 1]
        wm, mm, missing = genotype_masks(genotypes.packed(own), own["wild_is_allele1"], everyone)
        masks = np.vstack([everyone ^ wm ^ mm ^ missing, wm, mm])
        for start in range(0, len(free), step):
            rows = free[start : start + step]
            found = _squared_correlations(count_genotypes(genotypes.packed(snps[rows]), masks))
            taken = found >= least_r2
            leads[rows[taken]], r2[rows[taken]] = lead, found[taken]
    return leads, r2


def _squared_correlations(tables: NDArray[np.int32]) -> Floats:
    """(k,) from (k, 3, 3) tables. Whole numbers keep a perfect correlation exactly 1."""
    dose = np.arange(3)
    rows, columns, n = tables.sum(axis=2), tables.sum(axis=1), tables.sum(axis=(1, 2))
    covariance = (n * (tables @ dose @ dose) - (rows @ dose) * (columns @ dose)).astype(np.float64)
    one, other = (n * (margin @ dose**2) - (margin @ dose) ** 2 for margin in (rows, columns))
    return np.asarray(covariance**2 / np.maximum(one.astype(np.float64) * other, 1))

"""Tell each sample's sex from its heterozygosity on X."""

from typing import NamedTuple

import numpy as np

from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.io.arrow import to_numpy
from lmlpipe.qc.heterozygosity import heterozygosity
from lmlpipe.qc.outliers import robust_sd
from lmlpipe.stats.arrays import Flags, Floats
from lmlpipe.structure.marker_matrix import MarkerMatrix
from lmlpipe.structure.pruning import prune
from lmlpipe.structure.survey import COMMON, evenly, informative_rows, locate

MOST_SNPS = 2048
# With fewer independent SNPs, a female may be homozygous at all of them.
FEWEST_PRUNED = 25
FEWEST_EXPECTED = 8
# PLINK's limit for males. Its 0.2 for females leaves many of them uncalled on a few hundred SNPs.
MALE_ABOVE, FEMALE_BELOW = 0.8, 0.5
# A sample is called the other sex only this far from the rest of its recorded one.
OWN_SEX_SDS = 3.5
LONGEST_RUN = 20_000_000


class InferredSex(NamedTuple):
    """(n,) F on X, and those that it shows to be female and male."""

    inbreeding: Floats
    females: Flags
    males: Flags

    @classmethod
    def unknown(cls, samples: int) -> "InferredSex":
        return cls(np.full(samples, np.nan), np.zeros(samples, bool), np.zeros(samples, bool))


def infer_sex(genotypes: Genotypes) -> InferredSex:
    """For outbred samples."""
    unknown = InferredSex.unknown(len(genotypes))
    rows = evenly(informative_rows(genotypes, on_x=True), MOST_SNPS)
    if len(rows) < FEWEST_PRUNED:
        return unknown
    matrix = MarkerMatrix.read(genotypes, rows)
    common = np.abs(matrix.frequencies - 0.5) <= 0.5 - COMMON
    if common.sum() < FEWEST_PRUNED:
        return unknown
    packed = genotypes.packed(locate(genotypes, rows[common]), any_sex=True)
    if prune(packed, genotypes.columns, np.zeros(len(packed), np.int64)).sum() < FEWEST_PRUNED:
        return unknown

    found = heterozygosity(matrix.take(common))
    # Where haploid calls count as missing, a male is left with only pseudo-autosomal ones.
    told = (found.expected >= FEWEST_EXPECTED) & (2 * found.calls >= common.sum())
    inbreeding = np.where(told, found.inbreeding, np.nan)
    females, males = inbreeding < FEMALE_BELOW, inbreeding > MALE_ABOVE
    recorded_females, recorded_males = genotypes.females & told, genotypes.males & told
    # Where males are as heterozygous as females, the chromosome is no X.
    if recorded_males.sum() > 1 and not males.any():
        return unknown._replace(inbreeding=inbreeding)
    if (own := inbreeding[recorded_males & ~females]).size:
        females &= ~recorded_males | (inbreeding < np.median(own) - OWN_SEX_SDS * robust_sd(own))
    if (own := inbreeding[recorded_females & ~males]).size:
        males &= ~recorded_females | (inbreeding > np.median(own) + OWN_SEX_SDS * robust_sd(own))
        # On a short stretch of X, runs of homozygosity fill the gap between the sexes.
        span = np.ptp(to_numpy(genotypes.variants["position"])[rows])
        between = np.count_nonzero(own >= FEMALE_BELOW)
        if span < LONGEST_RUN and between >= np.count_nonzero(males & recorded_females):
            males &= ~recorded_females
    return InferredSex(inbreeding, females, males)

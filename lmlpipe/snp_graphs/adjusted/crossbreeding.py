"""Whether the samples' two gametes come from different pools, as those of an F1 do.

Ordinary LD is then not linear in the allele counts: a heterozygote's M is more often the sire's,
say, and has the sires' LD. That shows as too many heterozygotes all over the genome.
"""

import numpy as np

from lmlpipe.snp_graphs.adjusted.residuals import Residuals
from lmlpipe.stats.arrays import Singles

# An excess counts past this, which is half the pools' Fst, and past so many standard errors.
LEAST_EXCESS, ERRORS = 0.005, 4
# A few SNPs have too many heterozygotes for reasons of their own, such as a duplication.
TRIMMED = 0.05
# A departure's chi-squared grows as the samples times the excess. Divided by this share of that,
# the largest among thousands of pairs in simulated crosses stays well under Bonferroni's limit.
SHARE = 0.5


def excess_heterozygotes(fits: Residuals) -> Singles:
    """(k, n) beyond random mating's at each sample's fitted frequency, as a share of the SNP's."""
    wild, mutant = fits.vertex_probabilities().swapaxes(0, 1)
    called = fits.codes >= 0
    due = called * (1 - (wild - mutant) ** 2) / 2
    usual = due.sum(axis=1, keepdims=True) / np.maximum(called.sum(axis=1, keepdims=True), 1)
    return np.asarray(((fits.codes == 0) - due) / np.maximum(usual, 0.05), np.float32)


def shared_excess(excess: Singles, columns: int) -> float:
    """The mean of `excess_heterozygotes` under a design of so many columns, or 0 if unclear.

    Among k families with pools of their own, the departures average out, and it counts 1/k. Each
    SNP's excess is then a mean of k squares, so their spread gives k.
    """
    cut, samples = int(np.ceil(TRIMMED * len(excess))), excess.shape[1]
    by_snp = excess.mean(axis=1)
    if not len(kept := np.argsort(by_snp, kind="stable")[cut:-cut]):
        return 0.0
    # By sample, as linked SNPs vary together. Each fitted column makes a little excess itself.
    own = excess[kept].mean(axis=0)
    mean = float(own.mean()) - columns / (2 * samples)
    if mean < max(LEAST_EXCESS, ERRORS * own.std() / samples**0.5):
        return 0.0
    spread = float(by_snp.var() - excess.var(axis=1).mean() / samples)
    return round(min(max(spread, 0) / (2 * mean), mean), 4)


def crossbred_inflation(excess: float, samples: int) -> float:
    return round(1 + SHARE * excess * samples, 2)

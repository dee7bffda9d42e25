"""Variables as columns of the model, with NaN where they are missing.

A SNP's `terms` are (2, samples) probabilities of WM and MM. Its `calls` are the likeliest numbers
of minor alleles, or -1.
"""

from collections.abc import Sequence

import numpy as np

from lmlpipe.association import models
from lmlpipe.model.fit import Fit, known_in
from lmlpipe.model.score import Hypothesis
from lmlpipe.samples.variables import Variable
from lmlpipe.stats.arrays import Flags, Floats

# n times r² at which a correlation has p = 1e-4.
BEYOND_CHANCE = 15.1
# The same for p = 0.01, and the chi-squared at which a 3 by 3 table has that.
# Allowing for a SNP needlessly costs little, while overlooking one can make a false signal.
LD_HINTED, TABLE_HINTED = 6.63, 13.3


def hypothesis(model: str) -> Hypothesis:
    return Hypothesis(models.CODING[1:, models.EFFECTS_OF[models.MODELS.index(model)]])


def coded(terms: Floats, model: str = "codominant") -> Floats:
    """(columns, samples) of one SNP or of several, under a genetic model."""
    return (hypothesis(model).coding.T @ terms).reshape(-1, terms.shape[-1])


def alleles_of(snps: int) -> Floats:
    """The combinations of so many SNPs' codominant columns that count their alleles."""
    return np.asarray(np.kron(np.eye(snps), models.ALLELES), dtype=float)


def exposure_terms(variable: Variable) -> Floats:
    """(columns, samples): each level but the first, or the value less its mean."""
    values = variable.values
    if variable.levels is None:
        return (values - np.nansum(values) / max(np.isfinite(values).sum(), 1))[None]
    return (values == np.arange(1, max(len(variable.levels), 2))[:, None]) + 0 * values


def members_of(groups: Variable) -> Flags:
    """(levels, samples)."""
    return np.asarray(groups.values == np.arange(len(groups.levels or []))[:, None])


def filled(columns: Floats) -> Floats:
    """With each column's mean where it has no value."""
    known = ~np.isnan(columns)
    means = np.nansum(columns, axis=1, keepdims=True) / np.maximum(known.sum(1, keepdims=True), 1)
    return np.where(known, columns, means)


def centred(terms: Floats) -> Floats:
    """(k, samples) allele counts less their mean, and 0 where there is no call."""
    counts = filled(coded(terms, "additive"))
    return np.asarray(counts - counts.mean(axis=1, keepdims=True))


def evidence_of_ld(fit: Fit, one: Floats, others: Sequence[Floats]) -> Floats:
    """(k,) above 1 where a SNP goes with another beyond chance, in their allele counts or at all.

    They are compared as the fit sees them, since kinship can hide LD. Where founders' haplotypes
    are few, genotypes can be tied whose allele counts are not.
    """
    if not len(others):
        return np.zeros(0)
    information = fit.products(np.vstack([one, it])[None] for it in others).standardised()[1][:, 0]
    places = (0, 0), (2, 2), (0, 2)

    def squares(terms: Floats) -> Floats:
        a, b, both = (terms.T @ information[:, i : i + 2, j : j + 2] @ terms for i, j in places)
        left, right = (np.linalg.pinv(it, 1e-6, hermitian=True) for it in (a, b))
        return np.asarray(np.einsum("kii->k", left @ both @ right @ both.mT))

    n = np.array([np.count_nonzero(fit.rows & known_in(one + other)) for other in others])
    return n * np.maximum(squares(models.ALLELES) / LD_HINTED, squares(np.eye(2)) / TABLE_HINTED)

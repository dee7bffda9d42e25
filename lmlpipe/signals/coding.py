"""Variables as columns of the model, with NaN where they are missing.

A SNP's `terms` are (2, samples) probabilities of WM and MM. Its `calls` are the likeliest numbers
of minor alleles, or -1.
"""

import numpy as np

from lmlpipe.association import models
from lmlpipe.model.score import Hypothesis
from lmlpipe.samples.variables import Variable
from lmlpipe.stats.arrays import Flags, Floats

# n times r² at which a correlation has p = 1e-4, and the deviance at which a 3 by 3 table has.
BEYOND_CHANCE, TABLE_BEYOND_CHANCE = 15.1, 23.5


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


def centred(terms: Floats) -> Floats:
    """(k, samples) allele counts less their mean, and 0 where there is no call."""
    counts = coded(terms, "additive")
    called = ~np.isnan(counts)
    means = np.nansum(counts, axis=1) / np.maximum(called.sum(axis=1), 1)
    return np.where(called, counts - means[:, None], 0.0)


def evidence_of_ld(one: Floats, other: Floats) -> float:
    """Above 1 if two SNPs' terms go together beyond chance, in their allele counts or at all.

    Where founders' haplotypes are few, genotypes can be tied whose allele counts are not.
    """
    a, b = centred(np.array([one, other]))
    squares = len(a) * (a @ b) ** 2 / max(float((a @ a) * (b @ b)), 1e-9)
    first, second = (np.nan_to_num(np.vstack([1 - it.sum(axis=0), it])) for it in (one, other))
    table = (first @ second.T).clip(1e-12)
    deviance = 2 * np.sum(
        table * np.log(table * table.sum() / np.outer(table.sum(1), table.sum(0)))
    )
    return float(max(squares / BEYOND_CHANCE, deviance / TABLE_BEYOND_CHANCE))

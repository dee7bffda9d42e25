"""Variables as terms of a regression. Here a genotype is its number of minor alleles, or -1."""

import numpy as np
from numpy.typing import NDArray

from lmlpipe.association import models
from lmlpipe.samples.variables import Variable
from lmlpipe.signals.regression import Fit, Regression
from lmlpipe.stats.arrays import Floats

Calls = NDArray[np.int8]
# n times r² at which a correlation has p = 1e-4.
BEYOND_CHANCE = 15.1


def coded(calls: Calls, model: str = "codominant") -> Floats:
    """The (terms, samples) of one SNP under a genetic model; 0 where it has no call."""
    coding = models.CODING.T[models.EFFECTS_OF[models.MODELS.index(model)]]
    return coding.take(np.maximum(calls, 0), axis=1)


def exposure_terms(variable: Variable) -> Floats:
    """(terms, samples): each level but the first, or the standardised value; 0 where missing."""
    values = variable.values
    if variable.levels is not None:
        return (values == np.arange(1, len(variable.levels))[:, None]).astype(np.float64)
    known = values[~np.isnan(values)]
    if len(np.unique(known)) < 2:
        return np.zeros((0, len(values)))
    return np.nan_to_num((values - known.mean()) / known.std())[None]


def fit_given(regression: Regression, snps: Calls, tested: Calls, model: str = "codominant") -> Fit:
    """The fit of (k, samples) SNPs, where they and the (j, samples) `tested` ones have calls."""
    terms = np.vstack([regression.basis[:0], *(coded(calls, model) for calls in snps)])
    return regression.fit(terms, np.vstack([snps, tested]).min(axis=0, initial=0) >= 0)


def centred(calls: Calls) -> Floats:
    """Allele counts less their mean, and 0 where there is no call."""
    called = calls >= 0
    return np.where(called, calls - calls[called].sum() / max(called.sum(), 1), 0.0)


def evidence_of_ld(one: Calls, other: Calls) -> float:
    """n times r², which is chi-squared for independent SNPs."""
    a, b = centred(one), centred(other)
    return float(len(a) * (a @ b) ** 2 / max(float((a @ a) * (b @ b)), 1e-9))

"""The genetic models, from what the covariates leave of a SNP's cross-products.

Those are (k, d, d), with rows and columns for WM in each outcome, MM in each, and the residual.
"""

from dataclasses import dataclass

import numpy as np

from lmlpipe.association import models
from lmlpipe.stats.arrays import Counts, Floats, Integers
from lmlpipe.stats.sweep import sweep


@dataclass(frozen=True)
class ModelFits:
    """One weighted least-squares step of each model; effects that cannot be estimated are NaN."""

    explained: Floats  # (k, 6): the five models, then dominance
    df: Integers  # (k, 6)
    effects: Floats  # (k, 6, outcomes), for `models.EFFECTS`
    variances: Floats  # (k, 6, outcomes)


def fit_models(products: Floats, counts: Counts, tolerance: Floats | float) -> ModelFits:
    """`counts` are the (k, 3) genotypes; a column with no more than `tolerance` is collinear."""
    count, outcomes = len(products), products.shape[1] // 2
    explained = np.empty((count, len(models.MODELS)))
    df = np.empty(explained.shape, dtype=np.int64)
    effects, variances = np.empty((2, count, len(models.EFFECTS), outcomes))
    for model, columns in enumerate(models.EFFECTS_OF):
        coding = models.CODING[1:, columns]
        size = coding.shape[1] * outcomes
        change = np.zeros((2 * outcomes + 1, size + 1))
        change[:-1, :-1], change[-1, -1] = np.kron(coding, np.eye(outcomes)), 1
        matrices = change.T @ products @ change
        matrices[:, -1, -1] = 0
        used = sweep(matrices, 0, size, tolerance)
        explained[:, model], df[:, model] = -matrices[:, -1, -1], used.sum(axis=1)
        # An effect keeps its meaning only if no column with samples had to be dropped.
        used &= (df[:, model] == (counts[:, 1:] @ coding > 0).sum(axis=1) * outcomes)[:, None]
        diagonal = -np.einsum("kii->ki", matrices)[:, :-1]
        for target, values in (effects, matrices[:, :-1, -1]), (variances, diagonal):
            target[:, columns] = np.where(used, values, np.nan).reshape(target[:, columns].shape)
    return ModelFits(
        models.with_dominance(explained), models.with_dominance(df), effects, variances
    )

"""Where chi-squared is too light a tail for a test of a categorical phenotype."""

import contextlib
from dataclasses import replace

import numpy as np

from lmlpipe.association import models
from lmlpipe.compute.parallel import shard_chunks
from lmlpipe.stats.arrays import Counts, Floats
from lmlpipe.stats.logit import Logit, NotConvergedError, Point
from lmlpipe.stats.sweep import COLLINEAR, sweep

# A statistic is divided only by a larger factor; this one changes a p-value of 1e-5 by a third.
NEGLIGIBLE_FACTOR = 1.03
RANDOM_SNPS = 40
VALUES_AT_ONCE = 1 << 22
# An empty cell counts as this much, which gives about the mid-p value of the exact test.
EMPTY_CELL = 0.25
# The genotypes that each model after the codominant sets against the others. The additive test is
# far from normal only for a rare allele, where it is nearly the dominant one.
SET_APART = [0, 2, 1, 0]


def overfit(model: Logit, null: Point) -> float:
    """The mean, for each degree of freedom, of the statistic of a predictor with no effect.

    Fitted covariates take a share of the predictor's information, but the score keeps its size.
    """
    chances = null.probabilities
    outcomes, (covariates, samples) = len(chances), model.design.shape
    inverse = np.linalg.pinv(model.equations(null)[0, :-1, :-1], 1e-10, hermitian=True)
    whole, left = np.zeros((2, outcomes, outcomes))
    for part in shard_chunks(samples, max(1, VALUES_AT_ONCE // (covariates * outcomes**2))):
        design, own = model.design[:, part], chances.T[part]
        half = (design.T @ inverse.reshape(covariates, -1)).reshape(
            len(own), outcomes, -1, outcomes
        )
        leverages = np.einsum("napb,pn->nab", half, design)
        weights = own[:, :, None] * (np.eye(outcomes) - own[:, None])
        whole += weights.sum(axis=0)
        left += (weights - weights @ leverages @ weights).sum(axis=0)
    # Levels that the covariates separate have no information, and no degree of freedom.
    sizes, directions = np.linalg.eigh(whole)
    kept = directions[:, sizes > 1e-4] / np.sqrt(sizes[sizes > 1e-4])
    factor = float(np.mean(1 / np.maximum(np.linalg.eigvalsh(kept.T @ left @ kept), 1e-3)))
    return factor * _curvature(model, null) if factor > NEGLIGIBLE_FACTOR else factor


def _curvature(model: Logit, null: Point) -> float:
    """The likelihood ratio of random SNPs over their score statistic; it grows near separation."""
    random, totals = np.random.default_rng(0), np.full(2, 1e-9)
    start = replace(null, coefficients=np.pad(null.coefficients, [(0, 0), (0, 1)]))
    for snp in random.binomial(2, 0.5, (RANDOM_SNPS, model.design.shape[1])):
        larger = model.extended(snp[None])
        step = larger.equations(start)
        sweep(step, 0, start.coefficients.size, COLLINEAR * len(snp))
        with contextlib.suppress(NotConvergedError):
            gain = larger.fit(start).log_likelihood - null.log_likelihoods.sum()
            totals += 2 * gain, -step[0, -1, -1]
    return max(1.0, float(totals[0] / totals[1]))


def bartlett_factors(tables: Counts, overfit: float = 1.0) -> Floats:
    """(k, 6) divisors of the likelihood ratios of (k, levels, 3) tables, after Williams (1976).

    Two levels need one only beside many covariates: Fisher's or Firth's test takes the sparse ones.
    """
    if tables.shape[1] == 2 and overfit < NEGLIGIBLE_FACTOR:
        return np.ones((len(tables), len(models.MODELS) + 1))
    sizes, genotypes = tables.sum(axis=2), tables.sum(axis=1)
    n, levels = np.maximum(sizes.sum(axis=1), 1), np.count_nonzero(sizes, axis=1)

    def unevenness(margin: Counts, least: Floats | float) -> Floats:
        # The series fails below an expected count of 1, where the statistic stops growing.
        inverses = ((margin > 0) / np.maximum(margin, least)).sum(axis=1)
        return np.asarray((n * inverses - 1) / np.maximum(np.count_nonzero(margin, axis=1) - 1, 1))

    least = np.maximum(levels, 1)[:, None] * 1.0
    margins = [np.column_stack([genotypes[:, one], n - genotypes[:, one]]) for one in SET_APART]
    columns = np.column_stack([unevenness(margin, least) for margin in (genotypes, *margins)])
    columns = np.column_stack([columns, columns[:, [models.RECESSIVE, models.OVERDOMINANT]].max(1)])
    factors = overfit * (1 + np.maximum(columns, 0) * (unevenness(sizes, 3) / (6 * n))[:, None])
    return np.where(factors > NEGLIGIBLE_FACTOR, factors, 1)


def without_empty_cells(tables: Counts | Floats, expected: Floats) -> Floats:
    """(k, levels, genotypes) counts with the same genotype totals, and none quite 0."""
    filled = np.where(tables > 0, tables, np.minimum(expected, EMPTY_CELL))
    totals = tables.sum(axis=1, keepdims=True)
    return np.asarray(filled * totals / np.maximum(filled.sum(axis=1, keepdims=True), 1e-300))


def likelihood_shares(tables: Counts, expected: Floats) -> Floats:
    """(k, 6) about each likelihood ratio over its score statistic, given the null's counts.

    A lone case where few are expected has a huge score, and a modest likelihood ratio.
    """
    expected = np.maximum(expected, 1e-9)

    def terms(observed: Counts, fitted: Floats) -> Floats:
        filled = without_empty_cells(observed, fitted)
        ratio = 2 * (filled * np.log(np.maximum(filled, 1e-300) / fitted) - filled + fitted)
        return np.stack([ratio, (observed - fitted) ** 2 / fitted]).sum(axis=2)

    alone = terms(tables, expected)
    others = terms(*(one.sum(axis=2, keepdims=True) - one for one in (tables, expected)))
    ratio, score = np.concatenate(
        [alone.sum(2, keepdims=True), (alone + others)[..., SET_APART]], 2
    )
    shares = (ratio + 1e-6) / (score + 1e-6)
    return np.column_stack([shares, shares[:, [models.RECESSIVE, models.OVERDOMINANT]].min(axis=1)])

"""The mixed model with no SNP in it, by restricted maximum likelihood.

A quantitative trait has the covariance scale * (I + ratio * K). A binary one is fitted by penalised
quasi-likelihood (Breslow and Clayton 1993): its working trait has the covariance 1/weights +
ratio * K. The ratio moves by average-information steps (Gilmour, Thompson and Cullis 1995).
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmlpipe.stats.arrays import Flags, Floats
from lmlpipe.structure.mixed_blocks import Blocks

MOST_STEPS = 40
# The ratio is settled once a step is under this many of its standard errors.
SETTLED_RATIO = 0.1
SETTLED_LOG_ODDS = 0.02
# Limits of the ratio times the mean weight, within which single precision is enough.
LEAST_RATIO, LARGEST_RATIO = 1e-3, 100.0
LARGEST_LOGIT_VARIANCE = 10.0
# A centre with only cases would have infinite log odds.
LARGEST_LOG_ODDS = 12.0
NULL_DIRECTION = 1e-11


@dataclass(frozen=True)
class Whitening:
    """Makes the samples independent and of equal variance, under a fitted null model.

    Whitened rows are in no particular order. `directions` are (n, p) orthonormal whitened
    covariates, and `residuals` is what they leave of the whitened working trait. Quasi-likelihood
    gets the variance of an additive score right; `dominance` is the factor that it misses in a
    score for dominance.
    """

    factor: Blocks
    ratio: float
    weights: Floats
    predictor: Floats
    directions: Floats
    residuals: Floats
    residual_df: int
    scale: float
    dominance: float = 1.0

    def __call__(self, columns: NDArray[Any]) -> Floats:
        """(n, k) columns, whitened."""
        weighted = columns * np.sqrt(self.weights)[:, None]
        return self.factor.lower_times(weighted[self.factor.order])

    def project(self, columns: NDArray[Any]) -> Floats:
        """What the covariates leave of the whitened (n, k) columns."""
        whitened = self(columns)
        return np.asarray(whitened - self.directions @ (self.directions.T @ whitened))

    def transposed(self, whitened: Floats) -> Floats:
        """(n, k) values by sample, such that `x.T @ transposed(r)` is `self(x).T @ r`."""
        back = self.factor.lower_times(whitened, transposed=True)
        return np.asarray(back[np.argsort(self.factor.order)] * np.sqrt(self.weights)[:, None])

    def scores(self) -> Floats:
        """(n,) values whose sum over some samples is the score of their indicator."""
        return self.transposed(self.residuals[:, None])[:, 0]

    def score_variances(self) -> Floats:
        """(n,) the variances of `scores`, over `scale`."""
        whole = self.factor.column_squares()[np.argsort(self.factor.order)] * self.weights
        return np.asarray(whole - np.square(self.transposed(self.directions)).sum(axis=1))


def fit_mixed(
    kinship: Blocks | None,
    trait: Floats,
    basis: Floats,
    ratio: float = 1.0,
    log_odds: Floats | None = None,
    included: Flags | None = None,
) -> Whitening:
    """Fit from a starting `ratio` and, for a trait of 0 and 1, starting `log_odds`.

    With no `kinship` the samples are independent. Those not `included` get no weight.
    """
    if kinship is None:
        kinship, ratio = Blocks.zeros(np.arange(len(trait))), 0.0
    included = np.ones(len(trait), dtype=bool) if included is None else included
    damping, last_step = 1.0, 0.0
    steps = 0
    while True:
        steps += 1
        fit, proposed, error, fitted = _step(kinship, trait, basis, ratio, log_odds, included)
        moved = 0.0
        if log_odds is not None:
            moved = float(np.abs((fitted - fit.predictor) * np.sqrt(4 * fit.weights)).max())
            log_odds = fit.predictor + np.clip(fitted - fit.predictor, -2, 2)
        step = proposed - ratio
        settled = abs(step) <= SETTLED_RATIO * error and moved <= SETTLED_LOG_ODDS
        if settled or steps == MOST_STEPS:
            return fit
        del fit  # Its factor may be a quarter of a gigabyte.
        if step * last_step < 0 and abs(step) > abs(last_step) / 2:
            damping /= 2
        ratio, last_step = ratio + damping * step, step


def _step(
    kinship: Blocks,
    trait: Floats,
    basis: Floats,
    ratio: float,
    log_odds: Floats | None,
    included: Flags,
) -> tuple[Whitening, float, float, Floats]:
    """The fit at this ratio; the next ratio and its standard error; the fitted working trait."""
    weights, working, predictor = included.astype(float), trait - trait.mean(), np.zeros(len(trait))
    if log_odds is not None:
        predictor = np.clip(log_odds, -LARGEST_LOG_ODDS, LARGEST_LOG_ODDS)
        chances = 1 / (1 + np.exp(-predictor))
        working = predictor + (trait - chances) / (chances * (1 - chances))
        weights *= chances * (1 - chances)
    order, roots = kinship.order, np.sqrt(weights)[kinship.order]
    factor = kinship.whitener(roots * np.sqrt(ratio))
    weighted = np.vstack([basis, working]).T[order] * roots[:, None]
    whitened = factor.lower_times(weighted)
    values, vectors = np.linalg.eigh(whitened[:, :-1].T @ whitened[:, :-1])
    kept = values > NULL_DIRECTION * values[-1]
    rotation = vectors[:, kept] / np.sqrt(values[kept])
    directions = whitened[:, :-1] @ rotation
    coefficients = directions.T @ whitened[:, -1]
    residuals = whitened[:, -1] - directions @ coefficients
    residual_df = int(included.sum() - kept.sum())
    scale = float(residuals @ residuals) / max(residual_df, 1) if log_odds is None else 1.0
    fit = Whitening(factor, ratio, weights, predictor, directions, residuals, residual_df, scale)

    back = factor.lower_times(np.column_stack([directions, residuals]), transposed=True)
    noise, fitted = back[:, -1], working.copy()
    fitted[order] -= noise / np.where(roots > 0, roots, np.inf)
    if not ratio or not scale:
        return fit, ratio, 0.0, fitted
    # The raw residual is noise + ratio * K @ noise, so nothing has to be multiplied by K.
    genetic = (weighted[:, -1] - weighted[:, :-1] @ (rotation @ coefficients) - noise) / ratio
    diagonal = factor.column_squares() - np.square(back[:, :-1]).sum(axis=1)
    trace = len(trait) - kept.sum() - diagonal.sum()
    explained = noise @ genetic / scale
    pushed = factor.lower_times(genetic[:, None])[:, 0]
    information = (pushed @ pushed - np.square(directions.T @ pushed).sum()) / scale
    if log_odds is None:
        information, largest = information - explained**2 / max(residual_df, 1), LARGEST_RATIO
    else:
        # Siblings share half as much of dominance as of allele counts: it varies as (I + K) / 2.
        seen, due = roots**2 @ noise**2 + explained, roots**2 @ diagonal + trace / ratio
        fit, largest = replace(fit, dominance=float(seen / due)), LARGEST_LOGIT_VARIANCE
    information = max(information, 1e-12)
    proposed = np.clip(ratio + (explained - trace / ratio) / information, ratio / 8, ratio * 8)
    least = min(LEAST_RATIO / weights[included].mean(), largest)
    return fit, float(np.clip(proposed, least, largest)), float(np.sqrt(2 / information)), fitted

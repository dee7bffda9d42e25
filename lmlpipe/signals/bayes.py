"""Bayes factors for a SNP under each mode of inheritance, and the credible set that they give.

These are Wakefield's approximate Bayes factors (2009), averaged over the size of the effect.
"""

import numpy as np

from lmlpipe.stats.arrays import Floats, Integers

MODES = ("additive", "dominant", "recessive", "overdominant")
# Each mode's predictor for WM and for MM.
MODE_CODING = np.array([[1.0, 2.0], [1.0, 1.0], [0.0, 1.0], [1.0, 0.0]])
# For a credible set: each mode, and last an effect of WM and of MM that follows none of them.
MODE_PRIOR = np.array([0.5, 0.15, 0.15, 0.05, 0.15])
# Equally likely standard deviations of an effect, in log odds or residual standard deviations.
EFFECT_SIZES = np.array([0.1, 0.2, 0.4, 0.8, 1.6])
# A mode must be told for a Mendelian effect too, which any other coding would make seem smaller.
MODE_SIZES = 0.1 * 2.0 ** np.arange(8)
MODE_SIZE_WEIGHTS = np.minimum(1, EFFECT_SIZES[-1] / MODE_SIZES) ** 2
# The prior covariance of the effects of WM and MM: an additive part, and a dominance part.
FREE_COVARIANCE = np.array([[1.5, 2.0], [2.0, 4.0]])
COVERAGE = 0.95


def log_bayes_factors(scores: Floats, information: Floats) -> Floats:
    """(k,) against no effect, from (k, outcomes, 2) scores of WM and MM and their information."""
    shapes = [*(np.outer(coding, coding) for coding in MODE_CODING), FREE_COVARIANCE]
    squares, factors = scores[..., None] * scores[..., None, :], []
    # For 2 by 2 matrices, (1 + PI)^-1 P is (P + |P| adj(I)) / |1 + PI|.
    (a, b), (c, d) = information.transpose(2, 3, 0, 1)
    crossed = np.einsum("abko,koab->ko", np.array([[d, -b], [-c, a]]), squares)
    for shape, chance in zip(shapes, MODE_PRIOR, strict=True):
        along, trace = (np.einsum("ab,koab->ko", shape, it) for it in (squares, information))
        for size in EFFECT_SIZES:
            volume = np.linalg.det(shape) * size**4
            widening = 1 + size**2 * trace + volume * (a * d - b * c)
            gain = (size**2 * along + volume * crossed) / widening
            factors.append(
                (gain - np.log(widening)).sum(axis=1) / 2 + np.log(chance / len(EFFECT_SIZES))
            )
    return np.asarray(np.logaddexp.reduce(factors, axis=0))


def mode_probabilities(statistics: Floats, information: Floats, outcomes: int) -> Floats:
    """(4,) for equally likely `MODES`, from their likelihood-ratio statistics and information."""
    gained = information[:, None] * MODE_SIZES**2
    factors = statistics[:, None] * gained / (1 + gained) - outcomes * np.log1p(gained)
    return probabilities(np.logaddexp.reduce(factors / 2 + np.log(MODE_SIZE_WEIGHTS), axis=1))


def probabilities(log_factors: Floats) -> Floats:
    return np.exp(log_factors - np.logaddexp.reduce(log_factors))


def credible_set(chances: Floats, lead: int) -> Integers:
    """The likeliest SNPs that reach `COVERAGE`, best first, with their equals and the lead."""
    rounded = np.round(np.log(np.maximum(chances, 1e-300)), 6)
    order = np.argsort(-rounded, kind="stable")
    last = order[min(int(np.searchsorted(np.cumsum(chances[order]), COVERAGE)), len(order) - 1)]
    return order[(rounded[order] >= rounded[last]) | (order == lead)]

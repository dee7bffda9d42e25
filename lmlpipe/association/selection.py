"""From the five tests of each SNP to one p-value, and from those to a cutoff."""

import math
from statistics import NormalDist

import numpy as np

from lmlpipe.association import models
from lmlpipe.stats.arrays import Counts, Flags, Floats, Integers
from lmlpipe.stats.fdr import false_discovery_rates

BEST = "best"
# The correction for the best of five is constant beyond this -log10 p, to within 3%.
FAR_TAIL = 250
MEDIAN_CHI_SQUARED = NormalDist().inv_cdf(0.75) ** 2


def chosen_tests(
    tails: Floats, counts: Counts, model: str, plain: Flags | bool
) -> tuple[Integers, Floats]:
    """Each SNP's selecting model and its -log10 p, from (k, 5) tails and (k, 3) genotype counts.

    The best of five is corrected for the choice: by the tests' joint normal distribution if they
    are `plain` (one outcome and no adjustment), and by Bonferroni's rule if not.
    """
    if model != BEST:
        chosen = np.full(len(tails), models.MODELS.index(model))
        return chosen, tails[:, models.MODELS.index(model)].copy()
    chosen = np.nan_to_num(tails, nan=-1).argmax(axis=1)
    best = tails[np.arange(len(tails)), chosen]
    # With two genotypes all the models are one test, and one of them is missing.
    tests = np.where(np.isnan(tails).any(axis=1), 1.0, len(models.MODELS))
    if (rows := plain & (tests > 1) & counts.all(axis=1)).any():
        tests[rows] = _effective_tests(best[rows], counts[rows])
    return chosen, np.maximum(best - np.log10(tests), 0)


def _effective_tests(best: Floats, counts: Counts) -> Floats:
    """P(the smallest of the five p-values is below p) / p, under the null.

    A SNP's scores are one normal point in a plane. Each one-df test rejects beyond a pair of
    parallel lines and the codominant test beyond a circle, so the chance is an integral over the
    angle, which Owen's T function gives.
    """
    from scipy.special import ndtri, owens_t  # Slow to import, and seldom needed.

    p = 10 ** -np.clip(best, 1e-9, FAR_TAIL)
    line, circle = -ndtri(p / 2), np.sqrt(-2 * np.log(p))
    ww, wm, mm = (counts / counts.sum(axis=1, keepdims=True)).T
    # Angles from the recessive test's direction; going round, it comes again after half a turn.
    height = np.sqrt(ww * wm * mm)
    angles = [
        np.zeros(len(p)),
        np.arctan2(height, mm * (2 * ww + wm)),
        np.arctan2(height, mm * ww),
        np.arctan2(height, -mm * wm),
        np.full(len(p), np.pi),
    ]
    halves = np.diff(angles, axis=0) / 2
    by_line = np.minimum(halves, np.arccos(line / circle))
    shares = 4 * owens_t(line, np.tan(by_line)) / p + 2 / np.pi * (halves - by_line)
    return np.asarray(np.maximum(shares.sum(axis=0), 1))


def cutoff(tails: Floats, threshold: float, correction: str) -> float:
    """The least -log10 p that is selected. NaN stands for no test, and does not count as one."""
    level = -math.log10(threshold)
    tests = max(1, int(np.count_nonzero(~np.isnan(tails))))
    if correction == "none":
        return level
    if correction == "bonferroni":
        return level + math.log10(tests)
    discoveries = np.count_nonzero(false_discovery_rates(tails) >= level)
    if not discoveries:
        return level + math.log10(tests)
    # Rounding must not put the last discovery below the cutoff.
    last = np.sort(tails[tails >= level])[-discoveries]
    return float(min(level + math.log10(tests / discoveries), last))


def genomic_control(tails: Floats) -> float:
    """Lambda: the one-df chi-squared of the median p-value, over its null median."""
    tails = tails[~np.isnan(tails)]
    if not len(tails):
        return math.nan
    middle = [(len(tails) - 1) // 2, len(tails) // 2]
    pair = np.partition(tails, middle)[middle]
    return sum(map(_chi_squared, pair.tolist())) / 2 / MEDIAN_CHI_SQUARED


def _chi_squared(tail: float) -> float:
    if tail < FAR_TAIL:
        return NormalDist().inv_cdf(10**-tail / 2) ** 2
    twice = 2 * tail * math.log(10)
    return twice - math.log(twice * math.pi / 2)

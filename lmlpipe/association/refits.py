"""Replace by exact fits the score tests that the selection could turn on."""

from collections.abc import Callable

import numpy as np

from lmlpipe.stats.arrays import Floats, Integers

FEWEST_A_ROUND = 500


def refit_until_settled(
    tails: Floats,
    reach: Floats,
    cutoff: Callable[[Floats], float],
    refit: Callable[[Integers], Floats],
) -> None:
    """Call `refit` on rows until no score test could be selected, even at its upper bound.

    `tails` and `reach` are -log10 p and its bound, which is NaN for an exact fit. `refit` returns
    the exact values. A false discovery rate's cutoff rises as bounds give way to exact values, so
    the most promising rows go first.
    """
    screened = ~np.isnan(reach)
    hopeful = np.where(screened & ~np.isnan(tails), reach, tails)
    while len(rows := np.flatnonzero(screened & (hopeful >= cutoff(hopeful)))):
        ranked = rows[np.argsort(-hopeful[rows], kind="stable")]
        rows = np.sort(ranked[: max(FEWEST_A_ROUND, len(rows) // 4)])
        hopeful[rows], screened[rows] = refit(rows), False

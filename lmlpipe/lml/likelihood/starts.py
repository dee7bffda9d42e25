"""Run the solver from as many starts as each table needs."""

import numpy as np

from lmlpipe.lml.likelihood.constraints import Constraints
from lmlpipe.lml.likelihood.solver import FAILED, FLAT, climb, is_in_model
from lmlpipe.stats.arrays import Floats, Integers

TOLERANCE = 1e-8  # of the log-likelihood, up to LARGE_N subjects; in proportion beyond
LARGE_N = 1e5
SAME_MAXIMUM = 1e-5  # deviances this close are equal
OTHER_MAXIMUM = 1e-4
STARTS, STARTS_WHEN_IN_DOUBT = 10, 40
MIN_STARTS = 2
SECONDS_FOR_STARTS = 30


def seconds_per_start(cells: int, involved: int) -> float:
    """A rough cost of one climb on a sparse table. It depends on sizes only, never on a clock."""
    return 2e-5 + 1.5e-6 * cells + 6e-8 * involved**2 + 1e-9 * involved**3 * (1 + involved / 1000)


def maximise(
    model: Constraints,
    counts: Floats,
    enough: float = 0.0,
    hopeless: float = np.inf,
    seconds: float = SECONDS_FOR_STARTS,
) -> tuple[Floats, Floats]:
    """The (k,) deviances and (k, cells) probabilities at the maximum for each row of counts.

    The first start is next to the data. The likelihood is not concave over the model, so unless
    the model is nearly flat at that maximum, more starts follow, and more again if they disagree.
    They stop for a table once its deviance is under `enough` or over `hopeless`, or they have cost
    `seconds`. Both results are NaN for a table that met the optimality conditions from no start,
    or whose best maximum was beaten by a start that stalled at a point of the model.
    """
    n = counts.sum(axis=1)
    shares = counts / n[:, None]
    deviances, fitted = np.full(len(n), np.nan), np.full(counts.shape, np.nan)
    cost = seconds_per_start(counts.shape[1], len(model.involved))
    affordable = max(int(seconds / cost), MIN_STARTS)
    allowed = np.full(len(n), min(STARTS, affordable))
    rows, lowest = np.arange(len(n)), np.full(len(n), np.inf)
    for start in range(STARTS_WHEN_IN_DOUBT):
        reached, p, outcomes = _climb_from(start, model, shares[rows], n[rows])
        lowest[rows] = np.fmin(lowest[rows], reached)
        reached[outcomes == FAILED] = p[outcomes == FAILED] = np.nan
        best = deviances[rows]
        better = (reached < best - SAME_MAXIMUM / 100) | np.isnan(best)
        deviances[rows[better]], fitted[rows[better]] = reached[better], p[better]
        doubt = (np.abs(reached - best) > OTHER_MAXIMUM) | np.isnan(deviances[rows])
        doubt |= lowest[rows] < deviances[rows] - OTHER_MAXIMUM
        allowed[rows[doubt]] = 2 * affordable
        settled = (deviances[rows] < enough) | (deviances[rows] > hopeless)
        settled |= (outcomes == FLAT) & (start == 0)
        rows = rows[~settled & (allowed[rows] > start + 1)]
        if len(rows) == 0:
            break
    beaten = lowest < deviances - OTHER_MAXIMUM
    deviances[beaten] = fitted[beaten] = np.nan
    return deviances, fitted


def _climb_from(
    start: int, model: Constraints, shares: Floats, n: Floats
) -> tuple[Floats, Floats, Integers]:
    cells = shares.shape[1]
    p = shares + 0.5 / np.maximum(cells - np.count_nonzero(shares, axis=1, keepdims=True), 20)
    if start > 0:
        # Every table gets the same noise, so a fit does not depend on its company in a batch.
        noise = np.random.default_rng(start).normal(size=cells)
        p *= np.exp(noise * np.where(shares > 0, 1.5, 1.0 if start % 3 else 1.5))
    p /= p.sum(axis=1, keepdims=True)
    outcomes = np.zeros(len(n), dtype=np.int64)
    climb(model, shares, p, TOLERANCE / np.clip(n, 100, LARGE_N), outcomes)
    for row in np.flatnonzero(outcomes == FAILED):
        if not is_in_model(model, p[row]):
            p[row] = np.nan
    ratios = np.divide(shares, p, out=np.ones_like(p), where=shares > 0)
    deviances = np.maximum(2 * n * (shares * np.log(ratios)).sum(axis=1), 0)
    return deviances, p / p.sum(axis=1, keepdims=True), outcomes

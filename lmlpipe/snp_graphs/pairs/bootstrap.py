"""How stable a pair's selected model is, and its test where the table is sparse."""

import numpy as np

from lmlpipe.lml.criterion import ALPHA, SMALL_EXPECTED
from lmlpipe.lml.three_by_three.search import deviance_of, fitted_counts, select_models
from lmlpipe.stats.arrays import Flags, Floats, Integers

# Tied deviances are common in sparse tables, and must not be split by rounding.
SAME_DEVIANCE = 1e-6


def table_seed(seed: int, table: Floats) -> list[int]:
    """A seed that follows from the counts, so a result does not depend on what else was run."""
    return [seed, *table.astype(np.int64).ravel().tolist()]


def drop_shares(table: Floats, resamples: int, seed: int) -> Floats:
    """(4,) the share of resamples of a 3x3 table whose selected model lacks each edge.

    A resample that loses a genotype says nothing on its edges, and does not count for them.
    """
    selection = select_models(_draw(table, resamples, table_seed(seed, table)))
    bits = np.arange(4)[:, None]
    missing = (selection.model >> bits & 1).sum(axis=1)
    estimable = resamples - (selection.not_estimable >> bits & 1).sum(axis=1)
    return np.divide(missing, estimable, out=np.full(4, np.nan), where=estimable > 0)


def bootstrap_p(table: Floats, model: int, resamples: int, seed: int) -> float:
    """The share of tables drawn from the fitted model, and the observed one, that fit no better."""
    fitted = fitted_counts(table[None], np.array([model]))
    (observed,) = deviance_of(table[None], fitted)
    drawn = _draw(fitted[0], resamples, [*table_seed(seed, table), model])
    deviances = deviance_of(drawn, fitted_counts(drawn, np.full(resamples, model)))
    worse = np.count_nonzero(deviances >= observed - SAME_DEVIANCE)
    return float((1 + worse) / (1 + np.count_nonzero(~np.isnan(deviances))))


def is_sparse(df: Integers, min_expected: Floats) -> Flags:
    """Where a chi-squared p-value needs a bootstrap beside it."""
    return (df > 0) & (min_expected < SMALL_EXPECTED)


def disagree(p_values: Floats, bootstrap_p_values: Floats) -> Flags:
    """Where one of the two tests rejects and the other does not."""
    return ~np.isnan(bootstrap_p_values) & ((p_values < ALPHA) != (bootstrap_p_values < ALPHA))


def by_relevance(partial: Flags, q_values: Floats, neg_log10_p: Floats) -> Integers:
    """The order of the pairs when not all can be served.

    Associated pairs with a partial model come first, and pairs with no model last. Within each
    kind the stronger association comes first.
    """
    return np.lexsort((-neg_log10_p, ~(partial & (q_values < ALPHA))))


def _draw(expected: Floats, resamples: int, seed: list[int]) -> Floats:
    cells, n = expected.ravel(), expected.sum()
    drawn = np.random.default_rng(seed).multinomial(round(n), cells / n, resamples)
    return drawn.reshape(-1, 3, 3).astype(np.float64)

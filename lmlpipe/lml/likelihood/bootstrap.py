"""The parametric bootstrap test of a model, for tables too sparse for the chi-squared one."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from lmlpipe.errors import InputError
from lmlpipe.lml.graphs import Cell, ExpandedGraph
from lmlpipe.lml.likelihood.fitting import checked_counts, observed_levels, observed_margin
from lmlpipe.lml.likelihood.starts import SAME_MAXIMUM, maximise

CELLS_AT_ONCE = 2**18


def bootstrap_p_value(
    counts: ArrayLike,
    graph: ExpandedGraph,
    resamples: int = 999,
    seed: int | Sequence[int] | np.random.SeedSequence | np.random.Generator = 0,
    zeros: Iterable[Cell] = (),
) -> float:
    """The share of tables drawn from the fitted model that it fits no better than `counts`.

    The observed table counts as one of them, so the result is at least 1 / (resamples + 1). It is
    NaN if the fit to `counts` did not converge; a resample whose fit did not is left out.
    """
    if resamples < 1:
        raise InputError("A bootstrap needs at least one resample.")
    table = checked_counts(counts, graph)
    if not table.any():
        return 1.0
    kept = observed_levels(table)
    margin = observed_margin(graph, kept, zeros)
    observed = margin.collapse(table[np.ix_(*kept)][None])
    (deviance,), (probabilities,) = maximise(margin.constraints, observed)
    if math.isnan(deviance):
        return math.nan
    # Tied deviances are common in sparse tables, and must not be split by rounding.
    threshold = deviance - SAME_MAXIMUM
    if threshold <= 0:
        return 1.0
    rng = np.random.default_rng(seed)
    batch = max(CELLS_AT_ONCE // len(probabilities), 1)
    as_bad = fitted = 1
    for done in range(0, resamples, batch):
        drawn = rng.multinomial(math.ceil(table.sum()), probabilities, min(batch, resamples - done))
        deviances, _ = maximise(margin.constraints, drawn.astype(float), enough=threshold)
        as_bad += int(np.count_nonzero(deviances >= threshold))
        fitted += int(np.count_nonzero(~np.isnan(deviances)))
    return as_bad / fitted

"""The false discovery rate."""

import numpy as np

from lmlpipe.stats.arrays import Floats


def false_discovery_rates(tails: Floats) -> Floats:
    """Benjamini and Hochberg's -log10 q for (k,) -log10 p; NaN is no test, and stays NaN."""
    tests = np.count_nonzero(~np.isnan(tails))
    order = np.argsort(tails)[:tests]
    rates = np.full(len(tails), np.nan)
    rates[order] = np.maximum.accumulate(tails[order] - np.log10(tests / np.arange(tests, 0, -1)))
    return rates

"""A table of log factorials, for the exact tests."""

import math
from functools import cache

import numpy as np

from lmlpipe.compute.compiled import kernel
from lmlpipe.stats.arrays import Floats


@cache
def log_factorials(bits: int) -> Floats:
    table = np.empty(1 << bits)
    _fill_log_factorials(table)
    return table


@kernel
def _fill_log_factorials(table: Floats) -> None:
    for number in range(len(table)):
        table[number] = math.lgamma(number + 1.0)

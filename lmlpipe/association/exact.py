"""Fisher's exact test: the sum over all tables that are no more likely than the one observed."""

import math

import numpy as np

from lmlpipe.compute.compiled import kernel
from lmlpipe.stats.arrays import Counts, Floats, Integers
from lmlpipe.stats.factorials import log_factorials

# Probabilities this close count as equal, as in R.
TIE = 1e-7
NEGLIGIBLE = 1e-14


def fisher_tail(tables: Counts) -> Floats:
    """(k,) two-sided -log10 p for (k, 2, 3) tables; a column may be empty."""
    order = np.argsort(tables.sum(axis=1), axis=1, kind="stable")
    tables = np.take_along_axis(tables, order[:, None, :], axis=2).astype(np.int64, order="C")
    log_p = np.empty(len(tables))
    _fisher(tables, log_factorials((6 * int(tables.max(initial=0))).bit_length()), log_p)
    return np.where(log_p < -1e-9, log_p / -math.log(10), 0.0)


@kernel
def _log_choose(log_factorial: Floats, n: int, k: int) -> float:
    return log_factorial[n] - log_factorial[k] - log_factorial[n - k]


@kernel
def _fisher(tables: Integers, log_factorial: Floats, log_p: Floats) -> None:
    for snp in range(len(tables)):
        table = tables[snp]
        top = table[0, 0] + table[0, 1] + table[0, 2]
        small = table[0, 0] + table[1, 0]
        middle = table[0, 1] + table[1, 1]
        large = table[0, 2] + table[1, 2]
        observed = (
            _log_choose(log_factorial, small, table[0, 0])
            + _log_choose(log_factorial, middle, table[0, 1])
            + _log_choose(log_factorial, large, table[0, 2])
        )
        total = 0.0
        # Given the top of the smallest column, the rest is hypergeometric, with two tails.
        for first in range(max(0, top - middle - large), min(small, top) + 1):
            left = top - first
            offset = _log_choose(log_factorial, small, first) - observed
            mode = (left + 1) * (middle + 1) // (middle + large + 2)
            peak = _log_choose(log_factorial, middle, mode)
            if offset + peak + _log_choose(log_factorial, large, left - mode) <= TIE:
                total += math.exp(offset + _log_choose(log_factorial, middle + large, left))
                continue
            for direction, end in ((-1, max(0, left - large)), (1, min(middle, left))):
                inside, cell, relative = mode, end + direction, 0.0
                while abs(cell - inside) > 1:
                    trial = (cell + inside) // 2
                    log_relative = (
                        offset
                        + _log_choose(log_factorial, middle, trial)
                        + _log_choose(log_factorial, large, left - trial)
                    )
                    if log_relative > TIE:
                        inside = trial
                    else:
                        cell, relative = trial, math.exp(log_relative)
                while relative > NEGLIGIBLE:
                    total += relative
                    corner = large - left + cell
                    if direction > 0:
                        relative *= (middle - cell) * (left - cell) / ((cell + 1) * (corner + 1))
                    else:
                        relative *= cell * corner / ((middle - cell + 1) * (left - cell + 1))
                    cell += direction
        tables_in_all = _log_choose(log_factorial, small + middle + large, top)
        log_p[snp] = math.log(total) + observed - tables_in_all

"""The exact tests of Hardy-Weinberg equilibrium and of Fisher.

Both add up the probabilities of all outcomes that are no more likely than the one observed.
"""

import math
from functools import cache

import numpy as np

from lmlpipe.compute.compiled import kernel
from lmlpipe.stats.arrays import Counts, Floats, Integers

# Probabilities this close count as equal, as in R.
TIE = 1e-7
NEGLIGIBLE = 1e-14
LOG_2 = math.log(2)


def hardy_weinberg_p(counts: Counts) -> Floats:
    """(k,) two-sided p-values for (k, 3) genotype counts, heterozygotes in the middle."""
    counts = np.ascontiguousarray(counts, dtype=np.int64)
    p = np.empty(len(counts))
    _hardy_weinberg(counts, _log_factorials((6 * int(counts.max(initial=0))).bit_length()), p)
    return p


def fisher_tail(tables: Counts) -> Floats:
    """(k,) two-sided -log10 p for (k, 2, 3) tables; a column may be empty."""
    order = np.argsort(tables.sum(axis=1), axis=1, kind="stable")
    tables = np.take_along_axis(tables, order[:, None, :], axis=2).astype(np.int64, order="C")
    log_p = np.empty(len(tables))
    _fisher(tables, _log_factorials((6 * int(tables.max(initial=0))).bit_length()), log_p)
    return np.where(log_p < -1e-9, log_p / -math.log(10), 0.0)


@cache
def _log_factorials(bits: int) -> Floats:
    table = np.empty(1 << bits)
    _fill_log_factorials(table)
    return table


@kernel
def _fill_log_factorials(table: Floats) -> None:
    for number in range(len(table)):
        table[number] = math.lgamma(number + 1.0)


@kernel
def _hardy_weinberg(counts: Integers, log_factorial: Floats, p: Floats) -> None:
    for snp in range(len(p)):
        hets = counts[snp, 1]
        rare, common = min(counts[snp, 0], counts[snp, 2]), max(counts[snp, 0], counts[snp, 2])
        n = rare + hets + common
        observed = math.exp(
            log_factorial[n]
            + log_factorial[2 * rare + hets]
            + log_factorial[2 * common + hets]
            - log_factorial[2 * n]
            - log_factorial[rare]
            - log_factorial[hets]
            - log_factorial[common]
            + hets * LOG_2
        )
        if observed < 1e-300:
            p[snp] = 0.0
            continue
        # A step turns two heterozygotes into two homozygotes, or back. Go uphill first.
        uphill = 1 if hets * (hets - 1) > 4 * (rare + 1) * (common + 1) else -1
        likelier = rest = 0.0
        for direction in (uphill, -uphill):
            a, h, b, relative = float(rare), float(hets), float(common), 1.0
            while True:
                if direction > 0:
                    relative *= h * (h - 1) / (4 * (a + 1) * (b + 1))
                else:
                    relative *= 4 * a * b / ((h + 1) * (h + 2))
                a, h, b = a + direction, h - 2 * direction, b + direction
                if relative > 1 + TIE:
                    likelier += relative
                elif relative < NEGLIGIBLE or likelier * observed < 0.95:
                    # A large p-value is the complement of the few likelier outcomes.
                    break
                else:
                    rest += relative
        likelier *= observed
        p[snp] = 1 - likelier if likelier < 0.95 else (1 + rest) * observed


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

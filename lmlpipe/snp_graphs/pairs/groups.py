"""Is a pair associated within groups, and is the association the same in all of them?

Both tests take (k, groups, 3, 3) tables with the axes WM, WW, MM.
"""

import numpy as np

from lmlpipe.compute.compiled import kernel
from lmlpipe.compute.intrinsics import scratch
from lmlpipe.stats.arrays import Flags, Floats, Integers
from lmlpipe.stats.sweep import sweep

# Pearson's test keeps its size down to about this fitted count (validation/pair_checks.py).
MIN_FITTED = 2.0
# The fit is slow only where a count is almost nothing beside the others.
MAX_CYCLES = 20_000
TOLERANCE = 1e-8
HOMOGENEITY_TESTS = (
    "genotypes",
    "carriers",
    "withheld: fewer than two groups are large and varied enough",
    "withheld: a combination of genotypes is too rare",
)
GENOTYPES, CARRIERS, TOO_FEW_GROUPS, TOO_SPARSE = range(4)


def mantel_haenszel(tables: Floats) -> tuple[Floats, Integers, Integers]:
    """The generalised Cochran-Mantel-Haenszel test of general association.

    Returns (k,) statistics, df (the rank of the covariance; 0 means no test) and the number of
    groups in which both SNPs vary.
    """
    rows, columns = np.einsum("kgij->kgi", tables), np.einsum("kgij->kgj", tables)
    n = np.maximum(np.einsum("kgi->kg", rows), 2)[..., None, None]
    seen_rows, seen_columns = np.sign(rows), np.sign(columns)
    informative = (seen_rows @ np.ones(3) > 1) & (seen_columns @ np.ones(3) > 1)
    residuals = tables[..., 1:, 1:] - rows[..., 1:, None] * columns[..., None, 1:] / n
    system = np.zeros((len(tables), 5, 5))
    system[:, :4, :4] = _add_products(_spread(rows) / (n * n * (n - 1)), _spread(columns))
    residuals *= informative[..., None, None]
    system[:, 4, :4] = system[:, :4, 4] = np.einsum("kgij->kij", residuals).reshape(-1, 4)
    # The rank depends only on which genotypes each group has, so rounding cannot blur it.
    used = sweep(_add_products(_spread(seen_rows), _spread(seen_columns)), 0, 4, 1e-6)
    system[:, :4] *= used[:, :, None]
    system[:, :, :4] *= used[:, None, :]
    sweep(system, 0, 4, 0.0)
    return np.abs(system[:, 4, 4]), used.sum(axis=1), informative.sum(axis=1)


def homogeneity(tables: Floats) -> tuple[Floats, Integers, Integers]:
    """Pearson's test that the odds ratios are the same in every group.

    It uses all genotypes where the counts allow that, and else carriers of M against WW, where it
    is the Breslow-Day test. Groups too small for that are left out. Returns (k,) statistics (NaN
    if the test is withheld), df, and indices into `HOMOGENEITY_TESTS`.
    """
    merged = tables[:, :, :2] + tables[:, :, 2:] * np.array([1.0, 0.0])[:, None]
    carriers = np.ascontiguousarray(merged[..., :2] + merged[..., 2:] * [1.0, 0.0])
    used = _large_enough(carriers)
    others = used.sum(axis=1) - 1
    statistics = np.full(len(tables), np.nan)
    tests = np.where(others > 0, TOO_SPARSE, TOO_FEW_GROUPS)
    every_genotype = (_large_enough(tables) == used).all(axis=1)
    for test, counts, possible in ((GENOTYPES, tables, every_genotype), (CARRIERS, carriers, True)):
        rows = np.flatnonzero((tests == TOO_SPARSE) & possible)
        found = np.empty(len(rows))
        _pearson_homogeneity(counts[rows] * used[rows, :, None, None], found)
        statistics[rows] = found
        tests[rows[~np.isnan(found)]] = test
    return statistics, np.select([tests == GENOTYPES, tests == CARRIERS], [4, 1]) * others, tests


def _spread(counts: Floats) -> Floats:
    """(..., 3) counts to n^2 times the (..., 2, 2) covariance of the indicators of WW and MM."""
    wm, ww, mm = counts[..., 0], counts[..., 1], counts[..., 2]
    entries = [ww * (wm + mm), -ww * mm, -ww * mm, mm * (wm + ww)]
    return np.stack(entries, axis=-1).reshape(*wm.shape, 2, 2)


def _add_products(left: Floats, right: Floats) -> Floats:
    """The (k, 4, 4) sums over groups of Kronecker products."""
    return np.ascontiguousarray(np.einsum("kgac,kgbd->kabcd", left, right)).reshape(-1, 4, 4)


def _large_enough(tables: Floats) -> Flags:
    """(k, groups). It looks only at the margins, so leaving a group out biases nothing."""
    rows, columns = np.einsum("kgij->ikg", tables), np.einsum("kgij->jkg", tables)
    return rows.min(axis=0) * columns.min(axis=0) >= MIN_FITTED * np.maximum(rows.sum(axis=0), 1)


@kernel
def _pearson_homogeneity(tables: Floats, statistics: Floats) -> None:
    """Fit odds[i, j] * row_effect[g, i] * column_effect[g, j] by iterative proportional fitting."""
    groups, size = tables.shape[1], tables.shape[2]
    odds, effects = scratch((size, size)), scratch((2, groups, size))
    for t in range(len(tables)):
        n = tables[t]
        pooled, margins = scratch((size, size)), scratch((2, groups, size))
        for g in range(groups):
            for i in range(size):
                effects[0, g, i] = effects[1, g, i] = 1.0
                for j in range(size):
                    pooled[i, j] += n[g, i, j]
                    margins[0, g, i] += n[g, i, j]
                    margins[1, g, j] += n[g, i, j]
        moved = 1.0
        for i in range(size):
            for j in range(size):
                odds[i, j] = pooled[i, j]
                if pooled[i, j] < 2 * MIN_FITTED:
                    moved = np.nan
        for _ in range(MAX_CYCLES):
            if not moved > TOLERANCE:
                break
            for side in range(2):
                for g in range(groups):
                    for i in range(size):
                        total = 0.0
                        for j in range(size):
                            total += (odds[j, i] if side else odds[i, j]) * effects[1 - side, g, j]
                        effects[side, g, i] = margins[side, g, i] / total if total else 0.0
            moved = 0.0
            for i in range(size):
                for j in range(size):
                    total = 0.0
                    for g in range(groups):
                        total += effects[0, g, i] * effects[1, g, j]
                    moved = max(moved, abs(odds[i, j] * total / pooled[i, j] - 1))
                    odds[i, j] = pooled[i, j] / total
        statistic = 0.0 if moved <= TOLERANCE else np.nan
        for g in range(groups):
            part = samples = 0.0
            for i in range(size):
                for j in range(size):
                    fitted = odds[i, j] * effects[0, g, i] * effects[1, g, j]
                    part += (n[g, i, j] - fitted) ** 2 / fitted if fitted >= MIN_FITTED else np.nan
                    samples += n[g, i, j]
            # With the margins fixed, Pearson's statistic is too large by n / (n - 1).
            statistic += part * (samples - 1) / samples if samples else 0.0
        statistics[t] = statistic

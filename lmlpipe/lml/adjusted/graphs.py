"""The adjusted expanded graph of two variables, from its sums and its pooled table."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from lmlpipe.lml.adjusted.selection import model_statistic, pivots, select_graphs
from lmlpipe.lml.adjusted.sums import EdgeSums
from lmlpipe.lml.criterion import ALPHA, p_value
from lmlpipe.stats.arrays import Flags, Floats
from lmlpipe.stats.tails import Z_95, chi_squared_tail

# The covariates leave an edge nothing where its score's variance is under this, and under this
# share of the pooled one.
NO_INFORMATION = 0.01


@dataclass(frozen=True)
class AdjustedGraphs:
    """The graphs of k pairs of variables with e edges, which go row by row.

    Attributes:
        estimable, missing: (k, e).
        deviance: (k,) the selected model's statistic; NaN where no edge is estimable.
        neg_log10_p: (k,) the test of independence.
        gamma, gamma_low, gamma_high: (k, e) log(observed / expected), with its 95% interval.
        excess: (k, e) the samples by which each edge's cell is off independence.
        smallest_expected: (k, e) the smallest expected count in each edge's 2x2 table.
        shrunk: (k, e) each edge's score, made smaller as far as its table is sparse.
        residuals, expected: (k, rows, columns) each cell's residual, and its effective count.
        null, free: as in `EdgeSums`, with what relatives add.
    """

    estimable: Flags
    missing: Flags
    deviance: Floats
    neg_log10_p: Floats
    gamma: Floats
    gamma_low: Floats
    gamma_high: Floats
    excess: Floats
    smallest_expected: Floats
    shrunk: Floats
    residuals: Floats
    expected: Floats
    null: Floats
    free: Floats

    @property
    def fit_p(self) -> Floats:
        return p_value(self.deviance, self.missing.sum(axis=1))

    def statistic(self, pair: int, missing: Flags) -> float:
        """Of any model of one pair, given as (e,) flags."""
        own = (self.residuals, self.expected, self.shrunk, self.null, self.free)
        residuals, expected, shrunk, null, free = (it[pair] for it in own)
        return model_statistic(residuals, expected, shrunk, null, free, missing)


def adjusted_graphs(
    sums: EdgeSums, tables: Floats, observed: Flags, related: Floats | None = None
) -> AdjustedGraphs:
    """Select by the pooled search's rule: the lowest BIC among the models with p >= 0.05.

    Args:
        tables: (k, rows, columns) pooled counts, the baselines first.
        observed: (k, e) the edges that those counts can estimate.
        related: (k, e, e) what relatives add to the scores' covariance.
    """
    count, rows, columns = tables.shape
    edges = observed.shape[1]
    n = np.maximum(np.einsum("kij->k", tables), 1)
    a, b = np.einsum("kij->ki", tables) / n[:, None], np.einsum("kij->kj", tables) / n[:, None]
    variance = np.einsum("kee->ke", sums.null)
    pooled = n[:, None] * _outer((a * (1 - a))[:, 1:], (b * (1 - b))[:, 1:])
    estimable = observed & (variance > NO_INFORMATION * np.minimum(pooled, 1))
    null, free = (it if related is None else it + related for it in (sums.null, sums.free))

    # Each cell's residual follows from the edges'. Its expected count is the one that would give
    # its variance in a plain table, so a cell that the covariates nearly fix counts as sparse.
    to_cells = np.asarray(np.kron(_to_levels(rows), _to_levels(columns)), float)
    residuals = np.einsum("ke,ce->kc", np.ascontiguousarray(sums.scores), to_cells)
    spread = _outer(1 - a, 1 - b)
    scale = np.divide(_outer(a, b) > 0, spread, out=np.zeros_like(spread), where=spread > 0)
    # Not by BLAS, whose rounding depends on the number of tables.
    flat = np.ascontiguousarray(null).reshape(count, edges * edges)
    expected = scale * np.einsum("kf,cf->kc", flat, _outer(to_cells, to_cells))

    missing, statistics = np.empty((count, edges), dtype=bool), np.empty((count, 2))
    residuals, expected = residuals.reshape(tables.shape), expected.reshape(tables.shape)
    null, free, shrunk = (
        np.ascontiguousarray(null),
        np.ascontiguousarray(free),
        np.empty(missing.shape),
    )
    select_graphs(
        residuals,
        expected,
        null,
        free,
        np.ascontiguousarray(estimable),
        np.log(n),
        _critical_values(edges),
        missing,
        statistics,
        shrunk,
    )
    statistics[~estimable.any(axis=1)] = np.nan

    # The free cells are those outside the commonest row and column, the rarest first.
    rare_a, rare_b = (np.argsort(it, axis=1, kind="stable")[:, :-1] for it in (a, b))
    cells = (rare_a[:, :, None] * columns + rare_b[:, None, :]).reshape(count, edges)
    scales = np.take_along_axis(scale, cells, axis=1)
    maps = to_cells[cells] * (scales > 0)[:, :, None]
    information = np.empty((count, edges))
    pivots(maps @ null @ maps.transpose(0, 2, 1), information)
    df = np.interp(information * scales, *_degrees_of_freedom()).sum(axis=1)

    with np.errstate(divide="ignore", invalid="ignore"):
        inflation = np.einsum("kee->ke", null) / variance
        larger = _outer(np.maximum(a, 1 - a)[:, 1:], np.maximum(b, 1 - b)[:, 1:])
        both = np.where(estimable, tables[:, 1:, 1:].reshape(count, edges), np.nan)
        gamma = np.log(both / sums.expected)
        # A sample's influence on gamma is r_a r_b / expected, plus `gap` if it is in the cell.
        gap = 1 / both - 1 / sums.expected
        squares = sums.squares / sums.expected**2 + 2 * gap * sums.inside / sums.expected
        margin = Z_95 * np.sqrt(np.maximum(squares + both * gap**2, 0) * inflation)
    return AdjustedGraphs(
        estimable,
        missing,
        statistics[:, 0],
        _fractional_tail(statistics[:, 1], df),
        gamma,
        gamma - margin,
        gamma + margin,
        sums.scores,
        variance / larger,
        shrunk,
        residuals,
        expected,
        null,
        free,
    )


def _outer(a: Floats, b: Floats) -> Floats:
    return (a[:, :, None] * b[:, None, :]).reshape(len(a), a.shape[1] * b.shape[1])


def _to_levels(levels: int) -> Floats:
    """All levels' residuals from those of the vertices: they sum to zero."""
    return np.vstack([-np.ones(levels - 1), np.eye(levels - 1)])


@cache
def _critical_values(edges: int) -> Floats:
    from scipy.special import chdtri

    return np.r_[np.inf, chdtri(np.arange(1, edges + 1), ALPHA)]


@cache
def _degrees_of_freedom() -> tuple[Floats, Floats]:
    """Expected counts, and the df that a cell with each adds to G^2.

    A nearly empty cell adds almost none, and one that expects two samples adds more than one. The
    df is the least that lets a chi-squared moment-generating function bound that of a Poisson
    count's deviance, over the upper tail.
    """
    means, counts = np.geomspace(1e-6, 100, 100)[:, None], np.arange(400)
    log_factorials = np.r_[0, np.cumsum(np.log(counts[1:]))]
    log_chances = counts * np.log(means) - means - log_factorials
    deviances = 2 * (counts * np.log(np.maximum(counts, 1) / means) - counts + means)
    tilts = np.array([0.25, 0.35, 0.45])[:, None]
    moments = np.exp(log_chances + tilts[:, None] * deviances).sum(axis=2)
    df = (-2 * np.log(moments) / np.log(1 - 2 * tilts)).max(axis=0)
    return np.r_[0, means[:, 0], 1000], np.r_[0, df, 1]


def _fractional_tail(statistics: Floats, df: Floats) -> Floats:
    """-log10 p, interpolated between whole degrees of freedom; under one counts as one."""
    whole, share = np.divmod(np.maximum(df, 1), 1)
    lower, upper = chi_squared_tail(statistics, whole), chi_squared_tail(statistics, whole + 1)
    return lower + share * (upper - lower)

"""The one score test, of k sets of columns at once. For a quantitative trait it is the F test."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lmlpipe.model.methods import METHOD_NAMES, Method
from lmlpipe.stats.arrays import Floats, Integers
from lmlpipe.stats.basis import COLLINEAR_SHARE
from lmlpipe.stats.sweep import sweep
from lmlpipe.stats.tails import chi_squared_tail, f_tail


class Hypothesis(NamedTuple):
    """The terms are the columns times the (c, d) `coding`; all but the first `given` are tested."""

    coding: Floats
    given: int = 0


@dataclass(frozen=True)
class Test:
    """What d terms add to a fit.

    Attributes:
        statistic: on the scale of a likelihood ratio.
        effects, variances: (d, outcomes), NaN if unknown. Those of a ranked trait are in its own
            units, and a second outcome holds those of its normal scores.
        correlation: of the first two effects of the first outcome, on the scale that is tested.
        separated: whether the terms predict some samples' outcome perfectly.
    """

    n: int
    df: int
    statistic: float
    neg_log10_p: float
    code: int
    effects: Floats
    variances: Floats
    correlation: float = math.nan
    residual_df: float = math.inf
    separated: bool = False

    @property
    def method(self) -> str:
        return METHOD_NAMES[self.code]

    @property
    def intervals(self) -> Floats:
        """(d, outcomes, 3) each difference or ratio, and the ends of its 95% interval."""
        from scipy.special import stdtrit  # Slow to import.

        margins = stdtrit(self.residual_df, 0.975) * np.sqrt(self.variances)
        figures = np.dstack([self.effects, self.effects - margins, self.effects + margins])
        with np.errstate(over="ignore"):
            return np.exp(figures) if math.isinf(self.residual_df) else figures


@dataclass(frozen=True)
class Tests:
    """As `Test`, with a first axis of k."""

    df: Integers
    statistic: Floats
    neg_log10_p: Floats
    code: Integers
    effects: Floats
    variances: Floats
    correlation: Floats
    residual_df: Floats

    def only(self, n: int) -> Test:
        own = {name: it[0] if it.ndim > 1 else it[0].item() for name, it in vars(self).items()}
        return Test(n, **own)


@dataclass(frozen=True)
class Products:
    """All that the test needs of k sets of c columns.

    Attributes:
        matrices: (outcomes, k, c + scales, c + scales) as `Outcome.products` gives them.
        sizes: (outcomes, k, c) the lifted columns' sums of squares, before any adjustment.
        residual_df: (k,) for a trait whose variance is estimated.
        contrasts: as the family gives them.
        qualifiers: those of `Method` that apply.
        divisor: the mean of a statistic of one degree of freedom, if that is not 1.
        bias: how many times the effects are exaggerated.
        widening: of the variances of a weighted trait's effects in its own units.
        tolerance: a term is collinear if no more than this share of its size is left.
    """

    matrices: Floats
    sizes: Floats
    residual_df: Integers | None
    contrasts: Floats
    qualifiers: int = 0
    divisor: float = 1.0
    bias: float = 1.0
    widening: float = 1.0
    tolerance: float = COLLINEAR_SHARE

    def take(self, sets: Integers) -> Products:
        df = None if self.residual_df is None else self.residual_df[sets]
        return replace(
            self, matrices=self.matrices[:, sets], sizes=self.sizes[:, sets], residual_df=df
        )

    def standardised(self) -> tuple[Floats, Floats]:
        """(k, outcomes, c) scores and (k, outcomes, c, c) information, for a variance of 1."""
        c, matrices = self.sizes.shape[2], self.matrices.swapaxes(0, 1)
        return matrices[..., :c, c] / self.units.T[..., None], matrices[..., :c, :c] * self.divisor

    @property
    def units(self) -> Floats:
        """(outcomes, k) the residual standard deviation."""
        if self.residual_df is None:
            return np.ones(self.sizes.shape[:2])
        squares = self.matrices[..., self.sizes.shape[2], self.sizes.shape[2]]
        return np.sqrt(np.maximum(squares, 1e-300) / np.maximum(self.residual_df, 1))

    def test(self, hypothesis: Hypothesis) -> Tests:
        (coding, given), (outcomes, count, c) = hypothesis, self.sizes.shape
        d, scales = coding.shape[1], self.matrices.shape[2] - c
        change = np.zeros((c + scales, d + scales))
        change[:c, :d], change[c:, d:] = coding, np.eye(scales)
        flat = self.matrices.reshape(outcomes * count, (c + scales) ** 2)
        matrices = (flat @ np.kron(change, change)).reshape(-1, d + scales, d + scales)
        sizes = np.ones(matrices.shape[:2])
        sizes[:, :d] = np.sqrt(self.sizes.reshape(-1, c)) @ np.abs(coding)
        sizes[sizes == 0] = np.inf
        matrices /= sizes[:, :, None] * sizes[:, None]
        whole = np.einsum("kii->ki", matrices)[:, d:].copy()
        matrices[:, d, d] = 0
        lost = sweep(matrices, 0, given, self.tolerance).sum(axis=1)
        before = matrices[:, d, d].copy()
        used = sweep(matrices, given, d, self.tolerance)
        explained = np.maximum(before - matrices[:, d, d], 0).reshape(outcomes, -1).sum(axis=0)
        df = used.reshape(outcomes, count, -1).sum(axis=(0, 2))

        own = np.where(used, sizes[:, given:d], np.nan)
        effects = matrices[:, given:d, d:] / own[..., None]
        diagonal = np.einsum("kii->ki", matrices)
        variances = -diagonal[:, given:d] / own**2
        correlation = np.full(count, np.nan)
        if d - given > 1:
            spread = np.where(used[:, :2].all(1), diagonal[:, given : given + 2].prod(1), np.nan)
            correlation = (-matrices[:, given, given + 1] / np.sqrt(spread))[:count]
        if self.residual_df is None:
            statistic, left = explained / self.divisor, np.full(count, np.inf)
            tails, method = chi_squared_tail(statistic, df), Method.SCORE
            effects = self._reported(effects[..., 0] / self.bias, self.contrasts)
            variances = self._reported(variances / self.bias, self.contrasts**2)
        else:
            left, squares = self.residual_df - lost - df, diagonal[:, d:].copy()
            squares[:, 0] += whole[:, 0]
            squares[(left < 1) | (squares[:, 0] <= self.tolerance * whole[:, 0])] = np.nan
            squares *= self.divisor
            ratio, left = np.where(df > 0, explained / squares[:, 0], np.nan), np.maximum(left, 1)
            tails, method = f_tail(ratio, df, left), Method.F
            statistic = np.nan_to_num((left + df) * np.log1p(ratio))
            effects = effects[..., ::-1]
            squares[:, -1] *= self.widening
            variances = variances[..., None] * (np.maximum(squares, 0).T / left).T[:, None, ::-1]
        code = np.where(np.isnan(tails), Method.NONE, method | self.qualifiers)
        return Tests(df, statistic, tails, code, effects, variances, correlation, left * 1.0)

    def _reported(self, values: Floats, weights: Floats) -> Floats:
        """(k, d, outcomes) from (outcomes * k, d)."""
        values = np.moveaxis(values.reshape(len(weights), -1, values.shape[1]), 0, -1)
        unknown = np.isnan(values)
        return np.where(unknown, np.nan, np.where(unknown, 0, values) @ weights.T)

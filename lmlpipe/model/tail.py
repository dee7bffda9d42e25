"""The one rule for the tail: a score statistic gives way to the likelihood ratio of its terms.

For a quantitative trait that is not normal, the likelihood is that of its own residuals, tilted,
which is the saddlepoint approximation. Under a polygenic term, the score statistic changes by the
share by which it would among independent samples.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from lmlpipe.limits import NEGLIGIBLE_FACTOR
from lmlpipe.model.families.gaussian import Gaussian
from lmlpipe.model.families.multinomial import Multinomial
from lmlpipe.model.methods import Method
from lmlpipe.model.score import Hypothesis, Products, Test
from lmlpipe.stats.arrays import Counts, Floats
from lmlpipe.stats.basis import independent, orthonormal
from lmlpipe.stats.logit import firth_test
from lmlpipe.stats.newton import Maximum, NotConvergedError
from lmlpipe.stats.tails import chi_squared_tail

if TYPE_CHECKING:
    from lmlpipe.model.fit import Fit

# Near separation the likelihood ratio outgrows the score statistic, as this power of its excess.
CURVATURE = 1.35


class Tail:
    """For (c, n) columns that are known in all of the fit's samples."""

    def __init__(self, fit: Fit, columns: Floats) -> None:
        self.fit, self.plain, self.columns = fit, fit.unrelated, columns
        self._maxima: list[tuple[Floats, Maximum]] = []

    def __call__(self, hypothesis: Hypothesis, scored: Test) -> Test:
        if not scored.code or self.fit.normal:
            return scored
        if isinstance(self.fit.family, Gaussian):
            return self._saddlepoint(hypothesis, scored)
        unrelated = self._products.test(hypothesis).only(scored.n)
        try:
            exact = self._likelihood_ratio(hypothesis, unrelated)
        except (NotConvergedError, np.linalg.LinAlgError):
            # The score test is least to be trusted just where that happens.
            unknown = scored.effects * np.nan
            return Test(scored.n, 0, 0.0, math.nan, Method.NONE, unknown, unknown)
        return _carried_over(exact, unrelated, scored) if self.fit.polygenic else exact

    @cached_property
    def _products(self) -> Products:
        return self.plain.products([self.columns[None]])

    def _saddlepoint(self, hypothesis: Hypothesis, scored: Test) -> Test:
        if scored.statistic <= scored.df:
            return scored
        adjusted = self.plain.outcomes[0].adjusted(hypothesis.coding.T @ self.columns)
        terms = orthonormal(adjusted.compress(self.fit.rows, axis=1))[-scored.df :]
        share = self.fit.tilting.share(terms)
        total = scored.residual_df + scored.df
        statistic = share * total * -math.expm1(-scored.statistic / total)
        tail = float(chi_squared_tail(statistic, scored.df))
        if share * NEGLIGIBLE_FACTOR > 1 or tail > scored.neg_log10_p:
            return scored
        code = Method.SADDLEPOINT | self.fit.qualifiers
        return replace(scored, statistic=statistic, neg_log10_p=tail, code=code)

    def _likelihood_ratio(self, hypothesis: Hypothesis, scored: Test) -> Test:
        fit, family, given = self.plain, self.plain.own_family, hypothesis.given
        terms = (hypothesis.coding.T @ self.columns).compress(fit.rows, axis=1)
        sizes = np.maximum(np.abs(terms).max(axis=1, keepdims=True), 1e-300)
        terms, tested = terms / sizes, ~np.isnan(scored.effects).all(axis=1)
        reduced = terms[:given]
        if given:
            reduced = reduced[independent(np.vstack([fit.own_design, reduced]))[-given:]]
        added, count = terms[given:][tested], int(tested.sum())
        full = self._maximum(np.vstack([reduced, added]))
        statistic = max(2 * (full.log_likelihood - self._maximum(reduced).log_likelihood), 0.0)
        slopes, (spread, covariance) = full.coefficients[:, -count:], full.spread(count)
        df, separated = slopes.size, bool(np.isnan(spread).any())
        code = int(Method.LIKELIHOOD_RATIO)
        covariance = covariance[:: len(slopes), :: len(slopes)]
        if separated and isinstance(family, Multinomial) and family.levels == 2:
            told = fit.outcomes[0].roots[fit.rows] > 0
            design = np.vstack([fit.own_design, reduced, added]).compress(told, axis=1)
            penalised, slopes, covariance = firth_test(
                design[independent(design)], family.values[told].astype(np.int64), count
            )
            # The penalty rewards a lone case among samples of low risk; never let it gain.
            statistic, code = min(statistic, penalised), Method.FIRTH
            slopes, spread = slopes[None], np.diag(covariance)[None]
        elif separated and isinstance(family, Multinomial):
            spread = np.full(spread.shape, np.nan)
        divisor = (fit.overfit / fit.stratum_bias) ** CURVATURE
        if fit.calibrated and isinstance(family, Multinomial) and (df > count or fit.overfit > 1):
            space = orthonormal(np.vstack([np.ones(fit.n), reduced, added]))
            leverages = np.square(space).sum(axis=0)[None]
            divisor *= williams(leverages, 1, len(space) - 1, family.counts[None])[0]
        bias = fit.imputation_bias * (1 if family.conditional else fit.stratum_bias)
        if (divisor := divisor * bias) > NEGLIGIBLE_FACTOR:
            statistic, code = statistic / divisor, code | Method.CORRECTED
        if separated and not isinstance(family, Multinomial) and scored.statistic < statistic:
            statistic, code = scored.statistic, scored.code
        effects, variances = np.full((2, *scored.effects.shape), np.nan)
        own = sizes[given:][tested]
        effects[tested] = family.reported(np.where(np.isnan(spread), np.nan, slopes)) / own
        variances[tested] = family.reported(spread) / own**2
        correlation = covariance[0, 1] / math.sqrt(spread[0, :2].prod()) if count > 1 else math.nan
        tail = float(chi_squared_tail(statistic, df))
        spared = fit.stratum_bias / fit.effect_bias
        figures = effects * spared / bias, variances * spared**2 / bias, correlation
        return Test(fit.n, df, statistic, tail, code, *figures, separated=separated)

    def _maximum(self, terms: Floats) -> Maximum:
        fit, null, count = self.plain, self.plain.maximum, len(terms)
        assert null is not None
        if not count:
            return null
        likelihood, start = fit.own_family.likelihood(np.vstack([fit.own_design, terms])), None
        for earlier, found in self._maxima:
            if np.array_equal(earlier, terms):
                return found
            # Hypotheses often code one model in several ways.
            if len(earlier) == count == independent(np.vstack([terms, earlier])).sum():
                coefficients = found.point.coefficients.copy()
                coefficients[:, -count:] @= np.linalg.lstsq(terms.T, earlier.T)[0].T
                start = likelihood.at(coefficients)
        self._maxima.append((terms, likelihood.fit(start or likelihood.start(null.point, count))))
        return self._maxima[-1][1]


def _carried_over(exact: Test, unrelated: Test, mixed: Test) -> Test:
    """The mixed model's score test, changed as the exact fit changes the unrelated one."""
    share = (exact.statistic + 1e-6) / (unrelated.statistic + 1e-6)
    # Where kinship explains much of an association, it explains as much of the curvature.
    kept = min(1.0, mixed.statistic / max(unrelated.statistic, 1e-6))
    statistic = mixed.statistic * min(share, 1 + abs(share - 1) * kept)
    return replace(
        exact,
        statistic=statistic,
        neg_log10_p=float(chi_squared_tail(statistic, exact.df)),
        code=exact.code | Method.MIXED,
        effects=mixed.effects + (exact.effects - unrelated.effects) * kept,
        variances=mixed.variances * exact.variances / unrelated.variances,
    )


def williams(leverages: Floats, samples: Counts | int, df: Counts | int, sizes: Counts) -> Floats:
    """(k,) by how much likelihood ratios of sparse tables are too large, after Williams (1976).

    Each of the (k, rows) `leverages`, in a regression on the terms, stands for so many `samples`.
    `sizes` are the (k, levels) counts.
    """
    n, levels = np.maximum(sizes.sum(axis=1), 1), np.maximum(np.count_nonzero(sizes, axis=1), 1)
    # The series fails below an expected count of 1, where the statistic stops growing.
    squares = (samples * leverages * np.minimum(leverages, 1 / levels[:, None])).sum(axis=1)
    by_terms = np.maximum(n * squares - 1, 0) / np.maximum(df, 1)
    inverses = ((sizes > 0) / np.maximum(sizes, 3)).sum(axis=1)
    by_level = (n * inverses - 1) / np.maximum(levels - 1, 1)
    return np.asarray(1 + by_terms * by_level / (6 * n))

"""Regressions of the trait on a few terms, adjusted as the scan is.

Terms are (k, samples) arrays. `Regression.fit` fits the terms that are given, and `Fit.test` asks
what more terms add to them.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from lmlpipe.stats.arrays import Flags, Floats
from lmlpipe.stats.logit import Logit, NotConvergedError, Point
from lmlpipe.stats.sweep import sweep
from lmlpipe.stats.tails import chi_squared_tail, f_tail
from lmlpipe.structure.mixed import Whitening

# A term is collinear if the earlier ones leave it less than this share of its sum of squares.
COLLINEAR_SHARE = 1e-9
LEAST_WEIGHT = 1e-12


@dataclass(frozen=True)
class Test:
    """What k terms add to a fit. Effects and their variances are (k, outcomes), NaN if unknown."""

    df: int
    statistic: float
    neg_log10_p: float
    effects: Floats
    variances: Floats
    aic: float = math.nan
    residual_df: float = math.inf

    @property
    def margins(self) -> Floats:
        """Half the widths of the effects' 95% intervals."""
        from scipy.special import stdtrit  # Slow to import.

        return np.asarray(stdtrit(self.residual_df, 0.975) * np.sqrt(self.variances))


@dataclass(frozen=True)
class Regression:
    """A trait and its covariates.

    Attributes:
        phenotype: (samples,) values, or level indices with 0 for the control.
        levels: their number, or 0 for a quantitative trait.
        basis: (p, samples) covariates, the intercept among them.
        tested: (samples,) those to use.
        measured: the values in their own units, if `phenotype` is their normal scores.
        whitening: that of a linear mixed model of `phenotype`, if the samples are related.
        inflation: what statistics are divided by, where that model cannot hold all relatives.
    """

    phenotype: Floats
    levels: int
    basis: Floats
    tested: Flags
    whitening: Whitening | None = None
    inflation: float = 1.0
    measured: Floats | None = None

    @property
    def outcomes(self) -> int:
        return max(1, self.levels - 1)

    def in_own_units(self) -> Regression:
        return (
            self if self.measured is None else replace(self, phenotype=self.measured, measured=None)
        )

    def fit(self, terms: Floats | None = None, known: Flags | None = None) -> Fit:
        """The fit of the covariates and `terms`, for the samples whose terms are `known`."""
        rows = self.tested if known is None else self.tested & known
        terms = self.basis[:0] if terms is None else terms
        if self.whitening is not None:
            return MixedFit(self, self.whitening, terms, rows)
        design = np.vstack([self.basis, terms]).compress(rows, axis=1)
        if self.levels:
            return LogitFit(rows, design, self.phenotype[rows], self.outcomes)
        return Fit(rows, design, self.phenotype[None, rows])


class Fit:
    """Least squares in a space where the residuals are independent and equally variable.

    Attributes:
        rows: (samples,) those fitted.
        design: (d, rows) the covariates and the terms given.
        weights: (rows,) the information of each sample.
        space: orthonormal rows that span the design in that space.
        residuals: (outcomes, ...) there, with a variance of 1.
    """

    inflation = 1.0

    def __init__(self, rows: Flags, design: Floats, response: Floats) -> None:
        self.rows, self.n, self.design = rows, int(rows.sum()), design
        self.weights = np.ones(self.n)
        self.space = orthonormal(design)
        self.residual_df = response.shape[1] - len(self.space)
        left = _without(_without(response, self.space), self.space)
        self.unit = math.sqrt((left**2).sum() / max(self.residual_df, 1) * self.inflation)
        explained = (left**2).sum() <= COLLINEAR_SHARE**2 * (response**2).sum()
        self.residuals = np.zeros_like(left) if explained else left / self.unit

    def lift(self, terms: Floats) -> Floats:
        """Take (k, samples) terms to the residuals' space."""
        kept = terms if self.rows.all() else terms.compress(self.rows, axis=1)
        return kept * np.sqrt(self.weights)

    def influence(self) -> Floats:
        """(outcomes, rows), whose product with an adjusted term is the term's score."""
        return self.residuals * np.sqrt(self.weights)

    def adjusted(self, terms: Floats) -> Floats:
        """The part of each lifted term that the fit does not hold already."""
        lifted = self.lift(terms)
        left = _without(lifted, self.space)
        left[_squares(left) <= COLLINEAR_SHARE * _squares(lifted)] = 0
        return left

    def test(self, terms: Floats) -> Test:
        """The F test, which is the likelihood-ratio test with its exact distribution."""
        added = self.adjusted(terms)
        used = independent(added)
        df, total = int(used.sum()), self.residual_df
        result = no_test(len(terms), 1)
        if not df or total <= df or not self.residuals.any():
            return result
        inverse = np.linalg.inv(added[used] @ added[used].T)
        slopes = inverse @ (added[used] @ self.residuals[0])
        fitted = slopes @ added[used]
        left = max(float(((self.residuals[0] - fitted) ** 2).sum()), COLLINEAR_SHARE**2)
        left *= self.inflation
        result.effects[used, 0] = slopes * self.unit
        result.variances[used, 0] = np.diag(inverse) * left / (total - df) * self.unit**2
        ratio = float(fitted @ fitted) / left
        tail = f_tail(np.array([ratio]), np.array([df]), np.array([total - df]))[0]
        deviance = self.n * (math.log(2 * math.pi * left * self.unit**2 / max(self.n, 1)) + 1)
        return replace(
            result,
            df=df,
            statistic=added.shape[1] * math.log1p(ratio),
            neg_log10_p=float(tail),
            aic=deviance + 2 * (len(self.space) + df + 1),
            residual_df=total - df,
        )

    def score(self, terms: Floats) -> float:
        """The score statistic of the terms, with the model's variance."""
        return float(np.square(orthonormal(self.adjusted(terms)) @ self.residuals[0]).sum())

    def estimate(self, terms: Floats) -> Test:
        """A test whose effects are to be read."""
        return self.test(terms)

    def score_tail(self, terms: Floats) -> float:
        """-log10 p of a score test, which errs where the likelihood-ratio test does not.

        Its variance is the observed one, so an outlier or unequal variances do not inflate it.
        """
        added = self.adjusted(terms)
        added = added[independent(added)]
        parts = orthonormal(added * self.residuals[0])
        return float(chi_squared_tail((parts.sum(axis=1) ** 2).sum() / self.inflation, len(added)))


class LogitFit(Fit):
    """An exact logistic or multinomial fit, and the least squares that approximate it."""

    def __init__(self, rows: Flags, design: Floats, levels: Floats, outcomes: int) -> None:
        self.rows, self.n, self.outcomes = rows, len(levels), outcomes
        self.design = orthonormal(design) * math.sqrt(self.n)
        self.present, self.levels = np.unique(levels, return_inverse=True)
        self.point: Point | None = None
        self.weights, self.residuals = np.ones(self.n), np.zeros((1, self.n))
        if len(self.present) > 1:
            self._solve()
        self.space = orthonormal(self.design * np.sqrt(self.weights))

    def _solve(self) -> None:
        model = Logit(self.design, self.levels, len(self.present) - 1)
        shares = np.bincount(self.levels)
        start = np.log(shares[1:] / shares[0])[:, None] * self.design.mean(axis=1)
        try:
            fit = model.fit(model.at(start))
        except NotConvergedError:
            return
        self.point, self.log_likelihood = fit.point, fit.log_likelihood
        chances = fit.point.probabilities
        errors = model.observed - chances
        if len(chances) == 1:
            self.weights = np.maximum(chances[0] * (1 - chances[0]), LEAST_WEIGHT)
            self.residuals = errors / np.sqrt(self.weights)
        else:
            # Each sample is given the mean covariance of the levels, which is exact in a table.
            spread, axes = np.linalg.eigh(np.diag(chances.sum(axis=1)) - chances @ chances.T)
            self.residuals = (axes / np.sqrt(np.maximum(spread / self.n, LEAST_WEIGHT))).T @ errors

    def _extended(self, terms: Floats) -> tuple[Logit, Point, Flags] | None:
        """The model with the terms that are not collinear, at the point where they are 0."""
        if self.point is None:
            return None
        added = terms.compress(self.rows, axis=1)
        used = independent(np.vstack([self.design, added]))[len(self.design) :]
        if not used.any():
            return None
        model = Logit(np.vstack([self.design, added[used]]), self.levels, len(self.present) - 1)
        start = np.pad(self.point.coefficients, ((0, 0), (0, used.sum())))
        return model, replace(self.point, coefficients=start), used

    def test(self, terms: Floats) -> Test:
        """The likelihood-ratio test. An effect that separation leaves unbounded is NaN."""
        result = no_test(len(terms), self.outcomes)
        if (extended := self._extended(terms)) is None:
            return result
        model, start, used = extended
        try:
            fit = model.fit(start)
        except NotConvergedError:
            return result
        variances = fit.variances[:, len(self.design) :].T
        if self.present[0] == 0:
            places = np.ix_(used, self.present[1:].astype(int) - 1)
            effects = fit.coefficients[:, len(self.design) :].T
            result.effects[places] = np.where(np.isnan(variances), np.nan, effects)
            result.variances[places] = variances
        statistic = max(2 * (fit.log_likelihood - self.log_likelihood), 0.0)
        return replace(
            result,
            df=variances.size,
            statistic=statistic,
            neg_log10_p=float(chi_squared_tail(statistic, variances.size)),
            aic=2 * (fit.coefficients.size - fit.log_likelihood),
        )

    def score_tail(self, terms: Floats) -> float:
        """-log10 p of the score test, which a cell with no cases does not inflate."""
        if (extended := self._extended(terms)) is None:
            return math.nan
        model, start, used = extended
        equations = model.equations(start)
        sweep(equations, 0, start.coefficients.size, LEAST_WEIGHT * self.n)
        return float(chi_squared_tail(-equations[0, -1, -1], used.sum() * (len(self.present) - 1)))


class MixedFit(Fit):
    """Generalised least squares; for a binary trait, one step of it from a logistic fit.

    The step is one of generalised estimating equations, with the whitening's correlations. The
    logistic fit has the given terms, or their curvature would pass for a finding, and those
    `around`.
    """

    def __init__(
        self,
        trait: Regression,
        whitening: Whitening,
        terms: Floats,
        rows: Flags,
        around: Floats | None = None,
    ) -> None:
        # No sample can leave the whitening, so those with unknown terms get a mean of their own.
        design = np.vstack([trait.basis, ~rows, terms * rows])
        response, weights = trait.phenotype, np.ones(len(rows))
        self.trait, self.terms, self.whitening = trait, terms, whitening
        self.inflation = trait.inflation
        self.logit: LogitFit | None = None
        if trait.levels:
            whole = design if around is None else np.vstack([design, around * rows])
            self.logit = logit = LogitFit(np.ones_like(rows), whole, trait.phenotype, 1)
            weights, response = logit.weights, logit.residuals[0] / np.sqrt(logit.weights)
            if around is not None and logit.point is not None:
                response += logit.point.coefficients[0] @ logit.design
            # The variance is the binomial one. Where many risks are near 0 or 1, the residuals
            # usually show far less, so they give only the share that the whitening leaves of it.
            shown = _squares(logit.residuals)[0] / max(logit.n - len(logit.space), 1)
            self.inflation /= max(float(shown), LEAST_WEIGHT)
        self.scale = np.sqrt(weights)
        whitened = whitening((np.vstack([design, response]) * self.scale).T).T
        super().__init__(rows, whitened[:-1], whitened[-1:])
        self.design, self.weights = design.compress(rows, axis=1), weights[rows]

    def lift(self, terms: Floats) -> Floats:
        return self.whitening((terms * (self.scale * self.rows)).T).T

    def influence(self) -> Floats:
        scores = replace(self.whitening, residuals=self.residuals[0]).scores()
        return (scores * self.scale)[None, self.rows]

    def test(self, terms: Floats) -> Test:
        test = replace(super().test(terms), aic=math.nan)
        if self.logit is None or not test.df:
            return test
        # A score test is liberal where cases are few, by as much as it is in unrelated samples.
        own, score = terms * self.rows, self.score(terms)
        share = self.logit.test(own).statistic / max(self.logit.score(own), LEAST_WEIGHT)
        tail = float(chi_squared_tail(score * min(share, 1), test.df))
        return replace(test, statistic=score * share, neg_log10_p=tail)

    def estimate(self, terms: Floats) -> Test:
        if self.logit is None:
            return self.test(terms)
        test = Fit.test(MixedFit(self.trait, self.whitening, self.terms, self.rows, terms), terms)
        unbounded = np.isnan(self.logit.test(terms * self.rows).effects)
        test.effects[unbounded] = test.variances[unbounded] = np.nan
        return replace(test, aic=math.nan)

    def score_tail(self, terms: Floats) -> float:
        if self.logit is None:
            return super().score_tail(terms)
        return float(chi_squared_tail(self.score(terms), independent(self.adjusted(terms)).sum()))


def no_test(terms: int, outcomes: int) -> Test:
    return Test(0, 0.0, math.nan, *np.full((2, terms, outcomes), np.nan))


def independent(terms: Floats) -> Flags:
    """Which terms are not collinear with those before them."""
    products = terms @ terms.T
    lengths = np.sqrt(np.maximum(np.diag(products), np.finfo(float).tiny))
    return np.asarray(
        sweep((products / lengths / lengths[:, None])[None], 0, len(terms), COLLINEAR_SHARE)[0]
    )


def orthonormal(terms: Floats) -> Floats:
    """Orthonormal rows with the same span."""
    kept = terms[independent(terms)]
    return np.linalg.inv(np.linalg.cholesky(kept @ kept.T)) @ kept


def _without(values: Floats, space: Floats) -> Floats:
    held = (values @ space.T) @ space
    return np.subtract(values, held, out=held)


def _squares(values: Floats) -> Floats:
    return np.asarray(np.einsum("kn,kn->k", values, values))

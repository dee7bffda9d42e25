"""A fitted null model, and the tests of any columns against it.

Columns are (c, n) numbers, and a sample with NaN in any of them is left out.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmlpipe.limits import HINTED, NEGLIGIBLE_FACTOR
from lmlpipe.model.families.family import Family, LikelihoodFamily, Working
from lmlpipe.model.families.gaussian import Gaussian, looks_normal
from lmlpipe.model.methods import Method
from lmlpipe.model.outcome import Missing, Outcome, Polygenic
from lmlpipe.model.saddlepoint import Tilting
from lmlpipe.model.score import Hypothesis, Products, Test
from lmlpipe.model.tail import Tail
from lmlpipe.stats.arrays import Flags, Floats
from lmlpipe.stats.basis import COLLINEAR_SHARE, extend_basis
from lmlpipe.stats.newton import Maximum, NotConvergedError
from lmlpipe.stats.sweep import sweep

# In single precision, a smaller share of a sum of squares is rounding.
SINGLE_ROUNDING = 2e-5


@dataclass(frozen=True)
class Fit:
    """Attributes:
    design: (p, n) covariates, as a basis.
    rows: (n,) the samples that are fitted.
    polygenic: for each outcome, if the model has that term.
    calibrated: false where the textbook tests are wanted.
    start: coefficients near those of the maximum.
    stratum_bias: the part of `overfit` that is due to small strata: 2 for matched pairs.
    effect_bias: how many times those exaggerate effects.
    imputation_bias: how many times one SNP's uneven imputation exaggerates both.
    """

    family: Family
    design: Floats
    rows: Flags
    polygenic: tuple[Polygenic, ...] = ()
    calibrated: bool = True
    start: Floats | None = None
    stratum_bias: float = 1.0
    effect_bias: float = 1.0
    imputation_bias: float = 1.0

    @classmethod
    def of(cls, family: Family, design: Floats, calibrated: bool = True) -> Fit:
        """For independent samples."""
        return cls(family, design, np.ones(design.shape[1], dtype=bool), (), calibrated)

    @property
    def n(self) -> int:
        return int(self.rows.sum())

    @property
    def residuals(self) -> Floats:
        """(outcomes, n) whose products with a column are its scores, for a variance of 1."""
        scores = np.array([it.roots * it.by_sample() for it in self.outcomes])
        if isinstance(self.family, Gaussian):
            (own,) = self.outcomes
            squares = own.residuals[0] @ own.residuals[0] * self._scales[0]
            scores /= math.sqrt(squares / max(own.residual_df, 1)) or 1.0
        return scores * self._scales[:, None]

    @property
    def weights(self) -> Floats:
        """(outcomes, n) each sample's information; under a polygenic term, as if it had no kin."""
        return np.array([it.roots**2 for it in self.outcomes]) * self._scales[:, None]

    @property
    def aic(self) -> float:
        """As R gives it; NaN with a polygenic term or unequal variances."""
        if self.qualifiers & (Method.MIXED | Method.WEIGHTED):
            return math.nan
        if not isinstance(self.family, Gaussian):
            maximum = self.maximum
            return 2 * (maximum.coefficients.size - maximum.log_likelihood) if maximum else math.nan
        (own,) = self.outcomes
        variance = max(float(own.residuals[0] @ own.residuals[0]), 1e-300) / max(self.n, 1)
        return self.n * (math.log(2 * math.pi * variance) + 1) + 2 * (len(own.space) + 1)

    def among(self, rows: Flags) -> Fit:
        if not (self.rows & ~rows).any():
            return self
        return replace(self, rows=self.rows & rows, start=self._coefficients)

    def given(self, columns: Floats) -> Fit:
        """Fitted again with these as covariates too."""
        if not len(columns):
            return self
        known = self.rows & known_in(columns)
        design = extend_basis(self.design, np.where(known, columns, 0))
        return replace(self, design=design, rows=known, start=None)

    def with_polygenic(self, terms: Iterable[Polygenic]) -> Fit:
        return replace(self, polygenic=tuple(terms), start=self._coefficients)

    @property
    def takes_bias(self) -> bool:
        return self.calibrated and not isinstance(self.family, Gaussian)

    def with_bias(self, bias: float) -> Fit:
        if bias <= 1 or not self.takes_bias:
            return self
        return replace(self, imputation_bias=bias, start=self._coefficients)

    def in_own_units(self) -> Fit:
        """A ranked trait's fit without the ranks."""
        family = self.family
        if not isinstance(family, Gaussian) or family.measured is None:
            return self
        return replace(self, family=replace(family, values=family.measured, measured=None))

    def test(self, columns: Floats, alleles: Floats | None = None) -> Test:
        """The score test of the columns, with the p-value and effects that the tail's rule gives.

        `alleles` are (c, j) combinations of the columns that count alleles. Variance ratios need
        to know; without, their test is slightly conservative among relatives.
        """
        return self.tests(columns, [Hypothesis(np.eye(len(columns)))], alleles)[0]

    def tests(
        self, columns: Floats, hypotheses: Iterable[Hypothesis], alleles: Floats | None = None
    ) -> list[Test]:
        known = known_in(columns)
        fit, columns = self.among(known), np.where(known, columns, 0.0)
        products, tail = fit.products([columns[None]], alleles), Tail(fit, columns)
        return [tail(it, products.test(it).only(fit.n)) for it in hypotheses]

    def score_test(self, columns: Floats, alleles: Floats | None = None) -> Test:
        """The score test alone, which takes no further fit. Its effects are one Newton step."""
        fit = self.among(known_in(columns))
        products = fit.products([columns[None]], alleles)
        return products.test(Hypothesis(np.eye(len(columns)))).only(fit.n)

    def products(self, blocks: Iterable[NDArray[Any]], alleles: Floats | None = None) -> Products:
        """Of sets of columns, which come in (k, c, n) blocks and are multiplied in their precision.

        If the fit is `whitened`, a missing value counts as the mean.
        """
        squares, sums, counts, samples = [], [], [np.zeros(1, np.int64)], [np.zeros(0, np.int64)]
        for columns in blocks:
            lacking, single = np.zeros(len(columns), np.int64), columns.dtype == np.float32
            own = [it.moments(columns) for it in self.outcomes if single and not self.whitened]
            if not own or np.isnan(own[0][0]).any():
                absent = np.isnan(columns).any(axis=1) & self.rows
                known = (self.rows & ~absent)[:, None]
                columns, used = np.where(known, columns, 0), np.count_nonzero(known, 2)[..., None]
                columns -= columns.sum(2, keepdims=True) / used.clip(1).astype(columns.dtype)
                columns *= known
                if not self.whitened:
                    lacking = np.count_nonzero(absent, axis=1)
                    samples.append(np.flatnonzero(absent) % len(self.rows))
                own = [it.moments(columns) for it in self.outcomes]
            counts.append(lacking)
            squares.append([it[0] for it in own])
            sums.append([it[1] for it in own])
        parts = zip(np.concatenate(squares, axis=1), zip(*sums, strict=True), strict=True)
        missing = Missing(np.concatenate(counts).cumsum(), np.concatenate(samples))
        return self.gathered(((a, np.concatenate(b)) for a, b in parts), missing, alleles, single)

    def gathered(
        self,
        parts: Iterable[tuple[Floats, Floats]],
        missing: Missing,
        alleles: Floats | None,
        single: bool = False,
    ) -> Products:
        """From each outcome's squares and sums, as `Outcome.products` takes them."""
        matrices, sizes = [], []
        for own, scale, (squares, sums) in zip(self.outcomes, self._scales, parts, strict=True):
            products, df = own.products(squares.astype(float), sums.astype(float), missing)
            sizes.append(np.einsum("kii->ki", squares) * scale)
            products *= scale
            if alleles is not None and own.polygenic.ratios[1:] != (1, 1):
                _allow_for_kin(products, sizes[-1], alleles, own.polygenic)
            matrices.append(products)
        gaussian = isinstance(self.family, Gaussian)
        contrasts = np.eye(1) if gaussian else self.own_family.contrasts()
        return Products(
            np.array(matrices),
            np.array(sizes),
            df if gaussian else None,
            contrasts * (self.stratum_bias / self.effect_bias),
            self.qualifiers,
            self.overfit * self.imputation_bias,
            self.stratum_bias * self.imputation_bias,
            self._widening,
            SINGLE_ROUNDING if single else COLLINEAR_SHARE,
        )

    @cached_property
    def outcomes(self) -> list[Outcome]:
        terms = self.polygenic or [Polygenic()] * self.family.outcomes
        pairs = zip(self._working, terms, strict=True)
        return [Outcome.of(working, self.design, self.rows, term) for working, term in pairs]

    @property
    def unrelated(self) -> Fit:
        """The same without the polygenic term."""
        # A fit that cached itself would keep its arrays until a collection of garbage.
        return self._without_polygenic if self.polygenic else self

    @cached_property
    def _without_polygenic(self) -> Fit:
        return replace(self, polygenic=(), start=self._coefficients)

    @property
    def whitened(self) -> bool:
        return any(it.cholesky is not None for it in self.polygenic)

    @cached_property
    def qualifiers(self) -> int:
        weighted = isinstance(self.family, Gaussian) and self.family.variances is not None
        straightened = isinstance(self.family, Gaussian) and self.family.straightened
        corrected = Method.CORRECTED * (straightened or self.overfit * self.imputation_bias > 1)
        return Method.MIXED * bool(self.polygenic) | Method.WEIGHTED * weighted | corrected

    @cached_property
    def overfit(self) -> float:
        """The mean score statistic for each degree of freedom, if that is well above 1.

        Fitted covariates take a share of a column's information, but its score keeps its size. The
        first outcome is the one that has all the samples.
        """
        if isinstance(self.family, Gaussian):
            # Samples that hardly vary would make all the others seem precise.
            return 1.0 if self.family.seen is None else float(1 / self.own_family.seen.mean())
        if not self.calibrated:
            return 1.0
        own = self.unrelated.outcomes[0]
        left = np.square(own.roots) @ (1 - np.square(own.space[1:]).sum(axis=0))
        factor = float(np.square(own.roots).sum() / max(left, 1e-3))
        return max(factor if factor > NEGLIGIBLE_FACTOR else 1.0, self.stratum_bias)

    @cached_property
    def _widening(self) -> float:
        """Weights that suit the ranks can favour the samples that vary most in their own units."""
        family = self.family
        if not isinstance(family, Gaussian) or family.variances is None or family.measured is None:
            return 1.0
        own = self.unrelated.outcomes[0]
        weights, squares = own.roots**2, own.residuals[1] ** 2
        return max(
            float(weights @ squares * self.n / max(weights.sum() * squares.sum(), 1e-300)), 1
        )

    @cached_property
    def normal(self) -> bool:
        """Whether the F test's tail holds. Ranks cannot make ties normal, nor every outlier."""
        gaussian = isinstance(self.family, Gaussian)
        return gaussian and (not self.calibrated or looks_normal(self.studentised, HINTED))

    @property
    def studentised(self) -> Floats:
        """The fitted samples' residuals without the polygenic term, each with the same variance."""
        return self.unrelated.outcomes[0].residuals[0, self.rows] / np.sqrt(self._free)

    @cached_property
    def _free(self) -> Floats:
        """1 less each fitted sample's leverage."""
        leverages = np.square(self.unrelated.outcomes[0].space).sum(axis=0)
        return np.asarray(np.maximum(1 - leverages[self.rows], 1e-6))

    @cached_property
    def tilting(self) -> Tilting:
        return Tilting(self.outcomes[0].by_sample()[self.rows], self._free, self.own_family.seen)

    @cached_property
    def own_family(self) -> Any:
        return self.family if self.rows.all() else self.family.among(self.rows)

    @cached_property
    def own_design(self) -> Floats:
        return self.design if self.rows.all() else self.design.compress(self.rows, axis=1)

    @cached_property
    def maximum(self) -> Maximum | None:
        """Of a likelihood family; none if its values do not vary, or the fit fails."""
        family = self.own_family
        if not self.n or not family.informative:
            return None
        start, likelihood = family.start(len(self.design)), family.likelihood(self.own_design)
        if self.start is not None and self.start.shape == start.shape:
            start = self.start
        try:
            return likelihood.fit(likelihood.at(start))
        except NotConvergedError:
            return None

    @property
    def _coefficients(self) -> Floats | None:
        fitted = None if isinstance(self.family, Gaussian) else self.maximum
        return fitted.point.coefficients if fitted else None

    @cached_property
    def _working(self) -> list[Working]:
        if isinstance(self.own_family, Gaussian) and self.n:
            return self.own_family.working()
        if isinstance(self.family, LikelihoodFamily) and self.maximum:
            return list(self.own_family.working(self.maximum, self.own_design))
        return [Working(np.zeros(self.n), np.zeros((1, self.n)), 0.0)] * self.family.outcomes

    @cached_property
    def _scales(self) -> Floats:
        return np.array([it.polygenic.ratios[0] * it.polygenic.variance for it in self.outcomes])


def known_in(columns: Floats) -> Flags:
    """(n,) the samples that have a value in all of the (c, n) columns."""
    return np.asarray(~np.isnan(columns).any(axis=0))


def _allow_for_kin(products: Floats, sizes: Floats, alleles: Floats, term: Polygenic) -> None:
    """Give allele counts and the rest their shares of information; the residual stays as it was.

    Stretching the allele counts by their enrichment takes that out of the effects.
    """
    (c, j), (_, additive, dominance) = alleles.shape, term.ratios
    tolerance = SINGLE_ROUNDING * sizes.max(axis=1)

    def left() -> Floats:
        swept = products.copy()
        sweep(swept, 0, c, tolerance)
        return swept[:, c:, c:]

    before, information = left(), products[:, :c, :c]
    joined = np.vstack([alleles.T, np.eye(c)])
    rest = joined @ information @ joined.T
    sweep(rest, 0, j, tolerance)
    additive *= (1 + term.enrichment) ** 2
    information[:] = additive * information + (dominance - additive) * rest[:, j:, j:]
    products[:, :c, c:] += term.enrichment * rest[:, j:, :j] @ alleles.T @ products[:, :c, c:]
    products[:, c:, :c] = products[:, :c, c:].mT
    products[:, c:, c:] += before - left()

"""The one test of an interaction: of a SNP with another SNP, an exposure or groups.

A SNP is (2, samples): the probabilities of WM and of MM, with NaN where there is no call.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import combinations, product
from typing import Any

import numpy as np

from lmlpipe.association.thresholds import ERROR_RATE
from lmlpipe.limits import LITTLE_LEFT, NEGLIGIBLE_BEND, SHOWN
from lmlpipe.lml.three_by_three.search import EDGES
from lmlpipe.model.covariates import covariate_basis, indicators
from lmlpipe.model.description import SETS
from lmlpipe.model.families.family import StratifiedFamily
from lmlpipe.model.families.gaussian import Gaussian, normal_scores
from lmlpipe.model.fit import Fit, known_in
from lmlpipe.model.null import ON_X, NullModel
from lmlpipe.model.score import Hypothesis, Test
from lmlpipe.model.variances import explained, fitted_variances, seen_shares, variances_differ
from lmlpipe.samples.variables import Variable
from lmlpipe.signals.coding import coded, exposure_terms, filled, members_of
from lmlpipe.signals.scanned import Scanned
from lmlpipe.signals.selective import straightened
from lmlpipe.signals.tables import EFFECT
from lmlpipe.stats.arrays import Flags, Floats
from lmlpipe.stats.basis import COLLINEAR_SHARE, extend_basis, intercept, orthonormal, without
from lmlpipe.stats.tails import chi_squared_p, chi_squared_tail
from lmlpipe.structure.parts import WHOLE

# Some edges carry an interaction if the others add nothing at this level.
REST_ALPHA = 0.01
# Later components are mostly families, which predict every SNP, and would cost a pair its power.
PAIR_COMPONENTS = 10
EXPOSED_GENOTYPES = {
    "codominant": ("WW", "WM", "MM"),
    "dominant": ("WW", "WM+MM"),
    "recessive": ("WW+WM", "MM"),
    "overdominant": ("WW+MM", "WM"),
}


@dataclass(frozen=True)
class Interaction:
    """The test of all products, and that of each named `part` alone."""

    whole: Test
    parts: dict[str, Test] = field(default_factory=dict)
    edges: str = ""

    def row(self) -> dict[str, Any]:
        """Effects are log odds, log hazards or trait units; of several levels, the last one's."""
        whole = self.whole
        row = {"n": whole.n, "df": whole.df, "neg_log10_p": whole.neg_log10_p}
        for name, test in self.parts.items():
            ending = f"_{name}" * bool(name)
            outcome = -1 if math.isinf(test.residual_df) else 0
            row[f"effect{ending}"] = test.effects[-1, outcome]
            row[f"se{ending}"] = np.sqrt(test.variances[-1, outcome])
            row.setdefault(f"neg_log10_p{ending}", test.neg_log10_p)
        return row | {"test": whole.method, "edges": self.edges}


@dataclass(frozen=True)
class InteractionModel:
    """Attributes:
    ancestry: a basis of the components and groups that may predict the first factor.
    second_ancestry: those for a second SNP, which lack its own chromosome.
    covariates: the user's own.
    """

    fit: Fit
    ancestry: Floats
    second_ancestry: Floats | None = None
    covariates: Sequence[Variable] = ()

    @classmethod
    def of(
        cls, null: NullModel, key: int = WHOLE, apart: str = "", bias: float = 1
    ) -> InteractionModel:
        """For a SNP and exposures. The model lacks the covariate or the groups named `apart`."""
        trait = null.trait
        fit, ancestry = null.fit(key), _ancestry(null, key, null.description.components, apart)
        if apart in [it.name for it in (*trait.covariates, trait.groups) if it]:
            others = replace(trait, covariates=[it for it in trait.covariates if it.name != apart])
            design = extend_basis(covariate_basis(others)[0], ancestry[1:])
            fit = replace(fit, design=design, start=None)
            # A level's own baseline would take its effect.
            if isinstance(fit.family, StratifiedFamily) and null.description.strata_are != SETS:
                fit = replace(fit, family=replace(fit.family, strata=None))
        # Equal effects would differ between groups that are standardised apart.
        fit = fit.in_own_units() if null.description.standardised else fit
        return cls(fit.with_bias(bias), ancestry, None, trait.covariates)

    def with_snp(self, a: Floats, b: Floats, name_edges: bool = True) -> Interaction:
        """The four products of the SNPs' vertices: D is two wild alleles, and R two mutant ones."""
        first, second = vertices(a), vertices(b)
        edges = products(first, second)
        fits = self._main_effects(first, second)
        whole, fit = min(((it.test(edges), it) for it in fits), key=lambda it: it[0].neg_log10_p)
        alone = [Hypothesis(np.eye(4)[:, [at]]) for at in range(4)]
        scores = fit.products([edges[None]])
        tests = [scores.test(it).only(whole.n) for it in alone]
        # One sample in a sparse cell can make an edge's score huge, but not its exact test.
        if not any(it.neg_log10_p >= -math.log10(ERROR_RATE) for it in (whole, *tests)):
            return Interaction(whole, dict(zip(EDGES, tests, strict=True)))
        scales = zip(*(it.tests(edges, alone) for it in fits), strict=True)
        parts = dict(zip(EDGES, map(_weakest, scales), strict=True))
        if not (name_edges and whole.neg_log10_p >= -math.log10(ERROR_RATE)):
            return Interaction(whole, parts)

        def score(terms: Floats) -> float:
            return float(scores.test(Hypothesis(terms.T)).statistic[0])

        def explains(terms: Floats) -> bool:
            some = fit.test(terms @ edges)
            rest = chi_squared_tail(whole.statistic - some.statistic, whole.df - some.df)
            return not rest > -math.log10(REST_ALPHA)

        df = whole.df // fit.family.outcomes
        return Interaction(whole, parts, fewest_edges(score, explains, df))

    def with_exposure(
        self, snp: Floats, exposure: Variable, model: str, main: str = ""
    ) -> Interaction:
        """The genetic model's terms, by each level or by the value of a numeric exposure.

        Its one part is the change in the model's effect, or a codominant one's allele's, for a unit
        of the exposure, or from its first level to its last. `main` is a wider model for the SNP's
        own effect.
        """
        genotype, own = coded(snp, model), exposure_terms(exposure)
        fits = self._main_effects(coded(snp, main or model), own, self._rivals(genotype, exposure))
        whole = _weakest([it.test(products(genotype, own)) for it in fits])
        slopes = products(coded(snp, "additive" if model == "codominant" else model), own)
        return Interaction(whole, {"": fits[0].test(slopes)})

    def within_groups(self, snp: Floats, groups: Variable, model: str) -> Iterator[dict[str, Any]]:
        """The effect of a one-term model in each group; the groups share the covariates."""
        members, known = self._members(snp, groups)
        sizes = (members & ~np.isnan(snp[0])).sum(axis=1)
        if known.any():
            genotype = coded(snp, model)
            fit = self.fit.given(members[1:].astype(float))
            effects = self._effects(fit, members * genotype, genotype, groups, known)
            for name, size, effect in zip(groups.levels or [], sizes, effects, strict=True):
                yield dict(zip(EFFECT, effect, strict=True), group=name, model=model, n=size)

    def by_cell(self, snp: Floats, groups: Variable, model: str) -> Iterator[dict[str, Any]]:
        """Each genotype in each group against the first genotype in the first group.

        The groups must not be among the covariates: see `apart`.
        """
        members, known = self._members(snp, groups)
        genotype, values = coded(snp, model), self.fit.in_own_units().family.values
        cells = products(members.astype(float), np.vstack([1 - genotype.sum(axis=0), genotype]))
        if not known.any():
            return
        found = self._effects(self.fit, cells[1:], genotype, groups, known)
        effects = [{}, *(dict(zip(EFFECT, it, strict=True)) for it in found)]
        likeliest = np.where(np.isnan(snp[0]), -1, np.nan_to_num(cells).argmax(axis=0))
        for at, (name, label) in enumerate(product(groups.levels or [], EXPOSED_GENOTYPES[model])):
            own = values[members[at // (len(genotype) + 1)] & (likeliest == at)]
            row = {"group": name, "model": model, "genotype": label, "n": len(own)}
            yield row | {"mean": own.mean() if len(own) else np.nan} | effects[at]

    def _members(self, snp: Floats, groups: Variable) -> tuple[Flags, Flags]:
        """(groups, n), and the samples of the groups in which the trait varies."""
        members = members_of(groups)
        known = ~np.isnan(snp[0]) & members.any(axis=0)
        for own in members:
            if not (own & known).any() or self.fit.family.among(own & known).informative < 2:
                known &= ~own
        return members, known

    def _effects(
        self, fit: Fit, columns: Floats, genotype: Floats, groups: Variable, known: Flags
    ) -> Floats:
        """(columns, 3) with their intervals; NaN where the covariates could stand in for one."""
        levels = exposure_terms(groups)
        fit = fit.in_own_units().among(known).given(self._confounders(genotype, levels, known))
        (outcome,) = fit.unrelated.outcomes
        terms = outcome.lift(np.nan_to_num(columns))
        left = without(terms / np.linalg.norm(terms, axis=1).clip(1e-300)[:, None], outcome.space)
        values, vectors = np.linalg.eigh(left @ left.T)
        confounded = np.square(vectors[:, values < COLLINEAR_SHARE]).sum(axis=1) > 1e-6
        found = _weighted(fit, levels, columns).test(columns).intervals[:, 0]
        return np.where(confounded[:, None], np.nan, found)

    def _rivals(self, genotype: Floats, exposure: Variable) -> Iterator[Floats]:
        """What would pass for the SNP's product with the exposure (Keller 2014).

        That is a curved effect of an exposure that the SNP raises, and the product of either with
        a covariate that goes with the other.
        """
        own = exposure_terms(exposure)
        known, others = known_in(own), [it for it in self.covariates if it.name != exposure.name]
        if len(curve := _curve(own)):
            yield np.vstack([(own / np.nanstd(own)) ** 2, curve])
        if others and known.any():
            basis = extend_basis(intercept(len(known)), np.vstack([*map(exposure_terms, others)]))
            yield products(genotype, _predicted(own, basis))
            if _predicts(basis[1:], basis[:1], genotype):
                yield products(_predicted(genotype, basis), own)

    def _main_effects(
        self, first: Floats, second: Floats, rivals: Iterable[Floats] = ()
    ) -> list[Fit]:
        """The fit on each scale that an interaction must show on, with the `rivals` that show.

        Ranking, or typing only the extremes, bends the scale, and so two large effects interact.
        """
        terms = np.vstack([first, second])
        known = np.isfinite(terms.sum(axis=0))
        fit = self.fit.given(np.vstack([terms, self._confounders(first, second, known)]))
        tested = products(first, second)
        for rival in rivals if fit.n else ():
            if fit.given(tested).score_test(rival).neg_log10_p > -math.log10(SHOWN):
                fit = fit.given(rival)
        if not isinstance(fit.family, Gaussian) or not fit.n:
            return [fit]
        fits = [fit]
        if fit.family.measured is not None:
            own, mean = fit.family.values[known], intercept(known.sum())
            shares = [explained(own, mean, it[:, known])[0] / len(own) for it in (first, second)]
            if fit.in_own_units().unrelated.given(tested).normal:
                fits = [fit.in_own_units()]
            elif fit.n * np.prod(shares) > NEGLIGIBLE_BEND:
                fits.append(fit.in_own_units())
        if fit.calibrated:
            fits += [it for own in fits for it in straightened(own, tested, self.fit.design)]
        return [_weighted(it, np.vstack([terms, _curve(second)]), tested) for it in fits]

    def _confounders(self, first: Floats, second: Floats, known: Flags) -> Floats:
        """The products of each factor with what ancestry predicts of the other.

        An effect that differs by ancestry mimics an interaction with anything that does so too
        (Keller 2014). Of all products with components and groups, only these can confound.
        """
        exposure = self.second_ancestry is None
        bases = self.ancestry, np.asarray(self.ancestry if exposure else self.second_ancestry)
        if max(map(len, bases)) == 1 or not known.any():
            return first[:0]
        centred = [it[:, known] - it[:, known].mean(1, keepdims=True) for it in (first, second)]
        spaces = (orthonormal(it[:, known]) for it in bases)
        one, other = (it @ space.T @ space for it, space in zip(centred, spaces, strict=True))
        most = (1 - LITTLE_LEFT) * np.sum(centred[1] ** 2)
        if exposure and np.sum(other**2) >= most:
            return first[:0]
        # Centred, so that the factors' own effects are those at the average ancestry.
        pairs = (centred[0], other), (one, centred[1]), (one, other)
        columns = np.zeros((3 * len(first) * len(second), len(known)))
        columns[:, known] = np.vstack([products(*it) for it in pairs])
        return columns[columns.std(axis=1) > 1e-9]


class PairTests:
    """The test of any two rows of a scan, under the model of the whole genome."""

    def __init__(self, scanned: Scanned) -> None:
        null, self._scanned = scanned.null, scanned
        self.fit = cache(lambda on_x: null.fit(ON_X if on_x else WHOLE))
        self._ancestry = cache(lambda key: _ancestry(null, key, PAIR_COMPONENTS))

    def __call__(
        self, a: int, b: int, name_edges: bool = True, given: Floats | None = None
    ) -> Interaction:
        fit = self.fit(bool(self._scanned.locations["females_only"][[a, b]].any()))
        fit = fit.with_bias(self._scanned.bias([a, b]))
        fit = fit if given is None else fit.given(given)
        first, second = self._scanned.terms([a, b])
        model = InteractionModel(fit, self._foretelling(a, first), self._foretelling(b, second))
        return model.with_snp(first, second, name_edges)

    def ancestry(self, row: int) -> Floats:
        return self._ancestry(self._scanned.key(row))

    def _foretelling(self, row: int, terms: Floats) -> Floats:
        """Ancestry, and the covariates if they tell more of the SNP, as a user's components do."""
        ancestry, covariates = self.ancestry(row), self._scanned.null.basis[1:]
        more = _predicts(covariates, ancestry, coded(terms, "additive"))
        return extend_basis(ancestry, covariates) if more else ancestry


def _predicts(covariates: Floats, given: Floats, terms: Floats) -> bool:
    """Whether they tell of any of the terms beyond chance, and beyond the basis `given`."""
    whole = filled(terms) if len(covariates) else ()
    return any(chi_squared_p(*explained(it, given, covariates)) < SHOWN for it in whole)


def _predicted(terms: Floats, basis: Floats) -> Floats:
    """What the basis predicts of the terms beyond their means; NaN where they are."""
    known, found = known_in(terms), terms.copy()
    space = orthonormal(basis[:, known])[1:]
    found[:, known] = terms[:, known] @ space.T @ space
    return found


def _ancestry(null: NullModel, key: int, components: int, apart: str = "") -> Floats:
    """A basis of so many components, any heterozygosity and sex, and the groups."""
    own, said, groups = null.covariates(key), null.description, null.trait.groups
    rows = [*own[: min(components, said.components)], *own[said.components :]]
    if groups and said.groups_adjusted and groups.name != apart:
        rows += [*indicators(groups)]
    return extend_basis(intercept(own.shape[1]), rows)


def fewest_edges(
    score: Callable[[Floats], float], explains: Callable[[Floats], bool], df: int
) -> str:
    """The best by score that explain the whole. Both functions take rows of the identity."""
    chosen = list(range(4))
    for size in range(1, df + 1):
        # Where edges are the same test, as in inbred lines, the last names the rarer genotypes.
        subsets = map(list, reversed([*combinations(range(4), size)]))
        chosen = max(subsets, key=lambda some: float(f"{score(np.eye(4)[some]):.5g}"))
        if explains(np.eye(4)[chosen]):
            break
    return "+".join(EDGES[at] for at in chosen)


def vertices(snp: Floats) -> Floats:
    return np.array([1 - snp.sum(axis=0), snp[1]])


def products(first: Floats, second: Floats) -> Floats:
    return (first[:, None] * second).reshape(-1, first.shape[1])


def holm(tails: Floats) -> Floats:
    """Holm's corrected p-values from (k,) -log10 p. NaN is no test, and stays NaN."""
    order = np.argsort(-tails, kind="stable")[: np.count_nonzero(~np.isnan(tails))]
    corrected = np.full(len(tails), np.nan)
    corrected[order] = np.maximum.accumulate(10 ** -tails[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)


def _weakest(tests: Iterable[Test]) -> Test:
    return min(tests, key=lambda test: test.neg_log10_p)


def _curve(terms: Floats) -> Floats:
    """A numeric exposure's normal scores and their squares; nothing for levels or genotypes."""
    known = known_in(terms)
    if len(terms) > 1 or len(np.unique(terms[0, known])) < 3:
        return terms[:0]
    ranks = terms * 1.0
    ranks[0, known] = normal_scores(terms[0, known])
    return np.vstack([ranks, ranks**2])


def _weighted(fit: Fit, terms: Floats, tested: Floats) -> Fit:
    """With residual variances that follow the factors, where the data show that they do.

    They do beside a large effect that is poorly tagged, and that would inflate the test.
    """
    family = fit.family
    if not (fit.calibrated and isinstance(family, Gaussian)):
        return fit
    if not variances_differ(fit.outcomes[0].by_sample()[fit.rows] ** 2, terms[:, fit.rows]):
        return fit
    # A true interaction spreads those residuals too, so the variances come from the full fit's.
    (full,) = fit.unrelated.given(tested).outcomes
    free = 1 - np.square(full.space).sum(axis=0)
    told = fit.rows & (free > 0.25)
    if not full.residuals[0, told].any():
        return fit
    squares = np.ones(len(free))
    squares[told] = full.residuals[0, told] ** 2 / free[told]
    squares[told] /= squares[told].mean()
    if not variances_differ(squares[told], terms[:, told]):
        return fit
    factors = np.ones(len(free))
    factors[fit.rows] = fitted_variances(squares[fit.rows], terms[:, fit.rows])
    polygenic = [
        it if it.predicted is None else it._replace(predicted=it.predicted / np.sqrt(factors))
        for it in fit.polygenic
    ]
    variances = factors * (1 if family.variances is None else family.variances)
    family = replace(family, variances=variances, seen=seen_shares(squares, factors, fit.rows))
    return replace(fit, family=family, polygenic=tuple(polygenic))

"""Tests of a SNP with an exposure, with another SNP, and across groups."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np

from lmlpipe.lml.three_by_three.search import EDGES
from lmlpipe.model.fit import Fit
from lmlpipe.samples.variables import Variable
from lmlpipe.signals import bayes
from lmlpipe.signals.coding import coded, exposure_terms
from lmlpipe.signals.conditional import mode_probabilities
from lmlpipe.stats.arrays import Floats
from lmlpipe.stats.tails import chi_squared_tail

ALPHA = 0.05
# Some edges carry an interaction if the others add nothing at this level.
REST_ALPHA = 0.01


@dataclass(frozen=True)
class Interaction:
    """The robust p-value is the larger of the likelihood ratio's and a score test's.

    A cell with no cases or no controls inflates the likelihood ratio. If that is then significant,
    the robust p-value takes its place.
    """

    n: int
    df: int
    neg_log10_p: float
    robust_neg_log10_p: float
    edges: str = ""
    edge_tails: dict[str, float] = field(default_factory=dict)


def with_exposure(null: Fit, snp: Floats, exposure: Variable) -> Interaction:
    """Both genotype terms by each level, or by the value of a numeric exposure."""
    own = exposure_terms(exposure)
    return _interaction(_main_effects(null, np.vstack([snp, own])), _products(snp, own))


def with_snp(null: Fit, snps: Floats) -> Interaction:
    """The four products of two SNPs' D (two major alleles) and R (two minor ones)."""
    fits = _main_effects(null, coded(snps))
    terms = _products(*(np.array([1 - wm - mm, mm]) for wm, mm in snps))
    found, fit = _interaction(fits, terms), fits[0]
    if not found.robust_neg_log10_p >= -math.log10(ALPHA):
        return found
    whole, outcomes = fit.test(terms), null.family.outcomes
    alone = {
        edge: fit.test(term[None]).neg_log10_p for edge, term in zip(EDGES, terms, strict=True)
    }
    chosen = tuple(range(len(EDGES)))
    for size in range(1, found.df // outcomes + 1):
        tests = {some: fit.test(terms[list(some)]) for some in combinations(range(4), size)}
        chosen = max(tests, key=lambda some: round(tests[some].statistic, 6))
        rest = whole.statistic - tests[chosen].statistic, whole.df - tests[chosen].df
        if not chi_squared_tail(*rest) > -math.log10(REST_ALPHA):
            break
    edges = "+".join(EDGES[at] for at in chosen)
    return Interaction(found.n, found.df, found.neg_log10_p, found.robust_neg_log10_p, edges, alone)


def within_groups(
    null: Fit, snp: Floats, groups: Variable, effect_name: str
) -> Iterator[dict[str, Any]]:
    """A SNP's effect in each group, from one model in which the groups share the covariates.

    The effect is additive unless the data reject that: the additive effect of a recessive SNP
    would differ between groups with its frequency alone.
    """
    names = groups.levels or []
    members = groups.values == np.arange(len(names))[:, None]
    known = ~np.isnan(snp[0]) & members.any(axis=0)
    sizes = (members & known).sum(axis=1)
    for own in members:
        # A group of cases alone, or of controls, says nothing of an odds ratio.
        if len(np.unique(null.family.values[own & known])) < 2 - (effect_name == "hazard_ratio"):
            known &= ~own
    if not known.any():
        return
    modes = mode_probabilities(null.given(members * 1.0).among(known), snp)
    mode = bayes.MODES[0 if modes[0] >= ALPHA else modes.argmax()]
    slopes = members * coded(snp, mode)
    differences = _interaction(_main_effects(null.among(known), np.vstack([members, snp])), slopes)
    test = null.in_own_units().given(members * 1.0).among(known).test(slopes)
    figures = test.effects + test.margins * np.array([0, -1, 1])
    with np.errstate(over="ignore"):
        figures = np.exp(figures) if effect_name != "beta" else figures
    for name, size, (effect, low, high) in zip(names, sizes, figures, strict=True):
        yield {
            "variable": groups.name,
            "group": name,
            "model": mode,
            "n": size,
            effect_name: effect,
            "ci_lower": low,
            "ci_upper": high,
            "heterogeneity_df": differences.df,
            "heterogeneity_neg_log10_p": differences.neg_log10_p,
            "heterogeneity_robust_neg_log10_p": differences.robust_neg_log10_p,
        }


def holm(tails: Floats) -> Floats:
    """Holm's corrected p-values from (k,) -log10 p. NaN is no test, and stays NaN."""
    order = np.argsort(-tails, kind="stable")[: np.count_nonzero(~np.isnan(tails))]
    corrected = np.full(len(tails), np.nan)
    corrected[order] = np.maximum.accumulate(10 ** -tails[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)


def _products(first: Floats, second: Floats) -> Floats:
    return (first[:, None] * second).reshape(-1, first.shape[1])


def _main_effects(null: Fit, terms: Floats) -> list[Fit]:
    """The fit on each scale that an interaction must show on.

    Ranking bends the scale, which by itself makes two effects interact. It is not needed where
    only these effects kept the trait from being normal.
    """
    own = null.in_own_units()
    fit = own.given(terms)
    return [fit] if own is null or fit.normal else [null.given(terms), fit]


def _interaction(fits: list[Fit], terms: Floats) -> Interaction:
    tests = [fit.test(terms) for fit in fits]
    first, tail, robust = tests[0], math.nan, math.nan
    if first.df:
        tail = float(np.min([it.neg_log10_p for it in tests]))
        robust = float(np.min([tail, *(it.robust_neg_log10_p(terms) for it in fits)]))
        if first.separated and tail > -math.log10(ALPHA):
            tail = robust
    return Interaction(first.n, first.df, tail, robust)

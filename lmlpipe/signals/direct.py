"""Test each variable of the panel given all the others and all the study's confounders.

The panel's table cuts numbers into a few levels and has no room for every confounder, so a tie in
it can be what is left of one. A regression has neither limit.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lmlpipe.samples.variables import Variable
from lmlpipe.signals.coding import BEYOND_CHANCE, Calls, coded, evidence_of_ld, exposure_terms
from lmlpipe.signals.panel import Panel
from lmlpipe.signals.regression import Regression, Test
from lmlpipe.signals.scanned import Scanned
from lmlpipe.signals.tables import DIRECT_TIES, table
from lmlpipe.signals.ties import Tie
from lmlpipe.stats.arrays import Flags, Floats

ERROR_RATE = 0.05


@dataclass(frozen=True)
class _Predictor:
    terms: Floats
    known: Flags
    calls: Calls | None = None


def direct_ties(scanned: Scanned, panel: Panel, confounders: Sequence[Variable]) -> pd.DataFrame:
    """The table `DIRECT_TIES`. `confounders` include the panel's covariates, uncut."""
    predictors = {each.name: _covariate(each, panel.frame) for each in confounders}
    chromosomes = dict.fromkeys(panel.covariates, "")
    for name, row in sorted(panel.snps.items(), key=lambda item: item[1]):
        calls = scanned.calls(np.array([row]))[0]
        predictors[name] = _Predictor(coded(calls), calls >= 0, calls)
        chromosomes[name] = scanned.snps["chromosome"].iloc[row]
    least, rows = math.log10(max(len(chromosomes), 1) / ERROR_RATE), {}
    for name, chromosome in chromosomes.items():
        regression = scanned.regression(chromosome)
        others = [each for other, each in predictors.items() if other != name]
        n, test = _test(regression, predictors[name], others)
        alone = _test(regression, predictors[name], [it for it in others if it.calls is None])[1]
        verdict = Tie.SHARED if alone.neg_log10_p >= least else Tie.NONE
        rows[name] = {
            "variable": name,
            "kind": "snp" if name in panel.snps else "covariate",
            "copies": ",".join(panel.copies.get(name, [])),
            "n": n,
            "df": test.df,
            "neg_log10_p": test.neg_log10_p,
            "alone_neg_log10_p": alone.neg_log10_p,
            "verdict": (Tie.DIRECT if test.neg_log10_p >= least else verdict).value,
        }
    return table([rows[name] for name in panel.frame.columns[1:]], DIRECT_TIES)


def _covariate(variable: Variable, panel: pd.DataFrame) -> _Predictor:
    """A number that the panel cuts has its slope and those levels, and so need not act linearly."""
    terms = exposure_terms(variable)
    if variable.levels is None and variable.name in panel:
        levels = panel[variable.name].cat
        terms = np.vstack([terms, levels.codes.to_numpy() == np.c_[1 : len(levels.categories)]])
    return _Predictor(terms, ~np.isnan(variable.values))


def _test(regression: Regression, own: _Predictor, others: list[_Predictor]) -> tuple[int, Test]:
    """Where another predictor is missing, this one could stand in for it, so those samples go.

    They stay, with a mean of their own, for a SNP in no LD with this one, or if half would be lost.
    """
    known, intercept = own.known, np.ones((1, len(own.known)))
    ld = [_ld(own, other) for other in others]
    for at in np.argsort(np.negative(ld), kind="stable"):
        both = known & others[at].known
        if ld[at] > BEYOND_CHANCE and 2 * both.sum() >= own.known.sum():
            known = both
    gaps = [~other.known for other in others if (known & ~other.known).any()]
    basis = np.vstack([intercept, *(other.terms for other in others), *gaps])
    fit = replace(regression, basis=basis).fit(known=known)
    return fit.n, fit.test(own.terms)


def _ld(one: _Predictor, other: _Predictor) -> float:
    if other.calls is None:
        return math.inf
    return 0.0 if one.calls is None else evidence_of_ld(one.calls, other.calls)

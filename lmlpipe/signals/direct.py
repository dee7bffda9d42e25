"""Test each variable of the panel given all the others and all the study's confounders.

The panel's table cuts numbers into a few levels and has no room for every confounder, so a tie in
it can be what is left of one. A regression has neither limit.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lmlpipe.association.models import ALLELES
from lmlpipe.association.thresholds import ERROR_RATE, GENOME_WIDE
from lmlpipe.model.fit import Fit, known_in
from lmlpipe.model.score import Test
from lmlpipe.samples.variables import Variable
from lmlpipe.signals.coding import BEYOND_CHANCE, evidence_of_ld, exposure_terms
from lmlpipe.signals.panel import Confounders, Panel
from lmlpipe.signals.scanned import Scanned
from lmlpipe.signals.tables import DIRECT_TIES, table
from lmlpipe.signals.ties import Tie
from lmlpipe.stats.arrays import Flags, Floats


@dataclass(frozen=True)
class _Predictor:
    terms: Floats
    is_snp: bool = False

    @property
    def known(self) -> Flags:
        return known_in(self.terms)


def direct_ties(
    scanned: Scanned, panel: Panel, confounders: Confounders, more: Sequence[Variable], tried: int
) -> pd.DataFrame:
    """The table `DIRECT_TIES`. `more` are the covariates that the user named for the panel, uncut.

    The panel's SNPs were chosen among so many `tried`, and must pass Bonferroni's rule for those.
    """
    predictors = {it.name: _covariate(it, panel.frame) for it in confounders.all(more)}
    # A SNP's fit has its own components, which lack its chromosome.
    beside = (
        replace(confounders, components=()) if scanned.null.description.components else confounders
    )
    for_snps = {it.name for it in beside.all(more)} | set(panel.snps)
    snps = dict(sorted(panel.snps.items(), key=lambda item: item[1]))
    predictors |= {name: _Predictor(scanned.terms([row])[0], True) for name, row in snps.items()}
    in_panel, rows = ERROR_RATE / max(len(panel.frame.columns) - 1, 1), {}
    for name in (*panel.covariates, *snps):
        if name in snps:
            fit, level = scanned.fit(snps[name]), max(ERROR_RATE / tried, GENOME_WIDE)
            others = [it for other, it in predictors.items() if other in for_snps - {name}]
        else:
            fit, level = scanned.null.without(), in_panel
            # Scores of the residuals no longer hold what the covariates did.
            fit = fit.in_own_units() if scanned.null.description.ranked_residuals else fit
            fit = replace(fit, design=fit.design[:1], start=None)
            others = [it for other, it in predictors.items() if other != name]
        test, least = _test(fit, predictors[name], others), -math.log10(min(level, in_panel))
        alone = _test(fit, predictors[name], [it for it in others if not it.is_snp])
        verdict = Tie.SHARED if alone.neg_log10_p >= least else Tie.NONE
        rows[name] = {
            "variable": name,
            "kind": "snp" if name in snps else "covariate",
            "copies": ",".join(panel.copies.get(name, [])),
            "n": test.n,
            "df": test.df,
            "neg_log10_p": test.neg_log10_p,
            "alone_neg_log10_p": alone.neg_log10_p,
            "needed_neg_log10_p": least,
            "verdict": (Tie.DIRECT if test.neg_log10_p >= least else verdict).value,
        }
    return table([rows[name] for name in panel.frame.columns[1:]], DIRECT_TIES)


def _covariate(variable: Variable, panel: pd.DataFrame) -> _Predictor:
    """A number that the panel cuts has its slope and those levels, and so need not act linearly."""
    terms = exposure_terms(variable)
    if variable.levels is None and variable.name in panel:
        levels = panel[variable.name].cat
        terms = np.vstack([terms, levels.codes.to_numpy() == np.c_[1 : len(levels.categories)]])
    return _Predictor(terms)


def _test(fit: Fit, own: _Predictor, others: list[_Predictor]) -> Test:
    """Where another predictor is missing, this one could stand in for it, so those samples go.

    They stay, with a mean of their own, for a SNP in no LD with this one, or if half would be lost.
    """
    known, ld = own.known, [_ld(own, other) for other in others]
    for at in np.argsort(np.negative(ld), kind="stable"):
        both = known & others[at].known
        if ld[at] > BEYOND_CHANCE and 2 * both.sum() >= own.known.sum():
            known = both
    gaps = [~other.known for other in others if (known & ~other.known).any()]
    given = np.vstack([own.terms[:0], *(np.nan_to_num(other.terms) for other in others), *gaps])
    return fit.given(given).among(known).test(own.terms, ALLELES if own.is_snp else None)


def _ld(one: _Predictor, other: _Predictor) -> float:
    if not other.is_snp:
        return math.inf
    return evidence_of_ld(one.terms, other.terms) if one.is_snp else 0.0

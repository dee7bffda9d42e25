"""Test each variable of the panel given all the others and all the study's confounders.

The panel's table cuts numbers into a few levels and has no room for every confounder, so a tie in
it can be what is left of one. A regression has neither limit.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from lmlpipe.association.models import ALLELES
from lmlpipe.association.thresholds import ERROR_RATE, GENOME_WIDE
from lmlpipe.model.fit import Fit, known_in
from lmlpipe.model.score import Test
from lmlpipe.samples.variables import Variable
from lmlpipe.signals.coding import evidence_of_ld, exposure_terms
from lmlpipe.signals.panel import Confounders, Panel
from lmlpipe.signals.scanned import Scanned
from lmlpipe.signals.tables import DIRECT_TIES, table
from lmlpipe.signals.ties import Tie
from lmlpipe.stats.arrays import Floats
from lmlpipe.structure.parts import WHOLE


def direct_ties(
    scanned: Scanned, panel: Panel, confounders: Confounders, more: Sequence[Variable], tried: int
) -> pd.DataFrame:
    """The table `DIRECT_TIES`. `more` are the covariates that the user named for the panel, uncut.

    The panel's SNPs were chosen among so many `tried`, and must pass Bonferroni's rule for those.
    """
    null, by_row = scanned.null, sorted(panel.snps, key=panel.snps.__getitem__)
    snps = {name: scanned.terms([panel.snps[name]])[0] for name in by_row}
    variables = [it for it in confounders.all(more) if it.name not in snps]
    covariates = {it.name: _covariate(it, panel.frame) for it in variables}
    # A SNP's fit has its own components, which lack its chromosome.
    beside = replace(confounders, components=()) if null.description.components else confounders
    for_snps = {it.name for it in beside.all(more)}
    in_panel, rows = ERROR_RATE / max(len(panel.frame.columns) - 1, 1), {}
    for name in (*panel.covariates, *snps):
        if is_snp := name in snps:
            fit, level = scanned.fit(panel.snps[name]), max(ERROR_RATE / tried, GENOME_WIDE)
            own, given = snps[name], [it for other, it in covariates.items() if other in for_snps]
        else:
            fit, level = null.fit(WHOLE), in_panel
            # Scores of the residuals no longer hold what the covariates did.
            said = null.description
            fit = fit.in_own_units() if said.ranked_residuals or said.standardised else fit
            fit = replace(fit, design=fit.design[:1], start=None)
            own, given = covariates[name], [it for other, it in covariates.items() if other != name]
        others = [it for other, it in snps.items() if other != name]
        test, alone = (_test(fit, own, is_snp, given, it) for it in (others, []))
        least = -math.log10(min(level, in_panel))
        verdict = Tie.SHARED if alone.neg_log10_p >= least else Tie.NONE
        rows[name] = {
            "variable": name,
            "kind": "snp" if is_snp else "covariate",
            "copies": ",".join(panel.copies.get(name, [])),
            "n": test.n,
            "df": test.df,
            "neg_log10_p": test.neg_log10_p,
            "alone_neg_log10_p": alone.neg_log10_p,
            "needed_neg_log10_p": least,
            "verdict": (Tie.DIRECT if test.neg_log10_p >= least else verdict).value,
        }
    return table([rows[name] for name in panel.frame.columns[1:]], DIRECT_TIES)


def _covariate(variable: Variable, panel: pd.DataFrame) -> Floats:
    """A number that the panel cuts has its slope and those levels, and so need not act linearly."""
    terms = exposure_terms(variable)
    if variable.levels is None and variable.name in panel:
        levels = panel[variable.name].cat
        terms = np.vstack([terms, levels.codes.to_numpy() == np.c_[1 : len(levels.categories)]])
    return terms


def _test(
    fit: Fit, own: Floats, is_snp: bool, covariates: list[Floats], snps: list[Floats]
) -> Test:
    """Where another predictor is missing, this one could stand in for it, so those samples go.

    They stay, with a mean of their own, for a SNP in no LD with this one, or if half would be lost.
    """
    known = called = known_in(own)
    evidence = evidence_of_ld(fit, own, snps if is_snp else [])
    linked = [snps[at] for at in np.argsort(-evidence, kind="stable") if evidence[at] > 1]
    for other in *covariates, *linked:
        if 2 * (both := known & known_in(other)).sum() >= called.sum():
            known = both
    others = [*covariates, *snps]
    gaps = [~it for it in map(known_in, others) if (known & ~it).any()]
    given = np.vstack([own[:0], *map(np.nan_to_num, others), *gaps])
    return fit.given(given).among(known).test(own, ALLELES if is_snp else None)

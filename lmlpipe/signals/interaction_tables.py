"""The interactions of the signals, or of the SNPs that the user listed."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lmlpipe.association.thresholds import ERROR_RATE
from lmlpipe.model.fit import Fit
from lmlpipe.model.score import Test
from lmlpipe.samples.trait import Trait
from lmlpipe.samples.variables import Variable
from lmlpipe.settings.signals import Interactions as Settings
from lmlpipe.signals import bayes, tables
from lmlpipe.signals.coding import members_of
from lmlpipe.signals.conditional import mode_probabilities
from lmlpipe.signals.interactions import InteractionModel, PairTests, holm
from lmlpipe.signals.scanned import Scanned
from lmlpipe.signals.tables import table
from lmlpipe.stats.arrays import Floats

MOST_LEVELS = 5
Row = dict[str, Any]


class Interactions(NamedTuple):
    tests: pd.DataFrame
    group_effects: pd.DataFrame
    joint_effects: pd.DataFrame
    notes: list[str]


def find_interactions(
    scanned: Scanned,
    snps: pd.DataFrame,
    exposures: Sequence[Variable],
    settings: Settings,
    listed_pairs: Sequence[tuple[str, str]] = (),
) -> Interactions:
    """For `snps` as `targets` gives them, of which the first are tested in pairs."""
    trait, notes = scanned.null.trait, []
    if trait.outcomes + 1 > MOST_LEVELS and len(snps):
        notes.append(f"Interactions are not tested for a trait of over {MOST_LEVELS} levels.")
        snps = snps.iloc[:0]
    paired = snps.iloc[: 0 if scanned.is_ancestry else settings.max_signals]
    if 1 < len(paired) < len(snps):
        notes.append(
            f"Only the strongest {len(paired):,} of {len(snps):,} SNPs were tested in pairs; see "
            "interactions.max_signals."
        )
    # In map order, since a mixed model is fitted for each chromosome.
    own = {row: _exposed(scanned, row, exposures, settings.model) for row in sorted(snps.index)}
    tests = [test for it in own.values() for test in it["tests"]]
    row_of = dict(zip(scanned.snps["snp"].iloc[snps.index], snps.index, strict=True))
    asked = [(row_of[a], row_of[b]) for a, b in listed_pairs if a != b and {a, b} <= row_of.keys()]
    pairs = sorted({(min(it), max(it)) for it in (*combinations(paired.index, 2), *asked)})
    frame = table([*tests, *_pairs(scanned, snps, pairs)], tables.INTERACTIONS)
    for _, kind in frame.groupby("kind"):
        frame.loc[kind.index, "corrected_p"] = holm(kind["neg_log10_p"].to_numpy())
    frame["finding"] = frame["corrected_p"] <= ERROR_RATE
    frame["robust_neg_log10_p"] = frame["neg_log10_p"]
    within, cells = (
        table([it for row in snps.index for it in own[row][name]], columns)
        for name, columns in (("within", tables.GROUP_EFFECTS), ("cells", tables.JOINT_EFFECTS))
    )
    named = {"effect": trait.effect}
    return Interactions(frame, within.rename(columns=named), cells.rename(columns=named), notes)


def _pairs(scanned: Scanned, snps: pd.DataFrame, pairs: list[tuple[int, int]]) -> Iterator[Row]:
    if not pairs:
        return
    test, contrast = PairTests(scanned), _outcome(scanned.null.trait).removeprefix(", ")
    names, loci = scanned.snps["snp"].iloc[snps.index].to_dict(), snps["locus"].to_dict()
    for a, b in pairs:
        row = {"a": names[a], "b": names[b], "kind": "snp", "same_locus": loci[a] == loci[b] != 0}
        yield row | test(a, b).row() | {"model": "", "contrast": contrast}


def _exposed(
    scanned: Scanned, row: int, exposures: Sequence[Variable], model: str
) -> dict[str, list[Row]]:
    """One SNP's rows of the three tables, for the exposures and the groups."""
    rows: dict[str, list[Row]] = {"tests": [], "within": [], "cells": []}
    null, trait = scanned.null, scanned.null.trait
    groups = trait.groups if trait.groups_name != trait.name else None
    if not (exposures or groups):
        return rows
    name, key, snp = scanned.snps["snp"].iat[row], scanned.key(row), scanned.terms([row])[0]
    tester = InteractionModel.of(null, key, bias=(bias := scanned.bias([row])))
    counts_only = (calls := scanned.located([row])).counts_only()[0]

    def add_within(groups: Variable, test: Test | None) -> None:
        """An exposure's heterogeneity is the `test` of its interaction."""
        diploid = tester.fit.among(calls.diploid()[0])
        mode = _mode(diploid, snp, groups) if model == "codominant" else model
        if effects := list(tester.within_groups(snp, groups, mode)):
            test = test or tester.with_exposure(snp, groups, mode, model).whole
            tails = ("heterogeneity_neg_log10_p", "heterogeneity_robust_neg_log10_p")
            shared = {"snp": name, "variable": groups.name, "heterogeneity_df": test.df}
            rows["within"] += [
                it | shared | dict.fromkeys(tails, test.neg_log10_p) for it in effects
            ]

    for exposure in exposures:
        found = tester.with_exposure(snp, exposure, model)
        about = {"a": name, "b": exposure.name, "kind": "exposure", "same_locus": False}
        contrast = _contrast(exposure, model) + _outcome(trait)
        rows["tests"].append(about | found.row() | {"model": model, "contrast": contrast})
        if exposure.levels and trait.outcomes == 1:
            add_within(exposure, found.whole)
            if counts_only:
                continue
            apart = InteractionModel.of(null, key, exposure.name, bias)
            cells = apart.by_cell(snp, exposure, "codominant" if model == "additive" else model)
            rows["cells"] += [it | {"snp": name, "variable": exposure.name} for it in cells]
    if groups and trait.outcomes == 1 and groups.name not in [it.name for it in exposures]:
        add_within(groups, None)
    return rows


def _mode(fit: Fit, snp: Floats, groups: Variable) -> str:
    """Additive unless the data reject that: a recessive slope follows the frequency."""
    members = members_of(groups)
    fit = fit.given(members.astype(float)).among(members.any(axis=0) & ~np.isnan(snp[0]))
    modes = mode_probabilities(fit, snp)
    return bayes.MODES[0 if not modes[0] < ERROR_RATE else modes.argmax()]


def _contrast(exposure: Variable, model: str) -> str:
    genotype = "per minor allele" if model in ("codominant", "additive") else f"{model} effect"
    levels = exposure.levels
    return f"{genotype}, {f'{levels[-1]} against {levels[0]}' if levels else 'per unit'}"


def _outcome(trait: Trait) -> str:
    return f", for {trait.levels[-1]}" if trait.outcomes > 1 else ""

"""The interactions of the signals, or of the SNPs that the user listed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.samples.trait import Trait
from lmlpipe.samples.variables import Variable
from lmlpipe.settings.signals import Interactions as Settings
from lmlpipe.signals import bayes, tables
from lmlpipe.signals.conditional import mode_probabilities
from lmlpipe.signals.interactions import ALPHA, Interaction, InteractionModel, PairTests, holm
from lmlpipe.signals.scanned import Scanned
from lmlpipe.signals.tables import table
from lmlpipe.stats.arrays import Floats

MOST_LEVELS = 5
Row = dict[str, Any]


@dataclass(frozen=True)
class Interactions:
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
    own = {row: _Exposed(scanned, row, exposures, settings.model) for row in sorted(snps.index)}
    tests = [test for it in own.values() for test in it.tests]
    row_of = dict(zip(scanned.snps["snp"].iloc[snps.index], snps.index, strict=True))
    asked = [(row_of[a], row_of[b]) for a, b in listed_pairs if a != b and {a, b} <= row_of.keys()]
    pairs = sorted({(min(it), max(it)) for it in (*combinations(paired.index, 2), *asked)})
    frame = table([*tests, *_pairs(scanned, snps, pairs)], tables.INTERACTIONS)
    for _, kind in frame.groupby("kind"):
        frame.loc[kind.index, "corrected_p"] = holm(kind["neg_log10_p"].to_numpy())
    frame["finding"], frame["robust_neg_log10_p"] = (
        frame["corrected_p"] <= ALPHA,
        frame["neg_log10_p"],
    )
    within = [it for row in snps.index for it in own[row].within]
    cells = [it for row in snps.index for it in own[row].cells]
    return Interactions(
        frame,
        table(within, tables.group_effect_columns(trait.effect)),
        table(cells, tables.joint_effect_columns(trait.effect)),
        notes,
    )


def _pairs(scanned: Scanned, snps: pd.DataFrame, pairs: list[tuple[int, int]]) -> Iterator[Row]:
    if not pairs:
        return
    test = PairTests(scanned)
    names, loci = scanned.snps["snp"].iloc[snps.index].to_dict(), snps["locus"].to_dict()
    for a, b in pairs:
        found = test(a, b)
        row = {
            "a": names[a],
            "b": names[b],
            "kind": "snp",
            "model": "",
            "same_locus": loci[a] == loci[b] != 0,
        }
        yield row | found.row() | {"contrast": _outcome(scanned.null.trait).removeprefix(", ")}


class _Exposed:
    """One SNP's rows of the three tables, for the exposures and the groups."""

    def __init__(
        self, scanned: Scanned, row: int, exposures: Sequence[Variable], model: str
    ) -> None:
        self.tests: list[Row] = []
        self.within: list[Row] = []
        self.cells: list[Row] = []
        null, trait = scanned.null, scanned.null.trait
        groups = trait.groups if trait.groups_name != trait.name else None
        if not (exposures or groups):
            return
        name, key = scanned.snps["snp"].iat[row], scanned.key(row)
        self._name, self._effect = name, trait.effect
        self._tester, self._snp = InteractionModel.of(null, key), scanned.terms([row])[0]
        for exposure in exposures:
            found = self._tester.with_exposure(self._snp, exposure, model)
            about = {"a": name, "b": exposure.name, "kind": "exposure", "same_locus": False}
            contrast = _contrast(exposure, model) + _outcome(trait)
            self.tests.append(about | found.row() | {"model": model, "contrast": contrast})
            if exposure.levels and trait.outcomes == 1:
                self._add_within(exposure, model, found)
                apart = InteractionModel.of(null, key, exposure.name)
                by = "codominant" if model == "additive" else model
                self.cells += self._named(exposure, apart.by_cell(self._snp, exposure, by))
        if groups and trait.outcomes == 1 and groups.name not in [it.name for it in exposures]:
            self._add_within(groups, model, None)

    def _add_within(self, groups: Variable, model: str, found: Interaction | None) -> None:
        """An exposure's heterogeneity is the interaction that was `found`."""
        mode = self._mode(groups) if model == "codominant" else model
        if not (rows := self._named(groups, self._tester.within_groups(self._snp, groups, mode))):
            return
        test = (found or self._tester.with_exposure(self._snp, groups, mode, model)).whole
        tails = ("heterogeneity_neg_log10_p", "heterogeneity_robust_neg_log10_p")
        heterogeneity = {"heterogeneity_df": test.df} | dict.fromkeys(tails, test.neg_log10_p)
        self.within += [it | heterogeneity for it in rows]

    def _mode(self, groups: Variable) -> str:
        """Additive unless the data reject that: a recessive slope follows the frequency."""
        members: Floats = (groups.values == np.arange(len(groups.levels or []))[:, None]) * 1.0
        fit = self._tester.fit.given(members).among(members.any(axis=0) & ~np.isnan(self._snp[0]))
        modes = mode_probabilities(fit, self._snp)
        return bayes.MODES[0 if not modes[0] < ALPHA else modes.argmax()]

    def _named(self, groups: Variable, rows: Iterator[Row]) -> list[Row]:
        named = [{"snp": self._name, "variable": groups.name} | it for it in rows]
        for row in named:
            figures = np.array([row.get(it, np.nan) for it in ("effect", "ci_lower", "ci_upper")])
            with np.errstate(over="ignore"):
                shown = figures if self._effect == "beta" else np.exp(figures)
            row |= zip((self._effect, "ci_lower", "ci_upper"), shown, strict=True)
        return named


def _contrast(exposure: Variable, model: str) -> str:
    genotype = "per minor allele" if model in ("codominant", "additive") else f"{model} effect"
    levels = exposure.levels
    return f"{genotype}, {f'{levels[-1]} against {levels[0]}' if levels else 'per unit'}"


def _outcome(trait: Trait) -> str:
    return f", for {trait.levels[-1]}" if trait.outcomes > 1 else ""

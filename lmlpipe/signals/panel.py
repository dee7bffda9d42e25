"""Choose the variables of the panel, and gather them into one categorical table."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, Context, Decimal

import numpy as np
import pandas as pd

from lmlpipe.errors import InputError, examples
from lmlpipe.genotypes.labels import genotype_labels
from lmlpipe.io.sheets import name_key
from lmlpipe.lml.two_way import independence_test
from lmlpipe.loglinear.panel import CELLS_A_SUBJECT, MOST_CELLS
from lmlpipe.model.description import Description, Reason
from lmlpipe.samples.trait import Trait
from lmlpipe.samples.variables import Variable
from lmlpipe.stats.arrays import Counts
from lmlpipe.stats.counts import cross_counts
from lmlpipe.stats.tails import chi_squared_tail
from lmlpipe.structure.result import Structure
from lmlpipe.table_files import cut_column
from lmlpipe.tables import MAX_LEVELS

# Confounders in a default panel, besides the categorical covariates and those with cuts.
MOST_ADDED = 4
NUMERIC_LEVELS = 3
# A principal component has a place only if it goes with the trait at this -log10 p.
LEAST_FOR_A_COMPONENT = 2.0
# A panel's levels of a SNP are WM, WW and MM; the last entry is for a missing call.
LEVEL_OF_CALL = np.array([1, 0, 2, -1], dtype=np.int8)

Cuts = Mapping[str, Sequence[float]]


@dataclass(frozen=True)
class Panel:
    """`frame` has the phenotype first, and then the other variables by priority.

    `snps` gives the row of the scan of each SNP, and `copies` the SNPs that it stands for too.
    """

    frame: pd.DataFrame
    snps: dict[str, int]
    copies: dict[str, list[str]]
    notes: list[str]

    @property
    def covariates(self) -> list[str]:
        return [name for name in self.frame.columns[1:] if name not in self.snps]


@dataclass(frozen=True)
class Confounders:
    covariates: Sequence[Variable] = ()
    groups: Variable | None = None
    components: Sequence[Variable] = ()

    @classmethod
    def of(cls, trait: Trait, structure: Structure, null: Description) -> Confounders:
        """What determines the trait is no confounder of it."""
        if null.reason == Reason.TRAIT_IS_ANCESTRY:
            return cls(trait.covariates)
        groups = trait.groups
        if groups and pd.Series(trait.phenotype.values).groupby(groups.values).nunique().max() < 2:
            groups = None
        components = structure.pcs.T[: max(structure.ancestry_pcs, null.components)]
        pcs = [Variable(f"PC{number}", values) for number, values in enumerate(components, 1)]
        return cls(trait.covariates, groups, pcs)

    def all(self, more: Sequence[Variable] = ()) -> list[Variable]:
        """Each name once. A component whose name the user has taken is marked as ours."""
        named: dict[str, Variable] = {}
        for variable in (*self.covariates, *filter(None, [self.groups]), *more):
            named.setdefault(name_key(variable.name), variable)
        for each in self.components:
            name = each.name + " (lmlpipe)" * (name_key(each.name) in named)
            named[name] = replace(each, name=name)
        return list(named.values())


def strongest_leads(leads: pd.DataFrame, top: int) -> list[int]:
    """Rows of the scan. Every locus has its first signal before any has its second."""
    strength = leads.groupby("locus")["marginal_neg_log10_p"].transform("max")
    ranked = leads.assign(strength=-strength).sort_values(["signal", "strength", "row"])
    return list(ranked["row"].head(top))


def default_snps(
    snps: pd.DataFrame, leads: pd.DataFrame, listed: Sequence[int], top: int
) -> list[int]:
    """The strongest leads, and then the strongest of the `listed` rows."""
    tails = snps["neg_log10_p"].iloc[list(listed)].sort_values(ascending=False, kind="stable")
    return list(dict.fromkeys([*strongest_leads(leads, top), *tails.index[:top]]))[:top]


def named_snps(snps: pd.DataFrame, names: Sequence[str]) -> list[int]:
    found = snps["snp"][snps["snp"].isin(names)]
    rows = dict(zip(found, found.index, strict=True))
    if absent := [name for name in names if name not in rows]:
        raise InputError(
            f"panel.snps: {examples(absent)} is not among the SNPs tested. Check the spelling, "
            "and look in excluded.tsv for a reason."
        )
    return [rows[name] for name in names]


def build_panel(
    phenotype: Variable,
    snps: pd.DataFrame,
    calls: Counts,
    confounders: Confounders,
    named: Sequence[Variable] | None,
    cuts: Cuts,
) -> Panel:
    """`snps` are rows of the scan, with their (k, samples) `calls`.

    `named` are the covariates that the user chose; with None, the confounders are taken as far as
    a table allows.
    """
    cuts = {name_key(name): points for name, points in cuts.items()}
    candidates = confounders.all() if named is None else named
    cuttable = [each.name for each in (phenotype, *candidates) if each.levels is None]
    if unused := [name for name in cuts if name not in map(name_key, cuttable)]:
        raise InputError(
            f"panel.cuts: {examples(unused)} is neither a quantitative phenotype nor a numeric "
            "covariate of the panel."
        )
    notes: list[str] = []
    trait = _phenotype(phenotype, cuts, notes)
    genotypes, copies = _genotypes(snps, calls)
    if copies:
        merged = [f"{examples(others, 12)} (as {name!r})" for name, others in copies.items()]
        notes.append(f"Perfect copies stand in the panel as one SNP: {'; '.join(merged)}.")
    if named is None:
        taken = {phenotype.name, *genotypes}
        ranked = _default_covariates(trait, confounders, taken, cuts, notes)
        first, last = _around_snps(ranked, trait, len(genotypes))
    else:
        first, last = {each.name: _levels(each, cuts) for each in named}, {}
        names = pd.Series([phenotype.name, *(each.name for each in named), *genotypes])
        if names.duplicated().any():
            twice = examples(names[names.duplicated()])
            raise InputError(f"panel: {twice} would be in the panel twice.")
    label = phenotype.name + " (phenotype)" * (phenotype.name in genotypes)
    frame = pd.DataFrame({label: trait} | first | genotypes | last)
    rows = {name: row for row, name in zip(snps.index, snps["snp"], strict=True)}
    return Panel(frame, {name: rows[name] for name in genotypes}, copies, notes)


def _phenotype(variable: Variable, cuts: Cuts, notes: list[str]) -> pd.Categorical:
    if variable.levels is not None or name_key(variable.name) in cuts:
        return _levels(variable, cuts)
    values = variable.values
    # With the median at the maximum, nothing would lie above the cut.
    median = min(np.quantile(values, 0.5, method="lower"), values[values < values.max()].max())
    point = _short_cut(float(median), values[values > median].min())
    notes.append(f"{variable.name} is cut at its median, {point:g}; see panel.cuts.")
    return cut_column(values, [point])


def _short_cut(median: float, above: float) -> float:
    """Levels show the cut, so it has the fewest digits, from three, that give the same halves."""
    exact = Decimal(repr(median))
    cuts = (float(Context(digits, ROUND_CEILING).plus(exact)) for digits in range(3, 18))
    return next(cut for cut in cuts if cut < above)


def _levels(variable: Variable, cuts: Cuts) -> pd.Categorical:
    """A variable's own levels, or its numbers cut at its `cuts` or else into thirds."""
    values = variable.values
    if variable.levels is not None:
        return pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), variable.levels)
    if (points := cuts.get(name_key(variable.name))) is not None:
        return cut_column(values, points)
    known = values[~np.isnan(values)]
    if len(distinct := np.unique(known)) <= NUMERIC_LEVELS:
        codes = np.where(np.isnan(values), -1, np.searchsorted(distinct, values))
        names = [repr(value).removesuffix(".0") for value in distinct.tolist()]
        return pd.Categorical.from_codes(codes, names)
    thirds = np.quantile(known, np.arange(1, NUMERIC_LEVELS) / NUMERIC_LEVELS, method="lower")
    # The labels show the cuts, so these are rounded to a hundredth of the spread.
    digits = 2 - math.floor(math.log10(known.std()))
    cut = cut_column(values, np.minimum(thirds, distinct[-2]).round(digits).tolist())
    return cut.remove_unused_categories()


def _genotypes(
    snps: pd.DataFrame, calls: Counts
) -> tuple[dict[str, pd.Categorical], dict[str, list[str]]]:
    """A column for each SNP that copies no earlier one, and the copies of each."""
    columns: dict[str, pd.Categorical] = {}
    copies: dict[str, list[str]] = {}
    for snp, own in zip(snps.to_dict("records"), calls, strict=True):
        codes = LEVEL_OF_CALL[own]
        if twins := [name for name, other in columns.items() if _are_copies(codes, other.codes)]:
            copies.setdefault(twins[0], []).append(snp["snp"])
            continue
        labels = pd.Index(genotype_labels(snp["wild"], snp["mutant"]))
        columns[snp["snp"]] = pd.Categorical.from_codes(codes, labels)
    return columns, copies


def _are_copies(one: Counts, other: Counts) -> bool:
    """Whether each determines the other, where both have a call, as most samples must."""
    seen = (counts := cross_counts(one, other, (3, 3))) > 0
    one_to_one = 1 < seen.sum() == seen.any(axis=0).sum() == seen.any(axis=1).sum()
    return bool(one_to_one and 2 * counts.sum() > ((one >= 0) | (other >= 0)).sum())


def _default_covariates(
    trait: pd.Categorical, confounders: Confounders, taken: set[str], cuts: Cuts, notes: list[str]
) -> dict[str, pd.Categorical]:
    """Those that go most strongly with the trait come first."""
    variables = [each for each in confounders.all() if each.name not in taken]
    columns = {each.name: _levels(each, cuts) for each in variables}
    tails = {name: _association(trait, column) for name, column in columns.items()}
    covariates = {each.name for each in confounders.covariates}
    groups = confounders.groups.name if confounders.groups else None
    kept, left_out, cut, room = {}, [], [], MOST_ADDED
    for each in sorted(variables, key=lambda each: -tails[each.name]):
        name, size = each.name, len(columns[each.name].categories)
        asked = name_key(name) in cuts or (each.levels is not None and name in covariates)
        is_component = name not in covariates and name != groups
        weak = size < 2 or (is_component and tails[name] < LEAST_FOR_A_COMPONENT)
        if size > MAX_LEVELS or (not asked and (weak or not room)):
            left_out.append(name)
            continue
        kept[name], room = columns[name], room - (not asked)
        cut += [name] * (columns[name].ordered and not asked)
    if cut:
        notes.append(f"Cut into thirds for the panel: {examples(cut)}; see panel.cuts.")
    if left_out:
        notes.append(
            f"The panel leaves out {examples(left_out, 12)}. The regression that confirms "
            "direct ties adjusts for them."
        )
    return kept


def _association(trait: pd.Categorical, column: pd.Categorical) -> float:
    shape = len(trait.categories), len(column.categories)
    counts = cross_counts(trait.codes, column.codes, shape).astype(float)
    return float(np.nan_to_num(chi_squared_tail(*independence_test(counts))))


def _around_snps(
    covariates: dict[str, pd.Categorical], trait: pd.Categorical, snps: int
) -> tuple[dict[str, pd.Categorical], dict[str, pd.Categorical]]:
    """The covariates that fit into a log-linear table beside all the SNPs, and the others."""
    room = min(CELLS_A_SUBJECT * len(trait), MOST_CELLS) // (len(trait.categories) * 3**snps)
    first, last = {}, {}
    for name, column in covariates.items():
        if len(column.categories) <= room:
            first[name], room = column, room // len(column.categories)
        else:
            last[name] = column
    return first, last

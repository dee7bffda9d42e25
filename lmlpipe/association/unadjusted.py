"""Tests of a categorical phenotype with no covariates, straight from the count tables."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lmlpipe.association import models
from lmlpipe.association.exact import fisher_tail
from lmlpipe.association.models import Note
from lmlpipe.compute.compiled import kernel
from lmlpipe.errors import InputError
from lmlpipe.model.limits import NEGLIGIBLE_FACTOR
from lmlpipe.model.methods import Method
from lmlpipe.model.tail import williams
from lmlpipe.stats.arrays import Counts, Flags, Floats, Integers, Records
from lmlpipe.stats.tails import chi_squared_tail

# The genotype that the dominant, recessive and overdominant models set against the other two.
SET_APART = (0, 2, 1)
LARGEST_COUNT = 10_000_000
TELLING_DEVIANCE = 3.84
# An empty cell counts as this much, which gives about the mid-p value of the exact test.
EMPTY_CELL = 0.25


def table_tests(tables: ArrayLike, exact: bool = True) -> Records:
    """Likelihood-ratio tests and odds ratios of the five models, as SNPassoc gives them.

    `tables` is (k, levels, 3): the control level first, and the genotypes WW, WM, MM. With `exact`
    and two levels, Fisher's test takes over where a cell is empty.
    """
    try:
        cells = np.asarray(tables, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError("The tables must be numbers, all of one shape.") from None
    if cells.ndim != 3 or cells.shape[1] < 2 or cells.shape[2] != 3:
        raise InputError(
            f"The tables have the shape {cells.shape}, and need (tables, levels, 3): two or more "
            "levels, by the genotypes WW, WM and MM."
        )
    if (bad := ~((cells >= 0) & (cells <= LARGEST_COUNT) & (cells == cells.round()))).any():
        raise InputError(
            f"Table {np.argwhere(bad)[0, 0]} holds {cells[bad][0]:g}; a count is a whole number "
            f"from 0 to {LARGEST_COUNT:,}."
        )
    return TableTest(exact, calibrated=False)(cells.astype(np.int64))


@dataclass
class TableTest:
    """`fisher` is for empty cells of two levels; `calibrated` allows for other sparse tables."""

    fisher: bool
    calibrated: bool

    def __call__(self, tables: Counts) -> Records:
        count, levels, _ = tables.shape
        deviances, effects, errors, padded = _fits(tables)
        genotypes, sizes = np.einsum("klg->kg", tables), np.einsum("klg->kl", tables)
        outcomes = np.maximum(np.count_nonzero(sizes, axis=1) - 1, 0)
        df = models.with_dominance(models.genotype_df(genotypes) * outcomes[:, None])
        method = np.full(df.shape, Method.LIKELIHOOD_RATIO, dtype=np.int8)
        if self.calibrated and levels > 2:
            factors = _williams_factors(genotypes, sizes)
            corrected = factors > NEGLIGIBLE_FACTOR
            deviances[corrected] /= factors[corrected]
            method[corrected] |= Method.CORRECTED
        elif self.calibrated:
            # Fisher has no test of dominance.
            rows = np.flatnonzero(padded & (deviances[:, -1] > TELLING_DEVIANCE))
            expected = (
                sizes[rows, :, None] * genotypes[rows, None] / sizes[rows].sum(1)[:, None, None]
            )
            filled = np.where(tables[rows] > 0, tables[rows], np.minimum(expected, EMPTY_CELL))
            filled *= (genotypes[rows] / np.maximum(filled.sum(axis=1), 1e-300))[:, None]
            deviances[rows, -1] = np.minimum(deviances[rows, -1], _fits(filled)[0][:, -1])
        results = models.empty_results(count, levels - 1)
        tails = chi_squared_tail(deviances, df)
        results["neg_log10_p"], results["dominance"] = tails[:, :-1], tails[:, -1]
        results["method"] = (method * ~np.isnan(tails))[:, :-1]
        results["effect"], results["error"] = effects, errors
        # WM and MM are both set against WW.
        shared = (1 / (tables[:, :2, 0] + 0.5 * (tables[:, :2, 0] == 0))).sum(axis=1)
        results["correlation"] = shared / (errors[:, 0, 0] * errors[:, 1, 0])
        models.add_note(results, Note.EMPTY_CELL, padded)
        if self.fisher and levels == 2:
            _use_fisher(results, tables, df)
        return results


def _williams_factors(genotypes: Counts, sizes: Counts) -> Floats:
    """(k, 6) from the margins. Dominance has the factor of the codominant model."""
    n = np.maximum(genotypes.sum(axis=1, keepdims=True), 1)
    whole = williams(1 / np.maximum(genotypes, 1), genotypes, (genotypes > 0).sum(1) - 1, sizes)
    others = []
    for coding in models.CODING.T[2:]:
        squares = (coding - (genotypes @ coding)[:, None] / n) ** 2
        leverages = 1 / n + squares / np.maximum(np.vecdot(squares, genotypes), 1e-9)[:, None]
        others.append(williams(leverages, genotypes, 1, sizes))
    return np.column_stack([whole, *others, whole])


def _fits(tables: Counts | Floats) -> tuple[Floats, Floats, Floats, Flags]:
    """(k, 6) deviances, the effects and their errors, and where 0.5 had to be added for those."""
    count, levels, _ = tables.shape
    deviances, padded = np.empty((count, len(models.MODELS))), np.zeros(count, dtype=bool)
    effects, errors = np.empty((2, count, len(models.EFFECTS), levels - 1))
    _fit(np.ascontiguousarray(tables, dtype=np.float64), deviances, effects, errors, padded)
    return models.with_dominance(deviances), effects, errors, padded


def _use_fisher(results: Records, tables: Counts, df: Counts) -> None:
    def replace(chosen: tuple[int, ...], rows: Integers, cells: Counts) -> None:
        tails = fisher_tail(cells)
        for model in chosen:
            results["neg_log10_p"][rows, model] = tails
            results["method"][rows, model] = Method.FISHER

    empty = (tables[:, 0] == 0) != (tables[:, 1] == 0)
    rows = np.flatnonzero((empty[:, 0] | empty[:, 1] | empty[:, 2]) & (df[:, 0] > 0))
    # SNPassoc gives the additive model the test of the whole table too.
    replace((models.CODOMINANT, models.ADDITIVE), rows, tables[rows])
    for model, genotype in enumerate(SET_APART, start=1):
        merged = np.zeros_like(tables[rows])
        merged[:, :, 0] = tables[rows, :, genotype]
        merged[:, :, 1] = tables[rows].sum(axis=2) - merged[:, :, 0]
        used = (merged[:, :, :2] == 0).any(axis=(1, 2)) & (df[rows, model] > 0)
        replace((model,), rows[used], merged[used])


@kernel
def _fit(tables: Floats, deviances: Floats, effects: Floats, errors: Floats, padded: Flags) -> None:
    levels = tables.shape[1]
    totals, sizes = np.empty(3), np.empty(levels)
    fitted, filled = np.empty((levels, 3)), np.empty((levels, 3))
    for snp in range(len(tables)):
        table = tables[snp]
        n = totals[0] = totals[1] = totals[2] = 0.0
        for level in range(levels):
            sizes[level] = table[level, 0] + table[level, 1] + table[level, 2]
            n += sizes[level]
            for genotype in range(3):
                totals[genotype] += table[level, genotype]
        all_three = totals[0] > 0 and totals[1] > 0 and totals[2] > 0
        if all_three:
            _fit_additive(table, fitted)
        for model in range(5):
            deviances[snp, model] = 0.0
        for level in range(levels):
            for model in range(1, 4):
                genotype = SET_APART[model - 1]
                cell, total, size = table[level, genotype], totals[genotype], sizes[level]
                alone = _deviance_term(cell, cell * n, size * total)
                others = _deviance_term(size - cell, (size - cell) * n, size * (n - total))
                deviances[snp, 0] += alone
                deviances[snp, model] += alone + others
                if all_three:
                    alone = _deviance_term(cell, fitted[level, genotype] * n, size * total)
                deviances[snp, 4] += alone

        for level in range(1, levels):
            ww0, wm0, mm0 = table[0, 0], table[0, 1], table[0, 2]
            ww, wm, mm = table[level, 0], table[level, 1], table[level, 2]
            for effect, (a, b, c, d) in enumerate(
                (
                    (ww0, wm0, ww, wm),
                    (ww0, mm0, ww, mm),
                    (ww0, wm0 + mm0, ww, wm + mm),
                    (ww0 + wm0, mm0, ww + wm, mm),
                    (ww0 + mm0, wm0, ww + mm, wm),
                )
            ):
                log_ratio = variance = np.nan
                if a + c > 0 and b + d > 0 and sizes[0] > 0 and sizes[level] > 0:
                    if a * b * c * d == 0:
                        a, b, c, d = a + 0.5, b + 0.5, c + 0.5, d + 0.5
                        padded[snp] = True
                    log_ratio, variance = math.log(a * d / (b * c)), 1 / a + 1 / b + 1 / c + 1 / d
                effects[snp, effect, level - 1] = log_ratio
                errors[snp, effect, level - 1] = math.sqrt(variance)
            # With two genotypes the trend is the recessive or the dominant effect, per allele.
            same = 3 if totals[2] > 0 else 2
            alleles = 1 if totals[1] > 0 else 2
            effects[snp, 5, level - 1] = (
                np.nan if all_three else effects[snp, same, level - 1] / alleles
            )
            errors[snp, 5, level - 1] = (
                np.nan if all_three else errors[snp, same, level - 1] / alleles
            )
        if (
            all_three
            and sizes[0] > 0
            and _fill_trends(fitted, sizes, effects[snp, 5], errors[snp, 5])
        ):
            for level in range(levels):
                for genotype in range(3):
                    filled[level, genotype] = table[level, genotype] + 0.5 * (sizes[level] > 0)
            _fit_additive(filled, fitted)
            _fill_trends(fitted, sizes, effects[snp, 5], errors[snp, 5])
            padded[snp] = True


@kernel
def _deviance_term(count: float, fitted: float, expected: float) -> float:
    return 2 * count * math.log(fitted / expected) if count > 0 else 0.0


@kernel
def _fit_additive(table: Floats, fitted: Floats) -> None:
    """The additive logit model's fitted counts, for a table that holds all three genotypes.

    The model says that WW * MM / WM**2 is the same in every level. Given that ratio, a level's
    allele counts fix its three cells, so the fit is a search for the one ratio that gives the
    observed number of heterozygotes: the root of a convex, falling function.
    """
    ww = wm = mm = 0.0
    on_boundary = True
    for level in range(len(table)):
        ww, wm, mm = ww + table[level, 0], wm + table[level, 1], mm + table[level, 2]
        on_boundary &= table[level, 0] * table[level, 2] == 0
        for genotype in range(3):
            fitted[level, genotype] = table[level, genotype]
    if on_boundary:
        return
    ratio = ww * mm / (wm * wm)
    for _ in range(500):
        excess, slope = -wm, 0.0
        for level in range(len(table)):
            wild = 2 * table[level, 0] + table[level, 1]
            mutant = 2 * table[level, 2] + table[level, 1]
            if wild * mutant > 0:
                root = math.sqrt((wild - mutant) ** 2 + 16 * ratio * wild * mutant)
                hets = 2 * wild * mutant / (wild + mutant + root)
                excess += hets
                slope += 4 * hets * hets / root
                fitted[level, 0], fitted[level, 2] = (wild - hets) / 2, (mutant - hets) / 2
                fitted[level, 1] = hets
        if abs(excess) <= 1e-14 * wm:
            return
        ratio = max(ratio + excess / slope, ratio / 10)


@kernel
def _fill_trends(fitted: Floats, sizes: Floats, effects: Floats, errors: Floats) -> bool:
    """Fill in the missing per-allele log odds ratios that are finite; say if one is still left."""
    # The variances are those of a log-linear model with a slope for each level and one WM term.
    wm_information = 0.0
    for level in range(len(fitted)):
        ww, wm, mm = fitted[level, 0], fitted[level, 1], fitted[level, 2]
        if ww * wm * mm > 0:
            wm_information += 4 / (1 / ww + 4 / wm + 1 / mm)
    left = False
    control_slope = control_variance = control_pull = np.nan
    for level in range(len(fitted)):
        ww, wm, mm = fitted[level, 0], fitted[level, 1], fitted[level, 2]
        slope = variance = pull = np.nan
        if ww * wm * mm > 0:
            spread = ww * wm + 4 * ww * mm + wm * mm
            slope, variance = math.log(mm / ww) / 2, (ww + wm + mm) / spread
            pull = wm * (ww - mm) / spread
        if level == 0:
            control_slope, control_variance, control_pull = slope, variance, pull
        elif sizes[level] > 0 and math.isnan(effects[level - 1]):
            shared = (pull - control_pull) ** 2 / wm_information
            effects[level - 1] = slope - control_slope
            errors[level - 1] = math.sqrt(variance + control_variance + shared)
            left |= math.isnan(effects[level - 1])
    return left

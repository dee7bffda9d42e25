"""Tests of a categorical phenotype with no covariates, straight from the count tables."""

import numpy as np
from numpy.typing import ArrayLike

from lmlpipe.association import models
from lmlpipe.association.exact import fisher_tail
from lmlpipe.association.models import Note
from lmlpipe.errors import InputError
from lmlpipe.limits import HINTED, NEGLIGIBLE_FACTOR
from lmlpipe.model.methods import Method
from lmlpipe.model.tail import williams
from lmlpipe.stats.arrays import Counts, Flags, Floats, Integers, Records, row_sums
from lmlpipe.stats.tails import chi_squared_tail, deviate

# The genotype that the dominant, recessive and overdominant models set against the other two.
SET_APART = (0, 2, 1)
LARGEST_COUNT = 10_000_000
MOST_STEPS = 500
# An empty cell counts as this much, which gives about the mid-p value of the exact test.
EMPTY_CELL = 0.25
# A smaller likelihood ratio is mostly rounding error.
LEAST_RATIO = 1e-4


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
    return count_tests(cells.astype(np.int64), exact, calibrated=False)


def count_tests(tables: Counts, fisher: bool, calibrated: bool) -> Records:
    """`fisher` is for empty cells of two levels; `calibrated` allows for other sparse tables."""
    count, levels, _ = tables.shape
    deviances, effects, errors, padded = _fits(tables)
    genotypes, sizes = np.einsum("klg->kg", tables), np.einsum("klg->kl", tables)
    outcomes = np.maximum(row_sums(sizes > 0) - 1, 0)
    df = models.with_dominance(models.genotype_df(genotypes) * outcomes[:, None])
    method = np.full(df.shape, Method.LIKELIHOOD_RATIO, dtype=np.int8)
    if calibrated and levels > 2:
        factors = _williams_factors(genotypes, sizes)
        corrected = factors > NEGLIGIBLE_FACTOR
        deviances[corrected] /= factors[corrected]
        method[corrected] |= Method.CORRECTED
    elif calibrated:
        # Fisher has no test of dominance.
        rows = np.flatnonzero(padded & (deviances[:, -1] > deviate(HINTED / 2) ** 2))
        shares = sizes[rows] / sizes[rows].sum(axis=1, keepdims=True)
        expected = shares[..., None] * genotypes[rows, None]
        filled = np.where(tables[rows] > 0, tables[rows], np.minimum(expected, EMPTY_CELL))
        filled *= (genotypes[rows] / np.maximum(filled.sum(axis=1), 1e-300))[:, None]
        deviances[rows, -1] = np.minimum(deviances[rows, -1], _fits(filled)[0][:, -1])
    results = models.empty_results(count, levels - 1)
    tails = chi_squared_tail(deviances, df)
    results["neg_log10_p"], results["dominance"] = tails[:, :-1], tails[:, -1]
    results["method"] = (method * ~np.isnan(tails))[:, :-1]
    results["effect"], results["error"] = effects, errors
    # WM and MM are both set against WW.
    shared = sum(1 / np.maximum(tables[:, level, 0], 0.5) for level in (0, 1))
    results["correlation"] = shared / (errors[:, 0, 0] * errors[:, 1, 0])
    models.add_note(results, Note.EMPTY_CELL, padded)
    if levels == 2:
        rows = np.flatnonzero(row_sums((tables[:, 0] == 0) != (tables[:, 1] == 0)))
        results["stand_in"][rows] = _stand_ins(
            tables[rows], effects[rows, :, 0], errors[rows, :, 0]
        )
        if fisher:
            _use_fisher(results, tables, df, rows[df[rows, 0] > 0])
    return results


def _stand_ins(tables: Counts, effects: Floats, errors: Floats) -> Floats:
    """(k, 2, 6) log ratios and errors that can be pooled, for two levels with an empty cell.

    Adding 0.5 turns an odds ratio the wrong way where cases are few. One more sample of each
    genotype, shared out as the levels are, adds no score, and brings the likelihood ratio near the
    mid-p value. An infinite effect becomes the one that implies both the score and that ratio.
    """
    # WM and MM are each set against WW alone.
    own = tables * np.array([[1, 1, 0], [1, 0, 1], *[[1, 1, 1]] * 4])[:, None, None]
    codes, totals = models.CODING.T[:, None], own.sum(axis=2, keepdims=True)
    shares = own.sum(axis=3, keepdims=True) / np.maximum(totals.sum(axis=3, keepdims=True), 1)
    scores = ((own - shares * totals)[:, :, 1] * codes).sum(axis=2)
    wm, mm, rest = np.split(_fits(np.concatenate(own[:3] + shares[:3] * (totals[:3] > 0)))[0], 3)
    ratios = np.vstack([wm[:, 0], mm[:, 0], rest[:, 1:-1].T]).clip(0)
    lowest, highest = (np.where(own > 0, it * codes[:, None], 9).min(axis=3) for it in (1, -1))
    infinite = (lowest + highest[..., ::-1] >= 0).any(axis=2)
    with np.errstate(divide="ignore", invalid="ignore"):
        beta = np.where(infinite, ratios / scores, effects.T)
        se = np.where(ratios > LEAST_RATIO, np.abs(beta) / np.sqrt(ratios), errors.T)
    # The other tables of one degree of freedom have their own test.
    infinite[[0, 1, -1]] = True
    return np.where(infinite & np.isfinite(beta + se + effects.T), [beta, se], np.nan).transpose(
        2, 0, 1
    )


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
    # (levels, 3, k), so that each operation runs along the SNPs.
    cells = np.moveaxis(tables, 0, -1).astype(np.float64, order="C")
    totals, sizes = cells.sum(axis=0), cells.sum(axis=1, keepdims=True)
    n, all_three = totals.sum(axis=0), totals.min(axis=0) > 0

    def deviance(counts: Floats, fitted: Floats, margin: Floats) -> Floats:
        ratios = np.where(counts > 0, fitted * n / (sizes * margin), 1)
        return np.asarray(2 * (counts * np.log(ratios)).sum(axis=0))

    with np.errstate(divide="ignore", invalid="ignore"):
        fitted, alone = _fit_additive(cells), deviance(cells, cells, totals)
        apart = (alone + deviance(sizes - cells, sizes - cells, n - totals))[[*SET_APART]]
        deviances = [alone.sum(axis=0), *apart, deviance(cells, fitted, totals).sum(axis=0)]
        effects, variances, padded = _odds_ratios(cells)
        trends = _trends(fitted)
        infinite = np.isnan(trends[0]) & (sizes[1:, 0] > 0) & (sizes[0] > 0) & all_three
        if (again := np.asarray(infinite.any(axis=0))).any():
            filled = _fit_additive((cells + 0.5 * (sizes > 0))[..., again])
            trends[:, infinite] = _trends(filled)[:, infinite[:, again]]
    # With two genotypes the trend is the recessive or the dominant effect, per allele.
    few, alleles = ~all_three, np.where(totals[1] > 0, 1, 2)
    for trend, own, power in zip(trends, (effects, variances), (1, 2), strict=True):
        np.copyto(trend, np.where(totals[2] > 0, own[:, 3], own[:, 2]) / alleles**power, where=few)
    effects, variances = map(np.hstack, zip((effects, variances), trends[:, :, None], strict=True))
    tested = models.with_dominance(np.transpose(deviances))
    return tested, effects.T, variances.T**0.5, padded | again


def _odds_ratios(cells: Floats) -> tuple[Floats, Floats, Flags]:
    """(outcomes, 5, k) logarithms and variances but for the trend, and where a cell was empty."""
    exposed = models.CODING.T[:-1]
    unexposed = np.vstack([[[1, 0, 0]] * 2, 1 - exposed[2:]])
    (a, c), (b, d) = (np.split(it @ cells, [1]) for it in (unexposed, exposed))
    called = cells.sum(axis=1, keepdims=True) > 0
    defined, empty = (a + c > 0) & (b + d > 0) & called[:1] & called[1:], a * b * c * d == 0
    a, b, c, d = (it + np.where(defined, 0.5 * empty, np.nan) for it in (a, b, c, d))
    return np.log(a * d / (b * c)), 1 / a + 1 / b + 1 / c + 1 / d, (defined & empty).any((0, 1))


def _fit_additive(cells: Floats) -> Floats:
    """The additive logit model's fitted counts.

    The model says that WW * MM / WM**2 is the same in every level. Given that ratio, a level's
    allele counts fix its three cells, so the fit is a search for the one ratio that gives the
    observed number of heterozygotes: the root of a convex, falling function.
    """
    (ww, wm, mm), hets = cells.sum(axis=0), cells[:, 1].copy()
    wild, mutant = 2 * cells[:, 0] + hets, 2 * cells[:, 2] + hets
    # On the boundary, or with two genotypes, the table is its own fit.
    left = np.flatnonzero((cells[:, 0] * cells[:, 2]).any(axis=0) & (wm > 0))
    ratio = (ww * mm / wm**2)[left]
    for _ in range(MOST_STEPS):
        one, other = wild.take(left, axis=1), mutant.take(left, axis=1)
        root = np.sqrt((one - other) ** 2 + 16 * ratio * one * other + 1e-300)
        hets[:, left] = own = 2 * one * other / (one + other + root)
        excess = own.sum(axis=0) - wm[left]
        if not (going := np.abs(excess) > 1e-14 * wm[left]).any():
            break
        ratio = np.maximum(ratio + excess / (4 * own * own / root).sum(axis=0), ratio / 10)
        left, ratio = left[going], ratio[going]
    return np.stack([(wild - hets) / 2, hets, (mutant - hets) / 2], axis=1)


def _trends(fitted: Floats) -> Floats:
    """(2, outcomes, k) log odds ratios for each allele and their variances; NaN if infinite.

    The variances are those of a log-linear model with a slope for each level and one WM term.
    """
    ww, wm, mm = np.where((fitted > 0).all(axis=1), fitted.swapaxes(0, 1), np.nan)
    spread, slopes = ww * wm + 4 * ww * mm + wm * mm, np.log(mm / ww) / 2
    own, pulls = (ww + wm + mm) / spread, wm * (ww - mm) / spread
    shared = (pulls[1:] - pulls[0]) ** 2 / np.nansum(4 / (1 / ww + 4 / wm + 1 / mm), axis=0)
    return np.array([slopes[1:] - slopes[0], own[1:] + own[0] + shared])


def _use_fisher(results: Records, tables: Counts, df: Counts, rows: Integers) -> None:
    # SNPassoc gives the additive model the test of the whole table too.
    whole = rows[:, None], np.array([models.CODOMINANT, models.ADDITIVE])
    results["neg_log10_p"][whole] = fisher_tail(tables[rows])[:, None]
    results["method"][whole] = Method.FISHER
    apart = tables[rows][..., SET_APART].swapaxes(1, 2)
    merged = np.stack([apart, tables[rows].sum(axis=2)[:, None] - apart, 0 * apart], axis=3)
    used = (merged[..., :2] == 0).any(axis=(2, 3)) & (df[rows, 1 : models.ADDITIVE] > 0)
    at, model = np.nonzero(used)
    results["neg_log10_p"][rows[at], model + 1] = fisher_tail(merged[used])
    results["method"][rows[at], model + 1] = Method.FISHER

"""The tests for a null allele at a SNP, from a neighbour that tags it.

One copy of a null allele is read as a homozygote for the other allele, and two give no call. So the
tag's heterozygotes lack heterozygotes at the SNP, and its homozygous carriers lack calls.

The first is the test. Take het^2 / (WW * MM) at the SNP. Ordinary LD can only raise it in the
tag's heterozygotes over its value in the non-carriers, and inbreeding can only lower the latter.
Genotypes that are harder to call, or that raise the risk of being sampled, scale both alike.

Inbred lines have no heterozygotes to lack. There the test is on the calls: the carriers must lack
more of them than any genotype that is harder to call could account for.

Tables are (k, 4, 3): the SNP's WM, WW, MM and no call, by the tag's heterozygotes, non-carriers and
homozygous carriers.
"""

import math

import numpy as np
from numpy.typing import NDArray

from lmlpipe.compute.compiled import kernel, vectorised
from lmlpipe.compute.intrinsics import scratch
from lmlpipe.qc.exact import hardy_weinberg_p
from lmlpipe.snp_graphs.pairs.linkage import genotype_r2
from lmlpipe.stats.arrays import Flags, Floats, Singles

HETEROZYGOTES, NON_CARRIERS, CARRIERS = range(3)
NO_CALL = 3
# The main test needs at least this, and each check beside it that.
LARGEST_P, LEVEL = 1e-3, 0.01
# About the share of a tag's haplotypes that carry the null allele. In a large study, smaller ones
# are significant by chance or by slight errors.
LEAST_HIDDEN = 0.15
NEGLIGIBLE = 1e-9
# A chi-squared statistic under this is far from both levels, and is not worth an exact test.
PLAINLY_CHANCE = 4.0
# Keeps a fit finite where a class has no heterozygote.
RIDGE = 1e-3
MOST_STEPS = 50
# More samples of a class would cost time and change no decision.
MOST_SAMPLES = 10_000
HARDLY_IN_LD, FEWEST_HETEROZYGOTES = 0.02, 2000
# A smaller loss costs the test little, and mixed ancestry can mimic it.
LEAST_INBREEDING = 0.2
COPIES = np.array([1.0, 0.0, 2.0])
# With the margins fixed, a table can only move in whole steps of these.
HETS_STEP, CALLS_STEP = np.array([-2.0, 1, 1, 2, -1, -1]), np.array([1.0, -1, -1, 1])


def oriented(tables: Floats) -> Floats:
    """(k, 4, 4) tables of pairs to (k, 2, 2, 4, 3): by the SNP that is the target, and by whether
    the tag's M or its W goes with the null allele."""
    cells = np.arange(16).reshape(4, 4)
    by_target = np.stack([cells[:, :3], cells.T[:, :3]])
    return tables.reshape(-1, 16).take(np.stack([by_target, by_target[..., [0, 2, 1]]], 1), axis=1)


def exact_tests(tables: Floats) -> tuple[Floats, Floats]:
    """(k,) -log10 one-sided mid-p-values for the lack of heterozygotes, and for that of calls.

    The first is NaN where the margins allow only the observed table. Each is 0 where it is
    plainly no evidence.
    """
    tails = np.empty((2, len(tables)))
    _exact_tests(np.ascontiguousarray(tables), tails)
    return tails[0], tails[1]


def unexplained_no_calls(tables: Floats) -> Floats:
    """(k,) -log10 p for the carriers' lack of calls, whatever the call rate of each genotype.

    If calls fail by genotype alone, no calls are commoner in carriers by no more than one of the
    genotypes is. So they are tested against each homozygote, and the weaker result counts. Before
    that, as many are left out as may be heterozygotes: half of the carriers who are not inbred.
    """
    tag_heterozygotes, share = tables[:, :, HETEROZYGOTES].sum(axis=1), _non_carrying_share(tables)
    heterozygotes = np.rint(tag_heterozygotes * (1 - share) / np.maximum(4 * share, NEGLIGIBLE))
    tails = []
    for homozygote in (1, 2):
        own = np.zeros_like(tables)
        cells = np.s_[:, [homozygote, NO_CALL], NON_CARRIERS:]
        own[cells] = tables[cells]
        own[:, NO_CALL, CARRIERS] = (own[:, NO_CALL, CARRIERS] - heterozygotes).clip(0)
        tails.append(exact_tests(own)[1])
    return np.asarray(np.minimum(*tails))


def looks_null_in_lines(tables: Floats) -> Flags:
    """(k,) whether many of the tag's carriers lack calls, and its heterozygotes either lack as
    many heterozygotes or are too few to show that."""
    from scipy.special import bdtrc

    call_rates = 1 - tables[:, NO_CALL] / np.maximum(tables.sum(axis=1), 1)
    hidden = 1 - call_rates[:, CARRIERS] / np.maximum(call_rates[:, NON_CARRIERS], NEGLIGIBLE)
    called = tables[:, :NO_CALL, HETEROZYGOTES].sum(axis=1).astype(np.int64)
    due = expected_heterozygotes(tables)[:, HETEROZYGOTES] / np.maximum(called, 1)
    so_many = bdtrc(tables[:, 0, HETEROZYGOTES] - 1, called, due * (1 - hidden.clip(0)))
    return np.asarray((hidden > LEAST_HIDDEN) & (so_many >= LEVEL))


def expected_heterozygotes(tables: Floats) -> Floats:
    """(k, 3) Hardy-Weinberg's number in each class of the tag."""
    wm, ww, mm = tables[:, 0], tables[:, 1], tables[:, 2]
    return (2 * ww + wm) * (2 * mm + wm) / np.maximum(2 * (wm + ww + mm), 1)


def inbreeding_of(tables: Floats) -> float:
    """The share of samples whose haplotypes are copies, from many tables; 0 unless it is clear.

    Only that hides heterozygotes in a neighbour's homozygotes and not in its heterozygotes, where
    the two are hardly in LD. Ancestry and miscalls hide them in both.
    """
    called = tables[:, :3]
    loose = called[genotype_r2(np.ascontiguousarray(called)) < HARDLY_IN_LD]
    seen, due = loose[:, 0].sum(axis=0), expected_heterozygotes(loose).sum(axis=0)
    if seen[:CARRIERS].min() < FEWEST_HETEROZYGOTES:
        return 0.0
    kept = seen[NON_CARRIERS] / due[NON_CARRIERS] / min(seen[HETEROZYGOTES] / due[HETEROZYGOTES], 1)
    if kept > 1 - LEAST_INBREEDING:
        return 0.0
    # Copies are commoner among the tag's homozygotes than among all samples.
    weights = expected_heterozygotes(loose)[:, NON_CARRIERS]
    frequency = np.average(_non_carrying_share(loose), weights=weights)
    return float((1 - kept) * frequency / (kept + (1 - kept) * frequency))


def outbred(tables: Floats, inbreeding: float) -> Floats:
    """Without the non-carriers whose two haplotypes are expected to be copies."""
    if not inbreeding:
        return tables
    share = inbreeding / (inbreeding + (1 - inbreeding) * _non_carrying_share(tables))
    wm, ww, mm = tables[:, :3, NON_CARRIERS].T
    left = tables.copy()
    # Never past Hardy-Weinberg's proportions.
    due = expected_heterozygotes(tables)[:, NON_CARRIERS]
    share = np.minimum(share, 1 - wm / np.maximum(due, NEGLIGIBLE)).clip(0)
    left[:, 1, NON_CARRIERS] = np.rint(ww - share * (ww + wm / 2)).clip(0)
    left[:, 2, NON_CARRIERS] = np.rint(mm - share * (mm + wm / 2)).clip(0)
    return left


def _non_carrying_share(tables: Floats) -> Floats:
    sizes = np.einsum("kgc->kc", tables)
    return np.asarray(sizes @ [0.5, 1, 0] / np.maximum(sizes @ np.ones(3), 1))


def hidden_share(tables: Floats) -> Floats:
    """(k,) the share of those that the tag's heterozygotes lack, or 0 unless it is significant."""
    expected = np.maximum(expected_heterozygotes(tables)[:, HETEROZYGOTES], NEGLIGIBLE)
    lacking = hardy_weinberg_p(tables[:, [1, 0, 2], HETEROZYGOTES].astype(np.int64)) < LEVEL
    return np.asarray(lacking * (1 - tables[:, 0, HETEROZYGOTES] / expected).clip(0))


def looks_null(tables: Floats, no_call_tail: Floats) -> Flags:
    """(k,) whether the tag's heterozygotes lack heterozygotes outright, and its carriers either
    lack calls or are too few to show that."""
    from scipy.special import bdtr

    hidden, sizes, uncalled = hidden_share(tables), tables.sum(axis=1), tables[:, NO_CALL]
    call_rate = 1 - uncalled[:, NON_CARRIERS] / np.maximum(sizes[:, NON_CARRIERS], 1)
    carriers = sizes[:, CARRIERS].astype(np.int64)
    so_few = bdtr(uncalled[:, CARRIERS], carriers, 1 - call_rate * (1 - hidden**2))
    return np.asarray(
        (hidden > LEAST_HIDDEN) & ((no_call_tail > -np.log10(LEVEL)) | (so_few >= LEVEL))
    )


def adjusted_z(codes: NDArray[np.int8], classes: NDArray[np.int8], basis: Singles) -> float:
    """The root of the likelihood ratio for the lack of heterozygotes, with the allele frequency of
    each class free to vary with the (d, n) `basis`. Mixed ancestry can hide heterozygotes too."""
    members = [np.flatnonzero((classes == it) & (codes >= 0)) for it in range(2)]
    members = [rows[:: len(rows) // MOST_SAMPLES + 1] for rows in members]
    rows = np.concatenate(members)
    tagged = classes[rows] == HETEROZYGOTES
    slopes = np.vstack([basis[:, rows] * tagged, basis[:, rows] * ~tagged]).T
    offsets = np.column_stack([np.ones(len(rows)), tagged])
    terms = np.concatenate(
        [slopes[:, None] * COPIES[:, None], offsets[:, None] * (COPIES == 1)[:, None]], axis=2
    )
    return -_signed_root(terms, codes[rows])


def adjusted_no_call_z(codes: NDArray[np.int8], classes: NDArray[np.int8], basis: Floats) -> float:
    """The same for the carriers' lack of calls, whose odds may vary with the (d, n) `basis`."""
    members = [np.flatnonzero(classes == it) for it in (NON_CARRIERS, CARRIERS)]
    rows = np.concatenate([rows[:: len(rows) // MOST_SAMPLES + 1] for rows in members])
    predictors = np.vstack([basis[:, rows], classes[rows] == CARRIERS]).T
    return _signed_root(predictors[:, None] * [[0], [1]], (codes[rows] < 0).astype(np.int8))


def _signed_root(terms: Floats, codes: NDArray[np.int8]) -> float:
    """Of the likelihood ratio for the last term."""
    null, _ = _maximise(terms[..., :-1], codes)
    full, coefficients = _maximise(terms, codes)
    return math.copysign(math.sqrt(max(2 * (full - null), 0)), coefficients[-1])


def _maximise(terms: Floats, codes: NDArray[np.int8]) -> tuple[float, Floats]:
    """A log-linear model of each sample's code, with (n, codes, p) terms, by Newton's method."""
    observed, size = terms[np.arange(len(codes)), codes].sum(axis=0), terms.shape[2]
    point, step, best = np.zeros(size), np.zeros(size), -np.inf
    for _ in range(MOST_STEPS):
        trial = point + step
        logs = terms @ trial
        totals = np.logaddexp.reduce(logs, axis=1)
        value = observed @ trial - totals.sum() - RIDGE * trial @ trial / 2
        if value < best:
            step /= 2
            continue
        point, best = trial, value
        weighted = terms * np.exp(logs - totals[:, None])[:, :, None]
        means = weighted.sum(axis=1)
        information = weighted.reshape(-1, size).T @ terms.reshape(-1, size) - means.T @ means
        score = observed - means.sum(axis=0) - RIDGE * point
        step = np.linalg.solve(information + RIDGE * np.eye(size), score)
        if score @ step < 1e-3:
            break
    return best, point


@kernel
def _exact_tests(tables: Floats, tails: Floats) -> None:
    cells = scratch(6)
    for t in range(len(tables)):
        n = tables[t]
        wm, ww, mm = n[0, HETEROZYGOTES], n[1, HETEROZYGOTES], n[2, HETEROZYGOTES]
        other_wm, other_ww, other_mm = n[0, NON_CARRIERS], n[1, NON_CARRIERS], n[2, NON_CARRIERS]
        tails[0, t] = 0.0
        if min(ww, mm, other_wm // 2) == 0 and min(wm // 2, other_ww, other_mm) == 0:
            tails[0, t] = np.nan
        elif ww * mm * other_wm**2 > other_ww * other_mm * wm**2:
            cells[0], cells[1], cells[2] = wm, ww, mm
            cells[3], cells[4], cells[5] = other_wm, other_ww, other_mm
            if _may_be_significant(cells, HETS_STEP):
                tails[0, t] = _upper_tail(cells, HETS_STEP)
        # One copy often fails too, so the heterozygotes stand once on each side.
        called, uncalled, best = n[0, 0] + n[1, 0] + n[2, 0], n[NO_CALL, HETEROZYGOTES], 0.0
        for carrying in range(2):
            cells[0] = n[NO_CALL, CARRIERS] + carrying * uncalled
            cells[1] = n[0, CARRIERS] + n[1, CARRIERS] + n[2, CARRIERS] + carrying * called
            cells[2] = n[NO_CALL, NON_CARRIERS] + (1 - carrying) * uncalled
            cells[3] = other_wm + other_ww + other_mm + (1 - carrying) * called
            due = (cells[0] + cells[1]) * (cells[0] + cells[2])
            spread = due * (cells[3] + cells[1]) * (cells[3] + cells[2])
            excess, total = (
                cells[0] * cells[3] - cells[1] * cells[2],
                cells[0] + cells[1] + cells[2] + cells[3],
            )
            if excess > 0 and total * excess**2 > PLAINLY_CHANCE * spread:
                best = max(best, _upper_tail(cells, CALLS_STEP) - math.log10(2))
        tails[1, t] = best


@vectorised
def _may_be_significant(cells: Floats, step: Floats) -> bool:
    """By Wald's statistic, which understates where a count is small."""
    ratio, variance, least = 1.0, 0.0, cells[0]
    for cell in range(len(step)):
        count, least = cells[cell] + 0.5, min(least, cells[cell])
        factor = count if abs(step[cell]) == 1 else count * count
        ratio *= factor if step[cell] > 0 else 1 / factor
        variance += step[cell] ** 2 / count
    return bool(math.log(ratio) ** 2 > variance * (PLAINLY_CHANCE if least >= 5 else 1))


@vectorised
def _upper_tail(cells: Floats, step: Floats) -> float:
    """-log10 mid-p among the tables `cells + t * step`, whose chances go as 1 / prod(counts!)."""
    above, below, log_scale = 0.5, 0.5, 0.0
    for sign in (1.0, -1.0):
        term, t = 1.0, 0.0
        while term > NEGLIGIBLE * (above if sign > 0 else below):
            for cell in range(len(step)):
                count, change = cells[cell] + t * step[cell], sign * step[cell]
                for unit in range(int(abs(change))):
                    term *= 1 / (count + unit + 1) if change > 0 else max(count - unit, 0.0)
            t += sign
            if sign > 0:
                above += term
            else:
                below += term
            if below > 1e200:
                term, below, log_scale = term / 1e200, below / 1e200, log_scale + 200
    return log_scale + math.log10(1 + below / above)

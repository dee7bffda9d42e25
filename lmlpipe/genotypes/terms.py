"""The probabilities of WM and MM that tests are given, and what they say of a SNP's imputation.

A sample's doubt is the variance of its genotype. Doubt shrinks a dosage towards 1, so where it
goes with the trait it passes for dominance. The allele count is unbiased all the same.
"""

import numpy as np

from lmlpipe.compute.compiled import kernel, vectorised
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.limits import NEGLIGIBLE_FACTOR
from lmlpipe.stats.arrays import Flags, Floats, Records, Singles

# Less than this many expected samples of a genotype is the imputer's rounding.
ABSENT = 0.5
# Dosages are as good as calls if less than this share of their squares is in doubt.
NO_DOUBT = 0.005
# Values of chi-squared: that of doubt by itself, for a closer look, and its lead over dominance.
SUSPECT, CLEAR_LEAD = 9, 20
IMPUTATION = np.dtype(
    [
        ("expected", np.float64, 3),
        ("frequency", np.float64),
        ("info", np.float64),
        ("counts_only", bool),
        # The allele count's observed information over that which its spread implies.
        ("bias", np.float64),
    ]
)
SUMS = 8
NAN_BITS = np.uint32(0x7F800000)


def mutant_terms(genotypes: Genotypes, snps: Records) -> tuple[Singles, Floats]:
    """(k, 2, samples) terms, with NaN for missing, and the (`SUMS`, k) that `describe` takes."""
    terms, residuals = genotypes.probabilities(snps, with_males=True), genotypes.trait_residuals
    if residuals is None:
        residuals = np.zeros((1, len(genotypes)), np.float32)
    sums, on_x = np.empty((len(residuals), SUMS, len(snps))), snps["females_only"]
    _orient(terms, np.ascontiguousarray(snps["wild_is_allele1"]), residuals, sums)
    n, wm, mm, squares, doubt_squares, *_ = own = sums[0]
    doubt, folded = wm + 4 * mm - squares, own[1:3].T < ABSENT
    only = doubt > NO_DOUBT * squares
    if not genotypes.counts_only:
        suspect = sums[:, 5] ** 2 > SUSPECT * (doubt_squares - doubt**2 / np.maximum(n, 1))
        only &= suspect.any(axis=0)
        for row in only.nonzero()[0]:
            only[row] = _is_doubt(terms[row], genotypes.males & on_x[row], residuals)
    own[4:6], own[6], own[7], folded[only] = 0, only, 1, (True, False)
    for row in only.nonzero()[0]:
        own[7, row] = _bias(terms[row], residuals)
    if on_x.any():
        males = terms[on_x, 1][:, genotypes.males]
        own[4:6, on_x] = np.isfinite(males).sum(axis=1), np.nansum(males, axis=1)
    # The allele count stays as it is.
    for row, term in zip(*(folded & (own[1:3].T != 0)).nonzero(), strict=True):
        terms[row, 1 - term] += terms[row, term] * (2 if term else 0.5)
        terms[row, term] *= 0
    return terms, own


def describe(sums: Floats, described: Records) -> None:
    """The imputation r² is the dosages' variance over that of genotypes in equilibrium."""
    n, wm, mm, squares, males, male_mutants, described["counts_only"], described["bias"] = sums
    described["expected"] = np.column_stack([n - wm - mm, wm, mm])
    described["frequency"] = share = (wm + 2 * mm - male_mutants) / np.maximum(2 * n - males, 1)
    spread = squares - (wm + 2 * mm) ** 2 / np.maximum(n, 1)
    due = 2 * share * (1 - share) * (n + males)
    described["info"] = np.clip(spread / np.maximum(due, 1e-9), 0, 1)


def _is_doubt(terms: Singles, males: Flags, residuals: Singles) -> bool:
    """Whether, given the allele count, doubt explains the trait clearly better than dominance."""
    known = ~np.isnan(terms[0])
    wm, mm = terms[:, known].astype(float)
    dosage = wm + 2 * mm
    given = np.array([np.ones(len(wm)), dosage, males[known]])
    rivals = np.array([wm + 4 * mm - dosage**2, wm])
    rivals -= (rivals @ given.T) @ np.linalg.pinv(given @ given.T) @ given
    sizes = np.maximum(np.vecdot(rivals, rivals), 1e-9)
    doubt, dominance = ((residuals[:, known] @ rivals.T) ** 2 / sizes).T
    return bool((doubt - dominance > CLEAR_LEAD).any())


def _bias(terms: Singles, residuals: Singles) -> float:
    """By Louis's (1982) identity, doubt costs no information in samples with large residuals.

    So if a few cases are typed and the rest imputed, the dosages' spread understates the score's.
    """
    known = ~np.isnan(terms[0])
    (wm, mm), squares = terms.compress(known, axis=1), residuals.compress(known, axis=1) ** 2
    dosage = wm + 2 * mm
    doubt = dosage + 2 * mm - dosage**2
    spared = 1 - (squares @ doubt / squares.sum(axis=1).clip(1e-9)).min() / doubt.mean()
    # Probabilities that were made from a dosage understate its doubt.
    lost = max(doubt.mean(), dosage.mean() * (1 - dosage.mean() / 2) - dosage.var())
    bias = float(1 + spared * lost / max(dosage.var(), 1e-9))
    return bias if bias > NEGLIGIBLE_FACTOR else 1.0


@kernel
def _orient(terms: Singles, wild_is_allele1: Flags, residuals: Singles, sums: Floats) -> None:
    """Make each second term P(MM), and fill in the sums of each outcome."""
    for snp in range(len(terms)):
        for outcome in range(len(residuals)):
            turned, own = outcome == 0 and not wild_is_allele1[snp], sums[outcome, :, snp]
            _orient_one(terms[snp, 0], terms[snp, 1], turned, residuals[outcome], own)


@vectorised
def _orient_one(
    first: Singles, second: Singles, turned: bool, residuals: Singles, sums: Floats
) -> None:
    """Sums the known samples, both terms, squared dosages, squared doubts, and doubt's score."""
    known, bits = np.float32(0), first.view(np.uint32)
    wms = mms = squares = doubts = score = zero = np.float32(0)
    for at in range(len(first)):
        # A NaN is told by its bits, and takes no part in any arithmetic.
        one = np.float32(bits[at] & NAN_BITS != NAN_BITS)
        wm, other = (first[at], second[at]) if one else (zero, zero)
        mm = one - (wm + other) if turned else other
        second[at], dosage = mm if one else first[at], wm + mm + mm
        doubt = dosage + mm + mm - dosage * dosage
        known, wms, mms, squares = known + one, wms + wm, mms + mm, squares + dosage * dosage
        doubts, score = doubts + doubt * doubt, score + doubt * residuals[at]
    sums[0], sums[1], sums[2], sums[3], sums[4], sums[5] = known, wms, mms, squares, doubts, score

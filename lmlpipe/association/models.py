"""The five genetic models, and the record that holds their results for one SNP.

In this package a genotype is its number of mutant alleles: 0 is WW, 1 is WM and 2 is MM.
"""

from enum import IntFlag
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lmlpipe.stats.arrays import Counts, Floats, Integers, Records
from lmlpipe.stats.tails import Z_95

MODELS = ("codominant", "dominant", "recessive", "overdominant", "additive")
CODOMINANT, DOMINANT, RECESSIVE, OVERDOMINANT, ADDITIVE = range(5)
# The codominant model has two effects, of WM and of MM; every other model has one.
EFFECTS = ("wm", "mm", *MODELS[1:])
EFFECTS_OF = (slice(0, 2), slice(2, 3), slice(3, 4), slice(4, 5), slice(5, 6))
# The predictor of each effect (columns) for each genotype (rows).
CODING = np.array([[0, 0, 0, 0, 0, 0], [1, 0, 1, 0, 1, 1], [0, 1, 1, 1, 0, 2]], dtype=np.float64)
# The allele count, in terms of the indicators of WM and MM.
ALLELES = CODING[1:, -1:]


class Note(IntFlag):
    TWO_GENOTYPES = 1
    EMPTY_CELL = 2
    SEPARATION = 4
    COLLINEAR = 8
    NO_RESIDUAL = 16
    ADDITIVE_ONLY = 32


NOTE_TEXTS = {
    Note.TWO_GENOTYPES: "only two genotypes",
    Note.EMPTY_CELL: "empty cell: 0.5 added for an odds ratio",
    Note.SEPARATION: "separation",
    Note.COLLINEAR: "collinear with the covariates",
    Note.NO_RESIDUAL: "no residual variance",
    Note.ADDITIVE_ONLY: "additive only: imputation quality goes with the trait",
}


def result_type(effects: int) -> np.dtype[np.void]:
    """`effects` is the null model's: the levels besides the control, or the trait's scales."""
    return np.dtype(
        [
            ("neg_log10_p", np.float64, len(MODELS)),
            # Of the departure from additivity: the codominant model against the additive.
            ("dominance", np.float64),
            # A log ratio or a difference, and how many standard errors make half a 95% interval.
            ("effect", np.float32, (len(EFFECTS), effects)),
            ("error", np.float32, (len(EFFECTS), effects)),
            ("quantile", np.float32, len(EFFECTS)),
            # An effect and its error that can be pooled, where the test's own cannot.
            ("stand_in", np.float32, (2, len(EFFECTS))),
            # Between the effects of WM and of MM.
            ("correlation", np.float32),
            ("method", np.int8, len(MODELS)),
            ("notes", np.uint8),
            # Whether the tail's rule could still change the tests.
            ("scored", bool),
        ],
        align=True,
    )


def empty_results(count: int, effects: int) -> Records:
    """Results with no test done."""
    blank = np.zeros(1, result_type(effects))
    for name in ("neg_log10_p", "dominance", "effect", "error", "stand_in", "correlation"):
        blank[name] = np.nan
    blank["quantile"] = Z_95
    return np.repeat(blank, count)


def with_dominance(values: NDArray[Any]) -> NDArray[Any]:
    """(k, 5) statistics or degrees of freedom, and what the codominant has over the additive."""
    return np.column_stack([values, np.maximum(values[:, CODOMINANT] - values[:, ADDITIVE], 0)])


def additive_only(results: Records) -> Records:
    """With no other model but the codominant, whose test is then the additive one."""
    results["neg_log10_p"][:, DOMINANT:ADDITIVE] = np.nan
    results["method"][:, DOMINANT:ADDITIVE] = 0
    results["effect"][:, :-1] = results["error"][:, :-1] = results["stand_in"][..., :-1] = np.nan
    add_note(results, Note.ADDITIVE_ONLY)
    return results


def add_note(results: Records, note: Note, where: ArrayLike = True) -> None:
    results["notes"] |= np.multiply(where, np.uint8(note))


def genotype_df(counts: Counts | Floats) -> Integers:
    """(k, 5) how many effects of each model the observed genotypes allow, from (k, 3) counts."""
    ww, wm, mm = (counts > 0).T
    contrasts = ww.astype(np.int64) + wm + mm - 1
    return np.column_stack(
        [contrasts, ww & (wm | mm), mm & (ww | wm), wm & (ww | mm), contrasts > 0]
    )


def allele_counts(counts: Counts, males: Counts) -> tuple[Counts, Counts]:
    """(k,) copies of W and of M, in (k, 3) diploid samples and (k, 2) haploid ones."""
    ww, wm, mm = counts.T
    return 2 * ww + wm + males[:, 0], 2 * mm + wm + males[:, 1]

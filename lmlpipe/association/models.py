"""The five genetic models, and the record that holds their results for one SNP.

In this package a genotype is its number of mutant alleles: 0 is WW, 1 is WM and 2 is MM.
"""

from enum import IntEnum, IntFlag
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lmlpipe.stats.arrays import Counts, Floats, Integers, Records

MODELS = ("codominant", "dominant", "recessive", "overdominant", "additive")
CODOMINANT, DOMINANT, RECESSIVE, OVERDOMINANT, ADDITIVE = range(5)
# The codominant model has two effects, of WM and of MM; every other model has one.
EFFECTS = ("wm", "mm", *MODELS[1:])
EFFECTS_OF = (slice(0, 2), slice(2, 3), slice(3, 4), slice(4, 5), slice(5, 6))
# The predictor of each effect (columns) for each genotype (rows).
CODING = np.array([[0, 0, 0, 0, 0, 0], [1, 0, 1, 0, 1, 1], [0, 1, 1, 1, 0, 2]], dtype=np.float64)
NORMAL_95 = 1.959963984540054


class Method(IntEnum):
    NONE = 0
    LIKELIHOOD_RATIO = 1
    FISHER = 2
    F = 3
    SCORE = 4
    FIRTH = 5
    MIXED_F = 6
    MIXED_SCORE = 7


class Note(IntFlag):
    TWO_GENOTYPES = 1
    EMPTY_CELL = 2
    SEPARATION = 4
    COLLINEAR = 8
    NO_RESIDUAL = 16
    NOT_CONVERGED = 32


METHOD_NAMES = (
    "none",
    "likelihood ratio",
    "Fisher",
    "F",
    "score",
    "Firth",
    "mixed F",
    "mixed score",
)
NOTE_TEXTS = {
    Note.TWO_GENOTYPES: "only two genotypes",
    Note.EMPTY_CELL: "empty cell: 0.5 added for an odds ratio",
    Note.SEPARATION: "separation",
    Note.COLLINEAR: "collinear with the covariates",
    Note.NO_RESIDUAL: "no residual variance",
    Note.NOT_CONVERGED: "a fit did not converge",
}


def result_type(outcomes: int) -> np.dtype[np.void]:
    """`outcomes` is the number of levels besides the control, or 1 for a quantitative phenotype."""
    return np.dtype(
        [
            ("neg_log10_p", np.float64, len(MODELS)),
            # Of the departure from additivity: the codominant model against the additive.
            ("dominance", np.float64),
            # After a score test: the most that an exact fit of any model could give.
            ("reach", np.float64),
            # A log odds ratio or a difference, and half the width of its 95% interval.
            ("effect", np.float32, (len(EFFECTS), outcomes)),
            ("margin", np.float32, (len(EFFECTS), outcomes)),
            ("additive_error", np.float32, (outcomes,)),
            ("method", np.int8, len(MODELS)),
            ("notes", np.uint8),
        ],
        align=True,
    )


def empty_results(count: int, outcomes: int) -> Records:
    """Results with no test done."""
    blank = np.zeros(1, result_type(outcomes))
    for name in ("neg_log10_p", "dominance", "reach", "effect", "margin", "additive_error"):
        blank[name] = np.nan
    return np.repeat(blank, count)


def set_tests(results: Records, neg_log10_p: Floats, method: Method) -> None:
    """Store (k, 6) values: the five models', and then dominance. NaN stands for no test."""
    results["neg_log10_p"], results["dominance"] = neg_log10_p[:, :-1], neg_log10_p[:, -1]
    results["method"] = ~np.isnan(neg_log10_p[:, :-1]) * np.int8(method)


def with_dominance(values: NDArray[Any]) -> NDArray[Any]:
    """(k, 5) statistics or degrees of freedom, and what the codominant has over the additive."""
    return np.column_stack([values, np.maximum(values[:, CODOMINANT] - values[:, ADDITIVE], 0)])


def with_additive_of(results: Records, others: Records) -> Records:
    """`results`, changed to hold the additive test and effect of the `others`."""
    for name in ("neg_log10_p", "method", "effect", "margin"):
        results[name][:, -1] = others[name][:, -1]
    results["additive_error"] = others["additive_error"]
    results["reach"] = np.fmax(results["reach"], others["reach"])
    results["notes"] |= others["notes"] & np.uint8(Note.NOT_CONVERGED)
    return results


def set_effects(
    results: Records, effects: Floats, errors: Floats, quantile: Floats | float = NORMAL_95
) -> None:
    """Store (k, 6, outcomes) effects with their standard errors."""
    results["effect"] = effects
    results["margin"] = errors * quantile
    results["additive_error"] = errors[:, -1]


def add_note(results: Records, note: Note, where: ArrayLike = True) -> None:
    results["notes"] |= np.multiply(where, np.uint8(note))


def genotype_df(counts: Counts) -> Integers:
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

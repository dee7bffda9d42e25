"""The one rule for a finding, and the verdict of every other pair."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmlpipe.lml.criterion import ALPHA, SMALL_EXPECTED
from lmlpipe.lml.three_by_three.search import ALL_EDGES
from lmlpipe.snp_graphs.adjusted.pairs import AdjustedPairs
from lmlpipe.stats.arrays import Flags, Floats, Integers

# A genotype with fewer samples cannot carry a departure from ordinary LD.
FEWEST_SAMPLES = 10
# Chi-squared on one df at ALPHA.
CRITICAL = 3.84
# Inbred lines have under this share of the heterozygotes that random mating would give.
INBRED_SHARE = 0.25


class Verdict(StrEnum):
    """A pair gets the first that applies, so `PARTIAL` has passed every other test."""

    NO_MODEL = "no model: a SNP has fewer than two observed genotypes"
    CONFOUNDED = "no adjusted model: the covariates leave too little variation"
    POOLED_ONLY = "not detected after adjustment, so it may come from pooling"
    NOT_DETECTED = "no association detected"
    ADJUSTED_ONLY = "associated after adjustment only"
    INBRED = "associated; too few heterozygotes to tell D from R"
    ORDINARY_LD = "consistent with ordinary LD"
    CHANCE = "consistent with ordinary LD, allowing for the number of pairs"
    ASSAY = "associated; a null allele or failing calls can explain the pattern"
    IMPUTATION = "associated; errors of imputation can explain the pattern"
    NOT_PARTIAL = "associated beyond ordinary LD; no edge can be singled out as missing"
    FEW_SAMPLES = "associated; the missing edge or the departure from LD rests on few samples"
    FROM_PHENOTYPE = "associated; adjusting for the phenotype may have made the pattern"
    SAMPLING = "associated; sampling by the phenotype may have made the pattern"
    PARTIAL = "partial association"


class EdgeStatus(StrEnum):
    PRESENT = "present"
    MISSING = "missing"
    NOT_ESTIMABLE = "not estimable"


def edge_status(model: int, not_estimable: int, bit: int) -> EdgeStatus:
    """Of edge `EDGES[bit]`, from a pair's sums of missing and of not estimable edges."""
    if not_estimable >> bit & 1:
        return EdgeStatus.NOT_ESTIMABLE
    return EdgeStatus.MISSING if model >> bit & 1 else EdgeStatus.PRESENT


def is_partial(model: NDArray[Any], not_estimable: NDArray[Any]) -> Flags:
    """Whether a model lacks some of the estimable edges, and keeps some."""
    return np.asarray((model != 0) & (model | not_estimable != ALL_EDGES))


def is_inbred(tables: Floats) -> Flags:
    """(k,) whether either SNP of (k, 3, 3) tables all but lacks heterozygotes."""
    wm, ww, mm = np.stack([np.einsum("kij->ik", tables), np.einsum("kij->jk", tables)], axis=1)
    random_mating = (2 * ww + wm) * (2 * mm + wm) / np.maximum(2 * (wm + ww + mm), 1)
    return np.asarray((wm < INBRED_SHARE * random_mating).any(axis=0))


def is_supported(adjusted: AdjustedPairs, tables: Floats) -> Flags:
    """(k,) whether more than a handful of samples is behind each part of a finding."""
    graphs = adjusted.graphs
    detectable = graphs.missing & (graphs.smallest_expected >= SMALL_EXPECTED)
    present = graphs.estimable & ~graphs.missing & (np.abs(graphs.excess) >= SMALL_EXPECTED)
    rarest = np.stack([np.einsum("kij->kj", tables), np.einsum("kij->ki", tables)], 1).min(axis=2)
    departs = (adjusted.departures**2 > CRITICAL) & (rarest >= FEWEST_SAMPLES)
    return np.asarray(detectable.any(axis=1) & present.any(axis=1) & departs.any(axis=1))


def verdicts(pairs: Mapping[str, NDArray[Any]], searched: int) -> Integers:
    """Places in `Verdict`, for some rows of the table of all `searched` pairs.

    Ordinary LD is rejected by Bonferroni's rule, since one false finding would be the headline.
    """
    associated = pairs["adjusted_q"] < ALPHA
    confirmed = pairs["nonadditive_p_without_phenotype"] * searched < ALPHA
    applies = {
        Verdict.NO_MODEL: pairs["not_estimable_bits"] == ALL_EDGES,
        Verdict.CONFOUNDED: pairs["adjusted_not_estimable_bits"] == ALL_EDGES,
        Verdict.POOLED_ONLY: ~associated & (pairs["pooled_q"] < ALPHA),
        Verdict.NOT_DETECTED: ~associated,
        Verdict.ADJUSTED_ONLY: ~(pairs["pooled_q"] < ALPHA) & ~confirmed,
        Verdict.INBRED: pairs["inbred"],
        Verdict.ORDINARY_LD: ~(pairs["nonadditive_p"] < ALPHA),
        Verdict.CHANCE: pairs["nonadditive_p"] * searched >= ALPHA,
        Verdict.ASSAY: pairs["assay"],
        Verdict.IMPUTATION: pairs["imputation"],
        Verdict.NOT_PARTIAL: ~is_partial(
            pairs["adjusted_model"], pairs["adjusted_not_estimable_bits"]
        ),
        Verdict.FEW_SAMPLES: ~pairs["supported"],
        Verdict.FROM_PHENOTYPE: ~confirmed,
        Verdict.SAMPLING: pairs["departure_p_in_controls"] >= ALPHA,
        Verdict.PARTIAL: np.ones_like(associated),
    }
    return np.select([applies[verdict] for verdict in Verdict], range(len(Verdict)))

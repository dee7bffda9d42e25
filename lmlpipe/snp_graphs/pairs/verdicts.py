"""Put a pair's tests into a few words that claim no more than the tests do."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmlpipe.lml.criterion import ALPHA
from lmlpipe.lml.three_by_three.search import ALL_EDGES
from lmlpipe.stats.arrays import Flags, Integers

FINDINGS = (
    "no model: a SNP has fewer than two observed genotypes",
    "associated within groups only",
    "no association detected",
    "consistent with ordinary LD or with chance",
    "consistent with ordinary LD",
    "associated",
    "associated; genotypes depart from Hardy-Weinberg",
    "associated; among so many pairs, the haplotype model's misfit may be chance",
    "partial association; the haplotype model is rejected",
    "associated; the haplotype model is rejected",
)
POOLING = (
    "",
    "; not detected within groups, so it may come from pooling",
    "; no group can tell it from pooling",
    "; pooling not checked",
)
SPARSENESS = ("", "; the bootstrap rejects the selected model")
VERDICTS = tuple("".join(parts) for parts in product(FINDINGS, POOLING, SPARSENESS))


def is_partial(model: NDArray[Any], not_estimable: NDArray[Any]) -> Flags:
    """Whether a model lacks some of the estimable edges, and keeps some."""
    return np.asarray((model != 0) & (model | not_estimable != ALL_EDGES))


def beyond_ld(ld_model_p: Any, searched: int) -> Any:
    """Whether ordinary LD is rejected after Bonferroni's correction for the pairs searched.

    Independent pairs that pass as associated by chance mostly fail the uncorrected test too.
    """
    return ld_model_p * searched < ALPHA


def verdicts(pairs: Mapping[str, NDArray[Any]], has_groups: bool, searched: int) -> Integers:
    """Indices into `VERDICTS`, from some rows of work/pairs.parquet, which has `searched`."""
    partial = is_partial(pairs["model"], pairs["not_estimable_bits"])
    associated = pairs["pooled_q"] < ALPHA
    ordinary = pairs["ld_model_p"] >= ALPHA
    in_order = [
        pairs["not_estimable_bits"] == ALL_EDGES,
        ~associated & (pairs["within_group_q"] < ALPHA) & ~(partial & ordinary),
        ~associated & ~(partial & ordinary),
        ~associated,
        ordinary,
        # Pooling by itself breaks the haplotype model, so its rejection would say nothing.
        pairs["within_group_p"] >= ALPHA,
        ~(pairs["ld_association_p"] < ALPHA),
        ~beyond_ld(pairs["ld_model_p"], searched),
        partial,
    ]
    finding = np.select(in_order, range(len(in_order)), len(in_order))
    pooling = np.select(
        [
            ~associated | (pairs["within_group_p"] < ALPHA),
            pairs["groups_informative"] > 0,
            np.full(len(finding), has_groups),
        ],
        range(3),
        3,
    )
    return (finding * len(POOLING) + pooling) * len(SPARSENESS) + pairs["bootstrap_disagrees"]

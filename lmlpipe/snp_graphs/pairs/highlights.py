"""Which pairs to show first, and which pooled model to describe where there is no finding."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmlpipe.lml.criterion import ALPHA
from lmlpipe.lml.three_by_three.search import ALL_EDGES
from lmlpipe.snp_graphs.pairs.verdicts import is_partial
from lmlpipe.stats.arrays import Floats, Integers

RANKING_COLUMNS = ["finding", "departs", "adjusted_q", "neg_log10_adjusted_p", "neg_log10_pooled_p"]
# A vertex's edges, when its SNP is the first of the pair and when it is the second.
EDGES_OF = {"D": (3, 5), "R": (12, 10)}


@dataclass(frozen=True)
class ClearestModel:
    """Rows of the table of pairs, and any SNP of them all whose `silent` vertex has no edge."""

    pairs: list[int]
    snp: int | None = None
    silent: str | None = None


def best_first(pairs: Mapping[str, NDArray[Any]]) -> Integers:
    """Findings; other departures from ordinary LD; then by adjusted association where it is
    significant, and by the pooled one."""
    adjusted = np.where(pairs["adjusted_q"] < ALPHA, pairs["neg_log10_adjusted_p"], 0)
    return np.lexsort(
        (-pairs["neg_log10_pooled_p"], -adjusted, ~pairs["departs"], ~pairs["finding"])
    )


def clearest_partial_model(
    first: Integers, second: Integers, model: Integers, not_estimable: Integers, pooled_q: Floats
) -> ClearestModel | None:
    """Among the associated pairs: the SNP that most of them tie through one vertex alone, if none
    ties the other; or else the strongest pair with a partial model."""
    candidate = is_partial(model, not_estimable) & (pooled_q < ALPHA)
    if not candidate.any():
        return None
    ends, absent, best = np.r_[first, second], np.tile(model | not_estimable, 2), []
    for silent, edges in EDGES_OF.items():
        own = np.repeat(np.array(edges, dtype=np.int8), len(first))
        quiet = np.bincount(ends, absent & own != own) == 0
        # A genotype that nobody has was not tested, so it says nothing that it has no edge.
        tested = np.tile(candidate, 2) & (np.tile(model, 2) & own > 0)
        links = np.flatnonzero(tested & quiet[ends] & (absent != ALL_EDGES))
        if len(links):
            counts, q = np.bincount(ends[links])[ends[links]], pooled_q[links % len(first)]
            at = np.lexsort((q, -counts))[0]
            snp = int(ends[links[at]])
            rows = np.sort(links[ends[links] == snp] % len(first)).tolist()
            best.append((-counts[at], q[at], silent, ClearestModel(rows, snp, silent)))
    if best:
        return min(best)[-1]
    return ClearestModel([int(np.argmin(np.where(candidate, pooled_q, 1)))])

"""What else could have made a pair depart from ordinary LD: the assay, or the phenotype."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmlpipe.lml.criterion import ALPHA
from lmlpipe.lml.pair_details import PairDetails
from lmlpipe.lml.two_way import independence_test
from lmlpipe.snp_graphs.adjusted.adjustment import Adjustment
from lmlpipe.snp_graphs.adjusted.pairs import (
    AdjustedPairs,
    GenotypeReader,
    adjust_pairs,
    adjust_within,
    call_tables,
)
from lmlpipe.snp_graphs.null_alleles import evidence
from lmlpipe.stats.arrays import Flags, Floats, Integers
from lmlpipe.stats.tails import chi_squared_p, chi_squared_tail

# Both kinds of evidence grow with the samples, so in a large study a slight unevenness of the calls
# does not explain a gross departure.
TELLING_SHARE = 0.1
ALIKE = 0.9


def explain(
    read: GenotypeReader,
    first: Integers,
    second: Integers,
    pooled: PairDetails,
    found: AdjustedPairs,
    rows: Integers,
    adjustment: Adjustment,
) -> dict[str, NDArray[Any]]:
    """Columns for all the pairs, of which only the `rows` are examined."""
    without, in_controls = np.full((2, len(first)), np.nan)
    assay = np.zeros(len(first), dtype=bool)
    levels = adjustment.levels if len(adjustment.levels) else None
    calls = call_tables(read, first[rows], second[rows], levels)
    assay[rows] = assay_explains(calls.sum(axis=1), found.neg_log10_nonadditive_p[rows])

    # Two independent SNPs that both act on the phenotype are associated given it, and in the
    # pattern of their effects.
    without[rows] = 10 ** -found.neg_log10_nonadditive_p[rows]
    if adjustment.phenotype_rows and len(rows):
        tables, unobserved = pooled.observed[rows], pooled.selection.not_estimable[rows]
        plain = adjustment.without_phenotype()
        again = adjust_pairs(read, first[rows], second[rows], tables, unobserved, plain)
        without[rows] = 10**-again.neg_log10_nonadditive_p

    # Sampling by the phenotype changes a pair's table only if that differs between the levels.
    by_level = calls[..., :3, :3].reshape(*calls.shape[:2], 9)
    if len(rows := rows[chi_squared_p(*independence_test(by_level)) < ALPHA]):
        controls = adjust_within(read, first[rows], second[rows], adjustment, 0)[1]
        in_controls[rows] = _confirming_p(found.departures[rows], found.correlation[rows], controls)
    return {
        "nonadditive_p_without_phenotype": without,
        "departure_p_in_controls": in_controls,
        "assay": assay,
    }


def assay_explains(calls: Floats, departure: Floats) -> Flags:
    """(k,) whether (k, 4, 4) tables show a null allele, or calls that fail with the other SNP's
    genotype enough to matter beside `departure`, the -log10 p against ordinary LD."""
    tables = evidence.oriented(calls).reshape(-1, 4, 3)
    tail, no_call_tail = evidence.exact_tests(tables)
    # Some assays read two null alleles as a homozygote, and then no call is missing.
    carriers = tables[:, :3, evidence.CARRIERS]
    misread = carriers[:, 1:].max(axis=1) > ALIKE * carriers.sum(axis=1)
    hides = evidence.looks_null(tables, no_call_tail) & (
        tables[:, evidence.NO_CALL].sum(axis=1) > 0
    )
    hides |= misread & (evidence.hidden_share(tables) > 0)
    hides &= tail > -np.log10(evidence.LARGEST_P)
    by_call = np.stack([tables[:, :3].sum(axis=1), tables[:, evidence.NO_CALL]], axis=1)
    uneven = chi_squared_tail(*independence_test(by_call)).reshape(-1, 4)
    fails = uneven > np.maximum(TELLING_SHARE * departure, -np.log10(evidence.LEVEL))[:, None]
    return np.asarray((hides.reshape(-1, 4) | fails).any(axis=1))


def _confirming_p(departures: Floats, correlation: Floats, controls: AdjustedPairs) -> Floats:
    """The one-sided test that the controls depart from ordinary LD as the whole sample does.

    Under a dominant or recessive effect nearby, a case's two haplotypes are not independent. But
    if the population is in ordinary LD, the controls depart the other way or not at all.
    """
    from scipy.special import ndtr

    weights = departures - correlation[:, None] * departures[:, ::-1]
    variance = (weights**2).sum(axis=1) + 2 * controls.correlation * weights.prod(axis=1)
    return np.asarray(ndtr(-(weights * controls.departures).sum(axis=1) / np.sqrt(variance)))

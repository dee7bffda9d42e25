"""Whether the levels of a trait, such as cases and controls, have different graphs, edge by edge.

A SNP that acts on the trait changes the margins, and with them every gamma. So an edge differs only
if its cell holds more or fewer cases than the two SNPs' own effects give: an interaction.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.association.calls import Calls
from lmlpipe.association.records import LOCATION
from lmlpipe.compute.parallel import shard_chunks
from lmlpipe.compute.progress import progress
from lmlpipe.genotypes.labels import genotype_labels
from lmlpipe.genotypes.pair_counting import SNP_COLUMNS, JointCounter
from lmlpipe.lml.criterion import ALPHA
from lmlpipe.lml.three_by_three.search import EDGES
from lmlpipe.lml.two_way import edge_cells
from lmlpipe.model.null import NullModel
from lmlpipe.signals.interactions import InteractionModel
from lmlpipe.snp_graphs.adjusted.adjustment import Adjustment
from lmlpipe.snp_graphs.adjusted.pairs import adjust_within
from lmlpipe.snp_graphs.pairs.verdicts import edge_status
from lmlpipe.stats.arrays import Floats, Integers
from lmlpipe.stats.fdr import false_discovery_rates

# Each pair takes a few fits of the trait, so their number is limited by the samples.
CALLS_TESTED, FEWEST_PAIRS, MOST_PAIRS = 1_000_000, 50, 500
TABLES_AT_ONCE = 16_384
COLUMNS = [
    *("snp_a", "snp_b", "edge", "genotype_a", "genotype_b", "differs"),
    *("p_value", "neg_log10_p", "pair_p", "pair_q"),
]


def graph_differences(
    null: NullModel, snps: pd.DataFrame, first: Integers, second: Integers, adjustment: Adjustment
) -> pd.DataFrame:
    """A row for each edge of the pairs of these rows of the graph's `snps`."""
    if (levels := null.trait.levels) and len(first):
        located = np.rec.fromarrays([snps[it] for it in LOCATION.names or ()], LOCATION)
        unlike = Calls(null.genotypes, np.asarray(located)).counts_only()
        first, second = (it[~unlike[first] & ~unlike[second]] for it in (first, second))
    if not levels or not len(first):
        return pd.DataFrame(columns=COLUMNS).astype({"differs": bool})
    counter = JointCounter(null.genotypes, {it: snps[it].to_numpy() for it in SNP_COLUMNS})
    searched, most = len(first), CALLS_TESTED // len(null.genotypes)
    if searched > (most := int(np.clip(most, FEWEST_PAIRS, MOST_PAIRS))):
        order = np.argsort(-_unlikeness(counter, first, second, adjustment.levels), kind="stable")
        first, second = (it[np.sort(order[:most])] for it in (first, second))
    ends = [snps.iloc[it].to_dict("records") for it in (first, second)]
    tests = []
    for snp, *pair in progress([*zip(ends[0], first, second, strict=True)], "Comparing graphs"):
        codes = counter.codes(np.array(pair))[:, None]
        terms = np.where(codes < 0, np.nan, codes == np.array([[0], [2]]))
        key = null.key(snp["chromosome"], snp["females_only"], snp["position"])
        tests.append(InteractionModel.of(null, key).with_snp(*terms))

    # The pairs that were not tested count too, as if their p-values were 1.
    tails = np.array([test.whole.neg_log10_p for test in tests])
    q = 10 ** -false_discovery_rates(np.r_[tails, np.zeros(searched - len(tails))])
    rows = []
    for a, b, test, pair_q in zip(ends[0], ends[1], tests, q[: len(tests)], strict=True):
        for edge in EDGES:
            tail, pair_p = test.parts[edge].neg_log10_p, 10**-test.whole.neg_log10_p
            differs = pair_q < ALPHA and 10**-tail * len(EDGES) < ALPHA
            names = a["snp"], b["snp"], edge, _genotype(a, edge[0]), _genotype(b, edge[1])
            rows.append((*names, differs, 10**-tail, tail, pair_p, pair_q))
    columns: dict[str, Any] = {}
    for code, level in enumerate(levels):
        found = adjust_within(counter.codes, first, second, adjustment, code)[1]
        models = zip(found.model, found.not_estimable, strict=True)
        columns[f"status_{level}"] = [
            edge_status(*it, bit).value for it in models for bit in range(4)
        ]
        for name in ("gamma", "gamma_low", "gamma_high"):
            columns[f"{name}_{level}"] = getattr(found.graphs, name).ravel().astype(np.float32)
    return pd.concat([pd.DataFrame(rows, columns=COLUMNS), pd.DataFrame(columns)], axis=1)


def _genotype(snp: Mapping[Any, Any], vertex: str) -> str:
    return genotype_labels(snp["wild"], snp["mutant"])[" DR".index(vertex)]


def _unlikeness(
    counter: JointCounter, first: Integers, second: Integers, levels: Integers
) -> Floats:
    """(k,) the largest of the edges' Woolf statistics for equal odds ratios, only to rank pairs."""
    masks = counter.masks([levels == code for code in range(levels.max() + 1)])
    parts = []
    for chunk in shard_chunks(len(first), max(TABLES_AT_ONCE // len(masks), 1)):
        cells = edge_cells(counter.pairs(first[chunk], second[chunk], masks)) + 0.5
        logs, weights = np.log(cells) @ [1, -1, -1, 1], 1 / (1 / cells).sum(axis=-1)
        common = np.average(logs, 1, weights, keepdims=True)
        parts.append((weights * (logs - common) ** 2).sum(axis=1).max(axis=(1, 2)))
    return np.concatenate(parts)

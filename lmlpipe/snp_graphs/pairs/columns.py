"""The columns of the tables of pairs."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np

from lmlpipe.genotypes.labels import COUNT_COLUMNS
from lmlpipe.io.arrow import text_array, to_arrow
from lmlpipe.lml.adjusted.graphs import AdjustedGraphs
from lmlpipe.lml.criterion import ALPHA
from lmlpipe.lml.pair_details import PairDetails, pair_details
from lmlpipe.lml.three_by_three.search import ALL_EDGES, EDGES, MODELS, NO_MODEL
from lmlpipe.snp_graphs.adjusted.adjustment import Adjustment
from lmlpipe.snp_graphs.adjusted.pairs import GenotypeReader, adjust_pairs
from lmlpipe.snp_graphs.pairs.explanations import explain
from lmlpipe.snp_graphs.pairs.groups import HOMOGENEITY_TESTS, homogeneity, mantel_haenszel
from lmlpipe.snp_graphs.pairs.linkage import Linkage, fit_haplotypes, genotype_r2
from lmlpipe.snp_graphs.pairs.verdicts import Verdict, is_inbred, is_supported, verdicts
from lmlpipe.stats.arrays import Floats, Integers
from lmlpipe.stats.fdr import false_discovery_rates
from lmlpipe.stats.tails import chi_squared_p, chi_squared_tail

# numpy arrays, and Arrow arrays for text and for what may be null.
Columns = dict[str, Any]

# The tests that get a p-value and a false discovery rate from their `neg_log10_TEST_p`.
TESTS = ("pooled", "within_group", "adjusted")
FIRST_COLUMNS = (
    "snp_a snp_b n missing_edges deviance df p_value bic distance r2 pooled_p pooled_q "
    "within_group_p groups_informative ld_model_p verdict finding adjusted_missing_edges "
    "adjusted_p adjusted_q nonadditive_p wild_a mutant_a wild_b mutant_b"
)
# What only later steps need. `index` is a row of the selected SNPs, or -1, and `row` one of the
# graph's SNPs. Models are sums of edges, with DD = 1, DR = 2, RD = 4 and RR = 8.
PRIVATE_COLUMNS = [
    *("index_a", "index_b", "row_a", "row_b", "model", "not_estimable_bits"),
    *("adjusted_model", "adjusted_not_estimable_bits", "inbred", "supported", "assay", "departs"),
    "imputation",
]


def pair_columns(
    read: GenotypeReader,
    first: Integers,
    second: Integers,
    tables: Floats,
    adjustment: Adjustment,
    searched: int,
    errors: Floats | float = 0.0,
) -> Columns:
    """What each of some of the `searched` pairs says by itself.

    `tables` is (k, 1 + groups, 3, 3), the pooled one first. `errors` are the shares of their
    variance that each pair's two SNPs lose by imputation, added up.
    """
    details = pair_details(tables[:, 0])
    pooled = _pooled_columns(details, tables[:, 1:])
    return pooled | _adjusted_columns(read, first, second, details, adjustment, searched, errors)


def group_columns(tables: Floats) -> Columns:
    """A row for each of (k, groups, 3, 3) tables."""
    details = pair_details(tables.reshape(-1, 3, 3))
    return _model_columns(details, fit_haplotypes(details.observed)) | {
        "neg_log10_independence_p": details.neg_log10_p
    }


def q_values(neg_log10_p: Floats) -> Floats:
    return 10 ** -false_discovery_rates(neg_log10_p)


def conclude(columns: Columns, q: Mapping[str, Floats], searched: int) -> Columns:
    """Add what depends on all the `searched` pairs, given these rows' q-values for `TESTS`."""
    columns = dict(columns)
    for test in TESTS:
        columns[f"{test}_p"] = 10 ** -columns[f"neg_log10_{test}_p"]
        columns[f"{test}_q"] = q[test]
    codes = verdicts(columns, searched)
    columns["verdict"] = text_array(list(Verdict)).take(to_arrow(codes))
    columns["finding"] = codes == list(Verdict).index(Verdict.PARTIAL)
    columns["departs"] = codes > list(Verdict).index(Verdict.CHANCE)
    return {name: columns[name] for name in FIRST_COLUMNS.split() if name in columns} | columns


def conclude_all(columns: Columns) -> Columns:
    """`conclude` for a table that holds every pair."""
    q = {test: q_values(columns[f"neg_log10_{test}_p"]) for test in TESTS}
    return conclude(columns, q, len(columns["n"]))


def _pooled_columns(details: PairDetails, by_group: Floats) -> Columns:
    within, within_df, informative = mantel_haenszel(by_group)
    between, between_df, test = homogeneity(by_group)
    linkage = fit_haplotypes(details.observed)
    columns = _model_columns(details, linkage) | {
        "neg_log10_pooled_p": details.neg_log10_p,
        "neg_log10_within_group_p": chi_squared_tail(within, within_df),
        "groups_informative": informative,
        "between_groups_p": chi_squared_p(between, between_df),
        "between_groups_test": text_array(HOMOGENEITY_TESTS).take(to_arrow(test)),
        "ld_association_p": linkage.association_p,
    }
    return columns | _gammas("gamma", details)


def _adjusted_columns(
    read: GenotypeReader,
    first: Integers,
    second: Integers,
    pooled: PairDetails,
    adjustment: Adjustment,
    searched: int,
    errors: Floats | float,
) -> Columns:
    tables, unobserved = pooled.observed, pooled.selection.not_estimable
    found = adjust_pairs(read, first, second, tables, unobserved, adjustment)
    model, not_estimable = found.model, found.not_estimable
    tails = found.neg_log10_nonadditive_p
    rows = np.flatnonzero(10**-tails * searched < ALPHA)
    explanations = explain(read, first, second, pooled, found, rows, adjustment)
    return {
        "adjusted_missing_edges": _names(np.where(not_estimable == ALL_EDGES, len(MODELS), model)),
        "adjusted_not_estimable": _names(not_estimable),
        "adjusted_fit_p": found.graphs.fit_p.astype(np.float32),
        "neg_log10_adjusted_p": found.graphs.neg_log10_p,
        "nonadditive_p": 10**-tails,
        **explanations,
        # The likeliest genotype is not linear in the haplotypes, but only by its share of error.
        "imputation": 2 * np.log(10) * tails < pooled.selection.n * errors,
        **_gammas("adjusted_gamma", found.graphs),
        "adjusted_model": model.astype(np.int8),
        "adjusted_not_estimable_bits": not_estimable.astype(np.int8),
        "inbred": is_inbred(tables),
        "supported": is_supported(found, tables),
    }


def _gammas(name: str, source: PairDetails | AdjustedGraphs) -> Columns:
    estimates = {"": source.gamma, "_low": source.gamma_low, "_high": source.gamma_high}
    return {
        f"{name}_{edge}{suffix}": values[:, bit].astype(np.float32)
        for (bit, edge), (suffix, values) in product(enumerate(EDGES), estimates.items())
    }


def _names(models: Integers) -> Any:
    return text_array([*MODELS, NO_MODEL]).take(to_arrow(models))


def _model_columns(details: PairDetails, linkage: Linkage) -> Columns:
    selection = details.selection
    counts = details.observed.reshape(-1, 9).T.astype(np.int32, order="C")
    return {
        "n": selection.n.astype(np.int64),
        "missing_edges": _names(selection.label),
        "deviance": selection.deviance,
        "df": selection.df,
        "p_value": selection.p_value,
        "bic": selection.bic,
        "not_estimable": _names(selection.not_estimable),
        "min_expected": details.min_expected,
        "r2": genotype_r2(details.observed),
        "haplotype_r2": linkage.r2,
        "d_prime": linkage.d_prime,
        "ld_model_p": linkage.p_value,
        **dict(zip(COUNT_COLUMNS, counts, strict=True)),
        "model": selection.model.astype(np.int8),
        "not_estimable_bits": selection.not_estimable.astype(np.int8),
    }

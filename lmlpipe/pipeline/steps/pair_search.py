"""Count, search and check one shard of the pairs, pooled and in each group."""

from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmlpipe.compute.parallel import shard_chunks, threaded_map
from lmlpipe.compute.progress import progress
from lmlpipe.errors import InputError
from lmlpipe.genotypes.labels import COUNT_COLUMNS
from lmlpipe.genotypes.pair_counting import SNP_COLUMNS, JointCounter
from lmlpipe.io.arrow import text_array, to_arrow
from lmlpipe.lml.pair_details import PairDetails, pair_details
from lmlpipe.lml.three_by_three.search import EDGES, MODELS, NO_MODEL
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.steps.pair_files import SelectedSnps, TableWriter, as_table
from lmlpipe.snp_graphs.pairs.groups import HOMOGENEITY_TESTS, homogeneity, mantel_haenszel
from lmlpipe.snp_graphs.pairs.layout import list_pairs
from lmlpipe.stats.arrays import Floats
from lmlpipe.stats.tails import chi_squared_p, chi_squared_tail

TABLES_AT_ONCE = 16_384
MAX_GROUP_TABLES = 50_000_000


def run(job: Job) -> None:
    genotypes, snps = job.analysis.genotypes, SelectedSnps.read(job.input("selected"))
    union, groups = job.config.union, job.analysis.trait.group_names
    positions = snps.numbers("position")["position"] * genotypes.mapped
    pairs = list_pairs(snps.chromosome_codes, positions, union.window, union.max_distance)
    if len(pairs) * len(groups) > MAX_GROUP_TABLES:
        raise InputError(
            f"{len(pairs):,} pairs in {len(groups)} groups are over the limit of "
            f"{MAX_GROUP_TABLES:,} tables. Lower union.window, select fewer SNPs, or merge groups."
        )
    counter = JointCounter(genotypes, snps.numbers(*SNP_COLUMNS))
    membership = job.analysis.trait.group_codes
    masks = counter.masks([None, *(membership == group for group in range(len(groups)))])
    names, chromosomes = snps.text("snp"), snps.text("chromosome")

    def search(chunk: slice) -> tuple[pa.Table, pa.Table]:
        first, second = pairs[chunk]
        tables = counter.pairs(first, second, masks)
        pair = {"snp_a": names.take(to_arrow(first)), "snp_b": names.take(to_arrow(second))}
        index = {"index_a": to_arrow(first.astype("i4")), "index_b": to_arrow(second.astype("i4"))}
        place = {
            "chromosome": chromosomes.take(to_arrow(first)),
            "distance": pc.if_else(
                to_arrow(positions[first] > 0),
                to_arrow(positions[second] - positions[first]),
                pa.nulls(len(first), pa.int64()),
            ),
        }
        pooled = as_table(pair | place | _pooled_columns(tables[:, 0], tables[:, 1:]) | index)
        rows, group = map(to_arrow, np.indices((len(first), len(groups))).reshape(2, -1))
        keys = {name: column.take(rows) for name, column in (pair | index).items()}
        keys["group"] = text_array(groups).take(group)
        return pooled, as_table(keys | _group_columns(tables[:, 1:]))

    # With no pair at all, one empty chunk gives the files their columns.
    size = max(TABLES_AT_ONCE // len(masks), 1)
    shard = int(job.wildcards["shard"])
    chunks = shard_chunks(max(len(pairs), 1), size, shard, job.values["shards"])
    with TableWriter(job.outputs["pairs"]) as out, TableWriter(job.outputs["by_group"]) as rest:
        results = threaded_map(search, chunks, job.threads)
        for pooled, by_group in progress(results, "Searching pairs", len(chunks)):
            out.write(pooled)
            rest.write(by_group)


def _pooled_columns(pooled: Floats, by_group: Floats) -> dict[str, Any]:
    details = pair_details(pooled)
    within, within_df, informative = mantel_haenszel(by_group)
    between, between_df, test = homogeneity(by_group)
    columns = _model_columns(details) | {
        "neg_log10_pooled_p": details.neg_log10_p,
        "neg_log10_within_group_p": chi_squared_tail(within, within_df),
        "groups_informative": informative,
        "between_groups_p": chi_squared_p(between, between_df),
        "between_groups_test": text_array(HOMOGENEITY_TESTS).take(to_arrow(test)),
        "ld_association_p": details.ld_association_p,
    }
    estimates = {"": details.gamma, "_low": details.gamma_low, "_high": details.gamma_high}
    for (bit, edge), (suffix, values) in product(enumerate(EDGES), estimates.items()):
        columns[f"gamma_{edge}{suffix}"] = values[:, bit].astype(np.float32)
    return columns


def _group_columns(tables: Floats) -> dict[str, Any]:
    details = pair_details(tables.reshape(-1, 3, 3))
    return _model_columns(details) | {"neg_log10_independence_p": details.neg_log10_p}


def _model_columns(details: PairDetails) -> dict[str, Any]:
    selection, names = details.selection, text_array([*MODELS, NO_MODEL])
    counts = details.observed.reshape(-1, 9).T.astype(np.int32, order="C")
    return {
        "n": selection.n.astype(np.int64),
        "missing_edges": names.take(to_arrow(selection.label)),
        "deviance": selection.deviance,
        "df": selection.df,
        "p_value": selection.p_value,
        "bic": selection.bic,
        "not_estimable": names.take(to_arrow(selection.not_estimable)),
        "min_expected": details.min_expected,
        "r2": details.r2,
        "haplotype_r2": details.haplotype_r2,
        "d_prime": details.d_prime,
        "ld_model_p": details.ld_model_p,
        **dict(zip(COUNT_COLUMNS, counts, strict=True)),
        "model": selection.model.astype(np.int8),
        "not_estimable_bits": selection.not_estimable.astype(np.int8),
    }

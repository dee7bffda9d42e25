"""Select the expanded graph of the phenotype with each selected SNP."""

import logging
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from lmlpipe.compute.parallel import shard_chunks, threaded_map
from lmlpipe.compute.progress import progress
from lmlpipe.genotypes.counting import count_genotypes
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.io.arrow import text_array, to_arrow, to_numpy
from lmlpipe.io.exports import write_json, write_tsv_batches
from lmlpipe.lml import criterion
from lmlpipe.lml.two_way import edge_gammas
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.snp_graphs.phenotype import (
    EXHAUSTIVE_LEVELS,
    PhenotypeGraphs,
    inheritance_p_values,
    phenotype_graphs,
    seconds_per_snp,
)
from lmlpipe.stats.arrays import Flags, Floats, Words

COPIED = ["snp", "chromosome", "position", "wild", "mutant"]
SECONDS_FOR_SEARCHES = 300  # as `seconds_per_snp` estimates them
SNPS_AT_ONCE = 8192
GENOTYPE_BYTES_AT_ONCE = 2**25
QUANTITATIVE = "no graph: the phenotype is quantitative, and a graph needs levels"
NO_MODEL = "no graph: only one genotype or one phenotype level is observed"
NOT_SEARCHED = "no graph: beyond the limit on SNPs for a phenotype with this many levels"

log = logging.getLogger(__name__)


def run(job: Job) -> None:
    genotypes = job.analysis.genotypes
    snps = pq.ParquetFile(job.input("selected")).read()
    levels = job.analysis.trait.levels
    quantitative = not levels
    codes = job.analysis.trait.phenotype.values
    masks = np.array(
        [genotypes.mask(codes == code) for code in range(len(levels))] or [genotypes.mask()]
    )
    limit = 0 if quantitative else int(SECONDS_FOR_SEARCHES / seconds_per_snp(len(levels)))
    searched = np.zeros(len(snps), dtype=bool)
    searched[np.argsort(-to_numpy(snps["neg_log10_p"]), kind="stable")[:limit]] = True

    def describe(rows: slice) -> pa.Table:
        chunk = snps[rows]
        columns = _columns(_tables(genotypes, chunk, masks), searched[rows], levels)
        return pa.table({name: chunk[name] for name in COPIED} | columns)

    chunks = shard_chunks(len(snps), SNPS_AT_ONCE)
    schema, verdicts = describe(slice(0, 0)).schema, Counter[str]()
    with pq.ParquetWriter(job.outputs["table"], schema) as writer:
        for table in progress(threaded_map(describe, chunks, job.threads), "Graphs", len(chunks)):
            writer.write_table(table)
            verdicts.update(table["verdict"].to_pylist())
    batches = pq.ParquetFile(job.outputs["table"]).iter_batches(SNPS_AT_ONCE)
    write_tsv_batches(schema.names, batches, job.outputs["graphs"])

    notes = []
    if quantitative:
        notes.append("The phenotype is quantitative, so it has no graphs: they need levels.")
    elif len(snps) > limit:
        notes.append(
            f"With {len(levels)} phenotype levels, graphs were searched for the {limit:,} most "
            f"associated of the {len(snps):,} selected SNPs."
        )
        log.warning(notes[-1])
    search = "exhaustive" if len(levels) <= EXHAUSTIVE_LEVELS else "stepwise"
    summary = {"searched": searched.sum(), "search": search, "verdicts": verdicts, "notes": notes}
    write_json(summary, job.outputs["summary"])


def _tables(genotypes: Genotypes, snps: pa.Table, masks: Words) -> Floats:
    """(k, levels, 3) with the genotypes in the order WM, WW, MM."""
    counts = np.zeros((len(snps), len(masks), 3))
    for rows in shard_chunks(len(snps), max(GENOTYPE_BYTES_AT_ONCE // (8 * genotypes.words), 1)):
        counts[rows] = count_genotypes(genotypes.packed(snps[rows]), masks)
    wild_first = to_numpy(snps["wild_is_allele1"])[:, None, None]
    return np.where(wild_first, counts[..., [1, 0, 2]], counts[..., [1, 2, 0]])


def _columns(tables: Floats, searched: Flags, levels: Sequence[str]) -> dict[str, pa.Array]:
    graphs = phenotype_graphs(tables * searched[:, None, None])
    n, df = tables.sum(axis=(1, 2)), graphs.missing.sum(axis=(1, 2))
    has_graph = ~np.isnan(graphs.deviance)
    edges = np.array([f"{level}:{vertex}" for level in levels[1:] for vertex in "DR"], dtype=object)

    def named(flags: Flags, if_none: str | None) -> pa.Array:
        rows = zip(flags.reshape(len(flags), len(edges)), has_graph, strict=True)
        return text_array([("+".join(edges[row]) or if_none) if has else None for row, has in rows])

    reason = np.where(searched, NO_MODEL, NOT_SEARCHED if levels else QUANTITATIVE)
    dominant, recessive = inheritance_p_values(tables)
    columns = {
        "n": to_arrow(n.astype(np.int64)),
        "missing_edges": named(graphs.missing, "none"),
        "not_estimable": named(~graphs.estimable, None),
        "deviance": to_arrow(graphs.deviance),
        "df": pa.array(df, mask=~has_graph),
        "p_value": to_arrow(criterion.p_value(graphs.deviance, df)),
        "bic": to_arrow(criterion.bic(graphs.deviance, df, n)),
        "min_expected": to_arrow(graphs.min_expected.round(6)),
        "verdict": text_array(np.where(has_graph, _verdicts(graphs), reason).tolist()),
        "dominant_fit_p": to_arrow(dominant),
        "recessive_fit_p": to_arrow(recessive),
    }
    gammas = dict(zip(("gamma", "gamma_low", "gamma_high"), edge_gammas(tables), strict=True))
    for index, level in enumerate(levels[1:]):
        suffix = f"_{level}" if len(levels) > 2 else ""
        for vertex, letter in enumerate("dr"):
            for name, values in gammas.items():
                columns[f"{name}_{letter}{suffix}"] = to_arrow(values[:, index, vertex])
    return columns


def _verdicts(graphs: PhenotypeGraphs) -> NDArray[np.str_]:
    d, r = (graphs.estimable & ~graphs.missing).max(axis=1, initial=False).T
    verdicts = {
        "no association detected": ~d & ~r,
        "associated; only two genotypes are observed": ~graphs.estimable.sum(axis=1).all(axis=1),
        "associated through WW (D); none detected for MM (R)": ~r,
        "associated through MM (R); none detected for WW (D)": ~d,
        "associated through WW (D) and MM (R) at some levels": graphs.missing.any(axis=(1, 2)),
    }
    return np.select(
        list(verdicts.values()), list(verdicts), "associated through WW (D) and MM (R)"
    )

"""Select the expanded graph of the phenotype with each selected SNP."""

import logging

import pyarrow as pa
import pyarrow.parquet as pq

from lmlpipe.compute.parallel import shard_chunks, threaded_map
from lmlpipe.compute.progress import progress
from lmlpipe.io.arrow import to_numpy
from lmlpipe.io.exports import write_json, write_tsv_batches
from lmlpipe.model.description import Reason
from lmlpipe.model.null import NullModel
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.snp_graphs.adjusted.adjustment import Adjustment
from lmlpipe.snp_graphs.adjusted.study import phenotype_fit
from lmlpipe.snp_graphs.phenotype_table import affordable, graph_table

SNPS_AT_ONCE = 2048

log = logging.getLogger(__name__)


def run(job: Job) -> None:
    genotypes, trait = job.analysis.genotypes, job.analysis.trait
    snps, levels = pq.ParquetFile(job.input("selected")).read(), len(trait.levels)
    searched, fit = affordable(to_numpy(snps["neg_log10_p"]), levels), None
    if searched.any():
        inflation = Adjustment.load(job.input("adjustment")).inflation
        null = NullModel.load(job.input("null_model"), job.analysis)
        is_ancestry = null.description.reason == Reason.TRAIT_IS_ANCESTRY
        fit = phenotype_fit(genotypes, trait, job.analysis.structure, inflation, is_ancestry)

    def describe(rows: slice) -> pa.Table:
        return graph_table(genotypes, trait, fit, snps[rows], searched[rows])

    chunks = shard_chunks(len(snps), SNPS_AT_ONCE)
    schema = describe(slice(0, 0)).schema
    with pq.ParquetWriter(job.outputs["table"], schema) as writer:
        for table in progress(threaded_map(describe, chunks, job.threads), "Graphs", len(chunks)):
            writer.write_table(table)
    batches = pq.ParquetFile(job.outputs["table"]).iter_batches(SNPS_AT_ONCE)
    write_tsv_batches(schema.names, batches, job.outputs["graphs"])

    notes = []
    if not levels:
        notes.append("The phenotype is quantitative, so it has no graphs: they need levels.")
    elif not searched.all():
        notes.append(
            f"With {levels} phenotype levels, graphs were searched for the {searched.sum():,} most "
            f"associated of the {len(snps):,} selected SNPs."
        )
        log.warning(notes[-1])
    write_json({"searched": searched.sum(), "notes": notes}, job.outputs["summary"])

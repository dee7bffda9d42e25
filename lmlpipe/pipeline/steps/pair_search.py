"""Search one shard of the pairs."""

import pyarrow.parquet as pq

from lmlpipe.compute.parallel import threaded_map
from lmlpipe.compute.progress import progress
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.steps.pair_files import TableWriter, as_table
from lmlpipe.snp_graphs.adjusted.adjustment import Adjustment
from lmlpipe.snp_graphs.pairs.search import PairSearch


def run(job: Job) -> None:
    search = PairSearch(
        job.analysis.genotypes,
        job.analysis.trait,
        pq.ParquetFile(job.input("snps")).read(),
        Adjustment.load(job.input("adjustment")),
        job.config.union,
    )
    chunks = search.chunks(int(job.wildcards["shard"]), job.values["shards"])
    with TableWriter(job.outputs["pairs"]) as out, TableWriter(job.outputs["by_group"]) as rest:
        results = threaded_map(search, chunks, job.threads)
        for pairs, by_group in progress(results, "Searching pairs", len(chunks)):
            out.write(as_table(pairs))
            rest.write(as_table(by_group))

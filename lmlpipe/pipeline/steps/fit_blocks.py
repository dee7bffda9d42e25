"""Judge the whole union graph, in the blocks of the pooled graph and of the adjusted one."""

import pyarrow.parquet as pq

from lmlpipe.io.exports import write_tsv
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.steps.union_files import judge_all, read_union


def run(job: Job) -> None:
    judge = read_union(job)
    for prefix, graph in ("", judge.pooled), ("adjusted_", judge.adjusted):
        blocks = graph.missing.blocks()
        fits = judge_all(job, judge, blocks, len(blocks))
        pq.write_table(fits, job.outputs[f"{prefix}table"])
        write_tsv(fits, job.outputs[f"{prefix}fits"])

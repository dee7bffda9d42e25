"""Judge the whole union graph, block by block."""

import pyarrow.parquet as pq

from lmlpipe.compute.progress import progress
from lmlpipe.io.exports import write_tsv
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.steps.union_files import judge_all, read_union


def run(job: Job) -> None:
    judge = read_union(job)
    blocks = judge.missing.blocks()
    fits = judge_all(job, judge, progress(blocks, "Testing blocks"), len(blocks))
    pq.write_table(fits, job.outputs["table"])
    write_tsv(fits, job.outputs["fits"])

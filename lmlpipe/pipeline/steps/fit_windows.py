"""Judge the union model of each window in one shard."""

import numpy as np
import pyarrow.parquet as pq

from lmlpipe.compute.progress import progress
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.steps.union_files import judge_all, read_union
from lmlpipe.snp_graphs.pairs.layout import list_windows


def run(job: Job) -> None:
    judge = read_union(job)
    chromosomes = np.unique(judge.chromosomes, return_inverse=True)[1]
    windows = list_windows(chromosomes, job.config.union.window)
    own = np.array_split(windows, job.values["shards"])[int(job.wildcards["shard"])]
    unions = (judge.missing.in_window(*it) for it in progress(own.tolist(), "Testing windows"))
    pq.write_table(judge_all(job, judge, unions, len(windows)), job.outputs["fits"])

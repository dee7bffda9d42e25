"""Judge the union model of each window in one shard."""

import numpy as np
import pyarrow.parquet as pq

from lmlpipe.io.arrow import to_numpy
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.steps.union_files import judge_all, read_union
from lmlpipe.snp_graphs.pairs.layout import list_windows
from lmlpipe.snp_graphs.union.edges import SnpSets


def run(job: Job) -> None:
    judge = read_union(job)
    chromosomes = to_numpy(judge.chromosomes.dictionary_encode().indices)
    windows = list_windows(chromosomes, job.config.union.window)
    own = np.array_split(windows, job.values["shards"])[int(job.wildcards["shard"])]
    fits = judge_all(job, judge, SnpSets.of_windows(own), len(windows))
    pq.write_table(fits, job.outputs["fits"])

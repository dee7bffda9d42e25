"""What the window and block steps share."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.parquet as pq

from lmlpipe.compute.parallel import threaded_map
from lmlpipe.genotypes.pair_counting import SNP_COLUMNS, JointCounter
from lmlpipe.io.arrow import to_numpy
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.steps.pair_files import read_columns
from lmlpipe.snp_graphs.union.edges import MissingEdges, Union
from lmlpipe.snp_graphs.union.fits import FIT_SCHEMA, UnionJudge


def read_union(job: Job) -> UnionJudge:
    snps = pq.ParquetFile(job.input("selected")).read(["snp", "chromosome", *SNP_COLUMNS])
    counter = JointCounter(job.analysis.genotypes, {it: to_numpy(snps[it]) for it in SNP_COLUMNS})
    pairs = read_columns(job.inputs["pairs"], "index_a", "index_b", "model")
    names, chromosomes = snps["snp"].to_pylist(), snps["chromosome"].to_pylist()
    return UnionJudge(counter, MissingEdges(len(snps), *pairs.values()), names, chromosomes)


def judge_all(job: Job, judge: UnionJudge, unions: Iterable[Union], among: int) -> pa.Table:
    """The rows of these unions, which share `union.max_fit_seconds` with all `among`."""
    seconds = job.config.union.max_fit_seconds / max(among, 1)
    tables = threaded_map(lambda it: judge.judge(it, seconds), judge.batches(unions), job.threads)
    return pa.concat_tables([FIT_SCHEMA.empty_table(), *tables])

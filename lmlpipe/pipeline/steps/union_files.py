"""What the window and block steps share."""

import pyarrow as pa
import pyarrow.parquet as pq

from lmlpipe.compute.parallel import threaded_map
from lmlpipe.compute.progress import progress
from lmlpipe.genotypes.pair_counting import SNP_COLUMNS, JointCounter
from lmlpipe.io.arrow import one_array, to_numpy
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.steps.pair_files import read_columns
from lmlpipe.snp_graphs.adjusted.adjustment import Adjustment
from lmlpipe.snp_graphs.union.edges import MissingEdges, SnpSets
from lmlpipe.snp_graphs.union.fits import FIT_SCHEMA, UnionJudge
from lmlpipe.snp_graphs.union.likelihood import seconds_each


def read_union(job: Job) -> UnionJudge:
    every = pq.ParquetFile(job.input("snps")).read(["snp", "chromosome", "selected", *SNP_COLUMNS])
    snps = every.filter(every["selected"])
    counter = JointCounter(job.analysis.genotypes, {it: to_numpy(snps[it]) for it in SNP_COLUMNS})
    pairs = read_columns(job.inputs["pairs"], "index_a", "index_b", "model", "adjusted_model")
    first, second, *models = pairs.values()
    pooled, adjusted = (MissingEdges(len(snps), first, second, it) for it in models)
    adjustment = Adjustment.load(job.input("adjustment")).among(to_numpy(every["selected"]))
    names, chromosomes = (one_array(snps[it].cast(pa.string())) for it in ("snp", "chromosome"))
    return UnionJudge(counter, pooled, adjusted, adjustment, names, chromosomes)


def judge_all(job: Job, judge: UnionJudge, sets: SnpSets, among: int) -> pa.Table:
    """The rows of these sets, which share `union.max_fit_seconds` with all `among`."""
    seconds, batches = seconds_each(job.config.union.max_fit_seconds, among), [*judge.batches(sets)]
    tables = threaded_map(lambda it: judge.judge(it, seconds), batches, job.threads)
    return pa.concat_tables([FIT_SCHEMA.empty_table(), *progress(tables, "Testing", len(batches))])

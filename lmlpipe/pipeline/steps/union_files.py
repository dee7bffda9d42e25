"""What the window and block steps share."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.parquet as pq

from lmlpipe.compute.parallel import threaded_map
from lmlpipe.genotypes.pair_counting import SNP_COLUMNS, JointCounter
from lmlpipe.io.exports import write_tsv
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.steps.pair_files import SelectedSnps, read_columns
from lmlpipe.snp_graphs.union.edges import MissingEdges, Union
from lmlpipe.snp_graphs.union.fits import FIT_SCHEMA, UnionJudge


def read_union(job: Job, snps: SelectedSnps) -> UnionJudge:
    counter = JointCounter(job.analysis.genotypes, snps.numbers(*SNP_COLUMNS))
    pairs = read_columns(job.inputs["pairs"], "index_a", "index_b", "model")
    both_selected = (pairs["index_a"] >= 0) & (pairs["index_b"] >= 0)
    pairs = {name: column[both_selected] for name, column in pairs.items()}
    names, chromosomes = (snps.text(name).to_pylist() for name in ("snp", "chromosome"))
    return UnionJudge(counter, MissingEdges(len(snps), *pairs.values()), names, chromosomes)


def judge_all(job: Job, judge: UnionJudge, unions: Iterable[Union], among: int) -> pa.Table:
    """The rows of these unions, which share `union.max_fit_seconds` with all `among`."""
    seconds = job.config.union.max_fit_seconds / max(among, 1)
    tables = threaded_map(lambda it: judge.judge(it, seconds), judge.batches(unions), job.threads)
    return pa.concat_tables([FIT_SCHEMA.empty_table(), *tables])


def write_fits(job: Job, fits: pa.Table) -> None:
    pq.write_table(fits, job.outputs["table"])
    write_tsv(fits, job.outputs["fits"])

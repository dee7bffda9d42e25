"""Judge the whole union graph, block by block."""

from lmlpipe.compute.progress import progress
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.steps.pair_files import SelectedSnps
from lmlpipe.pipeline.steps.union_files import judge_all, read_union, write_fits


def run(job: Job) -> None:
    judge = read_union(job, SelectedSnps.read(job.input("selected")))
    blocks = judge.missing.blocks()
    write_fits(job, judge_all(job, judge, progress(blocks, "Testing blocks"), len(blocks)))

"""Join the shards of windows, and bootstrap the sparse ones."""

import pyarrow as pa

from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.steps.pair_files import read_tables
from lmlpipe.pipeline.steps.union_files import UnionStudy, finish
from lmlpipe.snp_graphs.pairs.layout import list_windows
from lmlpipe.snp_graphs.union.edges import Union


def run(job: Job) -> None:
    study = UnionStudy(job)
    windows = list_windows(study.snps.chromosome_codes, job.config.union.window)

    def locate(row: int) -> tuple[range, Union]:
        return range(*windows[row]), study.missing.in_window(*windows[row])

    finish(job, pa.concat_tables(read_tables(job.inputs["fits"])), study, locate, blocks=False)

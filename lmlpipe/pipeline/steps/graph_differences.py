"""Compare the graphs of the trait's levels, edge by edge."""

import pandas as pd

from lmlpipe.io.exports import write_tsv
from lmlpipe.model.null import NullModel
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.steps.pair_files import read_columns
from lmlpipe.signals.graph_differences import graph_differences
from lmlpipe.snp_graphs.adjusted.adjustment import Adjustment


def run(job: Job) -> None:
    first, second = read_columns(job.inputs["pairs"], "row_a", "row_b").values()
    table = graph_differences(
        NullModel.load(job.input("null_model"), job.analysis),
        pd.read_parquet(job.input("snps")),
        first.astype(int),
        second.astype(int),
        Adjustment.load(job.input("adjustment")),
    )
    table.to_parquet(job.outputs["table"], index=False)
    write_tsv(table, job.outputs["differences"])

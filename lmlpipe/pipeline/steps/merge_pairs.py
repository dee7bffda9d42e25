"""Join the shards of pairs, and write their tables and summary."""

import logging

import pyarrow as pa

from lmlpipe.compute.progress import progress
from lmlpipe.io.arrow import to_numpy
from lmlpipe.io.exports import write_json
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.steps.pair_files import (
    TableWriter,
    as_table,
    export,
    read_columns,
    read_tables,
)
from lmlpipe.snp_graphs.adjusted.adjustment import Adjustment
from lmlpipe.snp_graphs.pairs.columns import PRIVATE_COLUMNS
from lmlpipe.snp_graphs.pairs.merging import PairMerger

log = logging.getLogger(__name__)


def run(job: Job) -> None:
    shards, config = job.inputs["pairs"], job.config
    merge = PairMerger(
        lambda name: read_columns(shards, name)[name], config.uncertainty, config.seed, job.threads
    )
    with TableWriter(job.outputs["table"]) as out, TableWriter(job.outputs["parquet"]) as public:
        for table in progress(read_tables(shards), "Bootstrapping and merging pairs"):
            columns = {
                name: it if pa.types.is_string(it.type) or name == "distance" else to_numpy(it)
                for name, it in zip(table.column_names, table.columns, strict=True)
            }
            merged = as_table(merge(columns))
            out.write(merged)
            public.write(merged.drop_columns(PRIVATE_COLUMNS))
    with TableWriter(job.outputs["by_group_table"]) as out:
        for table in read_tables(job.inputs["by_group"]):
            out.write(table)
    export(job.outputs["table"], job.outputs["pairs"], PRIVATE_COLUMNS)
    export(job.outputs["table"], job.outputs["beyond_ld"], PRIVATE_COLUMNS, where="departs")
    export(job.outputs["by_group_table"], job.outputs["by_group"], PRIVATE_COLUMNS)
    summary = merge.summary(Adjustment.load(job.input("adjustment")))
    write_json(summary, job.outputs["summary"])
    log.info("%s", "\n".join(summary["notes"]))

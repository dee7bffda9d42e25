"""Write the association table, and account for every SNP and sample left out."""

import logging
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lmlpipe.association.accounts import EXCLUDED_COLUMNS
from lmlpipe.association.merging import Scan
from lmlpipe.association.records import read_records
from lmlpipe.association.selection import genomic_control
from lmlpipe.association.tally import Tally
from lmlpipe.io.exports import read_json, write_json, write_tsv_batches
from lmlpipe.model.null import NullModel
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.samples.lists import read_snp_list

# Later steps read a few rows, and must read each one's whole group.
ROWS_A_GROUP = 16_384

log = logging.getLogger(__name__)


def run(job: Job) -> None:
    selection, refits = job.config.selection, job.values["refits"]
    shards = [read_json(path) for path in job.inputs["summaries"]]
    null = NullModel.load(job.input("null_model"), job.analysis)
    read = partial(read_records, job.inputs["records"], null.effects)
    scan = Scan(null, read, selection.model)
    scan.settle(
        sum(shard["tested"] for shard in shards),
        selection.exact,
        read_snp_list(selection.snps) if "selection.snps" in refits and selection.snps else (),
        selection if "selection.correction" in refits else None,
        job.threads,
    )
    tally, writer = Tally(scan, job.analysis, job.config.qc), None
    for table in tally.tables():
        writer = writer or _writer(job, table.schema)
        writer.write_table(table, ROWS_A_GROUP)
    assert writer is not None
    writer.close()
    write_tsv_batches(EXCLUDED_COLUMNS, tally.excluded(), job.outputs["excluded"])
    np.save(job.outputs["locations"], tally.locations())
    pq.write_table(tally.removed(), job.outputs["removed"])

    warnings = shards[0]["warnings"] + tally.warnings()
    for warning in warnings:
        log.warning(warning)
    summary = tally.summary() | {
        "lambda_unadjusted": genomic_control(np.load(job.input("unadjusted"))),
        "notes": [*warnings, *null.description.notes, *shards[0]["notes"]],
    }
    log.info("%s", summary)
    write_json(summary, job.outputs["summary"])


def _writer(job: Job, schema: pa.Schema) -> pq.ParquetWriter:
    # Floats hardly compress, and trying takes longer than the scan.
    labels = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    return pq.ParquetWriter(
        job.outputs["association"],
        schema,
        compression="none",
        use_dictionary=[*labels, "chromosome"],
        write_statistics=["position", "neg_log10_p"],
        store_schema=False,
        write_batch_size=1 << 16,
    )

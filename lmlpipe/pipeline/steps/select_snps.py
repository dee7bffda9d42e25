"""Choose the SNPs that go on to the graphs."""

import logging
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lmlpipe.association.records import LOCATION
from lmlpipe.association.selected import CLUMP_COLUMNS, WITHHELD_COLUMNS, select
from lmlpipe.io.arrow import to_arrow
from lmlpipe.io.exports import write_json, write_tsv_batches
from lmlpipe.io.parquet_rows import row_batches
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.stats.arrays import Integers, Records

log = logging.getLogger(__name__)


def run(job: Job) -> None:
    settings = job.config.selection
    file = pq.ParquetFile(
        job.input("association"), read_dictionary=["chromosome"], pre_buffer=False
    )
    locations = np.load(job.input("locations"), mmap_mode="r")
    removed = pq.ParquetFile(job.input("removed")).read(use_threads=False)
    selected = select(file, locations, removed, job.analysis.genotypes, settings)
    _write_selected(job, selected.rows, locations[selected.rows])
    write_tsv_batches(CLUMP_COLUMNS, selected.clumps, job.outputs["clumps"])
    write_tsv_batches(WITHHELD_COLUMNS, selected.withheld.to_batches(), job.outputs["withheld"])
    for note in selected.summary["notes"]:
        log.warning(note)
    log.info("Selected %d SNPs by %s.", len(selected.rows), selected.summary["rule"])
    write_json({"model": settings.model} | selected.summary, job.outputs["summary"])


def _write_selected(job: Job, rows: Integers, locations: Records) -> None:
    file = pq.ParquetFile(job.input("association"))
    schema = file.schema_arrow
    hiding = pq.ParquetFile(job.input("null_alleles")).read(["snp"])["snp"]
    hiding = hiding.cast(schema.field("snp").type)
    extra = {name: to_arrow(np.array(locations[name])) for name in LOCATION.names or ()}
    full = pa.schema([*schema, *(pa.field(name, column.type) for name, column in extra.items())])

    def batches(writer: pq.ParquetWriter) -> Iterator[pa.RecordBatch]:
        start = 0
        for table in row_batches(file, rows):
            added = [column.slice(start, table.num_rows) for column in extra.values()]
            writer.write_table(pa.Table.from_arrays([*table.columns, *added], schema=full))
            start += table.num_rows
            flags = pc.is_in(table["snp"], hiding)
            yield from table.append_column("null_allele", flags).to_batches(10_000)

    with pq.ParquetWriter(job.outputs["table"], full, use_dictionary=False) as writer:
        write_tsv_batches([*schema.names, "null_allele"], batches(writer), job.outputs["selected"])

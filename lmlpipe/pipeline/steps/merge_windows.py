"""Join the shards of windows."""

import pyarrow as pa
import pyarrow.parquet as pq

from lmlpipe.io.exports import write_tsv
from lmlpipe.pipeline.steps.job import Job


def run(job: Job) -> None:
    fits = pa.concat_tables(pq.ParquetFile(path).read() for path in job.inputs["fits"])
    pq.write_table(fits, job.outputs["table"])
    write_tsv(fits, job.outputs["fits"])

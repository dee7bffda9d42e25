"""Count, filter and test one shard of the SNPs."""

import numpy as np

from lmlpipe.association.records import write_records
from lmlpipe.association.scan import Scanner
from lmlpipe.compute.parallel import shard_chunks, threaded_map
from lmlpipe.compute.progress import progress
from lmlpipe.genotypes.cohort import Cohort
from lmlpipe.io.exports import write_json
from lmlpipe.pipeline.steps.job import Job


def run(job: Job) -> None:
    # Once glibc has freed a block this large it keeps smaller ones. Otherwise it hands each chunk's
    # buffers back to the system, and the page faults take a third of the scan.
    np.empty(30_000_000, dtype=np.uint8)
    settings, shard = job.settings, int(job.wildcards["scan_shard"])
    scanner = Scanner(Cohort(job.input("cohort")), settings["qc"], settings["selection"]["exact"])
    count = scanner.variants.metadata.num_rows
    chunks = shard_chunks(count, scanner.chunk_size, shard, settings["shards"])
    records = threaded_map(scanner, scanner.read(chunks), job.threads)
    tested = write_records(progress(records, f"Scan {shard}", len(chunks)), job.outputs["records"])
    write_json(
        {
            "tested": tested,
            "qc": settings["qc"],
            "adjusted": scanner.adjusted,
            "notes": scanner.notes,
            "warnings": scanner.warnings,
        },
        job.outputs["summary"],
    )

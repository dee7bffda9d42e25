"""Count, filter and test one shard of the SNPs."""

import numpy as np

from lmlpipe.association.records import write_records
from lmlpipe.association.scan import Scanner
from lmlpipe.compute.parallel import shard_chunks, threaded_map
from lmlpipe.compute.progress import progress
from lmlpipe.io.exports import write_json
from lmlpipe.pipeline.steps.job import Job


def run(job: Job) -> None:
    # Once glibc has freed a block this large it keeps smaller ones. Otherwise it hands each chunk's
    # buffers back to the system, and the page faults take a third of the scan.
    np.empty(30_000_000, dtype=np.uint8)
    settings, shard = job.config, int(job.wildcards["scan_shard"])
    scanner = Scanner(job.analysis, settings.qc, settings.selection.exact)
    count = len(scanner.genotypes.variants)
    chunks = shard_chunks(count, scanner.chunk_size, shard, job.values["shards"])
    records = threaded_map(scanner, scanner.read(chunks), job.threads)
    tested = write_records(progress(records, f"Scan {shard}", len(chunks)), job.outputs["records"])
    write_json(
        {
            "tested": tested,
            "adjusted": scanner.adjusted,
            "notes": scanner.notes,
            "warnings": scanner.warnings,
        },
        job.outputs["summary"],
    )

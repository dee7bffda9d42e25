"""Export the additive results as GWAS-SSF."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from lmlpipe.association.gwas_ssf import COLUMNS, ssf_metadata, ssf_rows
from lmlpipe.genotypes.chromosomes import chromosome_numbers
from lmlpipe.io.exports import write_tsv_batches
from lmlpipe.pipeline.steps.job import Job

log = logging.getLogger(__name__)


def run(job: Job) -> None:
    file, data = pq.ParquetFile(job.input("association"), pre_buffer=False), job.outputs["data"]

    chromosomes = file.read(["chromosome"])["chromosome"].unique().to_pylist()
    numbers = chromosome_numbers(chromosomes, job.analysis.genotypes.autosomes)
    left_out: Counter[str] = Counter()

    def batches() -> Iterator[pa.RecordBatch]:
        for batch in file.iter_batches():
            table, reasons = ssf_rows(batch, numbers)
            left_out.update(reasons)
            yield from table.to_batches()

    write_tsv_batches(list(COLUMNS), batches(), data)
    notes = [f"{data.name} leaves out {n:,} SNPs with {why}." for why, n in left_out.items()]
    for note in notes:
        log.warning(note)
    with data.open("rb") as written:
        md5 = hashlib.file_digest(written, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    # The format counts the pseudo-autosomal part as X, but it comes after all of X.
    is_sorted = "XY" not in chromosomes
    assembly = job.config.selection.genome_assembly
    metadata = ssf_metadata(job.analysis.trait, assembly, data.name, md5, is_sorted)
    if notes:
        metadata["author_notes"] = " ".join(notes)
    job.outputs["metadata"].write_text(yaml.safe_dump(metadata, sort_keys=False), "utf-8")

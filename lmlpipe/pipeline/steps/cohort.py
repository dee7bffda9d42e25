"""Join the ingested files to the phenotype, and settle which samples and SNPs are analysed."""

import logging
from collections import Counter

import pyarrow.parquet as pq

from lmlpipe.genotypes.store import ROW_GROUP
from lmlpipe.io.exports import write_json
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.samples.assemble import assemble

log = logging.getLogger(__name__)


def run(job: Job) -> None:
    cohort = assemble(job.inputs["stores"], job.settings, job.threads)
    folder = job.outputs["cohort"]
    folder.mkdir()
    pq.write_table(cohort.samples, folder / "samples.parquet")
    pq.write_table(cohort.excluded_samples, folder / "excluded_samples.parquet")
    pq.write_table(cohort.sheet, folder / "sheet.parquet", use_dictionary=False)
    pq.write_table(
        cohort.variants,
        folder / "variants.parquet",
        row_group_size=ROW_GROUP,
        use_dictionary=["chromosome", "allele1", "allele2", "part", "excluded"],
        write_statistics=False,
    )
    write_json(cohort.summary, folder / "summary.json")

    phenotype = cohort.summary["phenotype"]
    log.info("%d samples to analyse; %d records", len(cohort.samples), len(cohort.variants))
    for level, count in zip(phenotype["levels"] or (), phenotype["counts"] or (), strict=True):
        log.info("%s = %s: %d samples", phenotype["column"], level, count)
    for reason, count in Counter(cohort.excluded_samples["reason"].to_pylist()).items():
        log.info("Samples left out, %s: %d", reason, count)
    for note in cohort.summary["notes"]:
        log.warning("Note: %s", note)

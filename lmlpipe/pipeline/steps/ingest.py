"""Read a batch of genotype files into the packed store."""

import logging

from lmlpipe.genotypes.ingest import ingest, needs_context
from lmlpipe.pipeline.steps.job import Job

log = logging.getLogger(__name__)


def run(job: Job) -> None:
    for index in job.values["parts"]:
        folder = job.outputs["stores"] / str(index)
        if needs_context(job.genotype_files[index]):
            folder.mkdir(parents=True)
            continue
        part = ingest(job.genotype_files[index], folder, job.config.genotypes)
        log.info("%s: %d samples, %d records", part.path, part.samples, part.variants)

"""Read one genotype file into the packed store."""

import logging
from pathlib import Path

from lmlpipe.genotypes.ingest import ingest
from lmlpipe.pipeline.steps.job import Job

log = logging.getLogger(__name__)


def run(job: Job) -> None:
    certainty = job.settings["genotypes"]["hard_call_certainty"]
    part = ingest(Path(job.settings["path"]), job.outputs["store"], certainty)
    log.info("%s (%s): %d samples, %d records", part.path, part.format, part.samples, part.variants)

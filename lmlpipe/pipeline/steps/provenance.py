"""Record the run's settings, seed, versions and inputs."""

from lmlpipe.io.exports import read_json, write_json
from lmlpipe.pipeline.provenance import provenance
from lmlpipe.pipeline.steps.job import Job


def run(job: Job) -> None:
    record = provenance(job.settings["config"], read_json(job.input("checksums")))
    write_json(record, job.outputs["provenance"])

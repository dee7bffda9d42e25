"""Record what a trait's results were made from: enough to repeat the run, and to tell if it was."""

import platform
from datetime import UTC, datetime

from lmlpipe.io.exports import write_json
from lmlpipe.pipeline.folder import FORMAT_VERSION
from lmlpipe.pipeline.steps.job import Job


def run(job: Job) -> None:
    record = {
        "format_version": FORMAT_VERSION,
        "written": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": job.values["versions"],
        "platform": platform.platform(),
        "seed": job.values["config"]["seed"],
        "inputs": [
            {"path": str(path), "bytes": content.size, "sha256": content.sha256}
            for path, content in job.reads.items()
        ],
        "config": job.values["config"],
    }
    write_json(record, job.outputs["provenance"])

"""Checksum the user's input files."""

import hashlib
import json
from pathlib import Path

from lmlpipe.compute.parallel import threaded_map
from lmlpipe.pipeline.steps.job import Job


def run(job: Job) -> None:
    files = list(threaded_map(_describe, job.settings["paths"], job.threads))
    job.outputs["checksums"].write_text(json.dumps(files))


def _describe(path: str) -> dict[str, str | int]:
    with Path(path).open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    return {"path": path, "bytes": Path(path).stat().st_size, "sha256": digest.hexdigest()}

"""Test the pairs that passed the screen, and keep the best of each two loci."""

import logging

import numpy as np

from lmlpipe.epistasis.tables import found_by
from lmlpipe.io.exports import write_json, write_tsv
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.steps.pair_screen import search_of

log = logging.getLogger(__name__)


def run(job: Job) -> None:
    survivors = np.concatenate([np.load(path) for path in job.inputs["survivors"]])
    asked = job.config.interactions.pairs in ("all", "signals")
    found, folder = found_by(search_of(job), survivors, asked), job.outputs["folder"]
    folder.mkdir()
    for name, table in ("pairs", found.pairs), ("cells", found.cells):
        table.to_parquet(folder / f"{name}.parquet")
        write_tsv(table, job.outputs[name])
    write_json(found.summary, folder / "summary.json")
    for note in found.summary["notes"]:
        log.warning(note)

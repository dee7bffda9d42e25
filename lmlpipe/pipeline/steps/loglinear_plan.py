"""Cluster the whole panel, cut it for the log-linear models, and choose how to search."""

from dataclasses import asdict

import pandas as pd

from lmlpipe.io.exports import write_json
from lmlpipe.loglinear.planning import make_plan
from lmlpipe.loglinear.settings import Settings
from lmlpipe.pipeline.steps.job import Job


def run(job: Job) -> None:
    settings = Settings.of(job.config.loglinear, job.config.seed)
    frame = pd.read_parquet(job.input("panel"))
    plan, clusterings = make_plan(frame, settings, job.config.loglinear.max_cells)
    write_json(asdict(plan), job.outputs["plan"])
    write_json([asdict(each) for each in clusterings], job.outputs["clusterings"])

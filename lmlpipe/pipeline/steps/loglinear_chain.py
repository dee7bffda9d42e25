"""Run one seeded chain on graphs, unless the plan needs none."""

import json
from dataclasses import asdict

from lmlpipe.pipeline.steps.job import Job


def run(job: Job) -> None:
    plan = json.loads(job.input("plan").read_text("utf-8"))
    if plan["method"] in (None, "enumerate"):
        job.outputs["chain"].write_text("[]\n")
        return

    import pandas as pd

    from lmlpipe.io.exports import write_json
    from lmlpipe.loglinear.analysis import sample
    from lmlpipe.loglinear.settings import Settings
    from lmlpipe.tables import CountTable

    table = CountTable.from_frame(pd.read_parquet(job.input("panel"))[plan["variables"]])
    settings = Settings.of(job.config.loglinear, job.config.seed)
    chains = sample(table, settings, plan["method"], plan["guide"], int(job.wildcards["chain"]))
    write_json([asdict(chain) for chain in chains], job.outputs["chain"])

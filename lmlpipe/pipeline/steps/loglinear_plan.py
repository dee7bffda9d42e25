"""Cluster the whole panel, cut it for the log-linear models, and choose how to search."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from lmlpipe.errors import examples
from lmlpipe.io.exports import write_json
from lmlpipe.loglinear import analysis, panel
from lmlpipe.loglinear.settings import Settings
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.tables import CountTable


def run(job: Job) -> None:
    settings = Settings.of(job.config.loglinear, job.config.seed)
    frame = pd.read_parquet(job.input("panel"))
    constant = [name for name in frame.columns if frame[name].nunique() < 2]
    frame = frame.drop(columns=constant)
    kept = panel.leading_variables(frame, job.config.loglinear.max_cells)
    notes = [f"Left out, as they do not vary: {examples(constant)}."] if constant else []
    plan: dict[str, Any] = {"variables": kept, "method": None, "guide": None, "notes": notes}

    clusterings = None
    if len(frame.columns) > 1:
        clusterings = analysis.cluster_both_ways(panel.filled_table(frame, settings.seed), settings)
        if missing := int(frame.isna().to_numpy().sum()):
            notes.append(
                f"For the clustering alone, missing values ({missing:,} of {frame.size:,}) were "
                "drawn at random from their own variables."
            )
    if len(kept) > 1:
        table = CountTable.from_frame(frame[kept])
        plan["method"] = analysis.choose_method(table, settings)
        if plan["method"] != "enumerate":
            plan["guide"] = analysis.find_guide(table, settings, clusterings)
        twins = {name: panel.original(frame, kept, name) for name in frame.columns.drop(kept)}
        if copied := [f"{name} (as {twin})" for name, twin in twins.items() if twin]:
            notes.append(
                f"The graphs leave out copies of other variables: {examples(copied, 12)}. The "
                "edges of the one that was kept hold equally for its copies."
            )
        if left_out := [name for name, twin in twins.items() if not twin]:
            notes.append(
                f"The panel was cut from {len(frame.columns)} variables to {len(kept)}, which make "
                f"{table.cells:,} cells for {table.n:,.0f} samples. The graphs leave out "
                f"{examples(left_out)}; the clustering has them all. Raise loglinear.max_cells "
                "to keep more."
            )
    elif clusterings:
        plan["status"] = "No two variables of the panel fit into a table. See loglinear.max_cells."
    else:
        plan["status"] = "The panel has fewer than two variables that vary, so there is no graph."
    write_json(plan, job.outputs["plan"])
    write_json([asdict(each) for each in clusterings or ()], job.outputs["clusterings"])

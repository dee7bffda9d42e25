"""Draw the samples, and list the points that the page names on those figures."""

from pathlib import Path
from typing import Any

import pandas as pd

from lmlpipe.io.exports import read_json, write_json
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.report.study.sample_figures import components_figure, kinship_figure, quality_figure
from lmlpipe.report.style import save_figure


def run(job: Job) -> None:
    """For a study with no scan."""
    summary = job.outputs["summary"]
    write_json({"samples": draw_samples(job, summary.parents[1])}, summary)


def draw_samples(job: Job, folder: Path) -> dict[str, dict[str, Any]]:
    """The spots of each figure that has something to show."""
    samples = pd.read_parquet(job.input("sample_table"))
    structure, labels = read_json(job.input("structure")), _labels(job, samples["id"])
    plots = {
        "ancestry": components_figure(samples, labels, structure["variance_explained"]),
        "sample_quality": quality_figure(samples, structure["limits"]),
    }
    drawn = {}
    for name, plot in plots.items():
        if plot:
            save_figure(plot.figure, folder / name)
            named = samples.iloc[plot.rows][["id", "call_rate", "failed"]].fillna({"failed": ""})
            drawn[name] = named.to_dict("list") | plot.places()
    kinship = pd.read_parquet(job.input("relatives"), columns=["kinship"])["kinship"].dropna()
    if len(kinship):
        figure = kinship_figure(kinship.to_numpy())
        save_figure(figure, folder / "kinship")
        drawn["kinship"] = {}
    return drawn


def _labels(job: Job, ids: pd.Series) -> pd.Series | None:
    """Each sample's group, which for a categorical trait is by default its level."""
    trait = job.analysis.trait
    if not trait.group_names:
        return None
    groups = pd.Categorical.from_codes(trait.group_codes, trait.group_names)
    by_id = dict(zip(job.analysis.genotypes.ids, groups, strict=True))
    return ids.map(by_id).rename(trait.groups_name)

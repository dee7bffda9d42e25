"""Draw the samples, and gather what the page needs to explore them."""

from pathlib import Path
from typing import Any

import pandas as pd

from lmlpipe.io.exports import read_json, write_json
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.report.study.sample_explorer import explorer_data
from lmlpipe.report.study.sample_figures import components_figure, kinship_figure, quality_figure
from lmlpipe.report.style import save_figure


def run(job: Job) -> None:
    """For a study with no scan."""
    summary = job.outputs["summary"]
    write_json({"samples": draw_samples(job, summary.parents[1])}, summary)


def draw_samples(job: Job, folder: Path) -> dict[str, Any]:
    """The names of the figures that have something to show, and the page's data."""
    samples = pd.read_parquet(job.input("sample_table"))
    structure, labels = read_json(job.input("structure")), _labels(job, samples["id"])
    kinship = pd.read_parquet(job.input("relatives"), columns=["kinship"])["kinship"].dropna()
    figures = {
        "ancestry": components_figure(samples, labels, structure["variance_explained"]),
        "sample_quality": quality_figure(samples, structure["limits"]),
        "kinship": kinship_figure(kinship.to_numpy()) if len(kinship) else None,
    }
    drawn = {name: figure for name, figure in figures.items() if figure}
    for name, figure in drawn.items():
        save_figure(figure, folder / name)
    analysed = pd.Index(job.analysis.genotypes.ids).get_indexer(pd.Index(samples["id"]))
    explorer = explorer_data(samples, structure, job.analysis.trait, analysed)
    return {"drawn": list(drawn), "explorer": explorer}


def _labels(job: Job, ids: pd.Series) -> pd.Series | None:
    """Each sample's group, which for a categorical trait is by default its level."""
    trait = job.analysis.trait
    if not trait.group_names:
        return None
    groups = pd.Categorical.from_codes(trait.group_codes, trait.group_names)
    by_id = dict(zip(job.analysis.genotypes.ids, groups, strict=True))
    return ids.map(by_id).rename(trait.groups_name)

"""Gather the phenotype, the chosen covariates and a few SNPs into one categorical table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.errors import InputError, examples
from lmlpipe.genotypes.cohort import Cohort
from lmlpipe.genotypes.labels import genotype_labels
from lmlpipe.io.exports import write_json
from lmlpipe.io.sheets import name_key
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.steps.tested_snps import LOOKUP_COLUMNS, tested_snps
from lmlpipe.samples.sheet import sheet_variable
from lmlpipe.table_files import cut_column


def run(job: Job) -> None:
    cohort, settings = Cohort(job.input("cohort")), job.settings["panel"]
    about = cohort.summary["phenotype"]
    cuts = {name_key(name): points for name, points in settings["cuts"].items()}
    names = settings["covariates"]
    if names is None:
        names = [
            c["name"]
            for c in cohort.summary["covariates"]
            if c["levels"] or name_key(c["name"]) in cuts
        ]
    cuttable = names if about["type"] == "categorical" else [about["column"], *names]
    if unused := [name for name in cuts if name not in map(name_key, cuttable)]:
        raise InputError(
            f"panel.cuts: {examples(unused)} is neither a quantitative phenotype nor in "
            "panel.covariates."
        )
    notes: list[str] = []
    phenotype = _phenotype(cohort, cuts.get(name_key(about["column"])), notes)
    covariates = [sheet_variable(cohort.folder, name, cuts.get(name_key(name))) for name in names]
    snps = _snps(job, settings)
    columns = [(about["column"], phenotype), *covariates]
    for snp, codes in zip(snps.itertuples(), cohort.genotypes(snps), strict=True):
        labels = pd.Index(genotype_labels(snp.wild, snp.mutant))
        columns.append((snp.snp, pd.Categorical.from_codes(codes, labels)))
    variables = pd.Series([name for name, _ in columns])
    if variables.duplicated().any():
        twice = examples(variables[variables.duplicated()])
        raise InputError(f"panel: {twice} would be in the panel twice.")

    pd.DataFrame(dict(columns)).to_parquet(job.outputs["panel"])
    description = {
        "phenotype": about["column"],
        "case_control": about["type"] == "categorical",
        "snps": snps["snp"].tolist(),
        "covariates": [name for name, _ in covariates],
        "notes": notes,
    }
    write_json(description, job.outputs["description"])


def _phenotype(cohort: Cohort, points: Sequence[float] | None, notes: list[str]) -> pd.Categorical:
    about, values = cohort.summary["phenotype"], cohort.samples["phenotype"].to_numpy()
    if about["type"] == "categorical":
        return pd.Categorical.from_codes(values.astype(int), about["levels"])
    if points is None:
        # With the median at the maximum, nothing would lie above the cut.
        points = [
            min(np.quantile(values, 0.5, method="lower"), values[values < values.max()].max())
        ]
        notes.append(f"{about['column']} is cut at its median, {points[0]:g}; see panel.cuts.")
    return cut_column(values, points)


def _snps(job: Job, settings: Mapping[str, Any]) -> pd.DataFrame:
    if settings["snps"]:
        return tested_snps(job, settings["snps"], "panel.snps")
    selected = pd.read_parquet(job.input("selected"), columns=[*LOOKUP_COLUMNS, "neg_log10_p"])
    return selected.sort_values("neg_log10_p", ascending=False, kind="stable").head(settings["top"])

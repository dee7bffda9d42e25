"""Gather the phenotype, the chosen covariates and a few SNPs into one categorical table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lmlpipe.errors import InputError, examples
from lmlpipe.genotypes.labels import genotype_labels
from lmlpipe.io.exports import write_json
from lmlpipe.io.sheets import name_key
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.steps.tested_snps import LOOKUP_COLUMNS, tested_snps
from lmlpipe.samples.trait import Trait
from lmlpipe.settings.panel import Panel
from lmlpipe.table_files import cut_column


def run(job: Job) -> None:
    genotypes, settings = job.analysis.genotypes, job.config.panel
    trait = job.analysis.trait
    cuts = {name_key(name): points for name, points in settings.cuts.items()}
    names = settings.covariates
    if names is None:
        names = [it.name for it in trait.covariates if it.levels or name_key(it.name) in cuts]
    sheets = job.dataset.sheets.at(job.analysis.rows)
    notes: list[str] = []
    phenotype = _phenotype(trait, cuts.get(name_key(trait.name)), notes)
    covariates = [sheets.variable(name, cuts.get(name_key(name))) for name in names]
    snps = _snps(job, settings)
    columns = [(trait.name, phenotype), *covariates]
    for snp, codes in zip(snps.itertuples(), genotypes.genotypes(snps), strict=True):
        labels = pd.Index(genotype_labels(snp.wild, snp.mutant))
        columns.append((snp.snp, pd.Categorical.from_codes(codes, labels)))
    variables = pd.Series([name for name, _ in columns])
    if variables.duplicated().any():
        twice = examples(variables[variables.duplicated()])
        raise InputError(f"panel: {twice} would be in the panel twice.")

    pd.DataFrame(dict(columns)).to_parquet(job.outputs["panel"])
    description = {
        "phenotype": trait.name,
        "case_control": bool(trait.levels),
        "snps": snps["snp"].tolist(),
        "covariates": [name for name, _ in covariates],
        "notes": notes,
    }
    write_json(description, job.outputs["description"])


def _phenotype(trait: Trait, points: Sequence[float] | None, notes: list[str]) -> pd.Categorical:
    values = trait.phenotype.values
    if trait.levels:
        return pd.Categorical.from_codes(values.astype(int), pd.Index(trait.levels))
    if points is None:
        # With the median at the maximum, nothing would lie above the cut.
        points = [
            min(np.quantile(values, 0.5, method="lower"), values[values < values.max()].max())
        ]
        notes.append(f"{trait.name} is cut at its median, {points[0]:g}; see panel.cuts.")
    return cut_column(values, points)


def _snps(job: Job, settings: Panel) -> pd.DataFrame:
    if settings.snps:
        return tested_snps(job, settings.snps, "panel.snps")
    selected = pd.read_parquet(job.input("selected"), columns=[*LOOKUP_COLUMNS, "neg_log10_p"])
    return selected.sort_values("neg_log10_p", ascending=False, kind="stable").head(settings.top)

"""Gather the phenotype, its confounders and a few SNPs into one table, and test their ties."""

import pandas as pd

from lmlpipe.io.exports import write_json, write_tsv
from lmlpipe.model.description import Adjustment
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.steps.scanned import listed_rows, scanned_of
from lmlpipe.signals.direct import direct_ties
from lmlpipe.signals.exposures import read_panel_covariates
from lmlpipe.signals.panel import Confounders, build_panel, default_snps, named_snps
from lmlpipe.signals.panel_pairs import panel_pairs


def run(job: Job) -> None:
    scanned, trait, settings = scanned_of(job), job.analysis.trait, job.config.panel
    rows, listed = named_snps(scanned.snps, settings.snps), listed_rows(job, scanned)
    if not rows:
        leads = pd.read_parquet(job.input("leads"))
        rows = default_snps(scanned.snps, leads, listed, settings.top)
    named = None
    if settings.covariates is not None:
        named = read_panel_covariates(
            settings.covariates,
            settings.cuts,
            job.config.phenotype.missing,
            job.dataset,
            job.analysis,
        )
    confounders = Confounders.of(trait, job.analysis.structure, scanned.null.description)
    calls = scanned.calls(rows)
    panel = build_panel(
        trait.phenotype, scanned.snps.iloc[rows], calls, confounders, named, settings.cuts
    )
    given = confounders.all(named or [])
    panel.frame.to_parquet(job.outputs["panel"])
    ties = direct_ties(scanned, panel, confounders, named or [], len(listed or scanned.snps))
    chromosomes = scanned.snps["chromosome"]
    description = {
        "phenotype": panel.frame.columns[0],
        "case_control": bool(trait.levels),
        "snps": list(panel.snps),
        "covariates": panel.covariates,
        "confounders": [variable.name for variable in given],
        "notes": panel.notes,
        "ties": ties.to_dict("records"),
        "chromosomes": {snp: chromosomes.iloc[row] for snp, row in panel.snps.items()},
        "mixed": scanned.null.description.adjustment == Adjustment.MIXED,
    }
    write_json(description, job.outputs["description"])
    pairs = panel_pairs(panel.frame, list(panel.snps))
    for name, table in ("pairs", pairs), ("ties", ties):
        table.to_parquet(job.outputs[f"{name}_table"])
        write_tsv(table, job.outputs[name])

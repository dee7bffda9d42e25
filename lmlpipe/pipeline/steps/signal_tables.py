"""Describe the signals: their genes, genetic models and interactions."""

import numpy as np
import pandas as pd

from lmlpipe.association.selection import BEST
from lmlpipe.io.exports import read_json, write_json, write_tsv
from lmlpipe.io.parquet_rows import read_rows
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.steps.scanned import listed_rows, scanned_of
from lmlpipe.samples.lists import read_snp_pairs
from lmlpipe.signals import follow_up
from lmlpipe.signals.exposures import read_exposures
from lmlpipe.signals.genes import no_genes
from lmlpipe.signals.genetic_models import genetic_models
from lmlpipe.signals.interaction_tables import find_interactions


def run(job: Job) -> None:
    scanned, settings = scanned_of(job), job.config.interactions
    leads, loci, locus_snps = (
        pd.read_parquet(job.input(name)) for name in ("leads", "loci", "locus_snps")
    )
    genes = pd.read_parquet(job.input("genes")) if "genes" in job.inputs else no_genes()
    snps, notes = follow_up.targets(scanned, leads, listed_rows(job, scanned))
    rows = np.sort(snps.index.to_numpy(np.int64))
    results = read_rows(job.input("association"), rows).to_pandas().set_axis(rows).loc[snps.index]
    missing = job.config.phenotype.missing
    exposures, assumed = read_exposures(settings.with_, missing, job.dataset, job.analysis)
    selection = job.config.selection
    pairs = read_snp_pairs(selection.snps) if selection.snps else []
    found = find_interactions(scanned, snps, exposures, settings, pairs)
    model = "codominant" if selection.model == BEST else selection.model
    signals = follow_up.with_listed(scanned, leads, loci, rows.tolist(), model)
    tables = {
        "loci": loci,
        "signals": follow_up.with_genes(signals, genes),
        "locus_snps": locus_snps,
        "locus_genes": follow_up.locus_genes(loci, genes),
        "genetic_models": genetic_models(scanned, results),
        "interactions": found.tests,
        "group_effects": found.group_effects,
        "joint_effects": found.joint_effects,
        "credible_sets": follow_up.credible_sets(locus_snps),
    }
    folder = job.outputs["folder"]
    folder.mkdir()
    for name, table in tables.items():
        # The report has a place of its own for the listed SNPs that are no signals.
        own = table[table["signal"] > 0] if name == "signals" else table
        own.to_parquet(folder / f"{name}.parquet", index=False)
        if tsv := job.outputs.get(name):
            write_tsv(table, tsv)
    summary = read_json(job.input("search"))
    summary["notes"] += [*notes, *assumed, *found.notes]
    write_json(summary, folder / "summary.json")

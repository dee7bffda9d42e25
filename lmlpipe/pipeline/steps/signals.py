"""Group the hits into loci, and find the independent signals of each."""

import logging

import pandas as pd

from lmlpipe.association import thresholds
from lmlpipe.association.selection import BEST, cutoff
from lmlpipe.io.exports import write_json
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.steps.scanned import listed_rows, scanned_of
from lmlpipe.signals.find import find_signals

log = logging.getLogger(__name__)


def run(job: Job) -> None:
    scanned, selection = scanned_of(job), job.config.selection
    snps = scanned.snps
    tails = snps["neg_log10_p"].to_numpy()
    least = cutoff(tails, thresholds.threshold(selection), selection.correction)
    # The hits that clumping left out belong to their loci too.
    chromosomes = pd.read_parquet(job.input("selected"), columns=["chromosome"])["chromosome"]
    hits = (tails >= least) & snps["chromosome"].isin(chromosomes.unique()).to_numpy()
    if job.values["listed"]:
        hits &= snps.index.isin(listed_rows(job, scanned))
    model = "codominant" if selection.model == BEST else selection.model
    found = find_signals(scanned, hits, least, model, job.config.signals)
    log.info("Found %d signals in %d loci.", len(found.leads), len(found.loci))
    found.leads.to_parquet(job.outputs["leads"])
    found.loci.to_parquet(job.outputs["loci"])
    found.locus_snps.to_parquet(job.outputs["locus_snps"])
    write_json({"ancestry": scanned.is_ancestry, "notes": found.notes}, job.outputs["summary"])

"""Screen one shard of the pairs of SNPs for interactions."""

import logging

import numpy as np
import pandas as pd

from lmlpipe.epistasis.search import Search
from lmlpipe.epistasis.unlinked import UnlinkedSearch
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.steps.scanned import scanned_of
from lmlpipe.snp_graphs.adjusted.adjustment import Adjustment

log = logging.getLogger(__name__)


def search_of(job: Job) -> Search | UnlinkedSearch:
    if job.analysis.trait.absent:
        snps, adjustment = (
            pd.read_parquet(job.input("snps")),
            Adjustment.load(job.input("adjustment")),
        )
        return UnlinkedSearch(
            job.analysis.genotypes, snps, adjustment, job.config.interactions.pairs
        )
    leads = pd.read_parquet(job.input("leads"), columns=["row", "neg_log10_p"])
    return Search.of(scanned_of(job), leads, job.config.interactions)


def run(job: Job) -> None:
    search = search_of(job)
    log.info("All shards together screen %s.", search.plan.cost)
    shard = int(job.wildcards["screen_shard"])
    with job.outputs["survivors"].open("wb") as file:
        np.save(file, search.survivors(shard, job.values["shards"], job.threads))

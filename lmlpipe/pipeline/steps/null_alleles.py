"""Search every SNP for a null allele."""

import logging

import pyarrow.parquet as pq

from lmlpipe.io.exports import write_tsv
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.snp_graphs.adjusted.study import ancestry_adjustment
from lmlpipe.snp_graphs.null_alleles.search import NullAlleleSearch

log = logging.getLogger(__name__)


def run(job: Job) -> None:
    analysis = job.analysis
    adjustment = ancestry_adjustment(analysis.genotypes, analysis.trait, analysis.structure)
    found = NullAlleleSearch(analysis.genotypes, adjustment).run(job.threads)
    pq.write_table(found, job.outputs["table"])
    write_tsv(found, job.outputs["null_alleles"])
    log.info("%d SNPs hide a null allele.", len(found))

"""Search every SNP for a null allele, which is the assay's and so the same for every trait."""

import logging

import pyarrow.parquet as pq

from lmlpipe.io.exports import write_tsv
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.qc.analysis import Analysis
from lmlpipe.qc.sample_checks import SampleChecks
from lmlpipe.samples.read_trait import read_groups
from lmlpipe.samples.trait import Trait
from lmlpipe.snp_graphs.adjusted.study import ancestry_adjustment
from lmlpipe.snp_graphs.null_alleles.search import NullAlleleSearch

log = logging.getLogger(__name__)


def run(job: Job) -> None:
    genotypes, chosen = job.dataset.genotypes, job.config.phenotype
    groups = None
    if chosen.groups:
        groups = read_groups(job.dataset.sheets, chosen.groups, chosen.missing)
    checks = SampleChecks.load(job.input("checks"))
    analysis = Analysis.of(genotypes, Trait.none(len(genotypes), [], groups), checks)
    adjustment = ancestry_adjustment(analysis.genotypes, analysis.trait, analysis.structure)
    found = NullAlleleSearch(analysis.genotypes, adjustment).run(job.threads)
    pq.write_table(found, job.outputs["table"])
    write_tsv(found, job.outputs["null_alleles"])
    log.info("%d SNPs hide a null allele.", len(found))

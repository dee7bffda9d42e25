"""Test the haplotypes of the user's sets, of sliding windows and of each locus's signals."""

import logging

import pandas as pd

from lmlpipe.io.exports import write_tsv
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.steps.scanned import scanned_of
from lmlpipe.signals.haplotypes.find import find_haplotypes, untested
from lmlpipe.signals.haplotypes.sets import Tester

log = logging.getLogger(__name__)


def run(job: Job) -> None:
    scanned, settings = scanned_of(job), job.config.haplotypes
    leads, loci = (pd.read_parquet(job.input(name)) for name in ("leads", "loci"))
    for note in untested(scanned, settings.sets):
        log.warning(note)
    tester = Tester(scanned.null, job.analysis.structure, settings.min_frequency)
    found = find_haplotypes(scanned, tester, leads, loci, settings, job.config.signals.distance)
    job.outputs["folder"].mkdir()
    for name, table in found._asdict().items():
        write_tsv(table, job.outputs[name])
        table.to_parquet(job.outputs["folder"] / f"{name}.parquet")

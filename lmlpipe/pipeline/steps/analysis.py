"""Read one trait, and settle which samples it is analysed in."""

import logging
from collections import Counter

from lmlpipe.pipeline.steps.job import Job
from lmlpipe.qc.analysis import Analysis
from lmlpipe.qc.sample_checks import SampleChecks
from lmlpipe.samples.read_trait import read_trait

log = logging.getLogger(__name__)


def run(job: Job) -> None:
    dataset, facts = job.dataset, job.dataset.facts
    trait, notes = read_trait(
        dataset.sheets, facts.spare_columns, job.config.phenotype, job.values["one_of_several"]
    )
    checks = SampleChecks.load(job.input("checks"))
    analysis = Analysis.of(dataset.genotypes, trait, checks, facts.excluded, notes)
    analysis.save(job.outputs["analysis"])
    log.info("%d samples to analyse", len(analysis.genotypes))
    for level, count in zip(
        analysis.trait.levels, analysis.trait.phenotype.counts() or (), strict=True
    ):
        log.info("%s = %s: %d samples", trait.name, level, count)
    for reason, count in Counter(analysis.excluded.values()).items():
        log.info("Samples left out, %s: %d", reason, count)
    for note in analysis.notes:
        log.warning(note)

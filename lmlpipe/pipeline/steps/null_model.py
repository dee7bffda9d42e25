"""Choose what one trait's tests are adjusted for, and fit that model."""

import logging

import numpy as np

from lmlpipe.association.confounding import unadjusted_tails
from lmlpipe.model.fitting import fit_null_model
from lmlpipe.pipeline.steps.job import Job

log = logging.getLogger(__name__)


def run(job: Job) -> None:
    settings = job.config.structure.adjust, job.config.phenotype.transform
    null = fit_null_model(job.analysis, *settings, job.threads)
    log.info("%s", null.description.sentence)
    null.save(job.outputs["null_model"])
    np.save(job.outputs["unadjusted"], unadjusted_tails(job.analysis, null))

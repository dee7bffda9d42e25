"""Choose what one trait's tests are adjusted for, and fit that model."""

import logging

import numpy as np

from lmlpipe.association.adjusting import fit_null_model
from lmlpipe.association.confounding import unadjusted_tails
from lmlpipe.pipeline.steps.job import Job

log = logging.getLogger(__name__)


def run(job: Job) -> None:
    null = fit_null_model(job.analysis, job.config.structure.adjust, job.config.phenotype.transform)
    log.info("%s", null.summary()["sentence"])
    null.save(job.outputs["null_model"])
    np.save(job.outputs["unadjusted"], unadjusted_tails(job.analysis, null))

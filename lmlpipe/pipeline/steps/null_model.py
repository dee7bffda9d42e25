"""Choose what one trait's tests are adjusted for, and fit that model."""

import logging
from dataclasses import fields

import numpy as np
import pyarrow as pa

from lmlpipe.association.confounding import unadjusted_tails
from lmlpipe.io.arrow import text_array, to_arrow
from lmlpipe.io.exports import write_tsv
from lmlpipe.model.description import Heritability
from lmlpipe.model.fitting import fit_null_model
from lmlpipe.pipeline.steps.job import Job

log = logging.getLogger(__name__)


def run(job: Job) -> None:
    settings = job.config.structure.adjust, job.config.phenotype.transform
    null = fit_null_model(job.analysis, *settings, job.threads)
    log.info("%s", null.description.sentence)
    null.save(job.outputs["null_model"])
    found = null.description.heritabilities
    columns = {"outcome": text_array([it.outcome for it in found])}
    for field in fields(Heritability)[1:]:
        columns[field.name] = to_arrow(np.array([getattr(it, field.name) for it in found]))
    write_tsv(pa.table(columns), job.outputs["heritability"])
    np.save(job.outputs["unadjusted"], unadjusted_tails(job.analysis, null))

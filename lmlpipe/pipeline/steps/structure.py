"""Find the principal components, and judge each sample. With no shards, do their work too."""

import logging

import pyarrow.parquet as pq

from lmlpipe.io.exports import write_json, write_tsv
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.qc import tables
from lmlpipe.qc.samples import SampleChecker, check_samples
from lmlpipe.structure.pedigree import recorded_parents
from lmlpipe.structure.relatives import Relatives
from lmlpipe.structure.survey import Survey

log = logging.getLogger(__name__)


def run(job: Job) -> None:
    dataset, qc, pcs = job.dataset, job.config.qc, job.config.structure.pcs
    genotypes, parents = dataset.genotypes, recorded_parents(dataset.sheets.own)
    if shards := job.inputs.get("markers"):
        surveyed = Survey.joined(list(map(Survey.load, shards)), len(genotypes))
        found = Relatives.joined(list(map(Relatives.load, job.inputs["pairs"])))
        checks = SampleChecker(genotypes, surveyed, qc, job.threads).finish(found, parents, pcs)
    else:
        checks = check_samples(genotypes, parents, qc, pcs, job.threads)

    checks.save(job.outputs["checks"])
    summary = tables.summary(checks, genotypes)
    write_json(summary, job.outputs["summary"])
    for name, table in (
        ("sample_qc", tables.sample_table(checks, genotypes, dataset.facts.excluded)),
        ("relatives", tables.relatives_table(checks, genotypes)),
    ):
        write_tsv(table, job.outputs[name])
        pq.write_table(table, job.outputs[f"{name}_parquet"])
    for key in ("markers", "pruned_markers", "ancestry_pcs", "related_pairs", "duplicates"):
        log.info("%s: %d", key, summary[key])
    for note in summary["notes"]:
        log.warning(note)

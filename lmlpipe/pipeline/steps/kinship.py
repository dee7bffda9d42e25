"""Search one shard of the pairs of samples for relatives."""

from lmlpipe.pipeline.steps.job import Job
from lmlpipe.qc.samples import SampleChecker
from lmlpipe.structure.survey import Survey


def run(job: Job) -> None:
    genotypes = job.dataset.genotypes
    surveyed = Survey.joined(list(map(Survey.load, job.inputs["markers"])), len(genotypes))
    checker = SampleChecker(genotypes, surveyed, job.config.qc, job.threads)
    shard, shards = int(job.wildcards["structure_shard"]), job.values["shards"]
    checker.related_pairs(shard, shards).save(job.outputs["pairs"])

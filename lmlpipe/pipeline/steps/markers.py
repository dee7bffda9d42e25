"""Count the samples' calls, and choose and prune markers, in one shard of the map."""

from lmlpipe.pipeline.steps.job import Job
from lmlpipe.structure.survey import survey


def run(job: Job) -> None:
    shard, shards = int(job.wildcards["structure_shard"]), job.values["shards"]
    survey(job.dataset.genotypes, shard, shards, job.threads).save(job.outputs["markers"])

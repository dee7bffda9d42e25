"""Read the user's genes, once for all traits."""

from lmlpipe.errors import InputError
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.signals.genes import read_genes


def run(job: Job) -> None:
    genotypes, path = job.dataset.genotypes, job.config.annotation.genes
    assert path is not None
    if not genotypes.mapped:
        raise InputError("annotation.genes needs the SNPs' positions. Give genotypes.map.")
    chromosomes = genotypes.variants["chromosome"].unique().to_pylist()
    read_genes(path, chromosomes, genotypes.autosomes).to_parquet(job.outputs["genes"])

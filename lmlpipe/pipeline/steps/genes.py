"""Read the user's genes, once for all traits."""

from lmlpipe.errors import InputError
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.signals.genes import read_genes


def run(job: Job) -> None:
    genotypes, path = job.dataset.genotypes, job.config.annotation.genes
    assert path is not None
    if not genotypes.mapped:
        raise InputError("annotation.genes needs the SNPs' positions. Give genotypes.map.")
    if job.dataset.facts.genetic_map:
        raise InputError("annotation.genes needs base pairs, and the map is in centimorgans.")
    places = genotypes.variants.select(["chromosome", "position"]).to_pandas()
    last_snps = places.groupby("chromosome", sort=False)["position"].max().to_dict()
    genes = read_genes(path, last_snps, genotypes.autosomes, job.dataset.facts.builds)
    genes.to_parquet(job.outputs["genes"])

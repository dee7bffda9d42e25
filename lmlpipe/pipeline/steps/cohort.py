"""Record the facts that `lmlpipe combine` needs."""

import hashlib

import msgspec
import numpy as np

from lmlpipe.association import thresholds
from lmlpipe.io.exports import read_json, write_json
from lmlpipe.meta.facts import Facts
from lmlpipe.pipeline.steps.job import Job


def run(job: Job) -> None:
    genotypes, trait, selection = job.analysis.genotypes, job.analysis.trait, job.config.selection
    scan, values = read_json(job.input("scan")), trait.phenotype.values
    facts = Facts(
        trait=trait.name,
        levels=trait.levels,
        ranked=scan["null_model"]["ranked"],
        spread=float(np.std(values)),
        samples=len(genotypes),
        digest=hashlib.sha256("\n".join(genotypes.ids).encode() + values.tobytes()).hexdigest(),
        mapped=genotypes.mapped,
        assembly=selection.genome_assembly,
        inflation=scan["lambda"],
        model=selection.model,
        threshold=thresholds.threshold(selection),
        correction=selection.correction,
        distance=job.config.signals.distance,
    )
    write_json(msgspec.to_builtins(facts), job.outputs["facts"])

"""Record the facts that `lmlpipe combine` needs, and the findings for a second study to test."""

import hashlib
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lmlpipe.association import thresholds
from lmlpipe.io.arrow import text_array
from lmlpipe.io.exports import read_json, write_json, write_tsv
from lmlpipe.meta.facts import Facts, Kind
from lmlpipe.pipeline.steps.job import Job


def run(job: Job) -> None:
    genotypes, trait, selection = job.analysis.genotypes, job.analysis.trait, job.config.selection
    scan, values = read_json(job.input("scan")), trait.phenotype.values
    facts = Facts(
        trait=trait.name,
        levels=trait.levels,
        ranked=scan["null_model"]["rescaled"],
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
        genetic_map=job.dataset.facts.genetic_map,
    )
    write_json(msgspec.to_builtins(facts), job.outputs["facts"])
    write_tsv(_follow_up(job), job.outputs["follow_up"])


def _follow_up(job: Job) -> pa.Table:
    """A row for each SNP of each finding."""

    def found(path: Path, *columns: str) -> list[tuple[str, ...]]:
        table = pq.ParquetFile(path).read([*columns, "finding"], use_threads=False)
        return list(
            zip(*table.filter(table["finding"]).select(columns).to_pydict().values(), strict=True)
        )

    leads = pq.ParquetFile(job.input("signals") / "signals.parquet").read(["snp"])["snp"]
    rows = [(snp, "", Kind.SIGNAL) for snp in leads.to_pylist()]
    tested = found(job.input("signals") / "interactions.parquet", "a", "b", "kind")
    screened = found(job.input("epistasis") / "pairs.parquet", "snp_a", "snp_b")
    for a, b, kind in [*tested, *((*pair, "snp") for pair in screened)]:
        ends = [(a, b), (b, a)] if kind == "snp" else [(a, "")]
        rows += [(*own, Kind.INTERACTION) for own in ends]
    rows += [
        (snp, "", Kind.PARTIAL)
        for pair in found(job.input("pairs"), "snp_a", "snp_b")
        for snp in pair
    ]
    unique, names = list(dict.fromkeys(rows)), ("snp", "partner", "kind")
    return pa.table(
        {name: text_array([row[at] for row in unique]) for at, name in enumerate(names)}
    )

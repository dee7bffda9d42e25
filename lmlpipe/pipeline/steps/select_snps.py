"""Choose the SNPs that go on to the graphs."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lmlpipe.association import thresholds
from lmlpipe.association.records import LOCATION
from lmlpipe.association.selection import BEST, cutoff
from lmlpipe.errors import InputError, examples
from lmlpipe.genotypes.chromosomes import normalise_chromosome
from lmlpipe.genotypes.lists import read_snp_list
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.io.arrow import one_array, text_array, to_arrow, to_numpy
from lmlpipe.io.exports import write_json, write_tsv_batches
from lmlpipe.io.parquet_rows import row_batches
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.settings.selection import Selection
from lmlpipe.stats.arrays import Flags, Floats, Integers, Records

log = logging.getLogger(__name__)

MOST_SELECTED = 2_000_000
CLUMP_COLUMNS = ["snp", "lead", "r2"]
CORRECTED = {
    "none": "at p ≤ {level:g}",
    "bonferroni": "at a Bonferroni-corrected error rate of {level:g} over {tests:,} tests",
    "fdr": "at a false discovery rate of {level:g} over {tests:,} tests",
}


def run(job: Job) -> None:
    genotypes, settings = job.analysis.genotypes, job.config.selection
    file = pq.ParquetFile(
        job.input("association"), read_dictionary=["chromosome"], pre_buffer=False
    )
    locations = np.load(job.input("locations"), mmap_mode="r")
    tails = to_numpy(_column(file, "neg_log10_p"))
    notes: list[str] = []
    if settings.snps:
        least, rule = None, f"the SNPs listed in {settings.snps.name}"
        chosen = _listed(file, genotypes, settings.snps, notes)
    else:
        least = cutoff(tails, thresholds.threshold(settings), settings.correction)
        chosen, rule = tails >= least, _rule(settings, int((~np.isnan(tails)).sum()))
    passing = int(chosen.sum())
    if settings.chromosomes:
        names = _chromosomes(genotypes, settings.chromosomes, notes)
        chosen &= to_numpy(pc.is_in(_column(file, "chromosome"), text_array(names)))
        rule += f", on chromosome{'s' * (len(names) > 1)} {', '.join(names)}"
    rows = np.flatnonzero(chosen)
    if len(rows) > MOST_SELECTED:
        raise InputError(
            f"selection: {len(rows):,} SNPs pass, and the limit is {MOST_SELECTED:,}. "
            "Lower selection.threshold, or name some selection.chromosomes."
        )
    before_clumping = len(rows)
    clumps: list[pa.RecordBatch] = []
    if settings.clump_r2 and len(rows):
        rows, clumps = _clump(file, genotypes, rows, locations[rows], tails[rows], settings)
        unit = "bp" if genotypes.mapped else "columns"
        rule += f", clumped at r² ≥ {settings.clump_r2:g}"
        rule += f" within {settings.clump_distance:,} {unit}"
    write_tsv_batches(CLUMP_COLUMNS, clumps, job.outputs["clumps"])
    _write_selected(job, rows, locations[rows])

    for note in notes:
        log.warning(note)
    sparse = to_numpy(_column(file, "sparse"))[rows].sum()
    if sparse and job.analysis.trait.outcomes > 1:
        notes.append(
            f"{sparse:,} of the selected SNPs have a sparse table, in which the likelihood-ratio "
            "test can give too small a p-value."
        )
    log.info("Selected %d SNPs by %s.", len(rows), rule)
    summary = {
        "rule": rule,
        "model": settings.model,
        "threshold": None if least is None else float(f"{10**-least:.12g}"),
        "neg_log10_threshold": least,
        "tested": len(tails),
        "passing": passing,
        "clumped": before_clumping - len(rows),
        "selected": len(rows),
        "notes": notes,
    }
    write_json(summary, job.outputs["summary"])


def _column(file: pq.ParquetFile, name: str) -> pa.ChunkedArray:
    return file.read([name], use_threads=False)[name]


def _rule(settings: Selection, tests: int) -> str:
    test = f"the {settings.model} test"
    if settings.model == BEST:
        test = "the best of the five tests, corrected for that choice,"
    level = thresholds.threshold(settings)
    return f"{test} {CORRECTED[settings.correction].format(level=level, tests=tests)}"


def _listed(file: pq.ParquetFile, genotypes: Genotypes, path: Path, notes: list[str]) -> Flags:
    def absent(names: pa.Array, among: pa.ChunkedArray) -> pa.Array:
        return names.filter(pc.invert(pc.is_in(names, among.filter(pc.is_in(among, names)))))

    names, tested = text_array(read_snp_list(path)).unique(), _column(file, "snp")
    read, shared_ids = genotypes.variants["snp"], genotypes.variants["repeated_id"]
    # An ID that several records share stands for them all, as in qc.keep_snps.
    renamed = one_array(read.filter(pc.is_in(shared_ids, names)))
    names = pa.concat_arrays([absent(names, shared_ids), renamed])
    untested = absent(names, tested)
    unknown = absent(untested, read).tolist()
    if unknown:
        notes.append(f"Listed in {path.name}, but not in the genotypes: {examples(unknown)}.")
    if excluded := sorted(set(untested.tolist()) - set(unknown)):
        notes.append(f"Listed in {path.name}, but in excluded.tsv: {examples(excluded)}.")
    return np.array(to_numpy(pc.is_in(tested, names)))


def _chromosomes(genotypes: Genotypes, wanted: list[str], notes: list[str]) -> list[str]:
    autosomes = genotypes.autosomes
    names = list(dict.fromkeys(normalise_chromosome(name, autosomes) for name in wanted))
    known = genotypes.variants["chromosome"].unique().tolist()
    unknown = [name for name in names if name not in known]
    if unknown:
        notes.append(f"selection.chromosomes: the genotypes have no {examples(unknown)}.")
    return names


def _clump(
    file: pq.ParquetFile,
    genotypes: Genotypes,
    rows: Integers,
    snps: Records,
    tails: Floats,
    settings: Selection,
) -> tuple[Integers, list[pa.RecordBatch]]:
    """The rows of the lead SNPs, and the other SNPs with their leads."""
    from lmlpipe.association.clumping import clump  # Loads numba.

    table = pa.concat_tables(row_batches(file, rows, ["snp", "chromosome", "position"]))
    chromosomes = to_numpy(table["chromosome"].combine_chunks().indices)
    positions, names = to_numpy(table["position"]), table["snp"].combine_chunks()
    leads, r2 = np.empty_like(rows), np.empty(len(rows))
    for own in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(chromosomes)) + 1):
        limits = settings.clump_r2, settings.clump_distance
        found, r2[own] = clump(genotypes, snps[own], positions[own], tails[own], *limits)
        leads[own] = own[found]
    follows = leads != np.arange(len(rows))
    columns = [
        names.filter(to_arrow(follows)),
        names.take(to_arrow(leads[follows])),
        to_arrow(r2[follows]),
    ]
    return rows[~follows], [pa.RecordBatch.from_arrays(columns, CLUMP_COLUMNS)]


def _write_selected(job: Job, rows: Integers, locations: Records) -> None:
    file = pq.ParquetFile(job.input("association"))
    schema = file.schema_arrow
    extra = {name: to_arrow(np.array(locations[name])) for name in LOCATION.names or ()}
    full = pa.schema([*schema, *(pa.field(name, column.type) for name, column in extra.items())])

    def batches(writer: pq.ParquetWriter) -> Iterator[pa.RecordBatch]:
        start = 0
        for table in row_batches(file, rows):
            added = [column.slice(start, table.num_rows) for column in extra.values()]
            writer.write_table(pa.Table.from_arrays([*table.columns, *added], schema=full))
            start += table.num_rows
            yield from table.to_batches(10_000)

    with pq.ParquetWriter(job.outputs["table"], full, use_dictionary=False) as writer:
        write_tsv_batches(schema.names, batches(writer), job.outputs["selected"])

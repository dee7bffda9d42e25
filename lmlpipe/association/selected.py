"""Choose, from the association table, the SNPs that go on to the graphs."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lmlpipe.association import thresholds
from lmlpipe.association.selection import BEST, cutoff
from lmlpipe.errors import InputError, examples
from lmlpipe.genotypes.chromosomes import normalise_chromosome
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.io.arrow import one_array, text_array, to_arrow, to_numpy
from lmlpipe.io.parquet_rows import row_batches
from lmlpipe.samples.lists import read_snp_list
from lmlpipe.settings.selection import Selection
from lmlpipe.stats.arrays import Flags, Floats, Integers, Records

MOST_SELECTED = 2_000_000
MOST_WITHHELD_NAMED = 20
WITHHELD_COLUMNS = ["snp", "chromosome", "reason", "neg_log10_p"]
CLUMP_COLUMNS = ["snp", "lead", "r2"]
CORRECTED = {
    "none": "at p ≤ {level:g}",
    "bonferroni": "at a Bonferroni-corrected error rate of {level:g} over {tests:,} tests",
    "fdr": "at a false discovery rate of {level:g} over {tests:,} tests",
}


class Selected(NamedTuple):
    """What a selection chose.

    Attributes:
        rows: of the association table.
        withheld: the SNPs that a rule removed although they reach the threshold, the best first.
        clumps: the `CLUMP_COLUMNS` of the SNPs that clumping removed.
        summary: with the `rule` and the `notes`. A list of SNPs has no `threshold`.
    """

    rows: Integers
    withheld: pa.Table
    clumps: list[pa.RecordBatch]
    summary: dict[str, Any]


def select(
    file: pq.ParquetFile,
    locations: Records,
    removed: pa.Table,
    genotypes: Genotypes,
    settings: Selection,
) -> Selected:
    """`file` is read with `chromosome` as a dictionary; the next two are from the `Tally`."""
    tails = to_numpy(_column(file, "neg_log10_p"))
    notes: list[str] = []
    if settings.snps:
        least, rule = None, f"the SNPs listed in {settings.snps.name}"
        chosen = _listed(file, genotypes, read_snp_list(settings.snps), settings.snps.name, notes)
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
    withheld, doubts = withheld_hits(removed, least)
    clumps: list[pa.RecordBatch] = []
    if settings.clump_r2 and len(rows):
        rows, clumps = _clump(file, genotypes, rows, locations[rows], tails[rows], settings)
        rule += f", clumped at r² ≥ {settings.clump_r2:g}"
        rule += f" within {settings.clump_distance:,} {'bp' if genotypes.mapped else 'columns'}"
    summary = {
        "rule": rule,
        "threshold": None if least is None else float(f"{10**-least:.12g}"),
        "neg_log10_threshold": least,
        "tested": len(tails),
        "passing": passing,
        "clumped": sum(map(len, clumps)),
        "selected": len(rows),
        "withheld": withheld[:MOST_WITHHELD_NAMED].to_pylist(),
        "notes": notes + doubts,
    }
    return Selected(rows, withheld, clumps, summary)


def withheld_hits(removed: pa.Table, least: float | None = None) -> tuple[pa.Table, list[str]]:
    """The `removed` SNPs that reach this -log10 p, or the genome-wide one, and a note on them."""
    tails = to_numpy(removed["neg_log10_p"])
    rows = np.flatnonzero(tails >= (-np.log10(thresholds.GENOME_WIDE) if least is None else least))
    order = rows[np.argsort(-tails[rows], kind="stable")]
    withheld = removed.select(WITHHELD_COLUMNS).take(to_arrow(order))
    note = (
        "Removed by quality control, but significant: "
        f"{examples(withheld['snp'].to_pylist(), MOST_WITHHELD_NAMED)}. Look at their genotype "
        "calls before you trust or dismiss them."
    )
    return withheld, [note] if len(rows) else []


def _column(file: pq.ParquetFile, name: str) -> pa.ChunkedArray:
    return file.read([name], use_threads=False)[name]


def _rule(settings: Selection, tests: int) -> str:
    test = f"the {settings.model} test"
    if settings.model == BEST:
        test = "the best of the five tests, corrected for that choice,"
    level = thresholds.threshold(settings)
    return f"{test} {CORRECTED[settings.correction].format(level=level, tests=tests)}"


def _listed(
    file: pq.ParquetFile, genotypes: Genotypes, listed: list[str], source: str, notes: list[str]
) -> Flags:
    def absent(names: pa.Array, among: pa.ChunkedArray) -> pa.Array:
        return names.filter(pc.invert(pc.is_in(names, among.filter(pc.is_in(among, names)))))

    names, tested = text_array(listed).unique(), _column(file, "snp")
    read, shared_ids = genotypes.variants["snp"], genotypes.variants["repeated_id"]
    # An ID that several records share stands for them all, as in qc.keep_snps.
    renamed = one_array(read.filter(pc.is_in(shared_ids, names)))
    names = pa.concat_arrays([absent(names, shared_ids), renamed])
    untested = absent(names, tested)
    unknown = absent(untested, read).tolist()
    if unknown:
        notes.append(f"Listed in {source}, but not in the genotypes: {examples(unknown)}.")
    if excluded := sorted(set(untested.tolist()) - set(unknown)):
        notes.append(f"Listed in {source}, but in excluded.tsv: {examples(excluded)}.")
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
    from lmlpipe.association.calls import Calls  # Loads numba.
    from lmlpipe.association.ld import clump

    table = pa.concat_tables(row_batches(file, rows, ["snp", "chromosome", "position"]))
    chromosomes = to_numpy(table["chromosome"].combine_chunks().indices)
    positions, names = to_numpy(table["position"]), table["snp"].combine_chunks()
    leads, r2 = np.empty_like(rows), np.empty(len(rows))
    for own in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(chromosomes)) + 1):
        limits = settings.clump_r2, settings.clump_distance
        found, r2[own] = clump(Calls(genotypes, snps[own]), positions[own], tails[own], *limits)
        leads[own] = own[found]
    follows = leads != np.arange(len(rows))
    columns = [names, names.take(to_arrow(leads)), to_arrow(r2)]
    clumps = pa.RecordBatch.from_arrays(columns, CLUMP_COLUMNS).filter(to_arrow(follows))
    return rows[~follows], [clumps]

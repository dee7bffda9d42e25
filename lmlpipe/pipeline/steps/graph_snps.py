"""List the SNPs of the graphs, and find what their pairs are adjusted for."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lmlpipe.io.arrow import to_arrow, to_numpy
from lmlpipe.io.parquet_rows import read_rows
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.snp_graphs.adjusted.study import pair_adjustment
from lmlpipe.snp_graphs.assays import assay_columns, imputation_quality
from lmlpipe.snp_graphs.pairs.layout import flanking_rows

COPIED = ["snp", "chromosome", "position", "wild", "mutant"]


def run(job: Job) -> None:
    analysis = job.analysis
    tested = pq.ParquetFile(job.input("association"), read_dictionary=["chromosome"])
    names = pq.ParquetFile(job.input("selected")).read(["snp"])["snp"]
    if "epistasis" in job.inputs:
        pairs = pq.ParquetFile(job.input("epistasis") / "pairs.parquet").read()
        ends = (pairs[it].filter(pairs["finding"]).cast(names.type) for it in ("snp_a", "snp_b"))
        names = pa.chunked_array([part for it in (names, *ends) for part in it.chunks], names.type)
    is_selected = to_numpy(pc.is_in(tested.read(["snp"])["snp"], names))
    rows, leads = np.flatnonzero(is_selected), np.zeros(0, np.int64)
    if "leads" in job.inputs and (flank := job.config.union.flank):
        leads = to_numpy(pq.ParquetFile(job.input("leads")).read(["row"])["row"])
        chromosomes = tested.read(["chromosome"])["chromosome"].combine_chunks()
        if len(leads):
            rows = np.union1d(rows, flanking_rows(leads, to_numpy(chromosomes.indices), flank))
    locations = np.load(job.input("locations"), mmap_mode="r")[rows]
    columns = {name: locations[name] for name in locations.dtype.names}
    columns |= {"tested_row": rows, "selected": is_selected[rows], "lead": np.isin(rows, leads)}
    table = read_rows(job.input("association"), rows, COPIED)
    hiding = pq.ParquetFile(job.input("null_alleles")).read(["snp"])["snp"]
    columns["null_allele"] = to_numpy(pc.is_in(table["snp"], hiding.cast(table["snp"].type)))
    columns["quality"] = imputation_quality(analysis.genotypes, locations)
    arrays = [*table.columns, *map(to_arrow, columns.values())]
    snps = pa.Table.from_arrays(arrays, [*COPIED, *columns]).combine_chunks()
    for name, column in assay_columns(analysis.genotypes, snps).items():
        snps = snps.append_column(name, to_arrow(column))
    pq.write_table(snps, job.outputs["snps"])
    adjustment = pair_adjustment(
        analysis.genotypes, analysis.trait, analysis.structure, snps, job.threads
    )
    adjustment.save(job.outputs["adjustment"])

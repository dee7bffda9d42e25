"""Draw the Manhattan and QQ plots."""

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lmlpipe.io.arrow import one_array, to_numpy
from lmlpipe.io.exports import read_json, write_json
from lmlpipe.io.parquet_rows import row_batches
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.report.study.scan_figures import manhattan, qq_plot
from lmlpipe.report.style import save_figure


def run(job: Job) -> None:
    file = pq.ParquetFile(
        job.input("association"), read_dictionary=["chromosome"], pre_buffer=False
    )
    snps = file.read(["snp", "chromosome", "position", "neg_log10_p"]).unify_dictionaries()
    chosen = one_array(pq.ParquetFile(job.input("selected")).read(["snp"])["snp"])
    chromosomes, tails = one_array(snps["chromosome"]), to_numpy(snps["neg_log10_p"])
    known = np.isfinite(tails)
    figures = {
        "manhattan": manhattan(
            chromosomes.dictionary.to_pylist(),
            to_numpy(chromosomes.indices)[known],
            to_numpy(snps["position"])[known],
            tails[known],
            to_numpy(pc.is_in(snps["snp"], chosen))[known],
            read_json(job.input("selection"))["neg_log10_threshold"],
            job.analysis.genotypes.mapped,
        ),
        "qq": qq_plot(tails[known], read_json(job.input("scan"))["lambda"]),
    }
    for name, figure in figures.items():
        for suffix in ("svg", "png"):
            save_figure(figure, job.outputs[f"{name}_{suffix}"], (suffix,))
    best = None
    if known.any():
        row, names = np.array([np.nanargmax(tails)]), ["snp", "wild", "mutant", "neg_log10_p"]
        (best,) = next(row_batches(file, row, names)).to_pylist()
    write_json({"best": best}, job.outputs["summary"])

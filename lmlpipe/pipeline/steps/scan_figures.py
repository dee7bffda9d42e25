"""Draw the scan and the samples, and list the points that the page names on those figures."""

from typing import Any

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lmlpipe.io.arrow import one_array, to_arrow, to_numpy
from lmlpipe.io.exports import read_json, write_json
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.steps.sample_figures import draw_samples
from lmlpipe.report.cells import MapUnits
from lmlpipe.report.study.scan_figures import Quantiles, ScanPoints, manhattan, qq_plot
from lmlpipe.report.style import save_figure
from lmlpipe.stats.arrays import Floats

COLUMNS = ["snp", "chromosome", "position", "neg_log10_p"]
MOST_PASSED_OVER = 10


def run(job: Job) -> None:
    file = pq.ParquetFile(
        job.input("association"), read_dictionary=["chromosome"], pre_buffer=False
    )
    everything = file.read(COLUMNS).unify_dictionaries()
    rows = np.flatnonzero(np.isfinite(to_numpy(everything["neg_log10_p"])))
    snps = everything.take(to_arrow(rows)).combine_chunks()
    chosen = one_array(pq.ParquetFile(job.input("selected")).read(["snp"])["snp"])
    selected = to_numpy(pc.is_in(snps["snp"], chosen))
    chromosomes, tails = one_array(snps["chromosome"]), to_numpy(snps["neg_log10_p"])
    points = ScanPoints(
        chromosomes.dictionary.to_pylist(),
        to_numpy(chromosomes.indices),
        to_numpy(snps["position"]),
        tails,
        selected,
        lambda row: snps["snp"][row].as_py(),
    )
    threshold = read_json(job.input("selection"))["neg_log10_threshold"]
    unit = MapUnits(job.dataset.facts.genetic_map).million
    plot = manhattan(points, threshold, job.analysis.genotypes.mapped, unit)
    save_figure(plot.figure, job.outputs["manhattan_svg"])
    save_figure(qq_plot(_quantiles(job, file, tails)), job.outputs["qq_svg"])

    spots: dict[str, Any] = snps.take(to_arrow(plot.rows)).to_pydict()
    spots["selected"] = selected[plot.rows].tolist()
    others = np.flatnonzero(~selected)
    if len(others) > MOST_PASSED_OVER:
        others = others[np.argpartition(-tails[others], MOST_PASSED_OVER)[:MOST_PASSED_OVER]]
    summary = {
        "best": {name: values[0] for name, values in spots.items()} if len(rows) else None,
        "passed_over": rows[others[np.lexsort((others, -tails[others]))]],
        "manhattan": spots | plot.places(),
        "samples": draw_samples(job, job.outputs["qq_svg"].parent),
    }
    write_json(summary, job.outputs["summary"])


def _quantiles(job: Job, file: pq.ParquetFile, tails: Floats) -> list[Quantiles]:
    scan, before = read_json(job.input("scan")), np.load(job.input("unadjusted"))
    tests = [Quantiles(f"{scan['model']} test", tails, scan["lambda"])]
    if len(before := before[np.isfinite(before)]):
        if scan["model"] != "additive":
            after = to_numpy(file.read(["neg_log10_p_additive"]).column(0))
            inflation = scan["lambda_by_model"]["additive"]
            tests.append(Quantiles("additive test", after[np.isfinite(after)], inflation))
        tests.append(Quantiles("additive, before adjustment", before, scan["lambda_unadjusted"]))
    return tests

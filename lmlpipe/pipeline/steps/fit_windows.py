"""Fit the union model of each window in one shard."""

import numpy as np
import pyarrow as pa

from lmlpipe.compute.parallel import shard_chunks, threaded_map
from lmlpipe.compute.progress import progress
from lmlpipe.lml.criterion import ALPHA
from lmlpipe.lml.likelihood.fitting import fit_cost
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.steps.pair_files import TableWriter
from lmlpipe.pipeline.steps.union_files import FIT_SCHEMA, UnionStudy
from lmlpipe.snp_graphs.pairs.layout import list_windows
from lmlpipe.snp_graphs.union.fits import TOO_COSTLY, TOO_LARGE, fit_unions

WINDOWS_AT_ONCE = 4096
CELLS_AT_ONCE = 2**22
WORDS_AT_ONCE = 2**18
# Enough for any model of five SNPs, however many windows there are.
LEAST_SECONDS = 0.1


def run(job: Job) -> None:
    study, size = UnionStudy(job), job.config.union.window
    windows = list_windows(study.snps.chromosome_codes, size)
    seconds = max(job.config.union.max_fit_seconds / max(len(windows), 1), LEAST_SECONDS)

    def fit_chunk(chunk: slice) -> pa.Table:
        return _fit(study, windows[chunk].tolist(), seconds)

    at_once = min(WINDOWS_AT_ONCE, CELLS_AT_ONCE // 3 ** min(size, 10))
    chunks = shard_chunks(len(windows), at_once, int(job.wildcards["shard"]), job.values["shards"])
    with TableWriter(job.outputs["fits"]) as out:
        out.write(FIT_SCHEMA.empty_table())
        results = threaded_map(fit_chunk, chunks, job.threads)
        for table in progress(results, "Fitting windows", len(chunks)):
            out.write(table)


def _fit(study: UnionStudy, windows: list[list[int]], seconds: float) -> pa.Table:
    unions = [study.missing.in_window(*window) for window in windows]
    graphs = {row: union.graph for row, union in enumerate(unions) if union.graph is not None}
    costs = {graph: fit_cost(graph) for graph in set(graphs.values())}
    graphs = {row: graph for row, graph in graphs.items() if costs[graph] <= seconds}
    tables, low, high = {}, 0, 0
    for row in graphs:
        start, stop = windows[row]
        if stop > high:
            ahead = max(WORDS_AT_ONCE // study.counter.genotypes.words, stop - start)
            low, high = start, min(stop + ahead, windows[-1][1])
            planes = study.counter.planes(np.arange(low, high))
        axes = [snp - start for snp in unions[row].snps]
        tables[row] = study.counter.joint(planes[start - low : stop - low], axes)
    fits = dict(zip(graphs, fit_unions([*tables.values()], [*graphs.values()]), strict=True))
    rows = []
    for row, (window, union) in enumerate(zip(windows, unions, strict=True)):
        fit = fits.get(row) or (TOO_LARGE if union.graph is None else TOO_COSTLY)
        rows.append(study.row(range(*window), union, fit))
        if row in fits:
            rows[row]["cost"] = costs[graphs[row]]
            if fits[row].p_value < ALPHA:
                rows[row] |= study.repair(tables[row], union, seconds)
    return pa.Table.from_pylist(rows, FIT_SCHEMA)

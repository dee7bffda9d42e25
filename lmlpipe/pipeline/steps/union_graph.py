"""Export and draw the union graph."""

import logging

import numpy as np
import pandas as pd

from lmlpipe.io.graphml import write_graphml
from lmlpipe.io.parquet_rows import read_rows
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.steps.pair_files import read_columns
from lmlpipe.report.cells import MapUnits
from lmlpipe.report.study.union_figure import shown_rows, union_figure
from lmlpipe.report.style import save_figure
from lmlpipe.snp_graphs.pairs.highlights import RANKING_COLUMNS, best_first
from lmlpipe.snp_graphs.union.graph import PAIR_COLUMNS, union_graph
from lmlpipe.stats.arrays import Integers

log = logging.getLogger(__name__)

# The file takes about 3 kB a pair.
MAX_GRAPHML_PAIRS = 20_000
MAX_GRAPHML_SNPS = 2 * MAX_GRAPHML_PAIRS
GROUP_COLUMNS = ["row_a", "row_b", "model", "not_estimable_bits"]
GROUP_COLUMNS += ["group", "neg_log10_independence_p"]


def run(job: Job) -> None:
    snps = pd.read_parquet(job.input("snps"))
    order = best_first(read_columns(job.inputs["pairs"], *RANKING_COLUMNS))
    total, best = len(order), order[:MAX_GRAPHML_PAIRS]
    _draw(job, snps, best)
    pairs = _take(job, "pairs", PAIR_COLUMNS, np.sort(best))
    if len(snps) > MAX_GRAPHML_SNPS:
        snps = snps.iloc[np.union1d(pairs["row_a"], pairs["row_b"])]
    if len(pairs) < total:
        share = f"the {len(pairs):,} most relevant of {total:,} pairs"
        log.warning("union.graphml holds %s; pairs.tsv has all of them.", share)
    for kind, output in ("pooled", "graphml"), ("adjusted", "adjusted"):
        graph = union_graph(snps, pairs, kind)
        graph.graph["pairs_left_out"] = total - len(pairs)
        write_graphml(graph, job.outputs[output])


def _draw(job: Job, snps: pd.DataFrame, best: Integers) -> None:
    first, second = read_columns(job.inputs["pairs"], "row_a", "row_b").values()
    rows = shown_rows(len(snps), first[best], second[best])
    shown = np.zeros(len(snps), dtype=bool)
    shown[[snp for row in rows for snp in row]] = True
    drawn = np.flatnonzero(shown[first] & shown[second])
    groups = len(job.analysis.trait.group_names)
    in_groups = (drawn[:, None] * groups + np.arange(groups)).ravel()
    pairs = _take(job, "pairs", PAIR_COLUMNS, drawn)
    by_group = _take(job, "by_group", GROUP_COLUMNS, in_groups)
    unit = MapUnits(job.dataset.facts.genetic_map).million * job.analysis.genotypes.mapped
    figure = union_figure(snps, pairs, by_group, rows, unit)
    for suffix in ("svg", "png"):
        save_figure(figure, job.outputs[suffix], (suffix,))


def _take(job: Job, name: str, columns: list[str], rows: Integers) -> pd.DataFrame:
    return read_rows(job.input(name), rows, columns).to_pandas()

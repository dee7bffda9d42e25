"""Export and draw the union graph."""

import logging

import networkx as nx
import numpy as np
import pandas as pd

from lmlpipe.io.parquet_rows import read_rows
from lmlpipe.lml.three_by_three.search import EDGES
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.steps.pair_files import PRIVATE_COLUMNS, SelectedSnps, read_columns
from lmlpipe.report.study.union_figure import shown_rows, union_figure
from lmlpipe.report.style import save_figure
from lmlpipe.snp_graphs.pairs.bootstrap import by_relevance
from lmlpipe.snp_graphs.pairs.verdicts import is_partial
from lmlpipe.snp_graphs.union.graph import union_graph
from lmlpipe.stats.arrays import Integers

log = logging.getLogger(__name__)

# networkx holds the whole XML tree, about 15 kB a pair.
MAX_GRAPHML_PAIRS = 20_000
MAX_GRAPHML_SNPS = 2 * MAX_GRAPHML_PAIRS
PAIR_COLUMNS = [*PRIVATE_COLUMNS, "snp_a", "snp_b", "pooled_q", "within_group_p"]
PAIR_COLUMNS += [f"{name}_{edge}" for name in ("gamma", "dropped") for edge in EDGES]
GROUP_COLUMNS = [*PRIVATE_COLUMNS, "group", "neg_log10_independence_p"]


def run(job: Job) -> None:
    snps = SelectedSnps.read(job.input("selected")).table.to_pandas()
    relevant, total = _most_relevant(job)
    _draw(job, snps, relevant)
    pairs = _take(job, "pairs", PAIR_COLUMNS, np.sort(relevant))
    if len(snps) > MAX_GRAPHML_SNPS:
        snps = snps.iloc[np.union1d(pairs["index_a"], pairs["index_b"])]
    graph = union_graph(snps, pairs)
    graph.graph["pairs_left_out"] = total - len(pairs)
    if len(pairs) < total:
        share = f"the {len(pairs):,} most relevant of {total:,} pairs"
        log.warning("union.graphml holds %s; pairs.tsv has all of them.", share)
    nx.write_graphml_xml(graph, job.outputs["graphml"], named_key_ids=True)


def _most_relevant(job: Job) -> tuple[Integers, int]:
    """The pairs to export, most relevant first, and how many there are in all."""
    files = job.inputs["pairs"]
    partial = is_partial(*read_columns(files, "model", "not_estimable_bits").values())
    order = by_relevance(partial, *read_columns(files, "pooled_q", "neg_log10_pooled_p").values())
    return order[:MAX_GRAPHML_PAIRS].copy(), len(order)


def _draw(job: Job, snps: pd.DataFrame, relevant: Integers) -> None:
    first, second = read_columns(job.inputs["pairs"], "index_a", "index_b").values()
    rows = shown_rows(len(snps), first[relevant], second[relevant])
    shown = np.zeros(len(snps), dtype=bool)
    shown[[snp for row in rows for snp in row]] = True
    drawn = np.flatnonzero(shown[first] & shown[second])
    groups = len(job.analysis.trait.group_names)
    in_groups = (drawn[:, None] * groups + np.arange(groups)).ravel()
    pairs = _take(job, "pairs", PAIR_COLUMNS, drawn)
    by_group = _take(job, "by_group", GROUP_COLUMNS, in_groups)
    figure = union_figure(snps, pairs, by_group, rows, job.analysis.genotypes.mapped)
    for suffix in ("svg", "png"):
        save_figure(figure, job.outputs[suffix], (suffix,))


def _take(job: Job, name: str, columns: list[str], rows: Integers) -> pd.DataFrame:
    return read_rows(job.input(name), rows, columns).to_pandas()

"""The union of the pairs' selected models as a networkx graph."""

import json
import math
from collections import defaultdict

import networkx as nx
import pandas as pd

from lmlpipe.genotypes.labels import genotype_labels
from lmlpipe.lml.three_by_three.search import EDGES

PRESENT, MISSING, NOT_ESTIMABLE = "present", "missing", "not estimable"
READING = (
    "An edge is one that its pair's selected model keeps. Each vertex lists, as JSON, the vertices "
    "with which no association was detected (missing) and those with which none could be estimated "
    "(not_estimable). Any other two vertices were not searched: nothing is known of them, and they "
    "are not to be read as independent."
)


def edge_status(model: int, not_estimable: int, bit: int) -> str:
    """Of edge `EDGES[bit]`, from a pair's sums of missing and of not estimable edges."""
    return NOT_ESTIMABLE if not_estimable >> bit & 1 else MISSING if model >> bit & 1 else PRESENT


def union_graph(snps: pd.DataFrame, pairs: pd.DataFrame) -> nx.Graph:
    """The vertices "SNP:D" and "SNP:R" of each SNP, and the edges that the pairs keep.

    `snps` and `pairs` are rows of work/selected.parquet and work/pairs.parquet.
    """
    graph = nx.Graph(reading=READING)
    for snp in snps.to_dict("records"):
        for vertex, genotype in zip(
            "DR", genotype_labels(snp["wild"], snp["mutant"])[1:], strict=True
        ):
            graph.add_node(
                f"{snp['snp']}:{vertex}",
                snp=snp["snp"],
                vertex=vertex,
                genotype=genotype,
                chromosome=snp["chromosome"],
                position=snp["position"],
            )
    unjoined: dict[tuple[str, str], list[str]] = defaultdict(list)
    for pair in pairs.to_dict("records"):
        for bit, edge in enumerate(EDGES):
            ends = f"{pair['snp_a']}:{edge[0]}", f"{pair['snp_b']}:{edge[1]}"
            status = edge_status(pair["model"], pair["not_estimable_bits"], bit)
            if status == PRESENT:
                numbers = {name: pair[f"{name}_{edge}"] for name in ("gamma", "dropped")}
                known = {name: round(it, 5) for name, it in numbers.items() if math.isfinite(it)}
                graph.add_edge(*ends, **known)
            else:
                unjoined[ends[0], status].append(ends[1])
                unjoined[ends[1], status].append(ends[0])
    for vertex, attributes in graph.nodes.items():
        for status in (MISSING, NOT_ESTIMABLE):
            attributes[status.replace(" ", "_")] = json.dumps(unjoined[vertex, status])
    return graph

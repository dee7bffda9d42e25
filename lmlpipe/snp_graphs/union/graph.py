"""The union of the pairs' selected models as a networkx graph."""

import json
import math
from collections import defaultdict
from functools import cache

import networkx as nx
import pandas as pd

from lmlpipe.genotypes.labels import genotype_labels
from lmlpipe.lml.three_by_three.search import EDGES
from lmlpipe.snp_graphs.pairs.verdicts import EdgeStatus, edge_status

READING = (
    "An edge is one that its pair's {0} model keeps; its attribute {1} says whether the {1} model "
    "does too. Each vertex lists, as JSON, the vertices with which no pooled association "
    "was detected (missing) and those with which none could be estimated (not_estimable). "
    "adjusted_present, adjusted_missing and adjusted_not_estimable give the whole adjusted graph. "
    "Any other two vertices were not searched: they are not to be read as independent."
)
EDGE_NUMBERS = (
    "gamma_{}",
    "dropped_{}",
    *(f"adjusted_gamma_{{}}{it}" for it in ("", "_low", "_high")),
)
SNP_ATTRIBUTES = ("snp", "chromosome", "position", "wild", "mutant", "selected")
MODEL_COLUMNS = ("model", "not_estimable_bits", "adjusted_model", "adjusted_not_estimable_bits")
PAIR_COLUMNS = [
    *("snp_a", "snp_b", "row_a", "row_b", "finding", "pooled_q", "adjusted_q"),
    *MODEL_COLUMNS,
    *(name.format(edge) for name in EDGE_NUMBERS for edge in EDGES),
]
LISTS = (
    "missing",
    "not_estimable",
    "adjusted_present",
    "adjusted_missing",
    "adjusted_not_estimable",
)


def union_graph(snps: pd.DataFrame, pairs: pd.DataFrame, kind: str = "pooled") -> nx.Graph:
    """Each SNP's vertices "SNP:D" and "SNP:R", with the pooled or the adjusted models' edges."""
    other = "adjusted" if kind == "pooled" else "pooled"
    graph = nx.Graph(reading=READING.format(kind, other))
    for snp in snps.to_dict("records"):
        labels = genotype_labels(snp["wild"], snp["mutant"])[1:]
        about = {name: snp[name] for name in SNP_ATTRIBUTES}
        for vertex, genotype in zip("DR", labels, strict=True):
            graph.add_node(f"{snp['snp']}:{vertex}", vertex=vertex, genotype=genotype, **about)
    listed: dict[tuple[str, str], list[str]] = defaultdict(list)
    for pair in pairs.to_dict("records"):
        for edge, pooled, adjusted, lists in _statuses(*(pair[it] for it in MODEL_COLUMNS)):
            ends = f"{pair['snp_a']}:{edge[0]}", f"{pair['snp_b']}:{edge[1]}"
            for name in lists:
                listed[ends[0], name].append(ends[1])
                listed[ends[1], name].append(ends[0])
            statuses = {"pooled": pooled, "adjusted": adjusted}
            if statuses[kind] == EdgeStatus.PRESENT:
                numbers = {it.replace("_{}", ""): pair[it.format(edge)] for it in EDGE_NUMBERS}
                known = {name: round(it, 5) for name, it in numbers.items() if math.isfinite(it)}
                if not math.isnan(pair["adjusted_q"]):
                    known["adjusted_q"] = float(f"{pair['adjusted_q']:.3g}")
                graph.add_edge(
                    *ends, **{other: statuses[other].value}, finding=pair["finding"], **known
                )
    for vertex, attributes in graph.nodes.items():
        for name in LISTS:
            attributes[name] = json.dumps(found) if (found := listed.get((vertex, name))) else "[]"
    return graph


@cache
def _statuses(*models: int) -> list[tuple[str, EdgeStatus, EdgeStatus, list[str]]]:
    """From `MODEL_COLUMNS`: each edge, its pooled and adjusted status, and the `LISTS` it is in."""
    statuses = []
    for bit, edge in enumerate(EDGES):
        pooled, adjusted = (edge_status(models[at], models[at + 1], bit) for at in (0, 2))
        names = pooled.name.lower(), f"adjusted_{adjusted.name.lower()}"
        statuses.append((edge, pooled, adjusted, [name for name in names if name in LISTS]))
    return statuses

"""Write a graph as GraphML, a line at a time; networkx's writer holds the whole XML tree."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape, quoteattr

import networkx as nx

HEADER = """<?xml version='1.0' encoding='utf-8'?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns" \
xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" \
xsi:schemaLocation="http://graphml.graphdrawing.org/xmlns \
http://graphml.graphdrawing.org/xmlns/1.0/graphml.xsd">
"""
TYPES = {str: "string", bool: "boolean", int: "long", float: "double"}


def write_graphml(graph: nx.Graph, path: Path) -> None:
    """For an undirected graph. Each attribute has a plain name of its own, and one of `TYPES`."""
    ids = {node: quoteattr(node) for node in graph}
    keys = _keys("graph", [graph.graph]) + _keys("node", graph.nodes.values())
    keys += _keys("edge", (data for *_, data in graph.edges(data=True)))
    with path.open("w", encoding="utf-8", newline="\n") as out:
        out.writelines([HEADER, *reversed(keys), '  <graph edgedefault="undirected">\n'])
        for node, data in graph.nodes.items():
            out.write(f"    <node id={ids[node]}>\n{_data(data, 6)}    </node>\n")
        for a, b, data in graph.edges(data=True):
            out.write(f"    <edge source={ids[a]} target={ids[b]}>\n{_data(data, 6)}    </edge>\n")
        out.write(f"{_data(graph.graph, 4)}  </graph>\n</graphml>\n")


def _keys(scope: str, items: Iterable[Mapping[str, Any]]) -> list[str]:
    examples: dict[str, Any] = {}
    for attributes in items:
        examples.update(attributes)
    return [
        f'  <key id="{name}" for="{scope}" attr.name="{name}" attr.type="{TYPES[type(it)]}" />\n'
        for name, it in examples.items()
    ]


def _data(attributes: Mapping[str, Any], indent: int) -> str:
    margin = " " * indent
    return "".join(
        f'{margin}<data key="{name}">{escape(it) if isinstance(it, str) else it}</data>\n'
        for name, it in attributes.items()
    )

"""Data flows one way between the packages."""

import ast
from pathlib import Path

import networkx as nx

import lmlpipe

ROOT = Path(lmlpipe.__file__).parent


def imported(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_no_packages_import_each_other():
    packages = {init.parent.name for init in ROOT.glob("*/__init__.py")}
    graph = nx.DiGraph()
    for package in packages:
        for file in (ROOT / package).rglob("*.py"):
            others = {name.split(".")[1] for name in imported(file) if name.startswith("lmlpipe.")}
            graph.add_edges_from((package, it) for it in others & packages - {package})
    assert graph.has_edge("association", "qc")
    assert sorted(nx.simple_cycles(graph), key=len)[:5] == []

"""Marginal against direct association, for the variables of the panel."""

from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.report.page import Block, Heading, Paragraph, Picture, Section, Table
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.wording import listed

ANALYSES = {
    "bayesnet": ("Bayesian network", "network.svg", "The best-scoring network."),
    "loglinear": ("Log-linear models", "graph.svg", "Each edge's posterior probability."),
}
LEFT_OUT = "not analysed"


def direct_section(results: Results) -> Section:
    panel = results.summary("panel")
    variables = [panel["phenotype"], *panel["covariates"], *panel["snps"]]
    blocks: list[Block] = [
        Paragraph(
            f"The panel holds {listed(variables, 12)}. An LML edge is marginal: it may run through "
            "any other variable. An arc or a log-linear edge is direct: it remains given the rest "
            "of the panel, though it may run through a variable outside the panel. Neither is a "
            "causal claim."
        ),
        *(Paragraph(note) for note in panel["notes"]),
    ]
    if len(variables) > 1:
        blocks.append(_comparison(results))
    for name, (title, figure, caption) in ANALYSES.items():
        blocks.append(Heading(title))
        if (analysis := results.analysis(name)) is None:
            blocks.append(Paragraph(f"Turned off by {name}.enabled."))
            continue
        if analysis["status"] != "ok":
            blocks.append(Paragraph(analysis["status"], warning=True))
        else:
            used = f"{analysis['n']:,.0f} samples have a value for every variable"
            dropped = f"{analysis['dropped']:,} without were dropped"
            blocks.append(
                Picture(results.files[name].with_name(figure), f"{caption} {used}; {dropped}.")
            )
        blocks += [Paragraph(note) for note in analysis["notes"] if note not in panel["notes"]]
        blocks.append(Paragraph("In full:", link=f"{name}/report.html"))
    return Section("Marginal against direct", blocks)


def _comparison(results: Results) -> Table:
    pairs = results.table("panel_pairs")
    ends = list(zip(pairs["a"], pairs["b"], strict=True))
    frame = pd.DataFrame(
        {
            "first": pairs["a"],
            "second": pairs["b"],
            "marginal -log10 p": pairs["neg_log10_p"],
            "LML model": pairs["model"],
        }
    )
    if (network := results.analysis("bayesnet")) and network["status"] == "ok":
        arcs = {frozenset((arc["from"], arc["to"])): arc for arc in network["arcs"]}
        inside = [set(pair) <= set(network["variables"]) for pair in ends]
        found = [arcs.get(frozenset(pair)) for pair in ends]
        frame["network arc"] = np.where(inside, list(map(_arc_text, found)), LEFT_OUT)
        if network["bootstrap_replicates"]:
            shares = [arc["bootstrap"] if arc else 0.0 for arc in found]
            frame["arc in bootstraps"] = np.where(inside, shares, np.nan)
    if (models := results.analysis("loglinear")) and models["status"] == "ok":
        edges = {frozenset((edge["a"], edge["b"])): edge["probability"] for edge in models["edges"]}
        frame["log-linear edge probability"] = [edges.get(frozenset(pair), np.nan) for pair in ends]
    return Table(
        frame,
        "Each pair of the panel, neighbours or not. A cell is empty where that analysis left a "
        "variable out. An arc has a direction only if every equivalent network agrees on it, "
        "or your constraints set it.",
        link="panel_pairs.tsv",
    )


def _arc_text(arc: dict[str, Any] | None) -> str:
    if arc is None:
        return "none"
    return f"{arc['from']} → {arc['to']}" if arc["directed"] or arc["imposed"] else "joined"

"""Marginal against direct association, for the variables of the panel."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.report import adjusted_ties
from lmlpipe.report.adjusted_ties import AdjustedTies
from lmlpipe.report.cells import p_cells
from lmlpipe.report.page import Block, Heading, Paragraph, Picture, Section, Table
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.wording import counted, listed, quoted
from lmlpipe.signals.ties import Tie

ANALYSES = {
    "bayesnet": ("Bayesian network", "network.svg", "The best-scoring network, not adjusted."),
    "loglinear": (
        "Log-linear models",
        "graph.svg",
        "Each edge's posterior probability, not adjusted.",
    ),
}
LEFT_OUT = "not analysed"


def direct_findings(results: Results) -> list[str]:
    """Only what the regression confirms is called direct."""
    ties, panel = results.table("direct_ties"), results.summary("panel")
    if ties.empty:
        return []
    ties = ties.sort_values("neg_log10_p", ascending=False, kind="stable")
    direct, shared = (ties[ties["verdict"] == verdict] for verdict in (Tie.DIRECT, Tie.SHARED))
    given = "the panel's other variables"
    if outside := [name for name in panel["confounders"] if name not in panel["covariates"]]:
        given = listed([given, *outside], 4)
    trait, joined, said = quoted(results.phenotype), _joined(results, panel["phenotype"]), []
    if len(direct):
        names = [
            f"{name} (or its copies)" if copies else name
            for name, copies in zip(direct["variable"], direct["copies"], strict=True)
        ]
        said.append(
            f"In the panel, {trait} is tied directly to {listed(names, 10)}, by a regression that "
            f"adjusts for {given}."
        )
    elif shared.empty:
        said.append(
            f"No variable of the panel is shown to be associated with {trait}, given {given}."
        )
    if len(shared):
        said.append(
            f"The association of {trait} with {listed(shared['variable'].tolist(), 10)} cannot be "
            "told from that of the panel's other SNPs."
        )
    confirmed = {*direct["variable"], *shared["variable"]}
    if rest := [name for name in ties["variable"] if name in joined - confirmed]:
        said.append(
            f"The panel's graphs also join {trait} to {listed(rest)}, which the regression does "
            "not confirm."
        )
    return said


def _finished(results: Results, name: str) -> dict[str, Any] | None:
    analysis = results.analysis(name)
    return analysis if analysis and analysis["status"] == "ok" else None


def _joined(results: Results, trait: str) -> set[str]:
    """The trait's neighbours by a stable arc, or by an edge that is more likely than not."""
    pairs = []
    if network := _finished(results, "bayesnet"):
        pairs += [
            {arc["from"], arc["to"]}
            for arc in network["arcs"]
            if arc["ess_share"] == 1 and (arc["bootstrap"] is None or arc["bootstrap"] > 0.5)
        ]
    if models := _finished(results, "loglinear"):
        pairs += [{edge["a"], edge["b"]} for edge in models["edges"] if edge["probability"] > 0.5]
    return {name for pair in pairs if trait in pair for name in pair} - {trait}


def panel_methods(results: Results) -> Iterator[str]:
    if results.count("direct_ties"):
        panel, named = results.summary("panel"), results.config["panel"]["snps"]
        held = ["the trait", *panel["covariates"]]
        if snps := panel["snps"]:
            how = "as named" if named else "by strength of association"
            held.append(f"{counted(len(snps), 'SNP')} chosen {how} ({listed(snps, 30)})")
        yield (
            f"A panel was made of {listed(held, 30)}. Each of its variables was tested in the "
            "scan's model, given the others and the study's confounders, and was called directly "
            "tied to the trait if it passed Bonferroni's correction, which for a SNP counted all "
            "those from which it was chosen."
        )
    if network := _finished(results, "bayesnet"):
        yield (
            f"A Bayesian network on {len(network['variables'])} variables was learned from the "
            f"panel's unadjusted counts by {network['search']} search, under the BDeu score with "
            f"an equivalent sample size of {network['ess']:g} (Stefanini et al. 2009)"
            + f", and {network['bootstrap_replicates']:,} bootstrap replicates gave its arcs' "
            "support" * bool(network["bootstrap_replicates"]) + "."
        )
    if models := _finished(results, "loglinear"):
        how = "sampling, after Papathomas and Richardson 2016"
        yield (
            f"Graphical log-linear models on {len(models['variables'])} variables were compared "
            "on the unadjusted counts, under the unit-information prior at scale "
            f"{models['settings']['prior_scale']:g}, by "
            f"{'enumeration' if models['method'] == 'enumerate' else how}."
        )


def direct_section(results: Results) -> Section:
    panel = results.summary("panel")
    ties = AdjustedTies(panel)
    variables = [panel["phenotype"], *panel["covariates"], *panel["snps"]]
    blocks: list[Block] = [
        Paragraph(
            f"The panel holds {listed(variables, 12)}. An LML edge is marginal: it may run through "
            "any other variable. An arc or a log-linear edge remains given the rest of the panel, "
            "though it may run through kinship or a variable outside the panel. Only what the "
            "adjusted regression confirms is called direct, and none of these is a causal claim."
        ),
        *(Paragraph(note) for note in panel["notes"]),
    ]
    if len(variables) > 1:
        blocks += [ties.table("direct_ties.tsv"), ties.key, _comparison(results, ties)]
    for name, (title, figure, caption) in ANALYSES.items():
        blocks.append(Heading(title))
        if (analysis := results.analysis(name)) is None:
            blocks.append(Paragraph(f"Turned off by {name}.enabled."))
            continue
        if analysis["status"] != "ok":
            blocks.append(Paragraph(analysis["status"], warning=True))
        else:
            used = f"{analysis['n']:,.0f} samples had a value for every variable"
            used += f", and {analysis['dropped']:,} did not" * bool(analysis["dropped"])
            picture = Picture(results.files[name].with_name(figure), f"{caption} {used}.")
            blocks += [Paragraph(ties.caution, aside=True), picture]
        blocks += [Paragraph(note) for note in analysis["notes"] if note not in panel["notes"]]
        blocks.append(Paragraph("In full:", link=f"{name}/report.html"))
    return Section("Marginal against direct", blocks)


def _comparison(results: Results, ties: AdjustedTies) -> Table:
    pairs = results.table("panel_pairs").sort_values("neg_log10_p", ascending=False, kind="stable")
    ends = list(zip(pairs["a"], pairs["b"], strict=True))
    frame = pd.DataFrame(
        {
            "first": pairs["a"],
            "second": pairs["b"],
            "marginal p": p_cells(pairs["neg_log10_p"]),
            "LML model": pairs["model"],
        }
    )
    if network := _finished(results, "bayesnet"):
        arcs = {frozenset((arc["from"], arc["to"])): arc for arc in network["arcs"]}
        inside = [set(pair) <= set(network["variables"]) for pair in ends]
        found = [arcs.get(frozenset(pair)) for pair in ends]
        frame["network arc"] = np.where(inside, list(map(_arc_text, found)), LEFT_OUT)
        if network["bootstrap_replicates"]:
            shares = {frozenset((it["a"], it["b"])): it["bootstrap"] for it in network["joined"]}
            frame["arc in bootstraps"] = [shares.get(frozenset(pair), np.nan) for pair in ends]
    if models := _finished(results, "loglinear"):
        edges = {frozenset((edge["a"], edge["b"])): edge["probability"] for edge in models["edges"]}
        frame["log-linear edge probability"] = [edges.get(frozenset(pair), np.nan) for pair in ends]
    return Table(
        ties.beside(frame, "first", "second"),
        "Each pair of the panel, neighbours or not. A cell is empty where that analysis left a "
        "variable out. An arc has a direction only if every equivalent network agrees on it, "
        "or your constraints set it.",
        link="panel_pairs.tsv",
        about=adjusted_ties.ABOUT
        | {
            "marginal p": "the test of their independence, with nothing adjusted for",
            "LML model": "the edges that their expanded graph lacks, each as the first's level, a "
            "colon and the second's; D and R are a SNP's major and minor homozygotes",
            "network arc": "their arc in the best Bayesian network",
            "arc in bootstraps": "the share of resampled studies whose network joins them",
            "log-linear edge probability": "the posterior probability of an edge between them",
        },
    )


def _arc_text(arc: dict[str, Any] | None) -> str:
    if arc is None:
        return "none"
    return f"{arc['from']} → {arc['to']}" if arc["directed"] or arc["imposed"] else "joined"

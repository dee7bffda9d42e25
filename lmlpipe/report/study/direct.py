"""Marginal against direct association, for the variables of the panel."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.report.cells import p_cells
from lmlpipe.report.page import Block, Heading, Key, Paragraph, Picture, Section, Table
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.wording import counted, listed, quoted
from lmlpipe.signals.ties import Tie

ANALYSES = {
    "bayesnet": ("Bayesian network", "network.svg", "The best-scoring network."),
    "loglinear": ("Log-linear models", "graph.svg", "Each edge's posterior probability."),
}
LEFT_OUT = "not analysed"
TIES = {
    Tie.DIRECT: "associated given the confounders and the panel's other SNPs",
    Tie.SHARED: "associated given the confounders, but not once the other SNPs are given too",
    Tie.NONE: "no association shown, given the confounders",
}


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
    """The methods' sentences on the signals and the panel."""
    if len(results.signals("signals")):
        search = (
            "with one lead each and no conditional test"
            if results.trait_is_ancestry
            else "and each locus was searched for independent signals by stepwise conditional tests"
        )
        yield (
            f"Hits were grouped into loci by distance and LD, {search}. Credible sets rest on "
            "approximate Bayes factors (Wakefield 2009), averaged over modes of inheritance."
        )
    if results.count("direct_ties"):
        panel, named = results.summary("panel"), results.config["panel"]["snps"]
        held = ["the trait", *panel["covariates"]]
        if snps := panel["snps"]:
            how = "as named" if named else "for the strength of their signals"
            held.append(f"{counted(len(snps), 'SNP')} chosen {how} ({listed(snps, 30)})")
        yield (
            f"The panel holds {listed(held, 30)}. Each of its variables was tested by regression "
            "on the others and on the study's confounders, with Bonferroni's correction."
        )
    if network := _finished(results, "bayesnet"):
        yield (
            f"A Bayesian network on {len(network['variables'])} variables was learned by the BDeu "
            f"score with an equivalent sample size of {network['ess']:g} (Stefanini et al. 2009). "
            + network["guarantee"]
        )
    if models := _finished(results, "loglinear"):
        how = "sampling, after Papathomas and Richardson 2016"
        yield (
            f"Graphical log-linear models on {len(models['variables'])} variables were compared "
            f"under the unit-information prior at scale {models['settings']['prior_scale']:g}, by "
            f"{'enumeration' if models['method'] == 'enumerate' else how}."
        )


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
        blocks += [_ties(results), Key({tie.value: text for tie, text in TIES.items()}, "Verdicts")]
        blocks.append(_comparison(results))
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
            blocks.append(Picture(results.files[name].with_name(figure), f"{caption} {used}."))
        blocks += [Paragraph(note) for note in analysis["notes"] if note not in panel["notes"]]
        blocks.append(Paragraph("In full:", link=f"{name}/report.html"))
    return Section("Marginal against direct", blocks)


def _ties(results: Results) -> Table:
    ties = results.table("direct_ties").sort_values("neg_log10_p", ascending=False, kind="stable")
    frame = pd.DataFrame(
        {
            "variable": ties["variable"],
            "copies": ties["copies"].str.replace(",", ", "),
            "n": ties["n"],
            "p given all": p_cells(ties["neg_log10_p"]),
            "p given confounders": p_cells(ties["alone_neg_log10_p"]),
            "verdict": ties["verdict"],
        }
    )
    return Table(
        frame if ties["copies"].any() else frame.drop(columns="copies"),
        f"Regressions of {quoted(results.phenotype)}, uncut and adjusted as in the scan, on each "
        f"variable. A tie needs p at most 0.05 divided by the number of variables, {len(ties)}.",
        link="direct_ties.tsv",
        about={
            "copies": "SNPs with the same genotypes, for which this one stands",
            "p given all": "given the confounders and the panel's other SNPs",
            "p given confounders": "given the covariates, groups and principal components. A "
            "number that the panel cuts adds its levels, so p can differ a little from the scan's",
        },
    )


def _comparison(results: Results) -> Table:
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
        frame,
        "Each pair of the panel, neighbours or not. A cell is empty where that analysis left a "
        "variable out. An arc has a direction only if every equivalent network agrees on it, "
        "or your constraints set it.",
        link="panel_pairs.tsv",
        about={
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

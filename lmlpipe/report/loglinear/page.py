"""The page and the terminal summary of a log-linear analysis, from its result.json."""

from pathlib import Path
from typing import Any

import pandas as pd

from lmlpipe.report import adjusted_ties
from lmlpipe.report.adjusted_ties import AdjustedTies
from lmlpipe.report.loglinear.columns import ABOUT
from lmlpipe.report.page import Block, Bullets, Paragraph, Picture, Section, Table, write_page

PRINTED_MODELS = 5


def summary_lines(result: dict[str, Any]) -> list[str]:
    lines = [_data_sentence(result), _method_sentence(result)]
    if result["models"]:
        lines += ["", "probability  log evidence  model"]
        lines += [
            f"{row['probability']:11.3f}  {row['log_evidence']:12.3f}  {row['model']}"
            for row in result["models"][:PRINTED_MODELS]
        ]
        likely = [edge for edge in result["edges"] if edge["probability"] >= 0.5]
        listed = ", ".join(f"{e['a']}--{e['b']} {e['probability']:.3f}" for e in likely)
        lines += ["", f"Edges with probability 0.5 or more: {listed or 'none'}"]
    if result["groups"]:
        lines.append("Independent groups: " + " | ".join(map(", ".join, result["groups"])))
    return lines + [f"Note: {note}" for note in result["notes"]]


def write_loglinear_page(
    folder: Path,
    result: dict[str, Any],
    tables: dict[str, pd.DataFrame],
    subtitle: str,
    back: str | None,
    ties: AdjustedTies | None,
) -> None:
    def table(name: str, caption: str) -> Table:
        frame = tables[name].dropna(axis=1, how="all")
        if name in ("edges", "terms") and "probability" in frame:
            frame = frame.sort_values("probability", ascending=False, kind="stable")
        if ties and name == "edges":
            frame = ties.beside(frame, "a", "b")
        return Table(frame, caption, f"{name}.tsv", about=adjusted_ties.ABOUT | ABOUT[name])

    def picture(name: str, caption: str) -> Picture:
        return Picture(folder / f"{name}.svg", caption)

    summary: list[Block] = [
        Paragraph(_data_sentence(result)),
        Paragraph(_method_sentence(result), warning=result["converged"] is False),
    ]
    if result["notes"]:
        summary.append(Bullets(result["notes"]))
    sections = [*(ties.sections() if ties else []), Section("Summary", summary)]
    if result["models"]:
        baselines = ", ".join(f"{name} = {levels[0]}" for name, levels in result["levels"].items())
        scale = result["settings"]["prior_scale"]
        graph = [
            picture(
                "graph",
                "In a model, two variables with no edge are independent given all the others. "
                "Edges with a probability under 0.5 are dashed, and those under 0.1 are not drawn.",
            ),
            table("models", "The most probable models. Each term is a clique of the graph."),
            table("edges", "The posterior probability of each edge."),
        ]
        terms = table(
            "terms",
            "A two-way term is a log odds ratio, with any other variable that it interacts with "
            "at its baseline. The estimate and its 95% interval are from the best model; the "
            f"averaged ones are over the models that have the term. Baselines: {baselines}.",
        )
        sensitivity = table(
            "sensitivity",
            f"Probabilities at prior scales {scale / 2:g}, {scale:g} and {scale * 2:g}.",
        )
        sections += [
            Section("Graph", graph),
            Section("Interaction terms", [terms]),
            Section("Sensitivity to the prior", [sensitivity]),
        ]
    if result["clustering"]:
        groups = [f"Group {i}: {', '.join(group)}" for i, group in enumerate(result["groups"], 1)]
        found = Paragraph(
            "No dependence was found between these groups. A weak one can go unseen here and "
            "still show as an edge in the graph."
            if len(groups) > 1
            else "Dependence connects all the variables."
        )
        clustering: list[Block] = [
            *([found, Bullets(groups)] if groups else []),
            picture("t_matrix", "T suggests edges to the search. It is not a probability."),
            table("clustering", "The clustering's summaries for each pair."),
        ]
        chains: list[Block] = [picture("traces", "Chains that mix overlap after warm-up.")]
        if result["chains"]:
            chains.append(table("chains", "What each chain on graphs found alone."))
        sections += [Section("Independent groups", clustering), Section("Chains", chains)]
    write_page(folder / "report.html", "Graphical log-linear models", sections, subtitle, back)


def _data_sentence(result: dict[str, Any]) -> str:
    dropped = f" ({result['dropped']:,} more left out for a missing value)" * bool(
        result["dropped"]
    )
    count = len(result["variables"])
    return f"{count} variable{'s' * (count != 1)}, {result['n']:,} subjects{dropped}."


def _method_sentence(result: dict[str, Any]) -> str:
    if result["status"] != "ok":
        return str(result["status"])
    settings, edges = result["settings"], result["edges"]
    if result["method"] == "enumerate":
        search = f"All {2 ** len(edges):,} graphs were enumerated"
    else:
        search = (
            f"{settings['chains']} {result['method']} chains of {settings['iterations']:,} "
            f"iterations with the {settings['strategy']} strategy converged (R-hat at most "
            f"{max(edge['r_hat'] for edge in edges):.3f}, Monte Carlo error of an edge at most "
            f"{max(edge['mc_error'] for edge in edges):.3f})"
        )
    return f"{search}; the prior scale is {settings['prior_scale']:g}."

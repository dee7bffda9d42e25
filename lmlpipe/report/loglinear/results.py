"""Write the folder of a log-linear analysis: result.json, tables, figures and the page."""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.errors import examples
from lmlpipe.io.exports import write_json, write_tsv
from lmlpipe.loglinear import summaries
from lmlpipe.loglinear.analysis import Analysis
from lmlpipe.loglinear.clustering import Clustering
from lmlpipe.report.loglinear import figures
from lmlpipe.report.loglinear.page import write_loglinear_page
from lmlpipe.report.style import save_figure
from lmlpipe.tables import CountTable

Tables = dict[str, pd.DataFrame]

NOTABLE_LAPLACE_SPREAD = 0.5
NOTABLE_EDGE_SHIFT = 0.3
EDGE_THAT_JOINS_GROUPS = 0.95


def write_results(
    folder: Path,
    table: CountTable,
    outcome: Analysis | str,
    clusterings: Sequence[Clustering],
    notes: Sequence[str] = (),
    highlight: Collection[str] = (),
    subtitle: str = "",
    back: str | None = None,
) -> dict[str, Any]:
    """Write every file, with or without an answer, and return the content of result.json.

    Args:
        outcome: the analysis, or a sentence on why there is none.
        clusterings: the multi-view one and the single-view one, or neither.
        subtitle, back: what the page says its data are, and the report that it links back to.
    """
    analysis = None if isinstance(outcome, str) else outcome
    if analysis and analysis.converged and clusterings:
        edges = analysis.edges()
        certain = edges.loc[edges["probability"] >= EDGE_THAT_JOINS_GROUPS, ["a", "b"]]
        clusterings = [clusterings[0].joined_by(certain.to_numpy().tolist()), clusterings[1]]
    tables = _tables(analysis, clusterings)
    result: dict[str, Any] = {
        "status": outcome if isinstance(outcome, str) else outcome.status,
        "variables": table.variables,
        "levels": dict(zip(table.variables, table.levels, strict=True)),
        "n": round(table.n),
        "dropped": table.dropped,
        "notes": [*notes, *_model_notes(analysis, tables), *_clustering_notes(clusterings)],
        "method": analysis and analysis.method,
        "settings": analysis and asdict(analysis.settings),
        "converged": analysis and analysis.converged,
        **{name: tables[name].to_dict("records") for name in summaries.COLUMNS},
        "groups": clusterings[0].groups if clusterings and clusterings[0].agreed else [],
    }
    write_json(result, folder / "result.json")
    for name, frame in tables.items():
        write_tsv(frame, folder / f"{name}.tsv")

    if analysis and analysis.converged:
        graph = figures.graph_figure(table.variables, tables["edges"], highlight)
    else:
        graph = figures.message_figure(
            "No graph: " + ("not converged" if analysis else "no models")
        )
    save_figure(graph, folder / "graph")
    if clusterings:
        matrices = figures.t_figure(*clusterings)
        traces = figures.trace_figure(analysis.chains if analysis else (), clusterings[0])
    else:
        matrices = traces = figures.message_figure("No clustering: too few variables")
    save_figure(matrices, folder / "t_matrix")
    save_figure(traces, folder / "traces")
    write_loglinear_page(folder, result, tables, subtitle, back)
    return result


def _tables(analysis: Analysis | None, clusterings: Sequence[Clustering]) -> Tables:
    tables = {name: summaries.frame(name) for name in summaries.COLUMNS}
    if analysis:
        tables["chains"] = summaries.chains(analysis.chains, analysis.table.variables)
    if analysis and analysis.converged:
        tables["models"], tables["edges"] = analysis.models(), analysis.edges()
        tables["terms"], tables["sensitivity"] = analysis.terms(), analysis.sensitivity()
    if clusterings:
        tables["groups"] = summaries.groups(clusterings[0])
        tables["clustering"] = summaries.clustered_pairs(*clusterings)
    return tables


def _model_notes(analysis: Analysis | None, tables: Tables) -> list[str]:
    if not (analysis and analysis.converged):
        return []
    table, notes = analysis.table, []
    copied = [pair for group in table.copies() for pair in combinations(group, 2)]
    if copied := sorted(copied, key=lambda pair: table.axis(pair[0])):
        notes.append(
            "Variables that determine one another share their edges with the others, so each such "
            f"edge can be unlikely though one is needed: {examples(map(' with '.join, copied))}."
        )
    empty = table.cells - len(table.counts)
    if empty and analysis.settings.zero_fill:
        notes.append(f"The {empty:,} empty cells were set to {analysis.settings.zero_fill:g}.")
    elif 2 * empty >= table.cells:
        notes.append(
            f"{empty:,} of the {table.cells:,} cells are empty, so the prior has much weight."
        )
    models = tables["models"]
    leading = models["probability"] >= models["probability"].max() / 10
    spread = np.ptp(models.loc[leading, "laplace_error"].to_numpy())
    if spread > NOTABLE_LAPLACE_SPREAD and analysis.method != "reversible-jump":
        notes.append(
            f"The Laplace approximation moves the odds between leading models by a factor of up "
            f"to {np.exp(spread):.1f}. The method reversible-jump does not use it."
        )
    edges = tables["sensitivity"].query("kind == 'edge'")
    shifted = edges.loc[(edges["half_scale"] - edges["double_scale"]).abs() > NOTABLE_EDGE_SHIFT]
    if len(shifted):
        notes.append(
            f"From half the prior scale to twice it, these edges' probabilities move by more than "
            f"{NOTABLE_EDGE_SHIFT}: {examples(shifted['name'])}."
        )
    notes += [
        f"The chains at prior scale {scale:g} have not converged, so its sensitivity is left empty."
        for scale, posterior in zip(analysis.settings.scales, analysis.posteriors, strict=True)
        if posterior is None
    ]
    return notes


def _clustering_notes(clusterings: Sequence[Clustering]) -> list[str]:
    if clusterings and not clusterings[0].agreed:
        return ["The clustering's chains disagree, so no groups are given. Use more sweeps."]
    if clusterings and clusterings[0].rejoined:
        links = examples((" with ".join(link) for link in clusterings[0].rejoined), 3)
        return [
            "Some groups were joined by a direct test or a near-certain edge, not by the "
            f"clustering: {links}."
        ]
    return []

"""Write the folder of a log-linear analysis: result.json, tables, figures and the page."""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from lmlpipe.io.exports import write_json, write_tsv
from lmlpipe.loglinear import summaries
from lmlpipe.loglinear.analysis import Analysis
from lmlpipe.loglinear.clustering import Clustering
from lmlpipe.loglinear.findings import findings
from lmlpipe.report.adjusted_ties import AdjustedTies
from lmlpipe.report.loglinear import figures
from lmlpipe.report.loglinear.page import write_loglinear_page
from lmlpipe.report.style import save_figure
from lmlpipe.tables import CountTable


def write_results(
    folder: Path,
    table: CountTable,
    outcome: Analysis | str,
    clusterings: Sequence[Clustering],
    notes: Sequence[str] = (),
    highlight: Collection[str] = (),
    subtitle: str = "",
    back: str | None = None,
    ties: AdjustedTies | None = None,
) -> dict[str, Any]:
    """Write every file, with or without an answer, and return the content of result.json.

    Args:
        outcome: the analysis, or a sentence on why there is none.
        clusterings: the multi-view one and the single-view one, or neither.
        subtitle, back: what the page says its data are, and the report that it links back to.
        ties: those of a study's panel.
    """
    analysis = None if isinstance(outcome, str) else outcome
    found = findings(analysis, clusterings)
    tables, clusterings = found.tables, found.clusterings
    result: dict[str, Any] = {
        "status": outcome if isinstance(outcome, str) else outcome.status,
        "variables": table.variables,
        "levels": dict(zip(table.variables, table.levels, strict=True)),
        "n": round(table.n),
        "dropped": table.dropped,
        "notes": [*notes, *found.notes],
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
    write_loglinear_page(folder, result, tables, subtitle, back, ties)
    return result

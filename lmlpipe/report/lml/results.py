"""Write a log-mean linear fit as result.json, tables, a figure and a page."""

from pathlib import Path
from typing import Any

import pandas as pd

from lmlpipe.io.exports import write_json, write_tsv
from lmlpipe.lml.adjusted.model import AdjustedFit
from lmlpipe.lml.checks import Checks
from lmlpipe.lml.model import Fit, GraphModel
from lmlpipe.lml.searches.search import SEARCHES, Search
from lmlpipe.report.lml.columns import ABOUT
from lmlpipe.report.lml.figure import graph_figure
from lmlpipe.report.page import Block, Bullets, Paragraph, Picture, Section, Table, write_page
from lmlpipe.report.style import save_figure

STATISTICS = ("deviance", "df", "p_value", "bic")
NOT_PROOF = "A missing edge says that no association was detected, not that there is none."
CAPTIONS = {
    "edges": "Each edge on its own, given any covariates: its saturated gamma, which is the log of "
    "observed over expected under independence, the 95% interval, and the test that it is 0.",
    "parameters": "gamma under the model, with 95% Wald intervals. They take the model as given.",
    "cells": "Observed and fitted counts. Adjusted residuals are standard normal in large samples.",
    "baselines": "The best model under each set of baselines.",
}


def write_results(
    folder: Path,
    fit: GraphModel,
    search: Search[GraphModel] | None,
    checks: Checks,
    subtitle: str = "",
) -> dict[str, Any]:
    """Write all files into `folder`, and return the content of result.json."""
    result = _result(fit, search, checks)
    tables = {"edges": fit.edges()}
    if isinstance(fit, Fit):
        cells = fit.cells()
        # A variable may have the name of one of our columns.
        names = [f"{name} (level)" if name in cells else name for name in fit.table.variables]
        tables |= {"parameters": fit.parameters(), "cells": cells.rename_axis(names).reset_index()}
    if search and search.baselines_tried:
        rows = [
            {"baselines": _baselines(tried.baselines)} | _statistics(tried)
            for tried in search.baselines_tried
        ]
        tables["baselines"] = pd.DataFrame(rows).sort_values("bic", kind="stable")
    for name, table in tables.items():
        write_tsv(table, folder / f"{name}.tsv")
    write_json(result, folder / "result.json")
    save_figure(graph_figure(fit), folder / "graph")
    _write_page(folder, result, tables, subtitle)
    return result


def summary_lines(result: dict[str, Any]) -> list[str]:
    lines = _sentences(result)
    if result["independences"]:
        lines += ["", "The graph states that:", *(f"  {line}" for line in result["independences"])]
        lines += [NOT_PROOF, ""]
    return lines + [f"Note: {note}" for note in result["notes"]]


def _result(fit: GraphModel, search: Search[GraphModel] | None, checks: Checks) -> dict[str, Any]:
    table = fit.table
    pooled = fit if isinstance(fit, Fit) else None
    adjusted = fit if isinstance(fit, AdjustedFit) else None
    return _statistics(fit) | {
        "missing_edges": fit.missing_edges,
        "independences": fit.independences,
        "expanded": fit.expanded,
        "zeros": [pooled.term(cell) for cell in pooled.zeros] if pooled else [],
        "given": adjusted.given if adjusted else [],
        "adjustment": adjusted.adjustment if adjusted else None,
        "not_estimable": fit.not_estimable,
        "verdict": checks.verdict,
        "constraint_p": fit.constraint_p,
        "failing_constraints": fit.failing_constraints,
        "min_expected": fit.min_expected,
        "bootstrap_p": checks.bootstrap_p,
        "resamples": checks.resamples,
        "variables": table.variables,
        "levels": dict(zip(table.variables, table.levels, strict=True)),
        "baselines": fit.baselines,
        "n": int(table.n) if table.n.is_integer() else table.n,
        "dropped": table.dropped,
        "search": search.method if search else None,
        "fits": search.fits if search else 1,
        "orderings": search.orderings if search else None,
        "notes": [
            *(search or fit).notes,
            *checks.notes,
            *(pooled.boundary_notes if pooled else []),
        ],
    }


def _statistics(fit: GraphModel) -> dict[str, Any]:
    return {name: getattr(fit, name) for name in STATISTICS}


def _baselines(baselines: dict[str, str]) -> str:
    return ", ".join(f"{name}={level}" for name, level in baselines.items())


def _sentences(result: dict[str, Any]) -> list[str]:
    dropped = f" ({result['dropped']:,} more left out for a missing value)"
    source = f"Selected by {SEARCHES[result['search']]}" if result["search"] else "Your model"
    edges, zeros = len(result["missing_edges"]), len(result["zeros"])
    further = f" and {zeros} further zero{'s' * (zeros != 1)}" if zeros else ""
    statistic = "Score statistic" if result["given"] else "Deviance"
    sentences = [
        f"{len(result['variables'])} variables, {result['n']:,} subjects"
        f"{dropped if result['dropped'] else ''}. Baselines: {_baselines(result['baselines'])}.",
        f"{source}: {edges} missing edge{'s' * (edges != 1)}{further}.",
        f"{statistic} {result['deviance']:.4f} on {result['df']} df, p = {result['p_value']:.3g}, "
        f"BIC {result['bic']:.2f}: {result['verdict']}.",
    ]
    if result["given"]:
        sentences.insert(1, f"Adjusted {result['adjustment']}.")
    if edges:
        sentences.append(
            f"The joint test of its constraints gives p = {result['constraint_p']:.3g}."
        )
    if result["resamples"]:
        sentences.append(
            f"The smallest expected count is {result['min_expected']:.2g}; the parametric "
            f"bootstrap gives p = {result['bootstrap_p']:.3g} ({result['resamples']:,} resamples)."
        )
    if result["not_estimable"]:
        named = ", ".join(map(":".join, result["not_estimable"]))
        sentences.append(f"Not estimable: {named}.")
    return sentences


def _write_page(
    folder: Path, result: dict[str, Any], tables: dict[str, pd.DataFrame], subtitle: str
) -> None:
    summary: list[Block] = [Paragraph(sentence) for sentence in _sentences(result)]
    summary += [Paragraph(note, warning=True) for note in result["notes"]]
    caption = "The graph, and its edges as a matrix. Only variables that must be are expanded."
    graph: list[Block] = [Picture(folder / "graph.svg", caption)]
    if result["independences"]:
        graph += [Paragraph("The graph states that:"), Bullets(result["independences"])]
        graph.append(Paragraph(NOT_PROOF))
    sections = [Section("Summary", summary), Section("Graph", graph)]
    for name, table in tables.items():
        rows = table.sort_values("p_value", kind="stable") if name == "edges" else table
        shown = Table(rows, CAPTIONS[name], f"{name}.tsv", about=ABOUT[name])
        sections.append(Section(name.capitalize(), [shown]))
    write_page(folder / "report.html", "Log-mean linear model", sections, subtitle)

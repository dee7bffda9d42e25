"""All the tables of an analysis and its clustering, and the cautions that go with them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from lmlpipe.errors import examples
from lmlpipe.loglinear import summaries
from lmlpipe.loglinear.analysis import Analysis
from lmlpipe.loglinear.clustering import Clustering

Tables = dict[str, pd.DataFrame]

NOTABLE_LAPLACE_SPREAD = 0.5
NOTABLE_EDGE_SHIFT = 0.3
EDGE_THAT_JOINS_GROUPS = 0.95


@dataclass(frozen=True)
class Findings:
    """`clusterings` are those given, with their groups joined across near-certain edges."""

    tables: Tables
    notes: list[str]
    clusterings: Sequence[Clustering]


def findings(analysis: Analysis | None, clusterings: Sequence[Clustering]) -> Findings:
    """From the multi-view clustering and the single-view one, or neither."""
    if analysis and analysis.converged and clusterings:
        edges = analysis.edges()
        certain = edges.loc[edges["probability"] >= EDGE_THAT_JOINS_GROUPS, ["a", "b"]]
        clusterings = [clusterings[0].joined_by(certain.to_numpy().tolist()), clusterings[1]]
    tables = _tables(analysis, clusterings)
    notes = [*_model_notes(analysis, tables), *_clustering_notes(clusterings)]
    return Findings(tables, notes, clusterings)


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

"""Cluster a whole panel, cut it for the log-linear models, and choose how to search."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
from numpy.typing import ArrayLike

from lmlpipe.errors import examples
from lmlpipe.loglinear import analysis, panel
from lmlpipe.loglinear.clustering import Clustering
from lmlpipe.loglinear.settings import Settings
from lmlpipe.tables import CountTable


@dataclass
class Plan:
    """The variables of the graphs, and the method; with none, `status` says why."""

    variables: list[str]
    notes: list[str]
    method: str | None = None
    guide: ArrayLike | None = None
    status: str = "ok"


def make_plan(
    frame: pd.DataFrame, settings: Settings, max_cells: int | None
) -> tuple[Plan, Sequence[Clustering]]:
    """For categorical columns, most important first."""
    constant = [name for name in frame.columns if frame[name].nunique() < 2]
    frame = frame.drop(columns=constant)
    kept = panel.leading_variables(frame, max_cells)
    notes = [f"Left out, as they do not vary: {examples(constant)}."] if constant else []
    plan = Plan(kept, notes)

    clusterings = None
    if len(frame.columns) > 1:
        clusterings = analysis.cluster_both_ways(panel.filled_table(frame, settings.seed), settings)
        if missing := int(frame.isna().to_numpy().sum()):
            notes.append(
                f"For the clustering alone, missing values ({missing:,} of {frame.size:,}) were "
                "drawn at random from their own variables."
            )
    if len(kept) > 1:
        table = CountTable.from_frame(frame[kept])
        plan.method = analysis.choose_method(table, settings)
        if plan.method != "enumerate":
            plan.guide = analysis.find_guide(table, settings, clusterings)
        twins = {name: panel.original(frame, kept, name) for name in frame.columns.drop(kept)}
        if copied := [f"{name} (as {twin})" for name, twin in twins.items() if twin]:
            notes.append(
                f"The graphs leave out copies of other variables: {examples(copied, 12)}. The "
                "edges of the one that was kept hold equally for its copies."
            )
        if left_out := [name for name, twin in twins.items() if not twin]:
            notes.append(
                f"The panel was cut from {len(frame.columns)} variables to {len(kept)}, which make "
                f"{table.cells:,} cells for {table.n:,.0f} samples. The graphs leave out "
                f"{examples(left_out)}; the clustering has them all. Raise loglinear.max_cells "
                "to keep more."
            )
    elif clusterings:
        plan.status = "No two variables of the panel fit into a table. See loglinear.max_cells."
    else:
        plan.status = "The panel has fewer than two variables that vary, so there is no graph."
    return plan, clusterings or ()

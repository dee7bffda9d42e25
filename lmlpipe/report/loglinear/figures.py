"""Figures of the posterior graph, the matrices T and the chains."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lmlpipe.loglinear.chains import Chain
from lmlpipe.loglinear.clustering import Clustering
from lmlpipe.report.network_drawing import Edge, network_figure, shortened
from lmlpipe.report.style import GREY, INK, PALE, new_figure, styled

FAINTEST_EDGE = 0.1
MOST_NUMBERED, MOST_LABELLED = 12, 80
MOST_IN_LEGEND = 8


@styled
def message_figure(text: str) -> Figure:
    """Stands in for a figure that there is nothing to draw in."""
    figure = new_figure(4.5, 0.8, layout=None)
    figure.text(0.5, 0.5, text, ha="center", va="center")
    return figure


def graph_figure(
    variables: Sequence[str], edges: pd.DataFrame, highlight: Collection[str]
) -> Figure:
    def line(a: str, b: str, probability: float) -> Edge:
        if probability >= 0.5:
            return Edge(a, b, strength=probability)
        return Edge(a, b, strength=probability, dashed=True, colour=GREY)

    shown = edges.loc[edges["probability"] >= FAINTEST_EDGE, ["a", "b", "probability"]]
    legend = [line(f"Edge probability {value:g}", "", value) for value in (1, 0.5, FAINTEST_EDGE)]
    lines = [line(*row) for row in shown.itertuples(index=False)]
    return network_figure(variables, lines, highlight, legend)


@styled
def t_figure(multi: Clustering, single: Clustering) -> Figure:
    """Both matrices, with the variables in the order of their groups."""
    names = [name for group in multi.groups for name in group]
    order = [multi.variables.index(name) for name in names]
    size = len(names)
    labels = [shortened(name, 20) for name in names] if size <= MOST_LABELLED else []
    longest = max(map(len, labels), default=0)
    side = max(2.0, 0.36 * size) if size <= MOST_NUMBERED else np.clip(0.11 * size, 4, 9)
    figure = new_figure(2 * side + 0.075 * longest + 1.4, side + 0.075 * longest + 0.6)
    panels = figure.subplots(1, 2, sharey=True)
    for axes, title, clustering in zip(
        panels, ("Multi-view T", "Single-view T"), (multi, single), strict=True
    ):
        matrix = clustering.t[np.ix_(order, order)]
        np.fill_diagonal(matrix, np.nan)
        axes.set(title=title, facecolor=PALE)
        image = axes.imshow(matrix, cmap="Blues", vmin=0, vmax=1, interpolation="none")
        font = 8 if size <= 2 * MOST_NUMBERED else 6
        axes.set_xticks(range(len(labels)), labels, rotation=90 * (longest > 2), size=font)
        axes.set_yticks(range(len(labels)), labels, size=font)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(True)
        if size <= MOST_NUMBERED:
            for (row, column), value in np.ndenumerate(matrix):
                if row != column:
                    ink = "white" if value > 0.6 else INK
                    axes.text(column, row, f"{value:.2f}", ha="center", va="center", size=7, c=ink)
    figure.colorbar(image, ax=panels, shrink=0.7, label="t")
    return figure


@styled
def trace_figure(chains: Sequence[Chain], clustering: Clustering) -> Figure:
    """The chains on graphs, if there are any, above those of the clustering."""
    figure = new_figure(8, 5.2 if chains else 2.6)
    rows = figure.subplots(1 + bool(chains), 2, squeeze=False)
    if chains:
        traces = np.array([chain.trace for chain in chains])
        _draw_traces(rows[0], traces, "Iteration", ("Log evidence", "Edges"), chains[0].warm_up)
        # The climb from the start would flatten the rest.
        kept = traces[:, traces[0, :, 0] > chains[0].warm_up, 1]
        margin = 0.1 * np.ptp(kept) + 1
        rows[0, 0].set_ylim(kept.min() - margin, kept.max() + margin)
    warm_up = clustering.traces[0, -1, 0] / 3
    _draw_traces(
        rows[-1], clustering.traces, "Sweep of the clustering", ("Views", "Groups"), warm_up
    )
    return figure


def _draw_traces(
    row: Sequence[Axes], traces: np.ndarray, x_label: str, y_labels: Sequence[str], warm_up: float
) -> None:
    for column, (axes, y_label) in enumerate(zip(row, y_labels, strict=True), start=1):
        axes.axvspan(0, warm_up, color=PALE, linewidth=0, label="warm-up")
        for number, trace in enumerate(traces, start=1):
            label = f"chain {number}" if len(traces) <= MOST_IN_LEGEND else None
            axes.plot(trace[:, 0], trace[:, column], linewidth=0.7, alpha=0.8, label=label)
        axes.set(xlabel=x_label, ylabel=y_label, xlim=(0, traces[0, -1, 0]))
        axes.ticklabel_format(useOffset=False, style="plain")
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    row[-1].legend(loc="upper left", bbox_to_anchor=(1, 1))

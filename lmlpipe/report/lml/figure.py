"""Draw an expanded graph, and beside it the same edges as a matrix, which stays readable."""

from itertools import combinations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from lmlpipe.lml.graphs import Vertex
from lmlpipe.lml.model import GraphModel
from lmlpipe.report.network_drawing import (
    INCHES_A_LETTER,
    LONGEST_LABEL,
    Edge,
    draw_network,
    network_size,
    shortened,
)
from lmlpipe.report.style import BLUE, GREY, PALE, new_figure, styled
from lmlpipe.tables import CountTable

MOST_DRAWN = 24  # with more vertices the drawing is a tangle, and only the matrix is shown
INCHES_A_CELL = 0.2
MOST_MATRIX_INCHES = 16
SAME_VARIABLE, PRESENT, MISSING = range(3)


@styled
def graph_figure(fit: GraphModel) -> Figure:
    """The graph, with only the variables expanded that must be."""
    table, expanded = fit.table, fit.graph.expanded_axes()
    nodes = [
        (axis, level)
        for axis, size in enumerate(table.shape)
        for level in range(1, size if axis in expanded else 2)
    ]
    names = _labels(table, nodes, expanded)
    states = np.full((len(nodes),) * 2, SAME_VARIABLE)
    edges = []
    for (i, a), (j, b) in combinations(enumerate(nodes), 2):
        if a[0] == b[0]:
            edges.append(Edge(names[i], names[j], "-", 0.0, dashed=True, colour=GREY))
        elif (a, b) in fit.graph.missing:
            states[i, j] = states[j, i] = MISSING
        else:
            states[i, j] = states[j, i] = PRESENT
            edges.append(Edge(names[i], names[j], "<|-|>", 0.2))

    cell = min(max(INCHES_A_CELL, 1.5 / len(nodes)), MOST_MATRIX_INCHES / len(nodes))
    side = cell * len(nodes) + INCHES_A_LETTER * max(map(len, names)) + 0.3
    width, height = network_size(names) if len(nodes) <= MOST_DRAWN else (0, 0)
    figure = new_figure(max(width + side + 0.3, 6), max(height, side) + 0.6)
    if width:
        drawing, matrix = figure.subplots(1, 2, width_ratios=(width, side))
        draw_network(drawing, names, edges)
    else:
        matrix = figure.add_subplot()
    _draw_matrix(matrix, names, states, points=min(9, 60 * cell))
    keys = {"edge": BLUE, "no edge": "white"} | (
        {"levels of one variable": PALE} if expanded else {}
    )
    patches = [Patch(facecolor=colour, edgecolor=GREY, label=key) for key, colour in keys.items()]
    figure.legend(handles=patches, loc="outside lower center", ncols=3)
    return figure


def _labels(table: CountTable, nodes: list[Vertex], expanded: list[int]) -> list[str]:
    """Short labels that keep their level, and are numbered if that leaves two alike."""
    labels = []
    for axis, level in nodes:
        ending = "=" + shortened(table.levels[axis][level], 14) if axis in expanded else ""
        labels.append(shortened(table.variables[axis], LONGEST_LABEL - len(ending)) + ending)
    if len(set(labels)) == len(labels):
        return labels
    return [shortened(f"{number}. {label}") for number, label in enumerate(labels, start=1)]


def _draw_matrix(axes: Axes, labels: list[str], states: np.ndarray, points: float) -> None:
    colours = ListedColormap([PALE, BLUE, "white"])
    axes.pcolormesh(states, cmap=colours, vmin=0, vmax=2, edgecolors=GREY, linewidth=0.4)
    middles = np.arange(len(labels)) + 0.5
    axes.set_xticks(middles, labels, rotation=90, fontsize=points)
    axes.set_yticks(middles, labels, fontsize=points)
    axes.tick_params(length=0)
    axes.set(aspect="equal", ylim=(len(labels), 0))
    axes.spines[:].set_visible(True)

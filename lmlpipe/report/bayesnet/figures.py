"""The learned graph, a multiDAG's contexts side by side, and the densities of one probability."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from lmlpipe.bayesnet import ArcSupport, Stability
from lmlpipe.bayesnet.analysis import Analysis, Subgroups
from lmlpipe.bayesnet.densities import answer_density, lone_densities
from lmlpipe.bayesnet.summaries import meaning
from lmlpipe.report.bayesnet.results import verdict
from lmlpipe.report.network_drawing import (
    Edge,
    draw_network,
    network_figure,
    network_size,
    shortened,
)
from lmlpipe.report.style import BLUE, GREY, INK, ORANGE, PALETTE, VERMILION, new_figure, styled

MOST_NODES = 100
MOST_CONTEXTS, MOST_CONTEXT_NODES = 12, 40
CONTEXTS_IN_A_ROW = 3
DENSITY_BINS = 2000


def nearest(analysis: Analysis, most: int) -> list[str]:
    """The variables to draw: all, or the closest to those that the user named."""
    dag, plan = analysis.learned.dag, analysis.plan
    named = [plan.target, *analysis.evidence, *(query.variable for query in plan.queries)]
    kept = dict.fromkeys(name for name in named if name is not None)
    for start in (*kept, *dag.variables):
        frontier = [start]
        while frontier and len(kept) < most:
            kept |= dict.fromkeys(frontier)
            blankets = (other for name in frontier for other in dag.markov_blanket(name))
            frontier = [name for name in dict.fromkeys(blankets) if name not in kept]
    chosen = list(kept)[:most]
    return [name for name in dag.variables if name in chosen]


def graph_figure(analysis: Analysis) -> Figure:
    """The CPDAG, with each arc's stability."""
    nodes = nearest(analysis, MOST_NODES)
    legend = [Edge("absent at some equivalent sample size", "", dashed=True)]
    if analysis.stability.replicates:
        legend[:0] = [
            Edge("in every bootstrap replicate", "", strength=1),
            Edge("in a quarter of them", "", strength=0.25),
        ]
    edges = [_edge(arc) for arc in _arcs_among(analysis.stability, nodes)]
    return network_figure(nodes, edges, {analysis.plan.target or ""}, legend)


@styled
def multidag_figure(analysis: Analysis, subgroups: Subgroups) -> Figure:
    """The CPDAG of each context, with the variables in the same places."""
    multidag, stabilities = subgroups.multidag, subgroups.stabilities
    nodes = [name for name in nearest(analysis, MOST_CONTEXT_NODES) if name != multidag.variable]
    contexts = list(zip(multidag.contexts, stabilities, strict=True))[:MOST_CONTEXTS]
    columns = min(len(contexts), CONTEXTS_IN_A_ROW)
    rows = math.ceil(len(contexts) / columns)
    width, height = network_size(nodes)
    figure = new_figure(max(columns * (width + 0.3), 8), rows * (height + 0.4) + 0.8)
    for place, (context, stability) in enumerate(contexts, 1):
        edges = [
            _edge(arc, BLUE if multidag.always_adjacent(arc.parent, arc.child) else VERMILION)
            for arc in _arcs_among(stability, nodes)
        ]
        axes = figure.add_subplot(rows, columns, place)
        draw_network(axes, nodes, edges, {analysis.plan.target or ""})
        axes.add_patch(Rectangle((0, 0), 1, 1, transform=axes.transAxes, fill=False, ec=GREY))
        name = f"{shortened(multidag.variable, 16)} = {shortened(context.level, 16)}"
        axes.set_title(f"{name} (n = {context.network.table.n:,.0f})")
    figure.suptitle(textwrap.fill(verdict(multidag), 120), fontsize=9)
    samples = [
        Line2D([], [], c=BLUE, label="in every context"),
        Line2D([], [], c=VERMILION, label="in some contexts only"),
        Line2D([], [], c=INK, ls="--", label="absent at some equivalent sample size"),
    ]
    figure.legend(handles=samples, loc="outside lower center", ncols=3)
    return figure


@styled
def density_figure(analysis: Analysis) -> Figure:
    """The first query's probability: with no arcs before and after the data, and as learned."""
    query, answers = analysis.answers[0]
    level = answers[0].levels[0] if query.level is None else query.level
    index = answers[0].levels.index(level)
    borders = np.linspace(0, 1, DENSITY_BINS + 1)
    middles = (borders[1:] + borders[:-1]) / 2
    prior, marginal = lone_densities(
        analysis.table, query.variable, analysis.plan.search.ess, index, borders
    )

    figure = new_figure(6.5, 4.2)
    axes = figure.add_subplot()
    alone = f"{shortened(query.variable)} joined to nothing"
    axes.plot(middles, prior, "--", c=GREY, label=f"prior, {alone}")
    axes.plot(middles, marginal, ":", c=INK, label=f"posterior, {alone}")
    models = [
        "the best DAG",
        *(f"the multiDAG for {it.multidag.variable}" for it in analysis.multidags),
    ]
    colours = (BLUE, ORANGE, *PALETTE[2:])
    for model, answer, colour in zip(models, answers, colours, strict=False):
        label = f"posterior in {shortened(model, 45)}"
        # The DAG's curve is wider, so that it shows under a multiDAG's that equals it.
        width = 3.5 if answer is answers[0] and len(answers) > 1 else 1.5
        axes.plot(middles, answer_density(answer, index, borders), c=colour, lw=width, label=label)
    title = textwrap.fill(shortened(str(replace(query, level=level)), 150), 75)
    axes.set_title(f"{title}\n{meaning(analysis, query.variable)}".strip())
    # A density can be infinite at 0 or 1, which must not flatten the other curves.
    peaks = [np.asarray(line.get_ydata())[10:-10].max() for line in axes.lines]
    axes.set(xlabel="probability", ylabel="density", xlim=(0, 1), ylim=(0, 1.08 * max(peaks)))
    figure.legend(loc="outside lower center")
    return figure


def _arcs_among(stability: Stability, nodes: Sequence[str]) -> list[ArcSupport]:
    return [stability.support(a, b) for a, b in stability.dag.arcs if a in nodes and b in nodes]


def _edge(arc: ArcSupport, colour: str = BLUE) -> Edge:
    strength = 0.5 if math.isnan(arc.bootstrap) else arc.bootstrap
    arrow = "-|>" if arc.directed or arc.imposed else "-"
    return Edge(arc.parent, arc.child, arrow, strength, arc.ess_share < 1, colour)

"""The network with a card of belief bars at each node. All lengths are in inches."""

from itertools import combinations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, Patch, Rectangle

from lmlpipe.bayesnet.analysis import Analysis
from lmlpipe.bayesnet.notation import shown
from lmlpipe.bayesnet.summaries import meaning
from lmlpipe.report.bayesnet.figures import nearest
from lmlpipe.report.network_drawing import shortened
from lmlpipe.report.style import BLUE, GREY, INK, ORANGE, PALE, SKY, new_figure, styled
from lmlpipe.stats.arrays import Floats

MOST_CARDS = 20
MOST_LEVELS = 8
LONGEST_NAME, LONGEST_LEVEL = 22, 12
LETTER, HEADER, ROW, BAR, NUMBER, PAD = 0.075, 0.24, 0.19, 0.7, 0.42, 0.06


@styled
def beliefs_figure(analysis: Analysis) -> Figure:
    """Each variable's probabilities in percent, before and, if there is any, after evidence."""
    names = nearest(analysis, MOST_CARDS)
    cards = [_rows(analysis, name) for name in names]
    label = LETTER * max(len(level) for card in cards for level, _ in card) + 2 * PAD
    numbers = NUMBER * (2 if analysis.after else 1)
    title = 0.09 * max(len(shortened(name, LONGEST_NAME)) for name in names) + 2 * PAD
    width = max(label + BAR + numbers + PAD, title)
    sizes = np.array([(width, HEADER + ROW * len(card) + PAD) for card in cards])
    anchors, corners = _layout(sizes)

    low, high = corners.min(axis=0) - 0.15, (corners + sizes).max(axis=0) + 0.15
    spare = max(7 - (high - low)[0], 0) / 2
    low, high = low - np.array([spare, 0.9]), high + np.array([spare, 0])
    figure = new_figure(high[0] - low[0], high[1] - low[1], layout=None)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    axes.set_axis_off()
    place = dict(zip(names, map(tuple, anchors), strict=True))
    dag = analysis.learned.dag
    for a, b in dag.arcs:
        if a in place and b in place:
            style = (
                "-|>" if (a, b) in dag.cpdag.directed or analysis.plan.search.imposes(a, b) else "-"
            )
            axes.add_patch(
                FancyArrowPatch(
                    place[a], place[b], arrowstyle=style, mutation_scale=14, shrinkB=3, color=INK
                )
            )
    for name, card, corner, size in zip(names, cards, corners, sizes, strict=True):
        _draw_card(axes, name, card, corner, size, label, name in analysis.evidence)
    axes.plot(*anchors.T, "o", ms=5, c=INK)

    samples = [Patch(color=SKY, label="% with no evidence")]
    if analysis.after:
        given = shortened(shown(analysis.evidence), 70)
        samples.append(Patch(color=BLUE, label=f"% given {given} (bold)"))
    target = analysis.plan.target
    caution = "" if target is None else f"P({shortened(target, 14)}) is {meaning(analysis, target)}"
    figure.legend(handles=samples, loc="lower center", title=caution)
    return figure


def _rows(analysis: Analysis, name: str) -> list[tuple[str, Floats]]:
    """Each level's label and its probabilities; the levels that do not fit are added up."""
    levels = analysis.table.levels[analysis.table.axis(name)]
    values = np.column_stack([it[name] for it in (analysis.before, analysis.after) if it])
    rows = [(shortened(it, LONGEST_LEVEL), row) for it, row in zip(levels, values, strict=True)]
    if len(rows) > MOST_LEVELS:
        rest = values[MOST_LEVELS - 1 :]
        rows[MOST_LEVELS - 1 :] = [(f"{len(rest)} more", rest.sum(axis=0))]
    return rows


def _layout(sizes: Floats) -> tuple[Floats, Floats]:
    """Points on an ellipse for the arcs to join, and the lower left corner of each one's card.

    The cards lie outside the ellipse, which grows until none touches another.
    """
    angles = np.pi / 2 - 2 * np.pi * np.arange(len(sizes)) / len(sizes)
    outward = np.column_stack([np.cos(angles), np.sin(angles)])
    shifts = np.clip(4 * outward, -1, 1) * (sizes + PAD) / 2
    radii = np.array([1.1, 0.9])
    while True:
        anchors = outward * radii
        centres = anchors + shifts
        if all(
            (abs(centres[i] - centres[j]) > (sizes[i] + sizes[j]) / 2 + PAD).any()
            for i, j in combinations(range(len(sizes)), 2)
        ):
            return anchors, centres - sizes / 2
        radii *= 1.05


def _draw_card(
    axes: Axes,
    name: str,
    rows: list[tuple[str, Floats]],
    corner: Floats,
    size: Floats,
    label_width: float,
    given: bool,
) -> None:
    (left, bottom), (width, height) = corner, size
    top = bottom + height - HEADER
    axes.add_patch(Rectangle((left, top), width, HEADER, fc=ORANGE if given else PALE))
    axes.add_patch(Rectangle((left, bottom), width, height, fill=False, ec=GREY))
    title = shortened(name, LONGEST_NAME)
    axes.text(left + width / 2, top + HEADER / 2, title, ha="center", va="center", weight="bold")
    start = left + label_width
    bars, colours = [], []
    for number, (level, values) in enumerate(rows):
        middle = top - ROW * (number + 0.65)
        axes.text(left + PAD, middle, level, va="center", size=8)
        thickness = 0.75 * ROW / len(values)
        for stage, value in enumerate(values):
            upper = middle + 0.375 * ROW - stage * thickness
            end, lower = start + BAR * value, upper - thickness
            bars.append([(start, lower), (end, lower), (end, upper), (start, upper)])
            colours.append((SKY, BLUE)[stage])
            right = start + BAR + NUMBER * (stage + 1)
            look = {"ha": "right", "va": "center", "size": 8, "weight": ("normal", "bold")[stage]}
            axes.text(right, middle, f"{100 * value:.1f}", look)
    axes.add_collection(PolyCollection(bars, facecolors=colours), autolim=False)

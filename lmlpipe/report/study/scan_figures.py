"""The Manhattan and QQ plots. Points that would hide each other are drawn once."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from lmlpipe.report.network_drawing import shortened
from lmlpipe.report.style import BLUE, GREY, INK, SKY, VERMILION, new_figure, styled
from lmlpipe.stats.arrays import Flags, Floats

WIDTH = 11.0
GRID = (1500, 500)
INCHES_A_LETTER = 0.07
P_LABEL = "\N{MINUS SIGN}log\N{SUBSCRIPT ONE}\N{SUBSCRIPT ZERO} p"


@styled
def manhattan(
    names: Sequence[str],
    chromosomes: NDArray[np.integer],
    positions: NDArray[np.integer],
    tails: Floats,
    selected: Flags,
    threshold: float | None,
    mapped: bool,
) -> Figure:
    """SNPs in map order: `chromosomes` index `names`; `tails` and `threshold` are -log10 p."""
    figure = new_figure(WIDTH, 3.6)
    axes = figure.add_subplot()
    axes.set(ylabel=P_LABEL, xlabel="Chromosome" if mapped else "SNPs in column order", xticks=[])
    if not len(tails):
        return _say_empty(figure, axes)
    starts = np.flatnonzero(np.r_[True, np.diff(chromosomes) != 0])
    sizes = np.diff(np.r_[starts, len(tails)])
    low, high = np.minimum.reduceat(positions, starts), np.maximum.reduceat(positions, starts)
    # A chromosome whose SNPs are all unplaced has them side by side.
    spans = np.maximum(high - low, sizes).astype(float)
    widths = spans + spans.sum() * 0.15 / max(len(spans), 20)
    lefts = np.cumsum(widths) - widths
    ranks = np.arange(len(tails)) - np.repeat(starts, sizes)
    offsets = np.where(np.repeat(high == low, sizes), ranks, positions - np.repeat(low, sizes))
    x, odd = np.repeat(lefts, sizes) + offsets, np.repeat(np.arange(len(starts)) % 2 == 1, sizes)
    top = 1.08 * max(tails.max(), threshold or 0, 1)
    for colour, rows in ((BLUE, ~odd & ~selected), (SKY, odd & ~selected)):
        _scatter(axes, x[rows], tails[rows], (widths.sum(), top), color=colour)
    if selected.any():
        look = {"color": VERMILION, "marker": "D", "ms": 4, "label": "selected"}
        _scatter(axes, x[selected], tails[selected], (widths.sum(), top), **look)
    if threshold is not None:
        axes.axhline(threshold, color=INK, ls="--", lw=0.8, label="threshold")
    if selected.any() or threshold is not None:
        figure.legend(loc="outside upper right", ncols=2)
    axes.set(xlim=(-0.01 * widths.sum(), 1.01 * widths.sum()), ylim=(0, top))
    if mapped:
        labels = [shortened(names[code], 12) for code in chromosomes[starts]]
        _spaced_ticks(axes, lefts + spans / 2, labels, widths.sum())
    return figure


@styled
def qq_plot(tails: Floats, inflation: float | None) -> Figure:
    figure = new_figure(4.4, 4)
    axes = figure.add_subplot()
    axes.set(xlabel=f"Expected {P_LABEL}", ylabel=f"Observed {P_LABEL}")
    if not len(tails):
        return _say_empty(figure, axes)
    observed = np.sort(tails)[::-1]
    expected = -np.log10((np.arange(len(tails)) + 0.5) / len(tails))
    axes.plot([0, expected[0]], [0, expected[0]], color=GREY, lw=1, label="no association")
    _scatter(axes, expected, observed, (expected[0], max(observed[0], 1)), color=BLUE)
    axes.set(xlim=(0, None), ylim=(0, None))
    axes.set_title(
        f"\N{GREEK SMALL LETTER LAMDA} = {inflation:.3f}" if inflation else "", loc="left"
    )
    figure.legend(loc="outside lower right")
    return figure


def _scatter(axes: Axes, x: Floats, y: Floats, extent: tuple[float, float], **look: object) -> None:
    columns, rows = (
        (v / size * n).astype(np.intp) for v, size, n in zip((x, y), extent, GRID, strict=True)
    )
    last_in_cell = np.full((GRID[0] + 1, GRID[1] + 1), -1)
    last_in_cell[columns, rows] = np.arange(len(x))
    shown = last_in_cell[last_in_cell >= 0]
    (points,) = axes.plot(x[shown], y[shown], "o", ms=3, mew=0, rasterized=True, clip_on=False)
    points.set(in_layout=False, **look)


def _spaced_ticks(axes: Axes, places: Floats, labels: list[str], extent: float) -> None:
    """Label as many chromosomes as there is room for."""
    kept, free_from = [], -np.inf
    for index, (place, label) in enumerate(zip(places, labels, strict=True)):
        half = (len(label) + 0.3) * INCHES_A_LETTER / 2 * extent / (WIDTH - 1)
        if place - half >= free_from:
            kept.append(index)
            free_from = place + half
    axes.set_xticks(places[kept], [labels[index] for index in kept], fontsize=8)


def _say_empty(figure: Figure, axes: Axes) -> Figure:
    axes.text(0.5, 0.5, "No SNP was tested", ha="center", transform=axes.transAxes)
    axes.set(xticks=[], yticks=[])
    return figure

"""The Manhattan and QQ plots. Points that would hide each other are drawn once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from lmlpipe.report.network_drawing import shortened
from lmlpipe.report.spots import MOST_SPOTS, Spotted, visible
from lmlpipe.report.style import BLUE, GREY, INK, ORANGE, SKY, VERMILION, new_figure, styled
from lmlpipe.stats.arrays import Flags, Floats, Integers

WIDTH = 12.0
DRAWING_GRID, POINTING_GRID = (1500, 500), (750, 250)
INCHES_A_LETTER = 0.07
MOST_LABELS, LEAST_LABELS, MOST_PEAKS = 20, 3, 40
# Only so many of the highest SNPs are looked at for spots.
MOST_CANDIDATES = 200_000
P_LABEL = "\N{MINUS SIGN}log\N{SUBSCRIPT ONE}\N{SUBSCRIPT ZERO} p"


@dataclass(frozen=True)
class ScanPoints:
    """Tested SNPs in map order.

    Attributes:
        chromosomes: indices of `chromosome_names`.
        tails: -log10 p, all finite.
        name: gives the name of the SNP in a row.
    """

    chromosome_names: Sequence[str]
    chromosomes: NDArray[np.integer]
    positions: NDArray[np.integer]
    tails: Floats
    selected: Flags
    name: Callable[[int], str]


class Quantiles(NamedTuple):
    """The -log10 p of one set of tests, and their genomic-control lambda."""

    label: str
    tails: Floats
    inflation: float | None


@styled
def manhattan(snps: ScanPoints, threshold: float | None, mapped: bool, unit: str = "Mb") -> Spotted:
    """Its peaks are labelled. `threshold` is a -log10 p, and `unit` a million positions."""
    figure = new_figure(WIDTH, 3.9)
    axes = figure.add_subplot()
    axes.set(ylabel=P_LABEL, xlabel="Chromosome" if mapped else "SNPs in column order", xticks=[])
    tails, selected = snps.tails, snps.selected
    if not len(tails):
        _say_empty(axes)
        return Spotted(figure, axes, np.empty(0, np.int64), tails, tails, 0)
    starts = np.flatnonzero(np.r_[True, np.diff(snps.chromosomes) != 0])
    x, middles, extent = _along_genome(snps.positions, starts)
    odd = np.repeat(np.arange(len(starts)) % 2 == 1, np.diff(np.r_[starts, len(tails)]))
    for colour, rows in ((BLUE, ~odd & ~selected), (SKY, odd & ~selected)):
        _scatter(axes, x, tails, np.flatnonzero(rows), color=colour)
    if selected.any():
        look = {"color": VERMILION, "marker": "D", "ms": 4, "label": "selected"}
        _scatter(axes, x, tails, np.flatnonzero(selected), **look)
    if threshold is not None:
        axes.axhline(threshold, color=INK, ls="--", lw=0.8, label="threshold")
    if selected.any() or threshold is not None:
        figure.legend(loc="outside upper right", ncols=2)
    top = 1.12 * max(tails.max(), threshold or 0, 1)
    axes.set(xlim=(-0.01 * extent, 1.01 * extent), ylim=(0, top))
    if mapped and len(starts) == 1 and np.ptp(snps.positions):
        _position_ticks(axes, snps.chromosome_names[snps.chromosomes[0]], snps.positions, unit)
    elif mapped:
        labels = [shortened(snps.chromosome_names[code], 12) for code in snps.chromosomes[starts]]
        _spaced_ticks(axes, middles, labels, extent)

    highest = np.argpartition(-tails, min(MOST_CANDIDATES, len(tails) - 1))[:MOST_CANDIDATES]
    ranked = highest[np.lexsort((highest, -tails[highest]))]
    spots = visible(x, tails, ranked, POINTING_GRID)[:MOST_SPOTS]
    peaks = _peaks(snps, x / extent, spots)
    notable = selected[peaks] | (tails[peaks] >= (np.inf if threshold is None else threshold))
    notable[: 1 if notable.any() else LEAST_LABELS] = True
    for row in peaks[notable][:MOST_LABELS]:
        _label(axes, _short_name(snps, row), x[row], tails[row], x[row] / extent)
    rows = np.r_[peaks, spots[~np.isin(spots, peaks)]]
    return Spotted(figure, axes, rows, x[rows], tails[rows], len(peaks))


@styled
def qq_plot(tests: Sequence[Quantiles]) -> Figure:
    """Up to three sets of tests: the one that selects comes first, and an unadjusted one last."""
    figure = new_figure(4.6, 4.2)
    axes = figure.add_subplot()
    axes.set(xlabel=f"Expected {P_LABEL}", ylabel=f"Observed {P_LABEL}")
    if not len(tests[0].tails):
        _say_empty(axes)
        return figure
    colours = [BLUE, *[SKY, ORANGE][3 - len(tests) :]]
    for series, colour in reversed(list(zip(tests, colours, strict=True))):
        count = len(series.tails)
        expected = -np.log10((np.arange(count) + 0.5) / count)
        inflation = f", \N{GREEK SMALL LETTER LAMDA} = {series.inflation or 0:.2f}"
        label = series.label + inflation * bool(series.inflation)
        observed = np.sort(series.tails)[::-1]
        _scatter(axes, expected, observed, np.arange(count), color=colour, label=label)
    axes.plot([0, expected[0]], [0, expected[0]], color=GREY, lw=1)
    axes.set(xlim=(0, None), ylim=(0, None))
    figure.legend(loc="outside upper center", fontsize=8, reverse=True, markerscale=2)
    return figure


def _along_genome(positions: NDArray[np.integer], starts: Integers) -> tuple[Floats, Floats, float]:
    """Each SNP's place with the chromosomes end to end, their middles, and the whole length."""
    sizes = np.diff(np.r_[starts, len(positions)])
    low, high = np.minimum.reduceat(positions, starts), np.maximum.reduceat(positions, starts)
    # A chromosome whose SNPs are all unplaced has them side by side.
    spans = np.maximum(high - low, sizes).astype(float)
    widths = spans + spans.sum() * 0.15 / max(len(spans), 20)
    lefts = np.cumsum(widths) - widths
    ranks = np.arange(len(positions)) - np.repeat(starts, sizes)
    offsets = np.where(np.repeat(high == low, sizes), ranks, positions - np.repeat(low, sizes))
    return np.repeat(lefts, sizes) + offsets, lefts + spans / 2, float(widths.sum())


def _peaks(snps: ScanPoints, across: Floats, ranked: Integers) -> Integers:
    """The highest SNPs that have no higher one beside them, and room for their names."""
    peaks: dict[int, tuple[float, float]] = {}
    for row in ranked[:2000].tolist():
        reach = (len(_short_name(snps, row)) + 1) * INCHES_A_LETTER / 2 / (WIDTH - 1)
        centre = min(max(across.item(row), reach), 1 - reach)
        if all(abs(centre - other) >= reach + wide for other, wide in peaks.values()):
            peaks[row] = centre, reach
            if len(peaks) == MOST_PEAKS:
                break
    return np.array(list(peaks))


def _short_name(snps: ScanPoints, row: int) -> str:
    return shortened(snps.name(row), 24)


def _label(axes: Axes, text: str, x: float, y: float, across: float) -> None:
    # Near either end the name slides inward, to stay on the plot.
    half = len(text) * INCHES_A_LETTER / 2 / (WIDTH - 1)
    shift = (np.clip(across, half, 1 - half) - across) * (WIDTH - 1) * 72
    look: dict[str, Any] = {"ha": "center", "fontsize": 8, "in_layout": False}
    axes.annotate(text, (x, y), (shift, 5), textcoords="offset points", **look)


def _scatter(axes: Axes, x: Floats, y: Floats, rows: Integers, **look: object) -> None:
    shown = visible(x, y, rows, DRAWING_GRID)
    (points,) = axes.plot(x[shown], y[shown], "o", ms=3, mew=0, rasterized=True, clip_on=False)
    points.set(in_layout=False, **look)


def _position_ticks(axes: Axes, chromosome: str, positions: NDArray[np.integer], unit: str) -> None:
    low, high = int(positions.min()), int(positions.max())
    ticks = [it for it in MaxNLocator(8, integer=True).tick_values(low, high) if low <= it <= high]
    axes.set_xticks([it - low for it in ticks], [f"{it / 1e6:.10g}" for it in ticks])
    axes.set_xlabel(f"Chromosome {shortened(chromosome, 40)} ({unit})")


def _spaced_ticks(axes: Axes, places: Floats, labels: list[str], extent: float) -> None:
    """Label as many chromosomes as there is room for."""
    kept, free_from = [], -np.inf
    for index, (place, label) in enumerate(zip(places, labels, strict=True)):
        half = (len(label) + 0.3) * INCHES_A_LETTER / 2 * extent / (WIDTH - 1)
        if place - half >= free_from:
            kept.append(index)
            free_from = place + half
    axes.set_xticks(places[kept], [labels[index] for index in kept], fontsize=8)


def _say_empty(axes: Axes) -> None:
    axes.text(0.5, 0.5, "No SNP was tested", ha="center", transform=axes.transAxes)
    axes.set(xticks=[], yticks=[])

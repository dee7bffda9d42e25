"""The points of a figure that its page names under the pointer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lmlpipe.stats.arrays import Flags, Floats, Integers

# About a cell for every two pixels of a wide figure.
GRID = (750, 250)
MOST_SPOTS = 10_000


@dataclass(frozen=True)
class Spotted:
    """A figure, and the rows of its data that can be pointed at, most notable first.

    Attributes:
        x, y: the rows' places on `axes`.
        stops: those of them that the arrow keys visit.
    """

    figure: Figure
    axes: Axes
    rows: Integers
    x: Floats
    y: Floats
    stops: Flags

    def spots(self, texts: Sequence[str]) -> list[list[Any]]:
        """For each row: its place as shares of the saved figure, its text, and if it is a stop."""
        to_figure = self.axes.transData + self.figure.transFigure.inverted()
        places = to_figure.transform(np.c_[self.x, self.y]).tolist()
        return [
            [round(x, 4), round(1 - y, 4), text, int(stop)]
            for (x, y), text, stop in zip(places, texts, self.stops, strict=True)
        ]


def visible(x: Floats, y: Floats, ranked: Integers, grid: tuple[int, int] = GRID) -> Integers:
    """The rows of `ranked`, in that order, that no earlier one would hide."""
    if not len(ranked):
        return ranked
    cells = np.zeros(len(ranked), np.intp)
    for values, size in zip((x[ranked], y[ranked]), grid, strict=True):
        share = (values - values.min()) / (np.ptp(values) or 1)
        cells = cells * (size + 1) + (share * size).astype(np.intp)
    first_in_cell = np.full((grid[0] + 1) * (grid[1] + 1), -1)
    first_in_cell[cells[::-1]] = np.arange(len(ranked))[::-1]
    return ranked[np.sort(first_in_cell[first_in_cell >= 0])]

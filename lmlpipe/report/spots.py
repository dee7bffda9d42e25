"""The points of a figure that its page names under the pointer."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lmlpipe.stats.arrays import Floats, Integers

MOST_SPOTS = 10_000


@dataclass(frozen=True)
class Spotted:
    """A figure, and the rows of its data that can be pointed at, most notable first.

    Attributes:
        x, y: those rows' places on `axes`.
        stops: how many of the first ones the arrow keys visit.
    """

    figure: Figure
    axes: Axes
    rows: Integers
    x: Floats
    y: Floats
    stops: int

    def places(self) -> dict[str, Any]:
        """The spots as shares of the figure, from its top left. Saving it settles its layout."""
        to_figure = self.axes.transData + self.figure.transFigure.inverted()
        x, y = to_figure.transform(np.c_[self.x, self.y]).T
        return {"x": x.round(4), "y": (1 - y).round(4), "stop": np.arange(len(x)) < self.stops}


def visible(x: Floats, y: Floats, ranked: Integers, grid: tuple[int, int]) -> Integers:
    """The rows of `ranked`, in that order, that are the first in their cell of a grid."""
    if not len(ranked):
        return ranked
    cells = np.zeros(len(ranked), np.intp)
    for values, size in zip((x, y), grid, strict=True):
        share = (values[ranked] - values.min()) / (np.ptp(values) or 1)
        cells = cells * (size + 1) + (share * size).astype(np.intp)
    first_in_cell = np.full((grid[0] + 1) * (grid[1] + 1), len(ranked))
    np.minimum.at(first_in_cell, cells, np.arange(len(ranked)))
    return ranked[np.sort(first_in_cell[first_in_cell < len(ranked)])]

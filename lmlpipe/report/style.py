"""One look for every figure, in Okabe and Ito's colours for colour-blind readers."""

import functools
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import matplotlib
import numpy as np
from cycler import cycler
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from lmlpipe.io.deflated import png

BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
SKY, PURPLE, YELLOW = "#56B4E9", "#CC79A7", "#F0E442"
INK, GREY, PALE = "#1F2933", "#7B8794", "#E4E7EB"
PALETTE = (BLUE, ORANGE, GREEN, VERMILION, SKY, PURPLE, YELLOW, INK)
DOTS_PER_INCH = 300

STYLE: dict[Any, Any] = {
    "axes.edgecolor": GREY,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "font.size": 9,
    "image.cmap": "cividis",
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "lmlpipe",
    "text.color": INK,
    # At this resolution, hinting costs time and shows nothing.
    "text.hinting": "no_hinting",
    # A name such as $a_b$ stays text. Log axes therefore need a plain tick formatter.
    "text.parse_math": False,
}

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def styled(draw: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Run a drawing function in our style, and leave the caller's matplotlib settings alone."""

    @functools.wraps(draw)
    def in_style(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with matplotlib.rc_context(STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            return draw(*args, **kwargs)

    return in_style


def new_figure(width: float, height: float, layout: str | None = "constrained") -> Figure:
    """A figure of this size in inches that needs no screen. Call it in a `styled` function."""
    figure = Figure((width, height), layout=layout)  # type: ignore[arg-type]
    FigureCanvasAgg(figure)
    return figure


@styled
def save_figure(figure: Figure, path: Path, formats: tuple[str, ...] = ("svg", "png")) -> None:
    """Write `path` with each suffix. The same figure gives the same bytes."""
    # The layout and the PNG share a renderer, which then measures each text once.
    canvas, on_screen = FigureCanvasAgg(figure), figure.dpi
    figure.set_dpi(DOTS_PER_INCH)
    # With any layout engine left on it, even "none", a figure is drawn twice for each file.
    if layout := figure.get_layout_engine():
        layout.execute(figure)
        figure.set_layout_engine(None)
    if "png" in formats:
        canvas.draw()
        path.with_suffix(".png").write_bytes(png(np.asarray(canvas.buffer_rgba()), DOTS_PER_INCH))
    figure.set_dpi(on_screen)
    if "svg" in formats:
        undated = {"Date": None, "Creator": None}
        figure.savefig(path.with_suffix(".svg"), dpi=DOTS_PER_INCH, metadata=undated)

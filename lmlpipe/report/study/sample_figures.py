"""The samples in pictures: ancestry, relatives, and call rate against heterozygosity."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lmlpipe.report.network_drawing import shortened
from lmlpipe.report.spots import visible
from lmlpipe.report.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PURPLE,
    SKY,
    VERMILION,
    YELLOW,
    new_figure,
    styled,
)
from lmlpipe.stats.arrays import Flags, Floats
from lmlpipe.structure.relatives import FIRST_DEGREE, SECOND_DEGREE

SIZE = (4.6, 4.2)
# An SVG holds more points as an image, which is then smaller and quicker.
MOST_SHAPES = 1000
COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY, YELLOW, INK)
DRAWING_GRID = (500, 500)
INBREEDING = "Inbreeding coefficient F"


def component_axes(samples: pd.DataFrame, shares: Sequence[float]) -> list[pd.Series]:
    """The principal components of sample_qc.tsv, each named as its axis is."""
    return [
        samples[f"PC{at}"].rename(f"PC{at} ({share:.1%} of the variance)")
        for at, share in enumerate(shares, 1)
        if f"PC{at}" in samples
    ]


def quality_axes(samples: pd.DataFrame) -> list[pd.Series]:
    inbreeding = samples["inbreeding_given_ancestry"].rename(f"{INBREEDING}, given ancestry")
    if inbreeding.isna().all():
        inbreeding = samples["inbreeding"].rename(INBREEDING)
    return [samples["call_rate"].rename("Call rate"), inbreeding]


@styled
def components_figure(
    samples: pd.DataFrame, labels: pd.Series | None, shares: Sequence[float]
) -> Figure | None:
    """The first two principal components, coloured by each sample's label."""
    components = component_axes(samples, shares)
    return _samples(samples, components[0], components[1], labels) if len(components) > 1 else None


@styled
def quality_figure(samples: pd.DataFrame, limits: Mapping[str, float | None]) -> Figure | None:
    call_rate, inbreeding = quality_axes(samples)
    if figure := _samples(samples, call_rate, inbreeding, None):
        (axes,) = figure.axes
        for name in ("call_rate", "inbreeding_low", "inbreeding_high"):
            line = axes.axvline if name == "call_rate" else axes.axhline
            if (limit := limits[name]) is not None:
                line(limit, color=GREY, ls="--", lw=0.8)
        axes.ticklabel_format(useOffset=False)
        axes.xaxis.set_major_locator(MaxNLocator(5))
        left = min(call_rate.min(), limits["call_rate"] or 1, 0.99)
        axes.set_xlim(left - 0.05 * (1 - left), 1 + 0.05 * (1 - left))
    return figure


@styled
def kinship_figure(kinship: Floats) -> Figure:
    """Of at least one pair."""
    figure = new_figure(*SIZE)
    axes = figure.add_subplot(xlabel="Kinship", ylabel="Related pairs")
    bins = np.linspace(min(kinship.min(), 0.05), 0.505, 60).tolist()
    axes.hist(np.minimum(kinship, 0.5), bins, color=BLUE)
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.margins(y=0.18)
    degrees = {SECOND_DEGREE: "2nd\ndegree", FIRST_DEGREE: "1st\ndegree"}
    for bound, degree in degrees.items():
        axes.axvline(bound, color=GREY, ls="--", lw=0.8)
        axes.text(bound + 0.005, 0.99, degree, va="top", transform=axes.get_xaxis_transform())
    return figure


def _samples(
    samples: pd.DataFrame, across: pd.Series, up: pd.Series, labels: pd.Series | None
) -> Figure | None:
    known = np.flatnonzero(across.notna() & up.notna())
    if not len(known):
        return None
    figure = new_figure(*SIZE)
    axes = figure.add_subplot(xlabel=across.name, ylabel=up.name)
    x, y = across.to_numpy(float)[known], up.to_numpy(float)[known]
    failed = (samples["failed"].fillna("") != "").to_numpy()[known]
    size = float(np.clip(40 / len(x) ** 0.35, 2, 5))
    look: dict[str, Any] = {"ms": size, "mew": 0, "alpha": 0.7, "rasterized": len(x) > MOST_SHAPES}
    for label, colour, members in _series(None if labels is None else labels.iloc[known], ~failed):
        rows = visible(x, y, np.flatnonzero(members), DRAWING_GRID)
        axes.plot(x[rows], y[rows], "o", color=colour, label=label, **look)
    if failed.any():
        axes.plot(x[failed], y[failed], "x", color=VERMILION, ms=5, label="left out")
    if axes.get_legend_handles_labels()[0]:
        title = None if labels is None else shortened(str(labels.name), 40)
        figure.legend(loc="outside upper center", ncols=3, fontsize=8, title=title)
    return figure


def _series(labels: pd.Series | None, kept: Flags) -> Sequence[tuple[str | None, str, Flags]]:
    """The commonest labels each get a colour; the other samples are grey, and drawn first."""
    if labels is None:
        return [(None, BLUE, kept)]
    named = sorted(labels[kept].value_counts().index[: len(COLOURS)])
    others = kept & ~labels.isin(named).to_numpy()
    return [("other", GREY, others)] * bool(others.any()) + [
        # A legend passes over a label that starts with an underscore.
        (f" {shortened(name, 14)}", colour, kept & (labels == name).to_numpy(bool, na_value=False))
        for name, colour in zip(named, COLOURS, strict=False)
    ]

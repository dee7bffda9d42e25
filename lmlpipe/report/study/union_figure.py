"""Draw the union graph along the chromosome, adjusted, pooled and within each group."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle

from lmlpipe.genotypes.labels import genotype_labels
from lmlpipe.lml.criterion import ALPHA
from lmlpipe.lml.three_by_three.search import EDGES
from lmlpipe.report.network_drawing import shortened
from lmlpipe.report.style import BLUE, GREY, INK, PALE, VERMILION, new_figure, styled
from lmlpipe.snp_graphs.pairs.verdicts import EdgeStatus, edge_status
from lmlpipe.stats.arrays import Integers

SNPS_A_ROW = 12
MAX_ROWS = 6
MAX_GROUPS = 3
# Pairs further apart than this many SNPs would hide the others.
MAX_REACH = 3
# Sizes in inches.
WIDTH, MARGIN, HEADER, STRIP, VERTEX_GAP, LEGEND = 12.0, 0.95, 0.5, 1.3, 0.56, 0.5
PRESENT, MISSING, NOT_ESTIMABLE = EdgeStatus
UNCONFIRMED = "unconfirmed"
HIGHLIGHT = "#FFF3B0"
LINES: dict[str, tuple[str, Any]] = {
    PRESENT: (BLUE, "solid"),
    UNCONFIRMED: ("#9AA5B1", "solid"),
    MISSING: (VERMILION, (0, (3, 2))),
    NOT_ESTIMABLE: (INK, (0, (1, 4))),
}
# The least share of resamples that agree with an edge's status, and its line width.
STABILITY = ((0.9, 2.4), (0.6, 1.4), (0.0, 0.6))
# Without a bootstrap, lines that are no finding recede.
PLAIN_WIDTH = {PRESENT: 1.8, UNCONFIRMED: 1.0, MISSING: 0.45, NOT_ESTIMABLE: 0.7}


def ranked_rows(snps: int, first: Integers, second: Integers, size: int) -> list[range]:
    """Rows of `size` SNPs, in the order of the most relevant pair of each; those come first.

    Rows overlap, so each pair within reach is whole in one.
    """
    reach = min(int((second - first).max(initial=0)), MAX_REACH)
    stride = size - reach
    count = math.ceil(max(snps - reach, min(snps, 1)) / stride)
    wanted = np.r_[np.minimum(first // stride, count - 1), np.arange(min(count, MAX_ROWS))]
    return [range(row * stride, min(row * stride + size, snps)) for row in pd.unique(wanted)]


def shown_rows(snps: int, first: Integers, second: Integers) -> list[range]:
    """The most relevant rows, in map order."""
    rows = ranked_rows(snps, first, second, SNPS_A_ROW)[:MAX_ROWS]
    return sorted(rows, key=lambda row: row.start)


@styled
def union_figure(
    snps: pd.DataFrame,
    pairs: pd.DataFrame,
    by_group: pd.DataFrame,
    rows: Sequence[range],
    unit: str = "Mb",
) -> Figure:
    """The graph on the given rows of SNPs.

    `snps` is work/graph_snps.parquet. `pairs` and `by_group` are rows of work/pairs.parquet and
    work/pairs_by_group.parquet, at least those between the SNPs shown. `unit` is that of a million
    positions, and empty with no map.
    """
    groups = list(by_group["group"].unique())
    adjusted = pairs[["row_a", "row_b", "finding"]].assign(
        model=pairs["adjusted_model"],
        not_estimable_bits=pairs["adjusted_not_estimable_bits"],
        significant=pairs["adjusted_q"] < ALPHA,
    )
    pooled = pairs.assign(significant=pairs["pooled_q"] < ALPHA, finding=False)
    by_group = by_group.assign(
        significant=by_group["neg_log10_independence_p"] > -math.log10(ALPHA), finding=False
    )
    strips = [("Adjusted", adjusted), ("Pooled", pooled)]
    if len(groups) <= MAX_GROUPS:
        strips += [(group, by_group[by_group["group"] == group]) for group in groups]
    notes = textwrap.wrap(" ".join(_notes(snps, pairs, rows, groups)), 190)
    row_height = HEADER + STRIP * len(strips) + 0.15
    top = (LEGEND if len(pairs) else 0) + 0.17 * len(notes) + 0.25
    height = top + row_height * len(rows)
    figure = new_figure(WIDTH, height, layout=None)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(height, 0))
    axes.set_axis_off()
    axes.text(0.15, top - 0.12, "\n".join(notes), va="bottom", fontsize=8)
    if len(pairs):
        axes.legend(handles=_legend(), loc="upper left", borderaxespad=1, ncols=5, fontsize=8)
    for number, row in enumerate(rows):
        y = top + number * row_height
        _draw_header(axes, snps, row, y, unit)
        for level, (title, results) in enumerate(strips):
            middle = y + HEADER + STRIP * (level + 0.5)
            label = textwrap.fill(shortened(title, 33), 11)
            axes.text(0.15, middle, label, va="center", fontweight="bold", fontsize=8)
            _draw_edges(axes, _within(results, row), row, middle)
            _draw_vertices(axes, snps, row, middle)
    return figure


def _within(pairs: pd.DataFrame, row: range) -> pd.DataFrame:
    near = pairs["row_b"] - pairs["row_a"] <= MAX_REACH
    near |= pairs["finding"]
    return pairs[near & (pairs["row_a"] >= row.start) & (pairs["row_b"] < row.stop)]


def _x(snp: int, row: range) -> float:
    return MARGIN + (snp - row.start + 0.5) * (WIDTH - MARGIN - 0.1) / SNPS_A_ROW


def _y(vertex: str, middle: float) -> float:
    return middle + VERTEX_GAP * (0.5 if vertex == "R" else -0.5)


def _draw_header(axes: Axes, snps: pd.DataFrame, row: range, y: float, unit: str) -> None:
    axes.plot([0.15, WIDTH - 0.15], [y, y], color=PALE, linewidth=1)
    for index in row:
        snp, x = snps.iloc[index], _x(index, row)
        name = "\n".join(textwrap.wrap(shortened(snp["snp"], 26), 13))
        weight = "bold" if snp["selected"] else "normal"
        size = 7.5 if "\n" not in name else 6.5
        axes.text(x, y + 0.31, name, ha="center", va="bottom", fontsize=size, fontweight=weight)
        if unit and snp["position"]:
            place = f"{shortened(snp['chromosome'], 6)}:{snp['position'] / 1e6:,.3f} {unit}"
            axes.text(x, y + 0.34, place, ha="center", va="top", fontsize=6.5, color=GREY)


def _draw_vertices(axes: Axes, snps: pd.DataFrame, row: range, middle: float) -> None:
    box = {"boxstyle": "round,pad=0.25", "facecolor": "white", "edgecolor": INK, "linewidth": 0.7}
    for index in row:
        alleles = (shortened(snps[allele].iloc[index], 3) for allele in ("wild", "mutant"))
        for vertex, genotype in zip("DR", genotype_labels(*alleles)[1:], strict=True):
            label = f"{vertex} {genotype}"
            place = _x(index, row), _y(vertex, middle)
            axes.text(*place, label, ha="center", va="center", fontsize=7, bbox=box)


def _draw_edges(axes: Axes, pairs: pd.DataFrame, row: range, middle: float) -> None:
    lines: dict[str, list[tuple[Any, float]]] = {kind: [] for kind in LINES}
    for pair in pairs.to_dict("records"):
        first, second = pair["row_a"], pair["row_b"]
        if pair["finding"]:
            corner = _x(first, row) - 0.3, middle - STRIP * 0.42
            size = _x(second, row) - _x(first, row) + 0.6, STRIP * 0.84
            axes.add_patch(Rectangle(corner, *size, color=HIGHLIGHT, linewidth=0, zorder=0))
        reach = min(second - first, MAX_REACH)
        for bit, edge in enumerate(EDGES):
            start, end = _y(edge[0], middle), _y(edge[1], middle)
            # An edge arches over the vertices that lie between its ends.
            arches = start == end and second - first > 1
            along = np.linspace(0, 1, 17 if arches else 2)
            x = _x(first, row) + along * (_x(second, row) - _x(first, row))
            y = start + along * (end - start)
            y += np.sign(start - middle) * (0.4 + 0.3 * reach) * along * (1 - along)
            kind, width = _look(pair, bit)
            lines[kind].append((np.c_[x, y], width))
    for kind, (colour, dashes) in LINES.items():
        if lines[kind]:
            points, widths = zip(*lines[kind], strict=True)
            axes.add_collection(
                LineCollection(points, colors=colour, linewidths=widths, linestyles=[dashes])
            )


def _look(pair: dict[Any, Any], bit: int) -> tuple[str, float]:
    status = edge_status(pair["model"], pair["not_estimable_bits"], bit)
    dropped = pair.get(f"dropped_{EDGES[bit]}", math.nan)
    agreeing = dropped if status == MISSING else 1 - dropped
    kind = UNCONFIRMED if status == PRESENT and not pair["significant"] else status
    if pair["finding"]:
        return kind, PLAIN_WIDTH[PRESENT]
    return kind, next((width for least, width in STABILITY if agreeing >= least), PLAIN_WIDTH[kind])


def _legend() -> list[Line2D | Patch]:
    labels = {
        PRESENT: "edge present",
        UNCONFIRMED: "present, but the pair is not significant",
        MISSING: "edge missing: no association detected",
        NOT_ESTIMABLE: "not estimable",
    }
    kinds = [
        Line2D([], [], color=colour, linestyle=dashes, linewidth=1.4, label=labels[kind])
        for kind, (colour, dashes) in LINES.items()
    ]
    shares = ("90% or more of resamples agree", "60% to 90% agree", "under 60% agree")
    widths = [
        Line2D([], [], color=INK, linewidth=width, label=label)
        for (_, width), label in zip(STABILITY, shares, strict=True)
    ]
    unsearched = Line2D([], [], linestyle="none", label="no line: not searched")
    return [
        Patch(color=HIGHLIGHT, label="finding: a partial association"),
        unsearched,
        *kinds,
        *widths,
    ]


def _notes(
    snps: pd.DataFrame, pairs: pd.DataFrame, rows: Sequence[range], groups: Sequence[str]
) -> list[str]:
    if not len(snps):
        return ["No SNP was selected, so there is no union graph."]
    notes = ["D is a SNP's major homozygote against the rest, and R its minor homozygote."]
    if not snps["selected"].all():
        notes.append("Names in bold are the selected SNPs; the others flank a signal's lead.")
    if not len(pairs):
        notes.append("No pair was searched among these SNPs.")
    elif (pairs["pooled_q"].notna() & pairs.filter(like="dropped_").isna().all(axis=1)).any():
        notes.append("Some of these pairs were not bootstrapped: their line widths mean nothing.")
    if len(pairs):
        notes.append("Line width shows stability in the pooled row only.")
    shown = len({snp for row in rows for snp in row})
    if shown < len(snps):
        notes.append(
            f"Shown: {shown} of {len(snps):,} SNPs, around any findings and then the strongest "
            "associations; pairs.tsv has every pair."
        )
    if (pairs["row_b"] - pairs["row_a"] > MAX_REACH).any():
        notes.append(f"Searched pairs more than {MAX_REACH} SNPs apart are drawn only if findings.")
    if len(groups) > MAX_GROUPS:
        notes.append(f"The graphs of the {len(groups)} groups are in pairs_by_group.tsv.")
    return notes

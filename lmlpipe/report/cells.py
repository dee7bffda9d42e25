"""Numbers as a reader wants them, and table cells that show one thing and sort by another."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd

from lmlpipe.genotypes.chromosomes import chromosome_key

SMALLEST_FLOAT_POWER = 300


@dataclass(frozen=True)
class Cell:
    """Text that sorts by `key`, and last without one.

    `target` makes it a link to that "#id", and `page` a link to that relative path.
    """

    text: str
    key: Any = None
    target: str | None = None
    page: str = ""

    @property
    def href(self) -> str:
        return quote(self.page) + (self.target or "")

    def __str__(self) -> str:
        return self.text


def display(value: Any) -> str:
    """A number to about three figures, and nothing if the value is missing."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return str(value)
    if isinstance(value, Real):
        number = float(value)
        if math.isnan(number):
            return ""
        if number.is_integer() and abs(number) < 1e12:
            return str(int(number))
        if 1 <= abs(number) < 1e7:
            return f"{number:.2f}"
        return f"{number:#.3g}" if 1e-3 <= abs(number) < 1 else f"{number:.2e}"
    return "" if value is None or value is pd.NA else str(value)


def p_text(neg_log10_p: float) -> str:
    """A p-value from its -log10, however small it is."""
    if not SMALLEST_FLOAT_POWER < neg_log10_p < math.inf:
        return display(10 ** -float(neg_log10_p))
    shift = math.floor(neg_log10_p)
    digits, power = f"{10 ** (shift - neg_log10_p):.2e}".split("e")
    return f"{digits}e{int(power) - shift}"


def interval(low: float, high: float) -> str:
    return "" if math.isnan(low) else f"{display(low)} to {display(high)}"


def effect_text(estimate: float, low: float, high: float) -> str:
    return display(estimate) + ("" if math.isnan(low) else f" ({interval(low, high)})")


def distance_text(base_pairs: float) -> str:
    if pd.isna(base_pairs):
        return ""
    for size, unit in ((1e6, "Mb"), (1e3, "kb")):
        if round(abs(base_pairs) / size, 3) >= 1:
            return f"{base_pairs / size:,.1f} {unit}"
    return f"{base_pairs:.0f} bp"


def place_text(chromosome: str, position: int) -> str:
    """Position 0 stands for a SNP that is unplaced on its chromosome."""
    return f"{chromosome}:{position:,}" if position else f"{chromosome}:?"


def span_text(chromosome: str, start: int, end: int) -> str:
    return place_text(chromosome, start) + f"-{end:,}" * bool(end > start)


def span_cells(
    chromosomes: Iterable[str], starts: Iterable[int], ends: Iterable[int]
) -> list[Cell]:
    spans = zip(chromosomes, starts, ends, strict=True)
    return [Cell(span_text(*it), (chromosome_key(it[0]), it[1])) for it in spans]


def p_cells(neg_log10_p: Iterable[float]) -> list[Cell]:
    return [Cell(p_text(tail), _key(-tail)) for tail in neg_log10_p]


def effect_cells(
    estimates: Iterable[float], lows: Iterable[float], highs: Iterable[float]
) -> list[Cell]:
    rows = zip(estimates, lows, highs, strict=True)
    return [Cell(effect_text(*row), _key(row[0])) for row in rows]


def distance_cells(base_pairs: Iterable[float]) -> list[Cell]:
    return [Cell(distance_text(length), _key(length)) for length in base_pairs]


def place_cells(chromosomes: Iterable[str], positions: Iterable[int]) -> list[Cell]:
    return [
        Cell(place_text(chromosome, position), (chromosome_key(chromosome), position))
        for chromosome, position in zip(chromosomes, positions, strict=True)
    ]


def _key(value: float) -> float | None:
    return None if pd.isna(value) else float(value)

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


@dataclass(frozen=True)
class MapUnits:
    """How places are written. On a `genetic` map, a position counts millionths of a centimorgan."""

    genetic: bool = False

    @property
    def million(self) -> str:
        return "cM" if self.genetic else "Mb"

    def distance_text(self, length: float) -> str:
        if pd.isna(length):
            return ""
        if self.genetic:
            return f"{round(length / 1e6, 2):g} cM"
        for size, unit in ((1e6, "Mb"), (1e3, "kb")):
            if round(abs(length) / size, 3) >= 1:
                return f"{length / size:,.1f} {unit}"
        return f"{length:.0f} bp"

    def place_text(self, chromosome: str, position: int) -> str:
        return self.span_text(chromosome, position, position)

    def span_text(self, chromosome: str, start: int, end: int) -> str:
        """Position 0 stands for a SNP that is unplaced on its chromosome."""
        if not end:
            return f"{chromosome}:?"
        ends = (f"{round(it / 1e6, 2):g}" if self.genetic else f"{it:,}" for it in (start, end))
        return f"{chromosome}:{'-'.join(dict.fromkeys(ends))}{' cM' * self.genetic}"

    def distance_cells(self, lengths: Iterable[float]) -> list[Cell]:
        return [Cell(self.distance_text(length), _key(length)) for length in lengths]

    def place_cells(self, chromosomes: Iterable[str], positions: Iterable[int]) -> list[Cell]:
        places = list(positions)
        return self.span_cells(chromosomes, places, places)

    def span_cells(
        self, chromosomes: Iterable[str], starts: Iterable[int], ends: Iterable[int]
    ) -> list[Cell]:
        spans = zip(chromosomes, starts, ends, strict=True)
        return [Cell(self.span_text(*it), (chromosome_key(it[0]), it[1])) for it in spans]


def p_cells(neg_log10_p: Iterable[float]) -> list[Cell]:
    return [Cell(p_text(tail), _key(-tail)) for tail in neg_log10_p]


def effect_cells(
    estimates: Iterable[float], lows: Iterable[float], highs: Iterable[float]
) -> list[Cell]:
    rows = zip(estimates, lows, highs, strict=True)
    return [Cell(effect_text(*row), _key(row[0])) for row in rows]


def _key(value: float) -> float | None:
    return None if pd.isna(value) else float(value)

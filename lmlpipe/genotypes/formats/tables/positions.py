"""Positions in base pairs, from a column that may hold megabases or centimorgans."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lmlpipe.errors import InputError
from lmlpipe.io.cells import MISSING, Column
from lmlpipe.io.sheets import name_key
from lmlpipe.stats.arrays import Floats

CHROMOSOME_NAMES = ("chromosome", "chr", "chrom", "chr_id", "chromosome_name")
MEGABASES = ("mb", "mbp", "pos_mb", "position_mb", "pos_(mb)", "position_(mb)", "pos.mb")
CENTIMORGANS = ("cm", "pos_cm", "position_cm", "pos_(cm)", "position_(cm)", "pos.cm")
POSITION_NAMES = (
    *("position", "pos", "bp", "base_pair_location", "mapinfo", "physical_position"),
    *("chromosome_position", *MEGABASES, *CENTIMORGANS),
)
NO_PLACE = re.compile(rf"{MISSING.pattern}|---")
# No chromosome has more megabases or centimorgans.
LONGEST = 5000


class Positions(NamedTuple):
    """`values` are NaN where there is none. `unit` is that of the file."""

    values: Floats
    unit: str


def read_positions(column: Column, is_genetic: bool = False) -> Positions:
    """A centimorgan is taken as a megabase. R/qtl2 has them in a file named gmap."""
    column, key = replace(column, missing=NO_PLACE), name_key(column.name)
    is_genetic |= key in CENTIMORGANS
    values = column.numbers() if is_genetic or key in MEGABASES else _numbers(column)
    if np.nanmax(values, initial=0) <= LONGEST:
        is_genetic |= "gmap" in column.path.name.lower()
    if not (is_genetic or key in MEGABASES or (values % 1 > 0).any()):
        return Positions(values, "base pairs")
    values = np.maximum(np.rint(values * 1e6), 1)
    if is_genetic:
        # Markers that never recombined keep their order.
        for row in np.flatnonzero(values[1:] == values[:-1]):
            values[row + 1] = values[row] + 1
    return Positions(values, "centimorgans" if is_genetic else "megabases")


def _numbers(column: Column) -> Floats:
    """Whole numbers, or fractions that can be megabases."""
    try:
        return column.numbers(whole=True)
    except InputError:
        values = column.numbers()
        # PLINK marks a SNP to leave out by a negative position. 1.000 may be a thousand.
        are_fractions = (values % 1 > 0).any()
        if np.nanmax(values) <= LONGEST if are_fractions else (values < 0).any():
            return values
        raise

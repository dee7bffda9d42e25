"""Which numbers in a phenotype or covariate are codes for a missing value."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lmlpipe.errors import InputError, examples
from lmlpipe.io.cells import MISSING, PLAIN_NUMBER, Column

DASHES = {"-", "--", "\u2013", "\u2014"}
BLANK = re.compile("")
PLINK_CODE = -9.0
NINES = re.compile(r"-?9+(\.9+)?")
# Questionnaires' codes for "refused" and "not known". They are also common values.
OTHER_CODES = re.compile(r"-[1-8]|-?(7{2,}|8{2,}|9+[678])")
NEIGHBOURS = 6
MOST_DOSES = 10


def settle_missing(column: Column, codes: Sequence[str | float] | None) -> tuple[Column, list[str]]:
    """The column, knowing just which cells are missing, and notes. `codes` is phenotype.missing."""
    cells = Counter(filter(None, column.cells))
    words = set(column.words())
    # R/qtl writes a dash for a missing number, and so do many people.
    dashes = words if words <= DASHES and len(column.seen) > 2 else set()
    words = words - dashes
    numbers = _numbers(column, [cell for cell in cells if cell not in words | dashes])
    usual = {cell for cell in cells if MISSING.fullmatch(cell) and cell not in numbers} | dashes
    counts: Counter[float] = Counter()
    for cell, value in numbers.items():
        counts[value] += cells[cell]
    notes: list[str] = []
    if codes is None:
        values = {PLINK_CODE} if words else _codes_among(column, counts, notes)
        missing = usual
    else:
        texts = [str(code) for code in codes]
        values = {float(text) for text in texts if PLAIN_NUMBER.fullmatch(text)}
        named = {text.casefold() for text in texts if not PLAIN_NUMBER.fullmatch(text)}
        missing = {cell for cell in cells if cell.casefold() in named}
        others = counts.keys() - values - {PLINK_CODE}
        if PLINK_CODE in counts.keys() - values and min(others, default=0) >= 0:
            notes.append(
                f"phenotype.missing lacks -9, which is read as a value of {column.name!r}."
            )
        # NA can be a level, if the setting speaks of words, but never an amount.
        if words <= missing or (values and not named):
            missing |= usual
        elif levels := sorted(usual - missing):
            notes.append(f"phenotype.missing lacks {examples(levels)}, a level of {column.name!r}.")
    missing |= {cell for cell, value in numbers.items() if value in values}
    return replace(column, missing=re.compile("|".join(map(re.escape, ["", *missing])))), notes


def settle_covariate(
    column: Column, codes: Sequence[str | float] | None, categorical: bool
) -> tuple[Column, list[str]]:
    """Labels are never far from the rest, and a code of 0 is not meant for a 0/1 flag."""
    if codes is None:
        return (column, []) if categorical else settle_missing(column, codes)
    settled, notes = settle_missing(column, codes)
    if "0" in column.seen and len(settled.seen) == 1:
        return settle_missing(column, [code for code in codes if str(code) != "0"] or [PLINK_CODE])
    return settled, notes


def _numbers(column: Column, cells: Sequence[str]) -> dict[str, float]:
    """The value of each cell that is a number; a column that mixes notations is refused later."""
    plain = {cell: float(cell) for cell in cells if PLAIN_NUMBER.fullmatch(cell)}
    others = [cell for cell in cells if cell not in plain and any(map(str.isdigit, cell))]
    if not others:
        return plain
    every = [*plain, *others]
    try:
        values = replace(column, cells=every, missing=BLANK).numbers()
    except InputError:
        return plain
    return dict(zip(every, values.tolist(), strict=True))


def _codes_among(column: Column, counts: Counter[float], notes: list[str]) -> set[float]:
    suspects = [value for value in counts if _looks_like_code(value, NINES, OTHER_CODES)]
    plain = [value for value in counts if value not in suspects]
    if not plain:
        return {PLINK_CODE}
    codes = set()
    low, high = min(plain), max(plain)
    spread = np.repeat(plain, [counts[value] for value in plain]).std()
    # From the inside out, so that a run such as -1, -2, ..., -9 is seen to be values.
    for value in sorted(suspects, key=lambda value: max(low - value, value - high)):
        gap, span = max(low - value, value - high), high - low
        if value == PLINK_CODE:
            is_code = column.plink_coding or low >= 0 or gap > max(2 * spread, 2)
            is_doubtful = not is_code and not _is_like_neighbours(value, counts)
        elif _looks_like_code(value, NINES) and value != 9:
            # A skewed trait may have one value as far out as its range, but hardly one of nines.
            is_code = gap > span or (value < 0 <= low and gap > spread)
            is_doubtful = gap > 0 and counts[value] > 2 and gap > spread
        else:
            is_code = False
            is_doubtful = gap > max(2 * span, 2) or (counts[value] > 2 and gap > max(span, 2))
        if is_code:
            codes.add(value)
        elif is_doubtful:
            raise _doubt(column, value, counts[value], low, high)
        else:
            low, high = min(low, value), max(high, value)
        if is_code != (value == PLINK_CODE) and (is_code or value == PLINK_CODE):
            reading = "missing: it lies far from" if is_code else "a value: it lies among"
            notes.append(
                f"{value:g} in {column.name!r} ({counts[value]:,} samples) is read as {reading} "
                "the other values. phenotype.missing names the codes for missing."
            )
    others = counts.keys() - codes - {0}
    # As with a height of 0. Few distinct values may be doses, of which 0 is one.
    if 0 in counts and len(others) > MOST_DOSES and min(others) > 2 * (max(others) - min(others)):
        raise _doubt(column, 0, counts[0], min(others), max(others))
    return codes


def _doubt(column: Column, value: float, count: int, low: float, high: float) -> InputError:
    return InputError(
        f"{column.path}: {value:g} in {column.name!r} ({count:,} samples) may be a value or a code "
        f"for missing; the other values run from {low:g} to {high:g}. Set phenotype.missing to "
        f"[{value:g}] if it is a code, or to [NA] if it is not."
    )


def _looks_like_code(value: float, *patterns: re.Pattern[str]) -> bool:
    return any(pattern.fullmatch(f"{value:.12g}") for pattern in patterns)


def _is_like_neighbours(value: float, counts: Counter[float]) -> bool:
    """Whether it is about as frequent as the nearest values, and they are as round."""
    nearest = sorted(counts.keys() - {value}, key=lambda other: abs(other - value))[:NEIGHBOURS]
    is_coarse = all(round(other, 2) == other for other in nearest)
    usual = max(counts[other] for other in nearest)
    return is_coarse and counts[value] <= usual + 1 + 2 * usual**0.5

"""The phenotype, covariates, groups and sex, from the text of their columns."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lmlpipe.errors import InputError, examples
from lmlpipe.io.cells import Column
from lmlpipe.io.ordering import natural_key
from lmlpipe.io.sheets import name_key
from lmlpipe.stats.arrays import Flags, Floats, Integers
from lmlpipe.tables import MAX_LEVELS

MAX_COVARIATE_LEVELS = 200
MAX_GROUPS = 200
FEW_WHOLE_NUMBERS = 10
RARE_LEVEL = 2
BINARY_CODES = ({0, 1}, {1, 2})
CONTROL_WORDS = ("control", "controls", "ctrl", "healthy", "unaffected", "no", "false")
UNKNOWN = re.compile(r"unknown|missing", re.IGNORECASE)
PLINK_UNKNOWN_CODE = re.compile(r"0(\.0+)?")
DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}([ T]\d.*)?")
WITH_UNIT = re.compile(r"[-+]?\d+(?:[.,]\d+)? ?((?:%|°|[^\W\d_])\S*)")
SEX_NAMES = ("sex", "gender")
FEMALE = ("2", "f", "female", "females", "woman", "women", "w")
MALE = ("1", "m", "male", "males", "man", "men")


@dataclass(frozen=True)
class Variable:
    """(samples,) `values`, NaN where missing; with `levels`, they are indices into those."""

    name: str
    values: Floats
    levels: list[str] | None = None

    def among(self, samples: Integers) -> Variable:
        """For these samples only, without the levels that none of them has."""
        values = self.values[samples]
        if self.levels is None:
            return replace(self, values=values)
        known = ~np.isnan(values)
        used, values[known] = np.unique(values[known], return_inverse=True)
        return Variable(self.name, values, [self.levels[int(index)] for index in used])

    def counts(self) -> list[int] | None:
        if self.levels is None:
            return None
        known = self.values[~np.isnan(self.values)]
        return np.bincount(known.astype(int), minlength=len(self.levels)).tolist()


def read_phenotype(
    column: Column, kind: str | None, control: str | None, plink_coding: bool
) -> tuple[Variable, list[str]]:
    """The phenotype with its control level first, and notes on what was assumed."""
    column = _blank(column, UNKNOWN)
    if kind is None and control and control.casefold() in map(str.casefold, column.words()):
        kind = "categorical"
    numbers = None if kind == "categorical" and not plink_coding else _numbers(column, kind)
    distinct = set() if numbers is None else set(numbers[~np.isnan(numbers)].tolist())
    if plink_coding and distinct == {0, 1} and kind != "quantitative":
        raise InputError(
            f"{column.path}: {column.name} holds only 0 and 1. In a PLINK file 1 is a control, 2 a "
            "case and 0 is missing, so there would be no cases. Recode it, or put it in a sample "
            "sheet with a header (phenotype.path) and set phenotype.control."
        )
    if len(column.seen) < 2 or len(distinct) == 1:
        raise _too_few_levels(column)
    if kind is None and numbers is not None and not (plink_coding and distinct <= {0, 1, 2}):
        kind = _numeric_type(column, distinct, control)
    if kind == "quantitative":
        return Variable(column.name, column.numbers()), []

    if kind is None:
        check_labels(column, "set phenotype.type to categorical")
    variable = read_levels(
        _blank(column, PLINK_UNKNOWN_CODE) if plink_coding else column,
        MAX_LEVELS,
        "a categorical phenotype",
    )
    levels, counts = variable.levels or [], variable.counts() or []
    if len(levels) < 2:
        raise _too_few_levels(column)
    notes = []
    rare = [level for level, count in zip(levels, counts, strict=True) if count <= RARE_LEVEL]
    if rare and len(levels) > 2:
        notes.append(
            f"{column.name!r} has {len(levels)} levels, but at most {RARE_LEVEL} samples have "
            f"{examples(rare)}. Check that this is no typing error."
        )
    if control is None:
        first = _usual_control(column, levels, counts)
        if not plink_coding:
            notes.append(f"phenotype.control is not set, so {levels[first]!r} is the baseline.")
    else:
        first = _named_control(column, levels, control)
    if levels == ["0", "1", "2"] and first == 1:
        notes.append(
            f"0 is a level of {column.name!r}. If it means missing, as to PLINK, list it in "
            "phenotype.missing."
        )
    order = [first, *(index for index in range(len(levels)) if index != first)]
    values = variable.values.copy()
    known = ~np.isnan(values)
    values[known] = np.argsort(order)[values[known].astype(int)]
    return Variable(column.name, values, [levels[index] for index in order]), notes


def read_ordinal(column: Column, order: Sequence[str] | None, plink_coding: bool) -> Variable:
    """Levels from the lowest to the highest: in this `order`, or else that of their numbers."""
    column = _blank(_blank(column, PLINK_UNKNOWN_CODE) if plink_coding else column, UNKNOWN)
    variable = read_levels(column, MAX_LEVELS, "an ordinal phenotype")
    levels = variable.levels or []
    if len(levels) < 2:
        raise _too_few_levels(column)
    if order is None and column.words():
        raise InputError(
            f"{column.path}: the ordinal phenotype {column.name!r} has the levels "
            f"{examples(levels, 12)}. List them in phenotype.levels, the lowest first."
        )
    known = ~np.isnan(variable.values)
    codes, ranks = variable.values[known].astype(int), np.zeros(len(levels))
    if order is None:
        ranks[codes] = column.numbers()[known]
    else:
        places = {_spelling(level): at for at, level in enumerate(order)}
        if len(places) < len(order):
            raise InputError("phenotype.levels lists a level twice.")
        if absent := [level for level in levels if _spelling(level) not in places]:
            raise InputError(
                f"{column.path}: {column.name!r} has the levels {examples(absent, 12)}, which "
                "phenotype.levels does not list. Add them there, or to phenotype.missing."
            )
        ranks[:] = [places[_spelling(level)] for level in levels]
    _, firsts, ranked = np.unique(ranks, return_index=True, return_inverse=True)
    variable.values[known] = ranked[codes]
    return replace(variable, levels=[levels[at] for at in firsts])


def checked_times(time: Variable, event: Variable, ordered: bool) -> Variable:
    if ordered or len(event.levels or ()) != 2:
        raise InputError(
            f"phenotype.time is set, so {event.name!r} must have two levels: whether the event "
            "happened or not."
        )
    if time.levels is not None or time.name == event.name or (time.values < 0).any():
        raise InputError(
            f"phenotype.time: {time.name!r} must be a column of its own, with numbers from 0 up."
        )
    return time


def _spelling(level: str) -> str:
    return re.sub(r"\.0+$", "", level.strip().casefold())


def check_censoring(events: Column) -> None:
    if len(events.seen) == 1:
        raise InputError(
            f"phenotype.time is set, but {events.name!r} is the same for everyone. If nobody is "
            "censored, name the times as the phenotype itself; they are then tested by their ranks."
        )


def _too_few_levels(column: Column) -> InputError:
    seen = ", ".join(
        f"{cell!r} ({count:,})" for cell, count in Counter(column.cells).most_common(8)
    )
    return InputError(
        f"{column.path}: the phenotype {column.name!r} has fewer than two levels among the "
        f"samples to analyse. The values seen are {seen}. Check phenotype.path and "
        "phenotype.column."
    )


def read_covariate(column: Column, categorical: bool) -> Variable:
    if name_key(column.name) in SEX_NAMES and set(column.labels()) - {None} == {"0", "1", "2"}:
        column = _blank(column, PLINK_UNKNOWN_CODE)
    numbers = None if categorical else _numbers(column, None, "list it in phenotype.categorical")
    if numbers is None:
        if not categorical:
            check_labels(column, "list it in phenotype.categorical")
        return read_levels(column, MAX_COVARIATE_LEVELS, "a categorical covariate")
    return Variable(column.name, numbers)


def check_labels(column: Column, advice: str) -> None:
    """Many dates, or numbers with one unit, may be meant as amounts as well as levels."""
    labels = sorted(set(filter(None, column.labels())))
    if len(labels) <= FEW_WHOLE_NUMBERS:
        return
    units = {it and it[1].casefold() for it in map(WITH_UNIT.fullmatch, labels)}
    if (dated := all(map(DATE.fullmatch, labels))) or (len(units) == 1 and None not in units):
        kind, plain = ("dates", "days or years") if dated else ("numbers with a unit", "numbers")
        raise InputError(
            f"{column.path}: the column {column.name!r} holds {kind} ({examples(labels, 3)}). "
            f"If they are amounts, write them as plain {plain}. If each of the {len(labels):,} is "
            f"a level of its own, such as a batch, {advice}."
        )


def read_levels(column: Column, limit: int, role: str) -> Variable:
    """A categorical variable, with its levels in natural order."""
    labels = column.labels()
    levels = sorted(set(filter(None, labels)), key=natural_key)
    if len(levels) > limit:
        raise InputError(
            f"{column.path}: {column.name!r} has {len(levels):,} levels ({examples(levels, 3)}); "
            f"the limit for {role} is {limit}. Merge levels, or choose another column."
        )
    index: dict[str | None, int] = {level: at for at, level in enumerate(levels)}
    values = np.array([index.get(label, np.nan) for label in labels], dtype=float)
    return Variable(column.name, values, levels)


def read_sex(column: Column, is_cross: bool = False) -> tuple[Flags, Flags]:
    """(samples,) known females and known males. Numbers follow PLINK: 1 male, 2 female."""
    labels = [(label or "").casefold() for label in column.labels()]
    # Outside PLINK's files and R/qtl's crosses, a column of 0 and 1 does not say which is which.
    if set(labels) <= {"", "0", "1"} and not column.plink_coding:
        labels = [{"0": "f", "1": "m"}.get(it, "") if is_cross else "" for it in labels]
    return np.isin(labels, FEMALE), np.isin(labels, MALE)


def _blank(column: Column, pattern: re.Pattern[str]) -> Column:
    return replace(column, cells=["" if pattern.fullmatch(cell) else cell for cell in column.cells])


def _numbers(
    column: Column, kind: str | None, advice: str = "set phenotype.type to categorical"
) -> Floats | None:
    """The column's numbers, or None if it is text. A stray word among numbers is refused."""
    words = column.words()
    if not words or kind == "quantitative":
        return column.numbers()
    if kind == "categorical" or 2 * len(words) >= len(column.seen):
        return None
    raise InputError(
        f"{column.where(words[0])} is not a number like the others. Correct it, or write NA if "
        f"it is missing. If the column's values are all labels, {advice}."
    )


def _numeric_type(column: Column, distinct: set[float], control: str | None) -> str:
    few_codes = len(distinct) <= FEW_WHOLE_NUMBERS and all(map(float.is_integer, distinct))
    if distinct in BINARY_CODES or (len(distinct) == 2 and control is not None):
        return "categorical"
    if not few_codes and control is None:
        return "quantitative"
    if not all(map(float.is_integer, distinct)):
        raise InputError(
            f"{column.path}: the phenotype {column.name!r} holds amounts, but phenotype.control "
            "is set. Delete that setting, or set phenotype.type."
        )
    values = examples((f"{value:g}" for value in sorted(distinct)), FEW_WHOLE_NUMBERS)
    raise InputError(
        f"{column.path}: the phenotype {column.name!r} has the values {values}, which may be "
        "levels or amounts. Set phenotype.type to categorical or quantitative, or to ordinal if "
        "the levels are in order. If one is a code for missing, as 0 is to PLINK, list it in "
        "phenotype.missing."
    )


def _named_control(column: Column, levels: list[str], control: str) -> int:
    for spelling in (str, str.casefold, lambda text: re.sub(r"\.0+$", "", text)):
        found = [at for at, level in enumerate(levels) if spelling(level) == spelling(control)]
        if len(found) == 1:
            return found[0]
    raise InputError(
        f"phenotype.control is {control!r}, but {column.name!r} in {column.path} has the levels "
        f"{examples(levels, 12)}."
    )


def _usual_control(column: Column, levels: list[str], counts: list[int]) -> int:
    named = [at for at, level in enumerate(levels) if level.casefold() in CONTROL_WORDS]
    if len(named) == 1:
        return named[0]
    if all(map(str.isdigit, levels)):
        return 0
    if len(levels) > 2:
        return int(np.argmax(counts))
    raise InputError(
        f"{column.path}: the phenotype {column.name!r} has the levels {examples(levels)}. "
        "Name the baseline in phenotype.control; it sets the direction of every odds ratio."
    )

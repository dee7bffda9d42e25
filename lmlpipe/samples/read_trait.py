"""Read a trait from the columns that the `phenotype` settings name."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from lmlpipe.errors import InputError, examples
from lmlpipe.io.cells import Column
from lmlpipe.io.sheets import name_key
from lmlpipe.samples.joining import phenotype_name
from lmlpipe.samples.missing_codes import settle_covariate, settle_missing
from lmlpipe.samples.sheet import SampleSheets
from lmlpipe.samples.sheet_files import covariate_columns
from lmlpipe.samples.trait import Trait
from lmlpipe.samples.variables import (
    FEW_WHOLE_NUMBERS,
    MAX_GROUPS,
    Variable,
    check_censoring,
    checked_times,
    read_covariate,
    read_levels,
    read_ordinal,
    read_phenotype,
)
from lmlpipe.settings.phenotype import Phenotype

NUMBERED_RANGE = re.compile(r"(.*?)(\d+)\s*-\s*\1(\d+)", re.IGNORECASE)
MOST_IN_A_RANGE = 1000


def read_trait(
    sheets: SampleSheets,
    spare_columns: Mapping[str, list[str]],
    chosen: Phenotype,
    one_of_several: bool,
) -> tuple[Trait, list[str]]:
    """The trait of every sample of the dataset, and notes on what was assumed."""
    if not chosen.enabled:
        covariates, groups, assumed = _read_others(sheets, spare_columns, chosen)
        samples = len(sheets.own.lines)
        return Trait.none(samples, covariates, groups), assumed
    name = phenotype_name(chosen, sheets.sheets[0 if chosen.path else -1].header)
    column = sheets.column(name, main_only=bool(chosen.path))
    column, assumed = settle_missing(column, chosen.missing)
    if one_of_several and _is_not_meant(chosen, column):
        chosen = replace(chosen, control=None)
    if chosen.time:
        check_censoring(column)
    ordered = is_ordinal(chosen.type, chosen.levels)
    notes: list[str] = []
    try:
        if ordered:
            phenotype = read_ordinal(column, chosen.levels, column.plink_coding)
        else:
            kind = "categorical" if chosen.time else chosen.type
            phenotype, notes = read_phenotype(column, kind, chosen.control, column.plink_coding)
    except InputError as error:
        if not (one_of_several and re.search(r"phenotype\.(control|type|levels)", str(error))):
            raise
        raise InputError(
            f"{error} To set it for this trait alone, write {{{name}: VALUE}}."
        ) from None
    notes += assumed
    time = None
    if chosen.time:
        own, assumed = settle_covariate(sheets.column(chosen.time), chosen.missing, False)
        time = checked_times(Variable(own.name, own.numbers()), phenotype, ordered)
        notes += assumed

    covariates, groups, assumed = _read_others(
        sheets, spare_columns, chosen, phenotype, time, one_of_several
    )
    return Trait(phenotype, covariates, groups, ordered, time), notes + assumed


def _read_others(
    sheets: SampleSheets,
    spare_columns: Mapping[str, list[str]],
    chosen: Phenotype,
    phenotype: Variable | None = None,
    time: Variable | None = None,
    one_of_several: bool = False,
) -> tuple[list[Variable], Variable | None, list[str]]:
    """The covariates and the groups, with notes."""
    trait, notes = phenotype.name if phenotype else "", []
    if (path := chosen.covariates_path) and not chosen.covariates:
        taken = {
            name_key(it)
            for it in (trait or chosen.column, chosen.groups, chosen.sex, chosen.time)
            if it
        }
        listed = covariate_columns(sheets.sheets[-2], chosen.id)
        chosen = replace(chosen, covariates=[it for it in listed if name_key(it) not in taken])
        if chosen.covariates:
            notes.append(
                f"phenotype.covariates is not set, so the covariates are those of "
                f"{path.name}: {examples(chosen.covariates, 12)}."
            )
    names = {name_key(name): name for name in with_ranges(chosen.covariates, sheets)}
    coded = with_ranges(chosen.categorical, sheets)
    # Among several traits, a range of covariates may run over one of them.
    if names.pop(name_key(trait), None):
        if not one_of_several:
            raise InputError(f"phenotype.covariates holds the phenotype itself, {trait!r}.")
        coded = [name for name in coded if name_key(name) != name_key(trait)]
    if time and name_key(time.name) in names:
        raise InputError(f"phenotype.covariates holds the time to the event, {time.name!r}.")
    if spare := [name for name in coded if name_key(name) not in names]:
        raise InputError(f"phenotype.categorical: {examples(spare)} is not among the covariates.")
    categorical = set(map(name_key, coded))
    covariates = []
    for key, name in names.items():
        own, assumed = settle_covariate(sheets.column(name), chosen.missing, key in categorical)
        covariates.append(read_covariate(own, key in categorical))
        notes += assumed
    groups = phenotype if phenotype and phenotype.levels else None
    if chosen.groups and not (groups and name_key(chosen.groups) == name_key(trait)):
        groups = read_groups(sheets, chosen.groups, chosen.missing)
    used = {name_key(each.name) for each in (phenotype, *covariates, groups, time) if each}
    for file, columns in spare_columns.items():
        if spare := [name for name in columns if name_key(name) not in used]:
            notes.append(f"Not read as SNPs in {file}: {examples(spare, 10)}.")
    return covariates, groups, notes


def read_groups(sheets: SampleSheets, name: str, missing: list[str] | None) -> Variable:
    own, _ = settle_covariate(sheets.column(name), missing, True)
    return read_levels(own, MAX_GROUPS, "groups")


def is_ordinal(kind: str | None, levels: Sequence[str] | None) -> bool:
    if levels is not None and kind not in (None, "ordinal"):
        raise InputError(f"phenotype.levels is for an ordinal phenotype, but its type is {kind}.")
    return kind == "ordinal" or levels is not None


def with_ranges(names: Sequence[str], sheets: SampleSheets) -> list[str]:
    """With each range that is not itself a column's name written out."""
    return [each for name in names for each in ([name] if name in sheets else _range(name, sheets))]


def _range(text: str, sheets: SampleSheets) -> list[str]:
    """PC1-PC10 goes by number; age-bmi goes by the order of the columns, as in PLINK."""
    numbered = NUMBERED_RANGE.fullmatch(text)
    if numbered and 0 <= int(numbered[3]) - int(numbered[2]) < MOST_IN_A_RANGE:
        stem, first, last = numbered.groups()
        return [f"{stem}{number:0{len(first)}}" for number in range(int(first), int(last) + 1)]
    for dash in re.finditer("-", text):
        for sheet in sheets.sheets:
            start, end = map(sheet.header.find, (text[: dash.start()], text[dash.end() :]))
            if start is not None and end is not None and start <= end:
                return sheet.header.names[start : end + 1]
    return [text]


def _is_not_meant(chosen: Phenotype, column: Column) -> bool:
    """One `control` for several traits is not for those that it cannot be a level of.

    Between two words, or two codes, a mismatch may be a typing error, and so is refused.
    """
    if not chosen.control:
        return False
    is_word = bool(replace(column, cells=[chosen.control]).words())
    if column.words():
        return not is_word and set(column.seen) <= set(column.words())
    is_amount = chosen.type is None and len(set(column.seen)) > FEW_WHOLE_NUMBERS
    return is_word or is_amount or chosen.type == "quantitative"

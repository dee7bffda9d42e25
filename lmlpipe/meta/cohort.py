"""A finished study's folder, and whether several of them can be combined."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd
import pyarrow.parquet as pq

from lmlpipe.association.wald import effect_kind
from lmlpipe.errors import InputError, examples
from lmlpipe.meta.facts import FACTS, Facts

MOST_COHORTS = 200
NAME_COLUMNS = ["snp", "snp_a", "snp_b", "a", "b"]
ROWS_AT_ONCE = 50_000
# Pounds against kilograms are 2.2; cohorts that share a unit seldom differ so much.
WIDEST_SPREAD_RATIO = 2
BUILDS = {"hg18": "ncbi36", "hg19": "grch37", "b37": "grch37", "hg38": "grch38", "b38": "grch38"}
BUILDS |= {"mm10": "grcm38", "mm39": "grcm39"}
RANK_ALL = "Run every cohort with `phenotype.transform: rank`, or with `none` and one unit."


@dataclass(frozen=True)
class Cohort:
    name: str
    folder: Path
    facts: Facts

    @property
    def association(self) -> Path:
        return self.folder / "association.parquet"

    @cached_property
    def columns(self) -> list[str]:
        return list(pq.read_schema(self.association).names)

    @property
    def kind(self) -> str:
        kinds = {"beta": "quantitative", "hazard_ratio": "a time to event"}
        levels = len(self.facts.levels)
        categorical = "binary" if levels == 2 else f"ordinal with {levels} levels"
        return kinds.get(effect_kind(self.columns), categorical)

    def rows(self, name: str, **wanted: Collection[object]) -> list[dict[Any, Any]]:
        """Those rows of a TSV file whose columns hold `wanted` values; none if there is no file."""
        if not (self.folder / name).exists():
            return []
        options: dict[str, Any] = {"sep": "\t", "keep_default_na": False, "na_values": [""]}
        options |= {"dtype": dict.fromkeys(NAME_COLUMNS, str), "chunksize": ROWS_AT_ONCE}
        rows = []
        with pd.read_csv(self.folder / name, **options) as chunks:
            for chunk in chunks:
                for column in chunk.columns.intersection(NAME_COLUMNS):
                    # The apostrophe that keeps a spreadsheet from running a name.
                    chunk[column] = chunk[column].str.replace(r"^'(\s*[=+@-])", r"\1", regex=True)
                for column, values in wanted.items():
                    chunk = chunk[chunk[column].isin(values)]
                rows += chunk.rename(columns={"snp_a": "a", "snp_b": "b"}).to_dict("records")
        return rows


def open_cohorts(folders: Sequence[Path]) -> list[Cohort]:
    """Each is named by what sets its path apart from the others'."""
    if not 2 <= len(folders) <= MOST_COHORTS:
        raise InputError(f"Give from 2 to {MOST_COHORTS} output folders, not {len(folders):,}.")
    for one, other in combinations(folders, 2):
        if one.resolve() == other.resolve():
            raise InputError(f"{one} and {other} are the same folder, given twice.")
    cohorts = [
        Cohort(name, it, _facts(it)) for name, it in zip(_names(folders), folders, strict=True)
    ]
    for cohort in cohorts:
        if "se_additive" not in cohort.columns:
            raise InputError(
                f"The trait of {cohort.folder} has {len(cohort.facts.levels)} unordered levels, "
                "which cannot be combined. Compare two of them, or set `phenotype.type: ordinal`."
            )
    for pair in combinations(cohorts, 2):
        _check_traits(*pair)
        _check_builds(*pair)
    return cohorts


def _facts(folder: Path) -> Facts:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the `outdir` of each finished study.")
    if (folder / FACTS).exists():
        try:
            return msgspec.json.decode((folder / FACTS).read_bytes(), type=Facts)
        except msgspec.DecodeError as error:
            raise InputError(
                f"{folder / FACTS} is damaged ({error}). Run the study again."
            ) from None
    if inner := sorted(path.parent for path in folder.glob(f"*/{FACTS}")):
        raise InputError(f"{folder} is not one trait's results. Give one of {examples(inner)}.")
    raise InputError(
        f"{folder} has no {FACTS}, so it is not the output of a finished study of a trait, or an "
        "older lmlpipe wrote it. Run the study again with this version."
    )


def _names(folders: Sequence[Path]) -> list[str]:
    paths = [folder.resolve() for folder in folders]
    parts = [path.relative_to(os.path.commonpath(paths)).parts or (path.name,) for path in paths]
    while all(own[1:] for own in parts) and len({own[-1] for own in parts}) == 1:
        parts = [own[:-1] for own in parts]
    return ["/".join(own) for own in parts]


def _check_traits(one: Cohort, other: Cohort) -> None:
    first, second = one.facts, other.facts
    if one.kind != other.kind:
        raise InputError(
            f"The traits are of different kinds: {first.trait!r} in {one.folder} is {one.kind}, "
            f"and {second.trait!r} in {other.folder} is {other.kind}."
        )
    if first.ranked != second.ranked:
        ranked, plain = (one, other) if first.ranked else (other, one)
        raise InputError(
            f"The traits are on different scales: that of {ranked.folder} was ranked, and that of "
            f"{plain.folder} was not. {RANK_ALL}"
        )
    ratio = max(first.spread, second.spread) / min(first.spread, second.spread)
    if one.kind == "quantitative" and not first.ranked and ratio > WIDEST_SPREAD_RATIO:
        raise InputError(
            f"The traits seem to be on different scales: the standard deviation is "
            f"{first.spread:.3g} in {one.folder} and {second.spread:.3g} in {other.folder}. "
            + RANK_ALL
        )
    levels = [[level.casefold() for level in facts.levels] for facts in (first, second)]
    if levels[0] != levels[1] and set(levels[0]) == set(levels[1]):
        raise InputError(
            f"The trait's levels are in different orders: {examples(first.levels)} in {one.folder} "
            f"and {examples(second.levels)} in {other.folder}. "
            "Give both one `phenotype.control`, or if it is ordinal the same `phenotype.levels`."
        )


def _check_builds(one: Cohort, other: Cohort) -> None:
    if one.facts.mapped and other.facts.mapped and one.facts.genetic_map != other.facts.genetic_map:
        genetic, physical = (one, other) if one.facts.genetic_map else (other, one)
        raise InputError(
            f"The map of {genetic.folder} is in centimorgans, and that of {physical.folder} in "
            "base pairs. Give both studies one genotypes.map, and run them again."
        )
    names = [(it.facts.assembly or "").casefold().partition(".p")[0] for it in (one, other)]
    if all(names) and len({BUILDS.get(name, name) for name in names}) > 1:
        raise InputError(
            f"The genome builds differ: {one.folder} is on {one.facts.assembly}, and "
            f"{other.folder} is on {other.facts.assembly}. Lift one over, and run it again."
        )

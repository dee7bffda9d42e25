"""Put the ingested files and the sample sheet together as the cohort that is analysed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from lmlpipe.errors import InputError, examples
from lmlpipe.genotypes.formats.files import FORMATS
from lmlpipe.genotypes.formats.plink import SAMPLE_FILES
from lmlpipe.genotypes.formats.snp_map import SnpMap, place_columns
from lmlpipe.genotypes.formats.table import read_other_columns
from lmlpipe.genotypes.store import Part, Variant, check_variant_count, read_store, variant_table
from lmlpipe.genotypes.variants import Variants
from lmlpipe.io.arrow import text_array, to_arrow
from lmlpipe.io.sheets import name_key
from lmlpipe.qc.call_rate import low_call_rate
from lmlpipe.qc.sex import refuse_swapped_sexes
from lmlpipe.samples.ids import ID_NAMES, Roster
from lmlpipe.samples.joining import PEDIGREE_NAMES, Samples, phenotype_name, table_roster
from lmlpipe.samples.sheet import SampleSheet, sheet_table
from lmlpipe.samples.variables import (
    MAX_GROUPS,
    SEX_NAMES,
    Variable,
    read_covariate,
    read_levels,
    read_phenotype,
)
from lmlpipe.stats.arrays import Flags, Integers

Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Assembly:
    """The content of the cohort's folder; docs/input.md describes each column."""

    samples: pa.Table
    variants: pa.Table
    excluded_samples: pa.Table
    sheet: pa.Table
    summary: dict[str, Any]


class _File(NamedTuple):
    part: Part
    roster: Roster
    sheet: SampleSheet
    variants: pa.Table


class _Traits(NamedTuple):
    phenotype: Variable
    covariates: list[Variable]
    groups: Variable | None


def assemble(stores: Sequence[Path], settings: Settings, threads: int = 1) -> Assembly:
    """`settings` holds the config's genotypes, phenotype and qc sections."""
    map_path = settings["genotypes"]["map"]
    files, notes = _open_files(stores, settings)
    parts = [file.part for file in files]
    variants = Variants(
        pa.concat_tables(file.variants for file in files), settings["genotypes"]["autosomes"]
    )
    variants.apply_lists(settings["qc"])
    autosomal = variants.usable & ~variants.on_x
    records = [
        np.sort(variants.records[autosomal & (variants.parts == at)]) for at in range(len(files))
    ]

    samples = _join_samples(files, [len(chosen) > 0 for chosen in records], settings)
    traits = _read_traits(samples, files[0], settings["phenotype"])
    female, male = samples.sex(settings["phenotype"]["sex"])
    min_rate = settings["qc"]["min_sample_call_rate"]
    low = np.zeros(len(samples.ids), dtype=bool)
    columns = [positions[samples.kept] for positions in samples.columns]
    low[samples.kept] = low_call_rate(parts, records, columns, min_rate, threads)
    samples.exclude(low, f"call rate below {min_rate:g}")

    chosen = np.array(sorted(np.flatnonzero(samples.kept), key=samples.ids.__getitem__))
    traits = _among(traits, chosen)
    if not female[chosen].any():
        why = "no sample is female" if male[chosen].all() else "sex is unknown"
        variants.exclude(variants.on_x, f"on X, and {why}")
    elif (on_x := variants.on_x & variants.usable).any():
        for at, positions in enumerate(samples.columns):
            sexes = (positions[sex & samples.kept & (positions >= 0)] for sex in (female, male))
            refuse_swapped_sexes(parts[at], variants.records[on_x & (variants.parts == at)], *sexes)
        notes.append(f"X is analysed in the {female[chosen].sum():,} known females only.")

    excluded = samples.excluded()
    summary = {
        "parts": [
            {key: getattr(part, key) for key in ("path", "format", "bed", "samples", "variants")}
            for part in parts
        ],
        "samples_read": len(chosen) + len(excluded),
        "samples_analysed": len(chosen),
        "variants_read": len(variants),
        "mapped": bool(map_path) or all(part.format != "table" for part in parts),
        "autosomes": settings["genotypes"]["autosomes"],
        "calls_not_diploid": sum(part.not_diploid for part in parts),
        "calls_uncertain": sum(part.uncertain for part in parts),
        **_describe(traits),
    }
    summary["notes"] = [*samples.notes, *variants.notes, *notes, *_call_notes(summary)]
    return Assembly(
        _sample_table(samples, chosen, traits, female),
        variants.table(),
        pa.table(
            {
                "id": text_array([name for name, _ in excluded]),
                "reason": text_array([reason for _, reason in excluded]),
            }
        ),
        sheet_table([sheet.at(rows[chosen]) for sheet, rows in samples.sheets]),
        summary,
    )


def _open_files(stores: Sequence[Path], settings: Settings) -> tuple[list[_File], list[str]]:
    chosen = settings["phenotype"]
    used = [chosen["column"], chosen["groups"], chosen["sex"], *chosen["covariates"]]
    used = [name for name in used if name]
    taken = [*used, *filter(None, [chosen["id"]]), *ID_NAMES, *SEX_NAMES, *PEDIGREE_NAMES]
    alone = len(stores) == 1 and not (chosen["path"] or chosen["covariates_path"])
    map_path = settings["genotypes"]["map"]
    snp_map = None
    files: list[_File] = []
    notes = []
    for index, store in enumerate(stores):
        part, own, table = read_store(store)
        check_variant_count(Path(part.path), len(table) + sum(len(file.variants) for file in files))
        records = np.arange(len(table))
        if part.format == "table":
            path = Path(part.path)
            snp_map = snp_map or (SnpMap(Path(map_path)) if map_path else None)
            columns = list(map(Variant, *(column.to_pylist() for column in table.columns)))
            snps = place_columns(part, columns, taken, snp_map, str(index + 1))
            records, table = np.array(list(snps)), variant_table(list(snps.values()))
            part.variants = len(snps)
            sheet = SampleSheet.of(read_other_columns(path, list(snps), taken))
            roster = table_roster(sheet, chosen["id"], used, alone)
            keys = {"", *map(name_key, taken)}
            if spare := [name for name in sheet.header.names if name_key(name) not in keys]:
                notes.append(f"Not read as SNPs in {path.name}: {examples(spare, 10)}.")
            if snp_map is None:
                notes.append("There is no map, so positions are only the order of the columns.")
        else:
            sheet = SampleSheet.of(own)
            roster = Roster.of(sheet, own.index("IID"))
        table = table.append_column("part", to_arrow(np.full(len(table), index, dtype=np.int32)))
        files.append(_File(part, roster, sheet, table.append_column("record", to_arrow(records))))
    if not any(file.part.variants for file in files):
        raise InputError(f"{files[0].part.path} has no variants.")
    if map_path and snp_map is None:
        notes.append("genotypes.map is not used: these genotype files hold their own positions.")
    return files, list(dict.fromkeys(notes))


def _join_samples(files: Sequence[_File], needed: Sequence[bool], settings: Settings) -> Samples:
    samples = Samples(files[0].roster, files[0].sheet)
    for file, is_needed in zip(files[1:], needed[1:], strict=True):
        samples.add_file(file.roster, is_needed)
    chosen = settings["phenotype"]
    for key in ("path", "covariates_path"):
        if chosen[key]:
            samples.add_sheet(Path(chosen[key]), chosen["id"], main=key == "path")
    samples.apply_lists(settings["qc"])
    return samples


def _read_traits(samples: Samples, first: _File, chosen: Settings) -> _Traits:
    """Read the columns, and leave out the samples that lack the phenotype or a covariate."""
    name = phenotype_name(chosen, first.sheet.header, first.part.format)
    column = samples.column(name, main_only=bool(chosen["path"]))
    plink_coding = column.path.name.lower().endswith((*SAMPLE_FILES, *FORMATS["ped"]))
    phenotype, notes = read_phenotype(column, chosen["type"], chosen["control"], plink_coding)
    samples.notes += notes

    names = {name_key(name): name for name in chosen["covariates"]}
    if name_key(column.name) in names:
        raise InputError(f"phenotype.covariates holds the phenotype itself, {column.name!r}.")
    if spare := [name for name in chosen["categorical"] if name_key(name) not in names]:
        raise InputError(f"phenotype.categorical: {examples(spare)} is not among the covariates.")
    categorical = set(map(name_key, chosen["categorical"]))
    covariates = [read_covariate(samples.column(names[key]), key in categorical) for key in names]
    groups = phenotype if phenotype.levels else None
    if chosen["groups"] and not (groups and name_key(chosen["groups"]) == name_key(column.name)):
        groups = read_levels(samples.column(chosen["groups"]), MAX_GROUPS, "groups")

    samples.exclude(np.isnan(phenotype.values), "missing phenotype")
    for covariate in covariates:
        samples.exclude(np.isnan(covariate.values), f"missing covariate {covariate.name}")
    return _Traits(phenotype, covariates, groups)


def _among(traits: _Traits, chosen: Integers) -> _Traits:
    before, after = traits.phenotype, traits.phenotype.among(chosen)
    lost_control = before.levels and after.levels and before.levels[0] != after.levels[0]
    if lost_control or np.ptp(after.values) == 0:
        raise InputError(
            f"The phenotype {before.name!r} has fewer than two levels, or no controls, once "
            "samples with a missing covariate or a low call rate are left out. What remains "
            f"is {examples(after.levels or after.values[:1])}."
        )
    covariates = [covariate.among(chosen) for covariate in traits.covariates]
    return _Traits(after, covariates, traits.groups.among(chosen) if traits.groups else None)


def _describe(traits: _Traits) -> dict[str, Any]:
    phenotype, covariates, groups = traits
    return {
        "phenotype": {
            "column": phenotype.name,
            "type": "categorical" if phenotype.levels else "quantitative",
            "levels": phenotype.levels,
            "counts": phenotype.counts(),
        },
        "groups": groups.levels if groups else [],
        "groups_column": groups.name if groups else None,
        "covariates": [{"name": each.name, "levels": each.levels} for each in covariates],
    }


def _call_notes(summary: Mapping[str, Any]) -> list[str]:
    causes = {
        "calls_not_diploid": "half-missing, haploid or polyploid",
        "calls_uncertain": "less certain than genotypes.hard_call_certainty",
    }
    return [
        f"{summary[key]:,} calls are {cause}, and count as missing."
        for key, cause in causes.items()
        if summary[key]
    ]


def _sample_table(samples: Samples, chosen: Integers, traits: _Traits, female: Flags) -> pa.Table:
    groups = traits.groups.values if traits.groups else np.full(len(chosen), np.nan)
    columns = {
        "female": female[chosen],
        "phenotype": traits.phenotype.values,
        "group": np.nan_to_num(groups, nan=-1).astype(np.int32),
        **{f"column_{at}": positions[chosen] for at, positions in enumerate(samples.columns)},
        **{f"covariate_{at}": each.values for at, each in enumerate(traits.covariates)},
    }
    ids = text_array([samples.ids[at] for at in chosen])
    return pa.table({"id": ids} | {name: to_arrow(values) for name, values in columns.items()})

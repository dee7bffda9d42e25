"""Join the ingested files and the sample sheets into one dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from lmlpipe.errors import InputError
from lmlpipe.genotypes.formats.snp_map import SnpMap, place_columns
from lmlpipe.genotypes.formats.table import read_other_columns
from lmlpipe.genotypes.matrix import Genotypes, PackedRows
from lmlpipe.genotypes.store import Part, Variant, check_variant_count, read_store, variant_table
from lmlpipe.genotypes.variants import Variants
from lmlpipe.io.arrow import to_arrow
from lmlpipe.io.sheets import name_key
from lmlpipe.qc.sex import refuse_swapped_sexes
from lmlpipe.samples.dataset import Dataset, Facts
from lmlpipe.samples.ids import ID_NAMES, Roster
from lmlpipe.samples.joining import PEDIGREE_NAMES, Samples, table_roster
from lmlpipe.samples.sheet import SampleSheet
from lmlpipe.samples.variables import (
    SEX_NAMES,
)
from lmlpipe.settings.config import Config
from lmlpipe.stats.arrays import Flags, Integers

SAMPLE_COLUMNS = (*ID_NAMES, *SEX_NAMES, *PEDIGREE_NAMES)


class _File(NamedTuple):
    part: Part
    roster: Roster
    sheet: SampleSheet
    variants: pa.Table
    other_columns: list[str]


class Assembly(NamedTuple):
    """`table_columns` are those of the genotype tables that the dataset's sheets do not hold."""

    dataset: Dataset
    parts: list[Part]
    table_columns: list[str]


def assemble(
    stores: Sequence[Path],
    paths: Sequence[Path],
    config: Config,
    used: Sequence[str],
) -> Assembly:
    """`paths` is where the stores' files are now.

    `used` names the columns of the traits, which a genotype table must not take for SNPs.
    """
    files, notes = _open_files(stores, paths, config, used)
    parts = [file.part for file in files]
    autosomes = config.genotypes.autosomes
    variants = Variants(pa.concat_tables(file.variants for file in files), autosomes)
    variants.apply_lists(config.qc)
    autosomal = variants.usable & ~variants.on_x
    records = _by_part(variants, autosomal, len(parts))

    samples = _join_samples(files, [len(chosen) > 0 for chosen in records], config)
    female, male = samples.sex(config.phenotype.sex)
    chosen = np.array(sorted(np.flatnonzero(samples.kept), key=samples.ids.__getitem__))
    on_x = _by_part(variants, variants.usable & variants.on_x, len(parts))
    for part, own, positions in zip(parts, on_x, samples.columns, strict=True):
        sexes = (positions[sex & samples.kept & (positions >= 0)] for sex in (female, male))
        refuse_swapped_sexes(part, own, *sexes)

    genotypes = Genotypes(
        [samples.ids[at] for at in chosen],
        variants.table(),
        [_packed_rows(*each) for each in zip(parts, samples.columns, strict=True)],
        chosen,
        female[chosen],
        male[chosen],
        bool(config.genotypes.map) or all(part.format != "table" for part in parts),
        autosomes,
    )
    tables = [file for file in files if file.part.format == "table"]
    facts = Facts(
        formats=[part.format for part in parts],
        excluded=dict(samples.excluded()),
        spare_columns={Path(file.part.path).name: _spare(file, config) for file in tables},
        calls_not_diploid=sum(part.not_diploid for part in parts),
        calls_uncertain=sum(part.uncertain for part in parts),
        notes=[*samples.notes, *variants.notes, *notes],
    )
    facts.notes += _call_notes(facts)
    dataset = Dataset(genotypes, facts, samples.aligned_sheets().at(chosen))
    return Assembly(dataset, parts, [name for file in tables for name in file.other_columns])


def open_genotypes(paths: Any, settings: Mapping[str, Any]) -> Genotypes:
    """`Genotypes.open`."""
    from lmlpipe.genotypes.ingest import ingest
    from lmlpipe.settings.loading import given_config

    config = given_config({"genotypes": {**settings, "path": paths}})
    scratch = TemporaryDirectory(prefix="lmlpipe-")
    stores = [Path(scratch.name, str(at)) for at in range(len(config.genotypes.path))]
    for path, store in zip(config.genotypes.path, stores, strict=True):
        ingest(path, store, config.genotypes)
    genotypes = assemble(stores, config.genotypes.path, config, []).dataset.genotypes
    parts = [replace(part, owner=scratch) for part in genotypes.parts]
    return replace(genotypes, parts=parts).subset(np.argsort(genotypes.columns))


def _by_part(variants: Variants, chosen: Flags, count: int) -> list[Integers]:
    """The chosen records of each file, in order."""
    parts, records = variants.parts[chosen], variants.records[chosen]
    ends = np.cumsum(np.bincount(parts, minlength=count))[:-1]
    return [np.sort(own) for own in np.split(records[np.argsort(parts, kind="stable")], ends)]


def _packed_rows(part: Part, origins: Integers) -> PackedRows:
    same_order = np.array_equal(origins, np.arange(part.samples))
    return PackedRows(Path(part.bed), part.samples, None if same_order else origins)


def _spare(table: _File, config: Config) -> list[str]:
    known = ["", config.phenotype.id or "", config.phenotype.sex or "", *SAMPLE_COLUMNS]
    return [name for name in table.sheet.header.names if name_key(name) not in map(name_key, known)]


def _open_files(
    stores: Sequence[Path], paths: Sequence[Path], config: Config, used: Sequence[str]
) -> tuple[list[_File], list[str]]:
    chosen, map_path = config.phenotype, config.genotypes.map
    used = [*used, *filter(None, [chosen.sex])]
    taken = [*used, *filter(None, [chosen.id]), *SAMPLE_COLUMNS]
    alone = len(stores) == 1 and not (chosen.path or chosen.covariates_path)
    snp_map = None
    files: list[_File] = []
    notes, count = [], 0
    for index, store in enumerate(stores):
        part, own, table = read_store(store)
        path = paths[index].absolute()
        part.bed, part.path = str(path) if part.format == "bed" else part.bed, str(path)
        check_variant_count(Path(part.path), count := count + len(table))
        records = np.arange(len(table))
        if part.format == "table":
            snp_map = snp_map or (SnpMap(map_path) if map_path else None)
            columns = list(map(Variant, *(column.to_pylist() for column in table.columns)))
            snps = place_columns(part, columns, taken, snp_map, str(index + 1))
            records, table = np.array(list(snps)), variant_table(list(snps.values()))
            part.variants = len(snps)
            sheet = SampleSheet.of(read_other_columns(path, list(snps), taken))
            roster = table_roster(sheet, chosen.id, used, alone)
            # Whether the first column holds the IDs also rests on the names in use.
            held = set(sheet.header.names[1:])
            unheld = [column.snp for column in columns if column.snp not in held]
            if snp_map is None:
                notes.append("There is no map, so positions are only the order of the columns.")
        else:
            sheet, unheld = SampleSheet.of(own), []
            roster = Roster.of(sheet, own.index("IID"))
        table = table.append_column("part", to_arrow(np.full(len(table), index, dtype=np.int32)))
        table = table.append_column("record", to_arrow(records))
        files.append(_File(part, roster, sheet, table, unheld))
    if not any(file.part.variants for file in files):
        raise InputError(f"{files[0].part.path} has no variants.")
    if map_path and snp_map is None:
        notes.append("genotypes.map is not used: these genotype files hold their own positions.")
    return files, list(dict.fromkeys(notes))


def _join_samples(files: Sequence[_File], needed: Sequence[bool], config: Config) -> Samples:
    samples = Samples(files[0].roster, files[0].sheet)
    for file, is_needed in zip(files[1:], needed[1:], strict=True):
        samples.add_file(file.roster, is_needed)
    chosen = config.phenotype
    for path, main in ((chosen.path, True), (chosen.covariates_path, False)):
        if path:
            samples.add_sheet(path, chosen.id, main)
    samples.apply_lists(config.qc)
    return samples


def _call_notes(facts: Facts) -> list[str]:
    causes = (
        (facts.calls_not_diploid, "half-missing, haploid or polyploid"),
        (facts.calls_uncertain, "less certain than genotypes.hard_call_certainty"),
    )
    return [f"{count:,} calls are {why}, and count as missing." for count, why in causes if count]

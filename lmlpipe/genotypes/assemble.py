"""Join the ingested files and the sample sheets into one dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from lmlpipe.genotypes.builds import Build
from lmlpipe.genotypes.chromosomes import AFTER_AUTOSOMES
from lmlpipe.genotypes.crosses import settle_crosses
from lmlpipe.genotypes.dataset import Dataset, Facts
from lmlpipe.genotypes.file_rows import FileRows
from lmlpipe.genotypes.genotype_files import GenotypeFile, open_files, refuse_batches
from lmlpipe.genotypes.haploid import (
    double_male_counts,
    drop_stray_haploid_calls,
    refuse_haploid_dosages,
)
from lmlpipe.genotypes.ingest import ingest, needs_context
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.genotypes.recorded_sex import many_are_female, refuse_swapped_sexes
from lmlpipe.genotypes.sex_linked import Sexes, codes_are_autosomes, settle_sex_linkage
from lmlpipe.genotypes.store import Part
from lmlpipe.genotypes.unrecorded_sex import fill_in_sexes
from lmlpipe.genotypes.variants import Variants
from lmlpipe.io.sheets import name_key
from lmlpipe.samples.ids import ID_NAMES, PEDIGREE_NAMES
from lmlpipe.samples.joining import Samples
from lmlpipe.samples.variables import SEX_NAMES
from lmlpipe.settings.config import Config
from lmlpipe.settings.genotypes import GenotypeFiles
from lmlpipe.stats.arrays import Flags, Integers

SAMPLE_COLUMNS = (*ID_NAMES, *SEX_NAMES, *PEDIGREE_NAMES)


class Assembly(NamedTuple):
    """`table_columns` are those of the genotype tables that the dataset's sheets do not hold."""

    dataset: Dataset
    files: list[GenotypeFile]
    table_columns: list[str]


def assemble(
    stores: Sequence[Path],
    paths: Sequence[Path],
    config: Config,
    used: Sequence[str],
    scratch: Path,
) -> Assembly:
    """`paths` is where the stores' files are now.

    `used` names the columns of the traits, which a genotype table must not take for SNPs.
    `scratch` is a folder for the packed genotypes that are made here, and must outlast them.
    """
    files = open_files(stores, paths, config, used, scratch)
    parts = [file.part for file in files]
    declared = [part.autosomes for part in parts if part.autosomes]
    autosomes = max(declared, default=config.genotypes.autosomes)
    variants = _variants(files, autosomes, config)
    refuse_batches(files, variants)
    records = _by_part(variants, variants.usable & ~variants.on_x, len(parts))

    samples = _join_samples(files, [len(chosen) > 0 for chosen in records], config)
    chosen = np.array(sorted(np.flatnonzero(samples.kept), key=samples.ids.__getitem__))
    rows = [
        FileRows.of_store(it.store, it.part.format, Path(it.part.path), it.part.samples)
        for it in files
    ]
    is_cross = any(part.cross for part in parts)
    sexes = Sexes(parts, rows, samples.columns, *samples.sex(config.phenotype.sex, is_cross))
    if not declared and codes_are_autosomes(variants, sexes, chosen):
        last = autosomes + 1 + max(map(AFTER_AUTOSOMES.index, variants.coded))
        variants = _variants(files, last, config)
        variants.notes.append(
            f"Chromosomes up to {last} are diploid in everyone, and so autosomes."
        )
    if variants.zw:
        sexes.take_z_for_x()
    if not (is_cross or sexes.zw) and _is_placeholder(variants, sexes):
        sexes.male[:] = False
        samples.notes.append(
            "Nobody is recorded as female, yet many are female on X, so the sexes count as unknown."
        )
    unrecorded, sheets = ~(sexes.female | sexes.male), samples.aligned_sheets()
    directions = sheets.column("pgm").cells if is_cross and "pgm" in sheets else [""]
    reversed_cross = np.broadcast_to(np.isin(directions, ["1", "1.0"]), sexes.female.shape)
    notes = settle_crosses(variants, sexes, reversed_cross)
    notes += _settle_ploidy(variants, sexes, chosen)

    genotypes = Genotypes(
        [samples.ids[at] for at in chosen],
        variants.table(),
        [_in_first_order(*each) for each in zip(sexes.rows, samples.columns, strict=True)],
        chosen,
        sexes.female[chosen],
        sexes.male[chosen],
        all(part.mapped for part in parts),
        variants.autosomes,
        sexes.zw,
        unrecorded[chosen],
        reversed_cross=reversed_cross[chosen] if reversed_cross.any() else None,
    )
    tables = [file for file in files if file.part.format == "table"]
    facts = Facts(
        shape=genotypes.shape,
        excluded=dict(samples.excluded()),
        spare_columns={Path(file.part.path).name: _spare(file, config) for file in tables},
        notes=[*_file_notes(parts, config), *samples.notes, *variants.notes, *notes],
        builds=[Build(**it) for it in {repr(part.build): part.build for part in parts}.values()],
        genetic_map=any(part.genetic_map for part in parts),
    )
    dataset = Dataset(genotypes, facts, sheets.at(chosen))
    return Assembly(dataset, files, [name for file in tables for name in file.part.unheld])


def open_genotypes(paths: Any, settings: Mapping[str, Any]) -> Genotypes:
    """`Genotypes.open`."""
    from lmlpipe.settings.loading import given_config

    config = given_config({"genotypes": {**settings, "path": paths}})
    scratch = TemporaryDirectory(prefix="lmlpipe-")
    stores = [Path(scratch.name, str(at)) for at in range(len(config.genotypes.path))]
    for path, store in zip(config.genotypes.path, stores, strict=True):
        if not needs_context(path):
            ingest(path, store, config.genotypes)
    genotypes = assemble(
        stores, config.genotypes.path, config, [], Path(scratch.name)
    ).dataset.genotypes
    parts = [replace(part, owner=scratch) for part in genotypes.parts]
    return replace(genotypes, parts=parts).subset(np.argsort(genotypes.columns))


def _variants(files: Sequence[GenotypeFile], autosomes: int, config: Config) -> Variants:
    variants = Variants(pa.concat_tables(file.variants for file in files), autosomes)
    variants.apply_lists(config.qc)
    variants.apply_quality(config.genotypes)
    variants.drop_copies()
    return variants


def _by_part(variants: Variants, chosen: Flags, count: int) -> list[Integers]:
    """The chosen records of each file, in order."""
    parts, records = variants.parts[chosen], variants.records[chosen]
    ends = np.cumsum(np.bincount(parts, minlength=count))[:-1]
    return [np.sort(own) for own in np.split(records[np.argsort(parts, kind="stable")], ends)]


def _in_first_order(rows: FileRows, origins: Integers) -> FileRows:
    same_order = np.array_equal(origins, np.arange(rows.samples))
    return rows if same_order else replace(rows, origins=origins)


def _spare(table: GenotypeFile, config: Config) -> list[str]:
    known = ["", config.phenotype.id or "", config.phenotype.sex or "", *SAMPLE_COLUMNS]
    return [name for name in table.sheet.header.names if name_key(name) not in map(name_key, known)]


def _is_placeholder(variants: Variants, sexes: Sexes) -> bool:
    """Some converters write a sex of 1 for everyone."""
    on_x = _by_part(variants, variants.usable & variants.on_x, len(sexes.parts))
    return not sexes.female.any() and any(
        many_are_female(rows, on_x[at], sexes.positions(at, sexes.male))
        for at, rows in enumerate(sexes.rows)
    )


def _settle_ploidy(variants: Variants, sexes: Sexes, chosen: Integers) -> list[str]:
    """Decide which SNPs males carry once, and keep just the haploid calls that belong there."""
    notes = fill_in_sexes(variants, sexes, chosen) + double_male_counts(variants, sexes)
    for at, own in enumerate(_by_part(variants, variants.usable & variants.on_x, len(sexes.parts))):
        refuse_swapped_sexes(sexes, at, own)
    notes += settle_sex_linkage(variants, sexes, chosen)
    refuse_haploid_dosages(variants, sexes)
    return notes + drop_stray_haploid_calls(variants, sexes)


def _join_samples(files: Sequence[GenotypeFile], needed: Sequence[bool], config: Config) -> Samples:
    samples = Samples(files[0].roster, files[0].sheet)
    for file, is_needed in zip(files[1:], needed[1:], strict=True):
        samples.add_file(file.roster, is_needed)
    chosen = config.phenotype
    for path, main in ((chosen.path, True), (chosen.covariates_path, False)):
        if path:
            samples.add_sheet(path, chosen.id, main)
    samples.apply_lists(config.qc)
    return samples


def _file_notes(parts: Sequence[Part], config: Config) -> list[str]:
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    if config.genotypes.map and all(part.format != "table" for part in parts):
        notes.append("genotypes.map is not used: these genotype files hold their own positions.")
    if count := sum(part.with_dosages for part in parts):
        notes.append(
            f"{count:,} records have dosages. Tests use these, and counts the likeliest genotypes."
        )
        if config.genotypes.hard_call_certainty != GenotypeFiles().hard_call_certainty:
            notes.append(
                "genotypes.hard_call_certainty is used only if genotypes.dosages is false."
            )
    causes = {
        "not_diploid": "are half-missing, haploid or polyploid",
        "uncertain": "are less certain than genotypes.hard_call_certainty",
        "no_reads": "have a depth of 0",
    }
    counts = {why: sum(getattr(part, key) for part in parts) for key, why in causes.items()}
    return notes + [f"{n:,} calls {why}, and count as missing." for why, n in counts.items() if n]

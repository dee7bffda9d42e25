"""Read a genotype table: choose its layout, then its coding, then decode it."""

import re
import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from lmlpipe.errors import InputError
from lmlpipe.genotypes.formats.files import format_of
from lmlpipe.genotypes.formats.qtl2_control import ENDINGS, open_control
from lmlpipe.genotypes.formats.tables.call_rows import CallRows
from lmlpipe.genotypes.formats.tables.cells import Kind, read_cell
from lmlpipe.genotypes.formats.tables.codings import Census, Coding, Counts, Parents, choose_coding
from lmlpipe.genotypes.formats.tables.decoding import Decoder
from lmlpipe.genotypes.formats.tables.grid import Context, Grid, Layout, Table
from lmlpipe.genotypes.formats.tables.qtl2_cross import read_cross
from lmlpipe.genotypes.formats.tables.qtl_cross import QtlCross
from lmlpipe.genotypes.formats.tables.sample_rows import AlleleColumns, PlinkRecode, SampleRows
from lmlpipe.genotypes.formats.tables.snp_map import place_sites
from lmlpipe.genotypes.formats.tables.snp_rows import HapMap, SnpRows
from lmlpipe.genotypes.store import Block, Part, Source
from lmlpipe.io.sheets import first_rows, stream_sheet
from lmlpipe.samples.ids import ID_NAMES, is_study_sample
from lmlpipe.settings.genotypes import GenotypeFiles
from lmlpipe.stats.arrays import Flags

# The first that recognises a table reads it.
LAYOUTS = (
    QtlCross(),
    HapMap(),
    CallRows(),
    PlinkRecode(),
    SnpRows(),
    AlleleColumns(),
    SampleRows(),
)
NOT_READ = {
    "Oxford's .gen or .haps": (".gen", ".gen.gz", ".haps", ".haps.gz"),
    "PLINK's .lgen": (".lgen",),
    "EIGENSTRAT or LEA": (".eigenstratgeno", ".lfmm"),
    "VCFtools' 012 matrix": (".012",),
    "GDS": (".gds",),
    "Illumina's GTC or IDAT": (".gtc", ".idat"),
}
POLYPLOID = re.compile(r"[ACGTB]{3,8}|[ACGTB0-4]([/|: ][ACGTB0-4]){2,7}", re.IGNORECASE)
MOST_COLUMNS = 200
CONVERT = "Convert it to VCF or .bed, or to a table with a header."


def read_table(
    path: Path, settings: GenotypeFiles, context: Context | None, scratch: Path
) -> Source:
    context = context or Context(alone=True)
    for name, endings in NOT_READ.items():
        if path.name.lower().endswith(endings) and settings.layout == "auto":
            raise InputError(f"{path} is named like {name}, which is not read. {CONVERT}")
    if path.suffix.lower() in ENDINGS:
        return _read_qtl2(path, settings, context, scratch)
    try:
        table = Table(stream_sheet(path, pad_short_rows=False), context)
    except InputError:
        _refuse_short_header(path)
        raise
    is_hapmap = format_of(path) == "hapmap"
    layout = HapMap() if is_hapmap else _choose_layout(table, settings.layout)
    grid = layout.read(table, scratch)
    grid = replace(grid, sites=place_sites(grid, context))
    name = layout.coding if is_hapmap or settings.coding == "auto" else settings.coding
    if table.founders and name in ("auto", "ahb"):
        name, (ref, alt) = "ahb", table.founders
        grid = replace(grid, sites=[site._replace(ref=ref, alt=alt) for site in grid.sites])
    part = _part(path, grid, context)
    if isinstance(layout, QtlCross):
        _take_as_cross(part, grid, settings)
    source, coding = decode_grid(part, grid, context, name, settings, scratch)
    if not is_hapmap:
        part.notes.insert(
            0,
            f"{path.name} is read with the layout {layout.name} ({layout.meaning}) and the "
            f"coding {coding.name} ({coding.meaning}).",
        )
    return source


def _read_qtl2(path: Path, settings: GenotypeFiles, context: Context, scratch: Path) -> Source:
    scratch.mkdir()
    with open_control(path, scratch / "unpacked") as control:
        grid = read_cross(control, scratch)
    if path != control.path:
        member = grid.samples.path.relative_to(scratch / "unpacked")
        grid.samples = replace(grid.samples, path=path / member)
    grid = replace(grid, sites=place_sites(grid, context))
    part = _part(path, grid, context)
    part.notes.insert(0, f"{path.name} is read as a cross of R/qtl2.")
    _take_as_cross(part, grid, settings)
    return decode_grid(part, grid, context, Parents(), settings, scratch)[0]


def _take_as_cross(part: Part, grid: Grid, settings: GenotypeFiles) -> None:
    """R/qtl and R/qtl2 name their X, so a number is an autosome unless the study says otherwise."""
    part.cross = True
    names = {site.variant.chromosome for site in grid.sites}
    highest = max((int(name) for name in names if name.isdecimal()), default=0)
    if highest > settings.autosomes == GenotypeFiles().autosomes:
        part.autosomes = highest


def _part(path: Path, grid: Grid, context: Context) -> Part:
    unit = context.snp_map.unit if context.snp_map else grid.unit
    part = Part(str(path), format_of(path), mapped=bool(unit), genetic_map=unit == "centimorgans")
    if unit in ("megabases", "centimorgans"):
        part.notes.append(f"Positions are read as {unit}, and given as a million times as much.")
    if not part.mapped:
        part.notes.append("There is no map, so positions are only the order of the SNPs.")
    return part


def decode_grid(
    part: Part,
    grid: Grid,
    context: Context,
    coding: Coding | str,
    settings: GenotypeFiles,
    scratch: Path,
) -> tuple[Source, Coding]:
    """`coding` may be the name of one, or "auto"."""
    path, study = Path(part.path), _study_samples(grid, context)
    census = Census(grid.vocabulary, (block[:, study] for block in grid.tokens()))
    if isinstance(coding, str):
        coding = choose_coding(path, census, coding)
    decoder = Decoder(coding, census, study, settings.certainty)
    part.id_column, part.unheld = grid.id_column, grid.unheld
    part.counted = isinstance(coding, Counts)
    part.cross |= isinstance(coding, Parents)

    def blocks() -> Iterator[Block]:
        yield from decoder.blocks(grid)
        part.notes += decoder.notes(path.name)
        shutil.rmtree(scratch) if scratch.is_dir() else scratch.unlink()

    return Source(part, grid.samples, blocks()), coding


def _choose_layout(table: Table, name: str) -> Layout:
    if name != "auto":
        return next(layout for layout in LAYOUTS if layout.name == name)
    if not QtlCross().recognises(table) and (other := _other_format(table)):
        raise InputError(f"{table.path} looks like {other}")
    for layout in LAYOUTS:
        if layout.recognises(table):
            return layout
    raise InputError(
        f"Each cell of {table.path} is one letter and none is a heterozygote, so a column may be a "
        "SNP of inbred lines or one allele of a SNP. Set genotypes.layout to sample_rows or "
        "allele_columns."
    )


def _refuse_short_header(path: Path) -> None:
    header, *widths = [len(cells) for _, cells in first_rows(path)] or [0]
    if len(set(widths)) == 1 and 1.5 * header < widths[0] < 2 * header:
        raise InputError(
            f"{path} has {header:,} names but {widths[0]:,} cells in each row, which looks like a "
            "column for each allele. Name both columns of a SNP, as in rs1.a1 and rs1.a2."
        )


def _other_format(table: Table) -> str | None:
    """The name of a layout that is not read, with what to do about it."""
    keys = table.keys
    if keys[:5] == ["chrom", "pos", "id", "ref", "alt"] and keys[8:9] == ["format"]:
        return "a VCF. End its name in .vcf or .vcf.gz."
    if keys == ["rsid", "chromosome", "position", "genotype"] or (
        keys[3:] == ["allele1", "allele2"] and keys[0] == "rsid"
    ):
        return f"one person's export from 23andMe or Ancestry. {CONVERT}"
    if len(keys) == 1 and re.fullmatch(r"[0-9]{8,}", keys[0]):
        return f"EIGENSTRAT's .geno, which is not read. {CONVERT}"
    names = table.names[-MOST_COLUMNS:]
    calls = [name for name in names if read_cell(name).kind in (Kind.PAIR, Kind.NUMBER)]
    if 2 * len(calls) > len(names) and len(set(calls)) < len(calls):
        return (
            "genotypes with no header, as in BIMBAM, Oxford .gen or a .ped under another name. "
            + CONVERT
        )
    ids = table.top(table.find(*ID_NAMES) or 0)
    # Both alleles of a sample are on rows of their own.
    in_twos = len(ids) > 3 and all(a == b for a, b in zip(ids[::2], ids[1::2], strict=False))
    if in_twos and 2 * len(set(ids)) >= len(ids) and not CallRows().recognises(table):
        return f"STRUCTURE's layout, with two rows for each sample, or has duplicate IDs. {CONVERT}"
    repeats = 3 * len(set(ids)) < len(ids) and table.context.ids.issuperset(ids)
    if repeats and len(keys) < 6 and table.find("fid") is None and not CallRows().recognises(table):
        return f"{CallRows.meaning}. Head its columns Sample ID, SNP Name and Genotype."
    cells = [cell for _, row in table.top_rows for cell in row[-MOST_COLUMNS:]]
    if 3 * len(polyploid := list(filter(POLYPLOID.fullmatch, cells))) > len(cells):
        return f"a polyploid's genotypes, such as {polyploid[0]!r}. Only diploid ones are read."
    return None


def _study_samples(grid: Grid, context: Context) -> Flags:
    """Which samples decide how the table is read. Repeats among the others are renamed."""
    rows, at = list(grid.samples.rows), grid.id_column
    family = grid.samples.find("FID")
    names = [(cells[at], "" if family is None else cells[family]) for _, cells in rows]
    # If no ID matches, joining the files says so.
    for ids in (context.ids, frozenset[str]()):
        study = np.array([is_study_sample(name, ids, fid) for name, fid in names])
        if study.any():
            break
    repeats = Counter(names)
    for (line, cells), name, is_sample in zip(rows, names, study, strict=True):
        if not is_sample and name[0] and repeats[name] > 1 and name[0] not in context.ids:
            cells[at] += f" ({line})"
    return study if study.any() else ~study

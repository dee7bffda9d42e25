"""R/qtl2's files: genotypes, a map, phenotypes and covariates, in the control file's codes."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path

import numpy as np

from lmlpipe.errors import InputError, examples
from lmlpipe.genotypes.formats.qtl2_control import Control
from lmlpipe.genotypes.formats.tables.cells import Kind, Reading, Tokens, Vocabulary, is_no_call
from lmlpipe.genotypes.formats.tables.grid import Grid, Site, stored_rows
from lmlpipe.genotypes.formats.tables.positions import read_positions
from lmlpipe.genotypes.formats.tables.snp_map import unplaced
from lmlpipe.genotypes.formats.tables.transpose import Transposer
from lmlpipe.io.cells import Column
from lmlpipe.io.sheets import Row, Sheet, name_key, stream_sheet, transposed, without_footer
from lmlpipe.io.text import text_lines
from lmlpipe.samples.ids import Roster, check_sample_count

USUAL_CODES = {"A": "1", "H": "2", "B": "3", "D": "4", "C": "5"}
# Their second genotype is the other homozygote.
HOMOZYGOUS = ("riself", "risib", "dh", "haploid")
SEXES = {"f": "female", "0": "female", "m": "male", "1": "male"}
DIRECTIONS = {"0": "0", "1": "1"}


def read_cross(control: Control, scratch: Path) -> Grid:
    """The samples are those of any genotype file. `scratch` is a folder."""
    vocabulary = Vocabulary(partial(_read_cell, _meanings(control)))
    markers: list[str] = []
    # Each file's samples, by their place among all.
    places: list[list[int]] = []
    samples: dict[str, int] = {}
    for at, name in enumerate(control.texts("geno")):
        ids, own = _tokenise(control, name, vocabulary, scratch / f"{at}.tokens")
        places.append([samples.setdefault(it, len(samples)) for it in ids])
        markers += own

    def tokens() -> Iterator[Tokens]:
        for at, columns in enumerate(places):
            for block in stored_rows(scratch / f"{at}.tokens", len(columns)):
                whole = np.zeros((len(block), len(samples)), np.uint32)
                whole[:, columns] = block
                yield whole

    sites, unit = _sites(control, markers)
    return Grid(_sample_sheet(control, list(samples)), 0, sites, vocabulary, tokens, unit)


def _meanings(control: Control) -> dict[str, Reading]:
    codes = control.codes("genotypes") or USUAL_CODES
    numbers = {cell: number.removesuffix(".0") for cell, number in codes.items()}
    if odd := set(numbers.values()) - set(USUAL_CODES.values()):
        raise InputError(
            f"{control.path} gives genotypes the numbers {examples(sorted(odd))}. Only markers "
            "with two alleles are read, whose numbers are 1 to 5."
        )
    is_homozygous = control.text("crosstype") in HOMOZYGOUS and "3" not in numbers.values()
    pairs = {"1": ("A", "A"), "2": ("B" if is_homozygous else "A", "B"), "3": ("B", "B")}
    missing = [*control.texts("na.strings"), *(it for it in codes if numbers[it] not in pairs)]
    called = {cell: Reading(Kind.PAIR, pairs[it]) for cell, it in numbers.items() if it in pairs}
    return called | {cell: Reading(Kind.MISSING, text=cell) for cell in missing}


def _read_cell(meanings: dict[str, Reading], cell: str) -> Reading:
    kind = Kind.MISSING if is_no_call(cell) or cell == "-" else Kind.UNREADABLE
    alike = {it for code, it in meanings.items() if code.casefold() == cell.casefold()}
    return meanings.get(cell, alike.pop() if len(alike) == 1 else Reading(kind, text=cell))


def _stream(control: Control, name: str) -> Sheet:
    """A file's comments may state its rows, which shows whether it is whole."""
    path = control.path.parent / name
    mark = re.escape(control.text("comment.char") or "#")
    sheet = without_footer(stream_sheet(path, pad_short_rows=False, ignored=re.compile(mark)))
    comments = takewhile(re.compile(mark).match, text_lines(path))
    stated = next(filter(None, map(re.compile(rf"{mark}\s*nrow\s*(\d+)").match, comments)), None)

    def rows() -> Iterator[Row]:
        count = 0
        for row in sheet.rows:
            count += 1
            yield row
        if stated and count != int(stated[1]):
            raise InputError(f"{path} has {count:,} rows, but its nrow says {int(stated[1]):,}.")

    return replace(sheet, rows=rows())


def _read(control: Control, key: str, name: str) -> Sheet:
    """One of the small files, with a row for each sample or marker and nothing in missing cells."""
    sheet, missing = _stream(control, name), set(control.texts("na.strings"))
    sheet = transposed(sheet) if control.is_transposed(key) else sheet
    rows = [
        (line, [first, *("" if cell in missing else cell for cell in cells)])
        for line, (first, *cells) in sheet.rows
    ]
    return replace(sheet, rows=rows)


def _tokenise(
    control: Control, name: str, vocabulary: Vocabulary, stored: Path
) -> tuple[list[str], list[str]]:
    """Store one genotype file marker by marker, and give its samples and its markers."""
    sheet, down = _stream(control, name), []
    columns = [at for at, heading in enumerate(sheet.names) if at and heading]
    across = [sheet.names[at] for at in columns]

    def rows() -> Iterator[Tokens]:
        for _, cells in sheet.rows:
            down.append(cells[0])
            yield vocabulary.encode([cells[at] for at in columns])

    if not columns:
        raise InputError(f"{sheet.path} has only one column, and so no genotypes.")
    with stored.open("wb") as file:
        if control.is_transposed("geno"):
            ids, markers, blocks = across, down, rows()
        else:
            matrix = Transposer(stored.with_suffix(".turned"), len(columns))
            for row in rows():
                matrix.add(row)
            ids, markers, blocks = down, across, matrix.blocks()
        file.writelines(block.tobytes() for block in blocks)
    check_sample_count(sheet.path, len(ids))
    return Roster(sheet.path, ids).ids, markers


def _sites(control: Control, markers: list[str]) -> tuple[list[Site], str]:
    """And the unit of their places. A map's columns go by their order, whatever their names."""
    alleles, key = control.texts("alleles"), control.map_key
    ref, alt = alleles if len(alleles) == 2 else ("", "")
    sites = [Site.named(marker)._replace(ref=ref, alt=alt) for marker in markers]
    if not control.texts(key):
        return sites, ""
    places, heading = {}, "cM" if key == "gmap" else "Mb"
    for name in control.texts(key):
        sheet = _read(control, key, name)
        if len(sheet.names) < 3:
            raise InputError(f"{sheet.path} needs three columns: marker, chromosome and position.")
        positions = read_positions(replace(Column.of(sheet, 2), name=heading)).values
        for (_, (marker, on, *_)), position in zip(sheet.rows, positions, strict=True):
            if on and not np.isnan(position):
                on = "X" if on in control.texts("x_chr") else on
                places[marker] = {"chromosome": on, "position": int(position)}
    if places.keys().isdisjoint(markers):
        raise InputError(
            f"No marker of {control.path}'s {key} ({examples(places, 3)}) is among its genotypes' "
            f"({examples(markers, 3)}). Check geno_transposed."
        )
    placed = [
        site._replace(variant=site.variant._replace(**places[marker]))  # type: ignore[arg-type]
        if marker in places
        else unplaced(site)
        for marker, site in zip(markers, sites, strict=True)
    ]
    return placed, "centimorgans" if key == "gmap" else "megabases"


def _sample_sheet(control: Control, ids: list[str]) -> Sheet:
    """Phenotypes and covariates, with R/qtl's sex and pgm. It is named after the first file."""
    sheets = [_read(control, key, it) for key in ("pheno", "covar") for it in control.texts(key)]
    columns: dict[str, list[str]] = {}
    for sheet in sheets:
        for name, cells in _aligned(sheet, ids).items():
            columns.setdefault(name, cells)
    named = {"sex": _decoded(control, "sex", columns, ids, SEXES)}
    if control.text("crosstype") == "f2":
        named["pgm"] = _decoded(control, "cross_info", columns, ids, DIRECTIONS)
    named = {name: cells for name, cells in named.items() if cells}
    columns = {name: it for name, it in columns.items() if name_key(name) not in named} | named
    first = sheets[0] if sheets else Sheet(control.path, [], [])
    lines = {cells[0]: line for line, cells in first.rows}
    rows = [(lines.get(it[0], 0), list(it)) for it in zip(ids, *columns.values(), strict=True)]
    return Sheet(first.path, ["IID", *columns], rows, first.delimiter)


def _aligned(sheet: Sheet, ids: list[str]) -> dict[str, list[str]]:
    named = Roster(sheet.path, [cells[0] for _, cells in sheet.rows]).ids
    rows = dict(zip(named, (cells for _, cells in sheet.rows), strict=True))
    if rows.keys().isdisjoint(ids):
        raise InputError(
            f"No sample of {sheet.path} ({examples(rows, 3)}) has genotypes ({examples(ids, 3)})."
        )
    return {
        name: [rows[it][at] if it in rows else "" for it in ids]
        for at, name in enumerate(sheet.names)
        if at and name
    }


def _decoded(
    control: Control, key: str, columns: dict[str, list[str]], ids: list[str], words: dict[str, str]
) -> list[str]:
    """The column that a section points to, in the `words` that its meanings start like."""
    codes = control.codes(key)
    name, file = codes.pop("covar", ""), codes.pop("file", "")
    if file:
        columns = _aligned(_read(control, key, file), ids)
        name = next(iter(columns), key)
    if name not in columns:
        name = next((it for it in columns if name_key(it) == name_key(name)), name)
    if name and name not in columns:
        raise InputError(f"{control.path} names the column {name!r} for {key}, but there is none.")
    meanings = {cell: words.get(meaning[:1].lower()) for cell, meaning in (codes or words).items()}
    cells = columns.get(name, [])
    if odd := [cell for cell in cells if cell and not meanings.get(cell)]:
        raise InputError(
            f"{control.path} does not say under {key} what {odd[0]!r} means: "
            f"{' or '.join(sorted(set(words.values())))}."
        )
    return [meanings.get(cell) or "" for cell in cells]

"""R/qtl's own files, which hold the map, and perhaps the phenotypes, beside the genotypes."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from pathlib import Path

import numpy as np

from lmlpipe.genotypes.formats.tables.allele_pairs import Field
from lmlpipe.genotypes.formats.tables.cells import Vocabulary
from lmlpipe.genotypes.formats.tables.grid import Grid, Layout, Site, Table, stored_rows
from lmlpipe.genotypes.formats.tables.positions import read_positions
from lmlpipe.genotypes.formats.tables.sample_rows import sample_grid, tokenise, with_ids
from lmlpipe.genotypes.formats.tables.snp_map import with_positions
from lmlpipe.genotypes.store import Variant
from lmlpipe.io.cells import PLAIN_NUMBER, Column
from lmlpipe.io.sheets import Sheet
from lmlpipe.samples.ids import check_sample_count

CHROMOSOME = re.compile(r"[\w.-]+")


class QtlCross(Layout):
    name, meaning = "rqtl", "R/qtl's csv, csvs or csvr"

    def recognises(self, table: Table) -> bool:
        return _is_rotated(table) or _first_marker(table) is not None

    def read(self, table: Table, scratch: Path) -> Grid:
        return _read_rotated(table, scratch) if _is_rotated(table) else _read(table, scratch)


def _is_rotated(table: Table) -> bool:
    """Each row is a phenotype or a marker, and only a marker has a chromosome and a position."""
    if len(table.names) < 5 or not table.names[0] or any(table.names[1:3]):
        return False
    places = [place for place in zip(table.top(1), table.top(2), strict=True) if any(place)]
    return bool(places) and all(on and PLAIN_NUMBER.fullmatch(at) for on, at in places)


def _first_marker(table: Table) -> int | None:
    """The first row gives the markers' chromosomes, in runs, and is empty under the phenotypes."""
    row = table.top_rows[0][1] if table.top_rows else []
    first = next((at for at, cell in enumerate(row) if cell), 0)
    chromosomes = [cell for cell, name in zip(row, table.names, strict=True) if name][first:]
    runs = [name for name, _ in groupby(chromosomes)]
    if not first or len(runs) > len(set(runs)) or not all(map(CHROMOSOME.fullmatch, runs)):
        return None
    below = [cells for _, cells in table.top_rows[1:]]
    has_positions = bool(below) and _are_positions(below[0], first)
    return first if has_positions or (table.founders and any(map(str.isdigit, runs))) else None


def _are_positions(cells: Sequence[str], first: int) -> bool:
    numbers = (PLAIN_NUMBER.fullmatch(cell.replace(",", ".")) for cell in filter(None, cells))
    return not any(cells[:first]) and bool(cells[first]) and all(numbers)


def _read(table: Table, scratch: Path) -> Grid:
    first = _first_marker(table) or 0
    fields = [Field(name, at) for at, name in enumerate(table.names) if name and at >= first]
    (_, chromosomes), (line, positions) = table.top_rows[:2]
    has_positions = _are_positions(positions, first)
    if not has_positions:
        positions = list(map(str, range(len(positions))))
    table.skipped, vocabulary = 1 + has_positions, Vocabulary(table.read_cell)
    matrix = tokenise(table, fields, vocabulary, scratch)
    grid = sample_grid(table, fields, np.ones(len(fields), dtype=bool), vocabulary, matrix)
    sites = [Site(Variant(name, chromosomes[at], 0, "", "")) for name, at, _ in fields]
    cells = [positions[it.first] for it in fields]
    return _placed(table, grid, sites, cells, [line] * len(cells))


def _read_rotated(table: Table, scratch: Path) -> Grid:
    vocabulary, sites, positions, lines = Vocabulary(table.read_cell), [], [], []
    columns: list[list[str]] = []
    with scratch.open("wb") as file:
        for line, (name, on, at, *cells) in chain([(1, table.names)], table.rows()):
            if on:
                file.write(vocabulary.encode(cells).data)
                sites.append(Site(Variant(name, on, 0, "", "")))
                positions.append(at)
                lines.append(line)
            else:
                columns.append([name, *cells])
    names, *rows = map(list, zip(*columns, strict=True))
    check_sample_count(table.path, len(rows))
    samples = Sheet(table.path, names, list(enumerate(rows, 1)), table.sheet.delimiter)
    samples, id_column = with_ids(samples, table)
    grid = Grid(samples, id_column, sites, vocabulary, partial(stored_rows, scratch, len(rows)))
    return _placed(table, grid, sites, positions, lines)


def _placed(
    table: Table, grid: Grid, sites: list[Site], cells: list[str], lines: list[int]
) -> Grid:
    column = Column(table.path, "position", cells, lines, table.sheet.delimiter)
    positions = read_positions(column, is_genetic=True)
    for _, own in grid.samples.rows:
        own[:] = ["" if cell == "-" else cell for cell in own]
    return replace(grid, sites=with_positions(sites, positions), unit=positions.unit)

"""R/qtl's own files, which hold the map, and perhaps the phenotypes, beside the genotypes."""

import re
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from lmlpipe.errors import InputError
from lmlpipe.genotypes.formats.tables.allele_pairs import Field
from lmlpipe.genotypes.formats.tables.cells import Vocabulary
from lmlpipe.genotypes.formats.tables.grid import Grid, Layout, Site, Table, stored_rows
from lmlpipe.genotypes.formats.tables.positions import read_positions
from lmlpipe.genotypes.formats.tables.sample_rows import sample_grid, tokenise, with_ids
from lmlpipe.genotypes.formats.tables.snp_map import with_positions
from lmlpipe.genotypes.store import Variant
from lmlpipe.io.cells import PLAIN_NUMBER, Column
from lmlpipe.io.sheets import Row, Sheet
from lmlpipe.samples.ids import check_sample_count

CHROMOSOME = re.compile(r"[\w.-]+")
HIGHEST_CODE = 9


class QtlCross(Layout):
    name, meaning = "rqtl", "R/qtl's csv, csvs or csvr"

    def recognises(self, table: Table) -> bool:
        return _is_rotated(table) or _is_cross(table)

    def read(self, table: Table, scratch: Path) -> Grid:
        return _read_rotated(table, scratch) if _is_rotated(table) else _read(table, scratch)


def _is_rotated(table: Table) -> bool:
    """Each row is a phenotype or a marker. Only a marker has a chromosome, and any position."""
    if len(table.names) < 5 or not table.names[0] or table.names[1]:
        return False
    if table.names[2]:
        # With no positions, the founders' letters and the chromosomes' numbers must show it.
        numbered = all(re.fullmatch(r"[0-9]*|[Xx]", cell) for cell in table.top(1))
        return bool(numbered and table.top(1)[-1] and all(table.names[3:5]) and table.founders)
    places = [place for place in zip(table.top(1), table.top(2), strict=True) if any(place)]
    numbers = sum(bool(on and PLAIN_NUMBER.fullmatch(at.replace(",", "."))) for on, at in places)
    return 2 * numbers > len(places)


def _map_rows(table: Table) -> list[Row]:
    """From that of the chromosomes on. A row above it may give the phenotypes' units."""
    first, *others = table.top_rows
    last = max(at for at, name in enumerate(table.names) if name)
    gives_units = first[1][last] in ("", "-") and others and not others[0][1][0]
    return others if gives_units else table.top_rows


def _markers(table: Table) -> list[Field]:
    """The row of their chromosomes is empty under the phenotypes."""
    row = _map_rows(table)[0][1]
    return [Field(name, at) for at, name in enumerate(table.names) if name and row[at]]


def _numbers(table: Table, row: int) -> list[float]:
    """A row's numbers, if most markers have one there."""
    whole = _map_rows(table)[row][1]
    cells = [whole[at].replace(",", ".") for _, at, _ in _markers(table)]
    numbers = [float(cell) for cell in cells if PLAIN_NUMBER.fullmatch(cell)]
    return numbers if 2 * len(numbers) > len(cells) else []


def _has_positions(table: Table) -> bool:
    """Genotypes may be numbers too, but only small ones."""
    return max(_numbers(table, 1), default=-1) > (-1 if table.founders else HIGHEST_CODE)


def _is_cross(table: Table) -> bool:
    if len(_map_rows(table)) < 3:
        return False
    first, second = (cells for _, cells in _map_rows(table)[:2])
    if all(first) or not all(map(CHROMOSOME.fullmatch, filter(None, first))):
        return False
    if _has_positions(table):
        return bool(table.founders) or not (first[0] or second[0])
    return bool(table.founders and _numbers(table, 0))


def _read(table: Table, scratch: Path) -> Grid:
    if len(_map_rows(table)) < 3:
        raise InputError(f"{table.path} has too few rows for a map and samples.")
    fields, has_positions = _markers(table), _has_positions(table)
    (_, chromosomes), (line, positions) = _map_rows(table)[:2]
    if not has_positions:
        positions = list(map(str, range(len(positions))))
    table.skipped = len(table.top_rows) - len(_map_rows(table)) + 1 + has_positions
    vocabulary = Vocabulary(table.read_cell)
    matrix = tokenise(table, fields, vocabulary, scratch)
    grid = sample_grid(table, fields, np.ones(len(fields), dtype=bool), vocabulary, matrix)
    sites = [Site(Variant(name, chromosomes[at], 0, "", "")) for name, at, _ in fields]
    cells = [positions[it.first] for it in fields]
    return _placed(table, grid, sites, cells, [line] * len(cells))


def _read_rotated(table: Table, scratch: Path) -> Grid:
    vocabulary, positions, lines = Vocabulary(table.read_cell), [], []
    sites: list[Site] = []
    columns: list[list[str]] = []
    width = len(table.names)
    while not (table.names[width - 1] or any(table.top(width - 1))):
        width -= 1
    has_positions = not table.names[2]
    with scratch.open("wb") as file:
        for line, row in chain([(1, table.names)], table.rows()):
            name, on, *cells = row[:width]
            at = cells.pop(0) if has_positions else str(len(sites))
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

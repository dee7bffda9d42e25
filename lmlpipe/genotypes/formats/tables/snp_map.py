"""Give the SNPs of a genotype table their places."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lmlpipe.errors import InputError, examples
from lmlpipe.genotypes.formats.tables.grid import Context, Grid, Site
from lmlpipe.genotypes.formats.tables.positions import (
    CHROMOSOME_NAMES,
    NO_PLACE,
    POSITION_NAMES,
    Positions,
    read_positions,
)
from lmlpipe.io.cells import Column
from lmlpipe.io.sheets import Sheet, read_rows, read_sheet
from lmlpipe.samples.lists import SNP_NAMES

NOT_IN_MAP = "no place in the map"
# PLINK's .map and .bim have no header. The .bim does not say which allele a table counts.
PLINK_COLUMNS = {3: ["chr", "snp", "pos"], 4: ["chr", "snp", "", "pos"], 5: ["chr", "snp", "pos"]}
PLINK_COLUMNS[6] = [*PLINK_COLUMNS[4], "a1", "a2"]
# plink --recode A appends the counted allele to each name.
COUNTED_SUFFIX = re.compile(r"(.+)_([ACGTID0-4]+)(?:\(/([ACGTID0-4]+)\))?")
# The other allele, if nothing names it. As A and B, two studies' unlike alleles would match.
ANY_BASE = "N"


class Place(NamedTuple):
    snp: str
    chromosome: str
    position: int | None
    alleles: tuple[str, str]


class SnpMap:
    """A sheet with the columns snp, chromosome and position, and perhaps ref and alt."""

    def __init__(self, path: Path) -> None:
        self.path = path
        sheet = _read_map(path)

        def column(names: Sequence[str]) -> Column:
            found = [at for name in names if (at := sheet.find(name)) is not None]
            columns = [Column.of(sheet, at) for at in found or [sheet.index(names[0])]]
            # In Illumina's files, `SNP` holds the alleles, as in [A/G].
            own = next((it for it in columns if not it.cells[0].startswith("[")), columns[0])
            return Column(path, own.name, own.cells, own.lines, own.delimiter, NO_PLACE)

        # R writes no heading over its row names.
        row_names = [""] * (sheet.names[0] == "" and sheet.find(*SNP_NAMES) is None)
        names, chromosomes = column([*SNP_NAMES, *row_names]).cells, column(CHROMOSOME_NAMES).cells
        positions, self.unit = read_positions(column(POSITION_NAMES))
        alleles = [[""] * len(names)] * 2
        self._is_alt_counted = None not in (sheet.find("ref"), sheet.find("alt"))
        named = ("ref", "alt") if self._is_alt_counted else ("a1", "a2")
        if None not in map(sheet.find, named):
            alleles = [[cell.upper() for cell in column([name]).cells] for name in named]
        self._places: dict[str, Place] = {}
        rows = zip(names, chromosomes, positions, *alleles, strict=True)
        for name, chromosome, position, ref, alt in rows:
            nowhere = np.isnan(position) or NO_PLACE.fullmatch(chromosome)
            place = Place(name, chromosome, None if nowhere else int(position), (ref, alt))
            if name and self._places.setdefault(name.casefold(), place) != place:
                raise InputError(f"{path} gives {name!r} two different places. Keep one.")

    def place(self, site: Site) -> Site | None:
        """The site at its place, or None if the map does not name it."""
        variant = site.variant
        place = self._places.get(variant.snp.casefold())
        ref, alt = place.alleles if place and self._is_alt_counted else ("", "")
        if place is None and (match := COUNTED_SUFFIX.fullmatch(variant.snp)):
            place = self._places.get(match[1].casefold())
            others = {*place.alleles} - {match[2], ""} if place else set()
            ref, alt = match[3] or (others.pop() if len(others) == 1 else ANY_BASE), match[2]
        if place is None:
            return None
        if not site.alt:
            site = site._replace(ref=ref, alt=alt)
        if place.position is None:
            return unplaced(site._replace(variant=variant._replace(snp=place.snp)))
        placed = variant._replace(
            snp=place.snp, chromosome=place.chromosome, position=place.position
        )
        return site._replace(variant=placed)

    def __contains__(self, name: str) -> bool:
        return name.casefold() in self._places

    def examples(self) -> str:
        return examples((place.snp for place in self._places.values()), 3)


def with_counted_allele(site: Site) -> Site:
    """For a .raw file with no map."""
    match = COUNTED_SUFFIX.fullmatch(site.variant.snp)
    return site._replace(ref=match[3] or ANY_BASE, alt=match[2]) if match else site


def place_sites(grid: Grid, context: Context) -> list[Site]:
    """By the map, else by the table itself, else in order on one chromosome."""
    snp_map = context.snp_map
    if snp_map is None and grid.unit:
        return grid.sites
    if snp_map is None:
        return [
            site._replace(variant=site.variant._replace(chromosome=context.chromosome, position=at))
            for at, site in enumerate(grid.sites, 1)
        ]
    placed = list(map(snp_map.place, grid.sites))
    if not any(placed):
        raise InputError(
            f"No SNP of {snp_map.path} ({snp_map.examples()}) is a column of {grid.samples.path}, "
            f"or a row ({examples(site.variant.snp for site in grid.sites)})."
        )
    return [new or unplaced(old) for new, old in zip(placed, grid.sites, strict=True)]


def with_positions(sites: Sequence[Site], positions: Positions) -> list[Site]:
    return [
        site._replace(variant=site.variant._replace(position=int(position)))
        for site, position in zip(sites, np.nan_to_num(positions.values), strict=True)
    ]


def unplaced(site: Site) -> Site:
    variant = site.variant._replace(chromosome="0", position=0, excluded=NOT_IN_MAP)
    return site._replace(variant=variant)


def _read_map(path: Path) -> Sheet:
    if (
        path.suffix.lower() not in (".map", ".bim")
        or (sheet := read_sheet(path)).find(*POSITION_NAMES) is not None
    ):
        return read_sheet(path)
    rows = read_rows(path)
    width = len(rows[0][1])
    for line, cells in rows:
        if len(cells) != width or width < 3:
            raise InputError(f"{path}, line {line}, does not have the columns of PLINK's map.")
    return Sheet(path, PLINK_COLUMNS.get(width, PLINK_COLUMNS[4]), rows, sheet.delimiter)

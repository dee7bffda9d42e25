"""Give the SNPs of a genotype table their places, from a map or from the order of the columns."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lmlpipe.errors import InputError, examples
from lmlpipe.genotypes.formats.table import doubtful_columns, snp_columns
from lmlpipe.genotypes.lists import SNP_NAMES
from lmlpipe.genotypes.store import Part, Variant
from lmlpipe.io.cells import MISSING, Column
from lmlpipe.io.sheets import read_sheet

CHROMOSOME_NAMES = ("chromosome", "chr", "chrom")
POSITION_NAMES = ("position", "pos", "bp", "base_pair_location")
NOT_IN_MAP = "no place in the map"
# plink --recode A appends the counted allele to each name.
COUNTED_SUFFIX = re.compile(r"(.+)_([ACGT0-4]+)(?:\(/([ACGT0-4]+)\))?")


class Place(NamedTuple):
    snp: str
    chromosome: str
    position: int | None
    ref: str
    alt: str


class SnpMap:
    """A sheet with the columns snp, chromosome and position, and perhaps ref and alt."""

    def __init__(self, path: Path) -> None:
        self.path = path
        sheet = read_sheet(path)

        def column(names: Sequence[str]) -> Column:
            found = sheet.find(*names)
            return Column.of(sheet, sheet.index(names[0]) if found is None else found)

        names, chromosomes = column(SNP_NAMES).cells, column(CHROMOSOME_NAMES).cells
        positions = column(POSITION_NAMES).numbers(whole=True)
        alleles = [[""] * len(names)] * 2
        if sheet.find("ref") is not None and sheet.find("alt") is not None:
            alleles = [[cell.upper() for cell in column([name]).cells] for name in ("ref", "alt")]
        self._places: dict[str, Place] = {}
        rows = zip(names, chromosomes, positions, *alleles, strict=True)
        for name, chromosome, position, ref, alt in rows:
            unplaced = np.isnan(position) or MISSING.fullmatch(chromosome)
            place = Place(name, chromosome, None if unplaced else int(position), ref, alt)
            if name and self._places.setdefault(name.casefold(), place) != place:
                raise InputError(f"{path} gives {name!r} two different places. Keep one.")

    def place(self, variant: Variant, style: str) -> Variant | None:
        """The variant at its place, or None if the map does not name it."""
        place = self._places.get(variant.snp.casefold())
        alleles = (place.alt, place.ref) if place else ("", "")
        if place is None and (match := COUNTED_SUFFIX.fullmatch(variant.snp)):
            place = self._places.get(match[1].casefold())
            others = {place.ref, place.alt} - {match[2], ""} if place else set()
            alleles = (match[2], match[3] or (others.pop() if len(others) == 1 else ""))
        if place is None:
            return None
        if style == "numbers" and all(alleles):
            variant = variant._replace(allele1=alleles[0], allele2=alleles[1])
        if place.position is None:
            return variant._replace(snp=place.snp, chromosome="0", excluded=NOT_IN_MAP)
        return variant._replace(snp=place.snp, chromosome=place.chromosome, position=place.position)

    def examples(self) -> str:
        return examples((place.snp for place in self._places.values()), 3)


def place_columns(
    part: Part,
    columns: Sequence[Variant],
    taken: Collection[str],
    snp_map: SnpMap | None,
    chromosome: str,
) -> dict[int, Variant]:
    """The SNPs among a table's columns, by column. With no map they all lie on `chromosome`."""
    path, styles, names = part.path, part.styles, [column.snp for column in columns]
    likely = snp_columns(names, styles, taken)
    if snp_map is None:
        if not likely:
            raise InputError(
                f"{path} has no column of genotypes such as AG, A/G or 0/1/2; its columns are "
                f"{examples(names, 8)}. A table needs a row for each sample, and any other "
                "format its usual ending, such as .vcf.gz or .bed."
            )
        if doubtful := doubtful_columns(part, names, likely):
            raise InputError(
                f"Cannot tell whether {examples(doubtful)} in {path} is a SNP: it has only two "
                "values, and is named unlike the SNPs beside it. Give a genotypes.map, which "
                "names the SNPs, or delete the column."
            )
        return {
            at: columns[at]._replace(chromosome=chromosome, position=order)
            for order, at in enumerate(likely, 1)
        }
    placed = {
        at: variant
        for at, column in enumerate(columns)
        if (variant := snp_map.place(column, styles[at]))
    }
    if not placed:
        raise InputError(
            f"No SNP of {snp_map.path} ({snp_map.examples()}) is a column of {path} "
            f"({examples(names, 5)})."
        )
    unplaced = {at: columns[at]._replace(chromosome="0", excluded=NOT_IN_MAP) for at in likely}
    return dict(sorted((unplaced | placed).items()))

"""Layouts with a row for each SNP: plain, Axiom, PLINK's .traw, and HapMap text."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from lmlpipe.errors import InputError
from lmlpipe.genotypes.formats.tables.allele_pairs import Field, named_pairs
from lmlpipe.genotypes.formats.tables.cells import Vocabulary
from lmlpipe.genotypes.formats.tables.grid import Grid, Layout, Site, Table, stored_rows
from lmlpipe.genotypes.formats.tables.positions import (
    CHROMOSOME_NAMES,
    POSITION_NAMES,
    read_positions,
)
from lmlpipe.genotypes.formats.tables.snp_map import with_positions
from lmlpipe.genotypes.store import Variant, sample_sheet
from lmlpipe.io.cells import Column
from lmlpipe.samples.ids import ID_NAMES, check_sample_count
from lmlpipe.samples.lists import SNP_NAMES

HAPMAP_COLUMNS = 11
# The names of REF and ALT, or of the other allele and the counted one.
ALLELE_COLUMNS = (("alt", "counted"), ("ref", "alt"), ("allele_a", "allele_b"))
ANNOTATIONS = {
    *(
        *SNP_NAMES,
        *CHROMOSOME_NAMES,
        *POSITION_NAMES,
        *(it for two in ALLELE_COLUMNS for it in two),
    ),
    *("", "index", "cm", "(c)m", "alleles", "allele", "a0", "a1", "a2", "allele1", "allele2"),
    *("strand", "gene", "maf", "dbsnp_rs_id", "affy_snp_id", "address", "gentrain_score"),
    *("assembly#", "center", "protlsid", "assaylsid", "panellsid", "qccode"),
}
# What Axiom and GenomeStudio append to a sample's name.
CALL_SUFFIX = re.compile(r"(\.cel)?_call_code$|\.cel$|\.gtype$", re.IGNORECASE)
SNP_LIKE = re.compile(r"rs\d+|AX-\d+|(chr)?\w{1,2}:\d+.*", re.IGNORECASE)


class SnpRows(Layout):
    name, meaning = "snp_rows", "a row for each SNP, a column for each sample"

    def recognises(self, table: Table) -> bool:
        if table.find(*CHROMOSOME_NAMES) is not None and table.find(*POSITION_NAMES) is not None:
            return True
        ids, firsts = table.context.ids, table.top(0)
        across = sum(_sample_id(name, ids) in ids for name in table.names[1:])
        columns = {0, table.find(table.context.id_name or "iid", *ID_NAMES) or 0}
        down = max(sum(cell in ids for cell in table.top(at)) for at in columns)
        if (across > 1) != (down > 0):
            return across > 1
        if table.keys[0] in set(SNP_NAMES) - {"id", "name"}:
            return not table.context.alone or not table.context.used
        # Samples and SNPs may both be numbered from 1.
        is_unnamed = table.find(table.context.id_name or "iid", *ID_NAMES) is None
        if 2 * across > len(table.names) and 2 * down > len(firsts) and is_unnamed:
            raise InputError(
                f"Both the rows and the columns of {table.path} are named like the samples. "
                "Set genotypes.layout to sample_rows or snp_rows."
            )
        snp_map = table.context.snp_map
        is_mapped = snp_map is not None and 2 * sum(it in snp_map for it in firsts) > len(firsts)
        return not down and (is_mapped or all(map(SNP_LIKE.fullmatch, firsts)))

    def sample_fields(self, table: Table) -> list[Field]:
        ids, names = table.context.ids, table.names
        named = _name_column(table)
        columns = [
            at
            for at, key in enumerate(table.keys)
            if at != named and (not key or key not in ANNOTATIONS or names[at] in ids)
        ]
        # GenomeStudio's full table also has scores, and Axiom's export annotations.
        if marked := [at for at in columns if CALL_SUFFIX.search(names[at])]:
            columns = marked
        fields = named_pairs(table, columns) or [
            Field(names[at], at) for at in columns if names[at]
        ]
        return [field._replace(name=_sample_id(field.name, ids)) for field in fields]

    def read(self, table: Table, scratch: Path) -> Grid:
        fields, vocabulary = self.sample_fields(table), Vocabulary(table.read_cell)
        check_sample_count(table.path, len(fields))
        firsts = [field.first for field in fields]
        is_plain = fields[0].second is None
        sites = Sites(table, _name_column(table))
        with scratch.open("wb") as file:
            for line, cells in table.rows():
                own = (
                    [cells[at] for at in firsts] if is_plain else [it.cell(cells) for it in fields]
                )
                file.write(vocabulary.encode(own).data)
                sites.add(line, cells)
        samples = sample_sheet(table.path, [field.name for field in fields])
        tokens = partial(stored_rows, scratch, len(fields))
        placed, unit = sites.placed()
        return Grid(samples, 0, placed, vocabulary, tokens, unit)


class HapMap(SnpRows):
    name, meaning = "hapmap", "HapMap text"
    coding = "alleles"

    def recognises(self, table: Table) -> bool:
        keys = table.keys
        is_headed = len(keys) > 4 and keys[0].startswith("rs") and keys[1] in ("alleles", "allele")
        return is_headed and keys[4] == "strand" and not table.context.ids & {*table.names[5:11]}

    def sample_fields(self, table: Table) -> list[Field]:
        if not (table.keys[0].startswith("rs") and has_places(table)):
            raise InputError(
                f"{table.path} does not have the header of HapMap text: rs#, alleles, chrom, pos, "
                "seven more columns, then the samples."
            )
        return [Field(name, at) for at, name in enumerate(table.names) if name][HAPMAP_COLUMNS:]


def has_places(table: Table) -> bool:
    return None not in (table.find(*CHROMOSOME_NAMES), table.find(*POSITION_NAMES))


class Sites:
    """Gathers what rows say of their SNPs: the name, and any place and alleles."""

    def __init__(self, table: Table, name: int) -> None:
        self._table, self._name = table, name
        self._chromosome = table.find(*CHROMOSOME_NAMES)
        self._position = table.find(*POSITION_NAMES)
        self._declared = table.find("alleles", "allele")
        found = ([table.find(key) for key in keys] for keys in ALLELE_COLUMNS)
        self._alleles = next(([a, b] for a, b in found if a is not None and b is not None), [])
        self._sites: list[Site] = []
        self._positions: list[str] = []
        self._lines: list[int] = []

    def add(self, line: int, cells: Sequence[str]) -> None:
        on = "" if self._chromosome is None else cells[self._chromosome] or "0"
        ref, alt = [cells[at].upper() for at in self._alleles] or ("", "")
        declared = self._declared
        named = [ref, *alt.split(",")] if declared is None else cells[declared].upper().split("/")
        # One name is no list of alleles.
        known = frozenset(named) - {"N", "NA", "", "0", "."} if named[1:] else frozenset()
        self._sites.append(Site(Variant(cells[self._name], on, 0, "", ""), ref, alt, known))
        self._positions.append("" if self._position is None else cells[self._position])
        self._lines.append(line)

    def placed(self) -> tuple[list[Site], str]:
        """The sites, and `Grid.unit`."""
        table = self._table
        if self._position is None or self._chromosome is None:
            return self._sites, ""
        name, delimiter = table.names[self._position], table.sheet.delimiter
        positions = read_positions(
            Column(table.path, name, self._positions, self._lines, delimiter)
        )
        return with_positions(self._sites, positions), positions.unit


def _name_column(table: Table) -> int:
    """`SNP` may hold the alleles, as in [A/G], beside the names in another column."""
    named = (at for key in SNP_NAMES if (at := table.find(key)) is not None)
    return next((at for at in named if "/" not in "".join(table.top(at)[:1])), 0)


def _sample_id(name: str, ids: frozenset[str]) -> str:
    return name if name in ids else CALL_SUFFIX.sub("", name)

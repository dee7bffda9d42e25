"""Layouts with a row for each SNP: plain, Axiom, PLINK's .traw, and HapMap text."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from lmlpipe.errors import InputError
from lmlpipe.genotypes.formats.tables.allele_pairs import Field, named_pairs
from lmlpipe.genotypes.formats.tables.cells import Vocabulary
from lmlpipe.genotypes.formats.tables.grid import Grid, Layout, Site, Table, stored_rows
from lmlpipe.genotypes.formats.tables.snp_map import CHROMOSOME_NAMES, NO_PLACE, POSITION_NAMES
from lmlpipe.genotypes.store import Variant, sample_sheet
from lmlpipe.io.cells import GROUPED, PLAIN_NUMBER, SPACED_THOUSANDS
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
        return not down and all(map(SNP_LIKE.fullmatch, firsts))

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
        fields, vocabulary = self.sample_fields(table), Vocabulary()
        check_sample_count(table.path, len(fields))
        firsts = [field.first for field in fields]
        is_plain = fields[0].second is None
        site_of, sites = site_reader(table, _name_column(table)), []
        with scratch.open("wb") as file:
            for line, cells in table.rows():
                own = (
                    [cells[at] for at in firsts] if is_plain else [it.cell(cells) for it in fields]
                )
                file.write(vocabulary.encode(own).data)
                sites.append(site_of(line, cells))
        samples = sample_sheet(table.path, [field.name for field in fields])
        tokens = partial(stored_rows, scratch, len(fields))
        return Grid(samples, 0, sites, vocabulary, tokens, has_places(table))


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


def site_reader(table: Table, name: int) -> Callable[[int, Sequence[str]], Site]:
    """Reads what a row says of its SNP: the name, and any place and alleles."""
    chromosome, position = table.find(*CHROMOSOME_NAMES), table.find(*POSITION_NAMES)
    declared = table.find("alleles", "allele")
    found = ([table.find(key) for key in keys] for keys in ALLELE_COLUMNS)
    alleles = next(([ref, alt] for ref, alt in found if ref is not None and alt is not None), [])

    def site_of(line: int, cells: Sequence[str]) -> Site:
        place = 0 if position is None else read_position(table.path, line, cells[position])
        on = "" if chromosome is None else cells[chromosome] or "0"
        ref, alt = [cells[at].upper() for at in alleles] or ("", "")
        named = [ref, *alt.split(",")] if declared is None else cells[declared].upper().split("/")
        # One name is no list of alleles.
        known = frozenset(named) - {"N", "NA", "", "0", "."} if named[1:] else frozenset()
        return Site(Variant(cells[name], on, place, "", ""), ref, alt, known)

    return site_of


def read_position(path: Path, line: int, cell: str) -> int:
    if NO_PLACE.fullmatch(cell):
        return 0
    text = SPACED_THOUSANDS.sub("", cell)
    if GROUPED[","].fullmatch(text) or (GROUPED["."].fullmatch(text) and text.count(".") > 1):
        text = re.sub("[.,]", "", text)
    # 1.000 may be a thousand, or a place in centimorgans.
    is_number = PLAIN_NUMBER.fullmatch(text) and not GROUPED["."].fullmatch(text)
    if not is_number or not float(text).is_integer() or abs(float(text)) > 2**53:
        raise InputError(f"{path}, line {line}: {cell!r} is not a position in base pairs.")
    return int(float(text))


def _name_column(table: Table) -> int:
    """`SNP` may hold the alleles, as in [A/G], beside the names in another column."""
    named = (at for key in SNP_NAMES if (at := table.find(key)) is not None)
    return next((at for at in named if "/" not in "".join(table.top(at)[:1])), 0)


def _sample_id(name: str, ids: frozenset[str]) -> str:
    return name if name in ids else CALL_SUFFIX.sub("", name)

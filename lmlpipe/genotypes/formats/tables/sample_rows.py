"""Layouts with a row for each sample, in which the SNPs may stand beside any other columns."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from lmlpipe.errors import InputError, examples
from lmlpipe.genotypes.formats.tables.allele_pairs import Field, named_pairs, pairs_in_order
from lmlpipe.genotypes.formats.tables.cells import Kind, Tokens, Vocabulary, read_cell
from lmlpipe.genotypes.formats.tables.grid import Grid, Layout, Site, Table
from lmlpipe.genotypes.formats.tables.snp_columns import snp_columns
from lmlpipe.genotypes.formats.tables.snp_map import with_counted_allele
from lmlpipe.genotypes.formats.tables.transpose import Transposer
from lmlpipe.io.arrow import to_numpy
from lmlpipe.io.cells import Column
from lmlpipe.io.parquet_sheets import is_parquet, parquet_columns, parquet_rows
from lmlpipe.io.sheets import Sheet, name_key, stream_sheet, without_footer
from lmlpipe.samples.ids import ID_NAMES, MAX_SAMPLES, PEDIGREE_NAMES, check_sample_count
from lmlpipe.samples.plink_files import FAM_COLUMNS
from lmlpipe.samples.variables import SEX_NAMES
from lmlpipe.stats.arrays import Flags

MOST_OTHER_COLUMNS = 200
PRINCIPAL_COMPONENT = re.compile(r"pc_?\d+")


class SampleRows(Layout):
    name, meaning = "sample_rows", "a row for each sample, a column for each SNP"

    def recognises(self, table: Table) -> bool:
        """The last resort, but lone letters that agree in twos may be one SNP's alleles."""
        if table.context.snp_map or table.founders:
            return True
        readings = [set(map(read_cell, set(table.top(at)))) for at in free_columns(table)[:2000]]
        if any(it.kind == Kind.PAIR for own in readings for it in own):
            return True
        alleles = [{it.alleles for it in own if it.kind == Kind.LETTER} for own in readings]
        alleles = [bases for own in alleles if (bases := own - {("-", "-")})]
        if (
            not alleles
            or len(alleles) % 2
            or any(a != b or a == "H" for own in alleles for a, b in own)
        ):
            return True
        agree = [len(a | b) <= 2 for a, b in zip(alleles[::2], alleles[1::2], strict=True)]
        return sum(agree) < 0.9 * len(agree)

    def fields(self, table: Table) -> list[Field]:
        """The columns that may be SNPs."""
        return [Field(table.names[at], at) for at in free_columns(table) if table.names[at]]

    def read(self, table: Table, scratch: Path) -> Grid:
        fields, vocabulary = self.fields(table), Vocabulary(table.read_cell)
        matrix = tokenise(table, fields, vocabulary, scratch)
        chosen = snp_columns(table, [field.name for field in fields], vocabulary, matrix)
        return sample_grid(table, fields, chosen, vocabulary, matrix)


class AlleleColumns(SampleRows):
    name, meaning = "allele_columns", "a row for each sample, a column for each allele"

    def recognises(self, table: Table) -> bool:
        return bool(named_pairs(table, free_columns(table)))

    def fields(self, table: Table) -> list[Field]:
        free = free_columns(table)
        return named_pairs(table, free) or pairs_in_order(table, free)


class PlinkRecode(SampleRows):
    name, meaning = "plink_raw", "PLINK's --recode A or AD"
    coding = "counts"

    def recognises(self, table: Table) -> bool:
        is_raw = table.keys[:6] == list(map(name_key, FAM_COLUMNS))
        is_raw &= all(re.search(r"_\S+$", name) for name in table.names[6:])
        is_raw &= not named_pairs(table, range(6, len(table.names)))
        is_raw &= all(
            read_cell(cell).kind <= Kind.NUMBER for cell in table.top(len(table.names) - 1)
        )
        return is_raw or 3 * sum(name.endswith("_HET") for name in table.names) > len(
            table.names[6:]
        )

    def fields(self, table: Table) -> list[Field]:
        others = ("phenotype", "pheno1")
        fields = [it for it in super().fields(table) if name_key(it.name) not in others]
        return [field for field in fields if not field.name.endswith("_HET")]

    def read(self, table: Table, scratch: Path) -> Grid:
        grid = super().read(table, scratch)
        sites = grid.sites if table.context.snp_map else [*map(with_counted_allele, grid.sites)]
        return replace(grid, sites=sites, samples=replace(grid.samples, plink_coding=True))


def sample_grid(
    table: Table, fields: Sequence[Field], chosen: Flags, vocabulary: Vocabulary, matrix: Transposer
) -> Grid:
    """Of the `chosen` fields, with the other columns as what the table says of its samples."""
    snps = [field for field, is_snp in zip(fields, chosen, strict=True) if is_snp]
    samples = _other_columns(table, {at for field in snps for at in field[1:]})
    # Whether the first column holds the IDs also rests on the names in use.
    held = set(samples.names[1:])

    def tokens() -> Iterator[Tokens]:
        start = 0
        for block in matrix.blocks():
            if len(own := block[chosen[start : start + len(block)]]):
                yield own
            start += len(block)

    sites = [Site.named(field.name) for field in snps]
    unheld = [name for name in table.names if name not in held]
    return Grid(*with_ids(samples, table), sites, vocabulary, tokens, unheld=unheld)


def with_ids(samples: Sheet, table: Table) -> tuple[Sheet, int]:
    """And the column of the IDs, which is added if the table needs none and has none."""
    if (id_column := _id_column(samples, table)) is not None:
        return samples, id_column
    numbered = [(line, [*cells, f"row {at}"]) for at, (line, cells) in enumerate(samples.rows, 1)]
    return replace(samples, names=[*samples.names, ""], rows=numbered), len(samples.names)


def free_columns(table: Table) -> list[int]:
    """Those that have no other use."""
    taken = _taken(table)
    return [
        at
        for at, key in enumerate(table.keys)
        if key not in taken and not PRINCIPAL_COMPONENT.fullmatch(key)
    ]


def _taken(table: Table) -> set[str]:
    named = [*table.context.used, *filter(None, [table.context.id_name])]
    return set(map(name_key, [*named, *ID_NAMES, *SEX_NAMES, *PEDIGREE_NAMES]))


def tokenise(
    table: Table, fields: Sequence[Field], vocabulary: Vocabulary, scratch: Path
) -> Transposer:
    matrix = Transposer(scratch, len(fields))
    firsts = [field.first for field in fields]
    is_plain = all(field.second is None for field in fields)
    if not fields:
        return matrix
    if is_plain and is_parquet(table.path):
        columns = parquet_columns(table.path, firsts)
        matrix.add_columns(vocabulary.encode(cells)[to_numpy(rows)] for cells, rows in columns)
    else:
        for _, cells in islice(table.rows(), MAX_SAMPLES + 1):
            own = [cells[at] for at in firsts] if is_plain else [it.cell(cells) for it in fields]
            matrix.add(vocabulary.encode(own))
    check_sample_count(table.path, matrix.height)
    return matrix


def _other_columns(table: Table, snps: set[int | None]) -> Sheet:
    """The columns that settings name, and the first of the others that are not SNPs."""
    taken = _taken(table)
    others = [at for at, name in enumerate(table.names) if at not in snps and name[-4:] != "_HET"]
    named = [at for at, key in enumerate(table.keys) if key in taken]
    kept = sorted({*others[:MOST_OTHER_COLUMNS], *named})
    if is_parquet(table.path):
        rows = list(parquet_rows(table.path, kept))
    else:
        sheet = without_footer(stream_sheet(table.path, pad_short_rows=False))
        rows = [(line, [cells[at] for at in kept]) for line, cells in sheet.rows]
    return Sheet(
        table.path, [table.names[at] for at in kept], rows[table.skipped :], table.sheet.delimiter
    )


def _id_column(sheet: Sheet, table: Table) -> int | None:
    """None if the table has no IDs and needs none."""
    context = table.context
    if context.id_name and context.alone:
        return sheet.index(context.id_name)
    if (named := sheet.find(*filter(None, [context.id_name, *ID_NAMES]))) is not None:
        return named
    columns = [Column.of(sheet, at) for at in range(len(sheet.names))]
    # An unnamed column of numbers is R's or pandas' numbering of the rows.
    order = sorted(range(len(columns)), key=lambda at: not (sheet.names[at] or columns[at].words()))
    if order:
        matches = Counter({at: len(context.ids & set(columns[at].cells)) for at in order})
        best, count = matches.most_common(1)[0]
        if 2 * count > min(len(context.ids), len(columns[best].cells)) and count > 2:
            return best
        first = columns[order[0]]
        is_free = name_key(first.name) not in map(name_key, context.used)
        all_words = len(first.words()) == len(first.cells)
        if is_free and (
            all_words or (not context.alone and 2 * len(first.seen) > len(first.cells))
        ):
            return order[0]
    if not context.alone:
        raise InputError(
            f"{sheet.path} has no column of sample IDs, so it cannot be matched to the other "
            f"files; its columns are {examples(table.names)}. Add one named id, or name it in "
            "phenotype.id."
        )
    return None

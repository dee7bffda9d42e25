"""The layout with a row for each sample and SNP, as GenomeStudio and KASP services report."""

import re
from functools import partial
from itertools import islice, product
from pathlib import Path

import numpy as np

from lmlpipe.errors import InputError, examples
from lmlpipe.genotypes.formats.tables.allele_pairs import Field
from lmlpipe.genotypes.formats.tables.cells import Vocabulary
from lmlpipe.genotypes.formats.tables.grid import Grid, Layout, Table, stored_rows
from lmlpipe.genotypes.formats.tables.snp_rows import Sites
from lmlpipe.genotypes.store import sample_sheet
from lmlpipe.samples.ids import ID_NAMES, check_sample_count, is_study_sample
from lmlpipe.samples.lists import SNP_NAMES

ASSAY_NAMES = ("snp_name", *SNP_NAMES[:-2], "assay_name", "assay_id", "assay", "locus", "name")
CALL_NAMES = ("genotype", "call", "gtype", "gt", "geno", "genotype_call", "result", "dosage")
# GenomeStudio can give several strands; the reference's comes first.
STRANDS = ("plus", "forward", "top", "", "design", "ab")
ROWS_AT_ONCE = 100_000
# Each SNP need not be typed in each sample, but a table that has almost no such cell is another.
MOST_CELLS_FOR_A_ROW = 1000


class CallRows(Layout):
    name, meaning = "call_rows", "a row for each sample and SNP"

    def recognises(self, table: Table) -> bool:
        sample, snp = _sample_column(table), table.find(*ASSAY_NAMES)
        if sample is None or snp is None or sample == snp:
            return False
        ids, names = table.top(sample), table.top(snp)
        if _call_field(table) is None:
            return 2 * len(set(ids)) < len(ids)
        # A wide table may have a sample's name and genotype among its columns.
        repeats = 2 * min(len(set(ids)), len(set(names))) <= len(ids)
        return repeats or (table.keys[snp] != "name" and table.context.ids.isdisjoint(table.names))

    def read(self, table: Table, scratch: Path) -> Grid:
        sample, snp, call = _sample_column(table), table.find(*ASSAY_NAMES), _call_field(table)
        if sample is None or snp is None or call is None:
            raise InputError(
                f"{table.path} has {self.meaning}, which needs the columns Sample ID, SNP Name, "
                f"and Genotype or Allele1 and Allele2; it has {examples(table.names, 12)}."
            )
        vocabulary, sites, rows = Vocabulary(table.read_cell), Sites(table, snp), table.rows()
        samples: dict[str, int] = {}
        snps: dict[str, int] = {}
        listed = scratch.with_suffix(".rows")
        with listed.open("wb") as file:
            while batch := list(islice(rows, ROWS_AT_ONCE)):
                for line, cells in batch:
                    if cells[snp] not in snps:
                        snps[cells[snp]] = len(snps)
                        sites.add(line, cells)
                columns = (
                    [snps[cells[snp]] for _, cells in batch],
                    [samples.setdefault(cells[sample], len(samples)) for _, cells in batch],
                    vocabulary.encode([call.cell(cells) for _, cells in batch]),
                )
                file.write(np.column_stack(columns).astype(np.uint32).data)
        check_sample_count(table.path, len(samples))
        _spread(table, listed, scratch, list(snps), list(samples))
        tokens = partial(stored_rows, scratch, len(samples))
        sheet = sample_sheet(table.path, list(samples))
        placed, unit = sites.placed()
        return Grid(sheet, 0, placed, vocabulary, tokens, unit)


def _spread(table: Table, listed: Path, scratch: Path, snps: list[str], ids: list[str]) -> None:
    """Put each (SNP, sample, token) in its place. Token 0 is no call."""
    if len(snps) * len(ids) > MOST_CELLS_FOR_A_ROW * listed.stat().st_size // 12:
        raise InputError(
            f"{table.path} names {len(snps):,} SNPs and {len(ids):,} samples, but has a row for "
            "almost no pair of them. Check the names of its columns."
        )
    matrix = np.memmap(scratch, np.uint32, "w+", shape=(len(snps), len(ids)))
    in_study = np.array([is_study_sample(name, table.context.ids) for name in ids])
    for batch in stored_rows(listed, 3):
        snp, sample, token = batch[batch[:, 2] > 0].T
        before = matrix[snp, sample]
        matrix[snp, sample] = token
        clash = ((before > 0) & (before != token)) | (matrix[snp, sample] != token)
        if len(at := np.flatnonzero(clash & in_study[sample])):
            raise InputError(
                f"{table.path} has duplicate rows that disagree, such as those of the sample "
                f"{ids[sample[at[0]]]!r} at {snps[snp[at[0]]]!r}. Keep one of them."
            )
    matrix.flush()
    listed.unlink()


def _sample_column(table: Table) -> int | None:
    """GenomeStudio has both a Sample ID and a Sample Name; the sample sheet may use either."""
    names = filter(None, [table.context.id_name, *ID_NAMES, "subjectid"])
    found = [at for name in names if (at := table.find(name)) is not None]
    return max(found, key=lambda at: not table.context.ids.isdisjoint(table.top(at)), default=None)


def _call_field(table: Table) -> Field | None:
    keys = [re.sub(r"[\W_]", "", key) for key in table.keys[:100]]
    for strand, stem in product(STRANDS, ("allele", "a")):
        first, second = f"{stem}1{strand}", f"{stem}2{strand}"
        # Beside a column of calls, A1 and A2 are the SNP's alleles and not the sample's.
        if {first, second} <= set(keys) and (strand or table.find(*CALL_NAMES) is None):
            return Field("", keys.index(first), keys.index(second))
    return None if (at := table.find(*CALL_NAMES)) is None else Field("", at)

"""Genotype tables: a row for each sample, with the SNPs beside any other columns.

Ingest keeps every column as a record, so it does not depend on the settings that tell a 0/1
phenotype from a SNP. The samples step then chooses with `snp_columns`.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from lmlpipe.genotypes.formats.text_calls import NULL_ALLELES, Vocabulary, read_genotype_cell
from lmlpipe.genotypes.formats.transpose import Transposer
from lmlpipe.genotypes.packing import HET, MISSING_CALL, read_calls
from lmlpipe.genotypes.store import MAX_SAMPLES, Block, Part, Source, Variant, check_sample_count
from lmlpipe.io.arrow import to_numpy
from lmlpipe.io.parquet_sheets import is_parquet, parquet_columns, parquet_rows
from lmlpipe.io.sheets import Sheet, name_key, stream_sheet, without_footer

MOST_OTHER_COLUMNS = 200
USUAL_SHARE = 0.75


def read_table(sheet: Sheet, certainty: float, scratch: Path) -> Source:
    vocabulary = Vocabulary(partial(read_genotype_cell, certainty=certainty))
    matrix = Transposer(scratch, len(sheet.names))
    if is_parquet(sheet.path):
        columns = parquet_columns(sheet.path)
        matrix.add_columns(vocabulary.encode(cells)[to_numpy(rows)] for cells, rows in columns)
    else:
        for _, cells in islice(without_footer(sheet).rows, MAX_SAMPLES + 1):
            matrix.add(vocabulary.encode(cells))
    check_sample_count(sheet.path, matrix.height)
    # In 0/0, 0/1, 1/1 as in a VCF, 0 is an allele. Beside 1/2 and 2/2 it is PLINK's no call.
    pairs = {vocabulary.readings[at].alleles: at for cell, at in vocabulary.items() if cell[2:]}
    zero_is_allele = ("0", "1") in pairs
    if zero_is_allele and ("2", "2") in pairs:
        # Either a VCF's multi-allelic sites or PLINK's half calls, and both are rare.
        twos = [pairs[alleles] for alleles in (("1", "2"), ("2", "2")) if alleles in pairs]
        zero_is_allele = matrix.count([pairs["0", "1"]]) > matrix.count(twos)
    null_alleles = NULL_ALLELES - {"0"} if zero_is_allele else NULL_ALLELES
    styles: list[str] = []

    def blocks() -> Iterator[Block]:
        for name, tokens in zip(sheet.names, matrix.columns(), strict=True):
            snp = vocabulary.decode(tokens, null_alleles)
            styles.append(snp.style)
            yield snp.block(Variant(name, "", 0, snp.allele1, snp.allele2, snp.excluded))

    # The samples step reads the samples' own columns, once it knows which those are.
    samples = Sheet(sheet.path, [], [(row, []) for row in range(matrix.height)])
    return Source("table", samples, blocks(), styles)


def snp_columns(names: Sequence[str], styles: Sequence[str], taken: Collection[str]) -> list[int]:
    """The columns that look like SNPs, among those whose name is not `taken` for another use.

    A table has one style of genotype. Numbers are no proof of a SNP, so where SNP names hold
    digits, a column such as `smoker` before or after all of them is not one.
    """
    keys = {"", *map(name_key, taken)}
    free = [at for at, name in enumerate(names) if name_key(name) not in keys]
    coded = [at for at in free if styles[at] not in ("none", "empty")]
    numbered = [at for at in coded if any(map(str.isdigit, names[at]))]
    votes = Counter(styles[at] for at in numbered or coded)
    if not votes:
        return []
    style = "letters" if "letters" in votes else votes.most_common(1)[0][0]
    span = [at for at in numbered if styles[at] == style] or coded

    def is_snp(at: int) -> bool:
        if styles[at] == style == "letters":
            return True
        named_like_one = span[0] <= at <= span[-1] or any(map(str.isdigit, names[at]))
        return named_like_one and styles[at] in (style, "empty")

    return list(filter(is_snp, free))


def doubtful_columns(part: Part, names: Sequence[str], snps: Sequence[int]) -> list[str]:
    """Those of `snps` that may be codes, such as a 0/1 column `t2d` before rs1, rs2 and so on."""
    if all(part.styles[at] != "numbers" for at in snps):
        return []
    stems = [re.split(r"\d", names[at].casefold())[0] for at in snps]
    usual, count = Counter(stems).most_common(1)[0]
    if count < USUAL_SHARE * len(snps):
        return []
    ends = [*snps[: stems.index(usual)], *snps[len(snps) - stems[::-1].index(usual) :]]
    ends = [at for at in ends if part.styles[at] == "numbers"]
    columns = zip(ends, read_calls(Path(part.bed), part.samples, np.array(ends)), strict=True)
    seen = {at: np.setdiff1d(calls, MISSING_CALL) for at, calls in columns}
    return [names[at] for at, codes in seen.items() if len(codes) == 2 and HET in codes]


def read_other_columns(path: Path, snps: Sequence[int], wanted: Collection[str]) -> Sheet:
    """The `wanted` columns of a genotype table, and the first of the others that are not SNPs."""
    sheet = stream_sheet(path, pad_short_rows=False)
    keys = set(map(name_key, wanted))
    others = np.setdiff1d(np.arange(len(sheet.names)), snps)[:MOST_OTHER_COLUMNS].tolist()
    kept = sorted({*others, *(at for at, name in enumerate(sheet.names) if name_key(name) in keys)})
    if is_parquet(path):
        rows = parquet_rows(path, kept)
    else:
        rows = ((line, [cells[at] for at in kept]) for line, cells in without_footer(sheet).rows)
    return Sheet(path, [sheet.names[at] for at in kept], rows, sheet.delimiter)

"""HapMap text as GAPIT and TASSEL write it: a row for each SNP, with two letters or one."""

from collections.abc import Iterator
from functools import partial

from lmlpipe.errors import InputError
from lmlpipe.genotypes.formats.text_calls import NULL_ALLELES, Vocabulary, read_genotype_cell
from lmlpipe.genotypes.store import (
    MULTI_ALLELIC,
    Block,
    Source,
    Variant,
    check_sample_count,
    sample_sheet,
)
from lmlpipe.io.cells import MISSING, PLAIN_NUMBER
from lmlpipe.io.sheets import Sheet, name_key

LEADING_COLUMNS = 11


def is_hapmap(sheet: Sheet) -> bool:
    keys = [name_key(name) for name in sheet.names[:4]]
    return len(keys) == 4 and keys[0].startswith("rs") and keys[1] in ("alleles", "allele")


def read_hapmap(sheet: Sheet, certainty: float) -> Source:
    if not is_hapmap(sheet):
        raise InputError(
            f"{sheet.path} does not have the header of HapMap text: rs#, alleles, chrom, pos, "
            "seven more columns, then the samples."
        )
    ids = sheet.names[LEADING_COLUMNS:]
    while ids and not ids[-1]:
        ids.pop()
    check_sample_count(sheet.path, len(ids))
    return Source("hapmap", sample_sheet(sheet.path, ids), _blocks(sheet, len(ids), certainty))


def _blocks(sheet: Sheet, samples: int, certainty: float) -> Iterator[Block]:
    vocabulary = Vocabulary(partial(read_genotype_cell, certainty=certainty))
    for line, cells in sheet.rows:
        name, alleles, chromosome, position = cells[:4]
        if MISSING.fullmatch(position):
            position = "0"
        if not PLAIN_NUMBER.fullmatch(position) or not float(position).is_integer():
            raise InputError(f"{sheet.path}, line {line}: {position!r} is not a position.")
        declared = set(alleles.upper().split("/")) - {"N", "NA", ""}
        genotypes = cells[LEADING_COLUMNS : LEADING_COLUMNS + samples]
        null_alleles = NULL_ALLELES
        if "-" in declared:
            # A deletion. TASSEL's one-letter code for its heterozygote is 0.
            null_alleles -= {"-"}
            het = "/".join(sorted(declared))
            genotypes = [
                het if cell == "0" else f"{cell}/{cell}" if len(cell) == 1 else cell
                for cell in genotypes
            ]
        snp = vocabulary.decode(vocabulary.encode(genotypes), null_alleles)
        excluded = MULTI_ALLELIC if len(declared) > 2 else snp.excluded
        yield snp.block(
            Variant(name, chromosome, int(float(position)), snp.allele1, snp.allele2, excluded)
        )

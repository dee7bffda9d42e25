"""BGEN 1.1 to 1.3, through the bgen package."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from lmlpipe.errors import InputError
from lmlpipe.genotypes.formats.files import companions, import_extra
from lmlpipe.genotypes.formats.hard_calls import (
    call_dosages,
    call_probabilities,
    haploid_as_diploid,
)
from lmlpipe.genotypes.packing import MISSING_CALL
from lmlpipe.genotypes.store import Block, Part, Source, Variant, check_sample_count, sample_sheet
from lmlpipe.io.sheets import Sheet, read_rows

LIBRARY_ERRORS = (ValueError, RuntimeError, IndexError, OSError, MemoryError)
# Of a probability at the usual eight bits.
ONE_STEP = 1.01 / 255


def read_bgen(path: Path, certainty: float) -> Source:
    """The sample IDs come from the .sample beside the file if there is one, else from the file."""
    bgen = import_extra("bgen", "bgen", path)
    try:
        file = bgen.BgenReader(str(path), delay_parsing=True)
    except LIBRARY_ERRORS as error:
        raise _damaged(path, error) from None
    count = file.header.nsamples
    check_sample_count(path, count)
    if beside := companions(path):
        samples = _read_sample_file(beside[0], count)
    elif file.header.has_sample_ids:
        samples = sample_sheet(path, file.samples)
    else:
        raise InputError(f"{path} holds no sample IDs. Put {path.stem}.sample beside it.")

    def blocks() -> Iterator[Block]:
        try:
            with file:
                yield from (_block(record, count, certainty) for record in file)
        except LIBRARY_ERRORS as error:
            raise _damaged(path, error) from None

    return Source(Part(str(path), "bgen"), samples, blocks())


def _damaged(path: Path, error: Exception) -> InputError:
    return InputError(f"{path} is truncated, or is not a BGEN file ({error}). Copy it again.")


def _read_sample_file(path: Path, count: int) -> Sheet:
    rows = read_rows(path)
    # The second line gives the type of each column.
    if len(rows) != count + 2:
        raise InputError(
            f"{path} must have two header lines and then a full line for each of the "
            f"{count:,} samples; it has {len(rows):,} lines."
        )
    names = rows[0][1]
    for line, cells in rows:
        if len(cells) != len(names):
            raise InputError(
                f"{path}, line {line}, has {len(cells)} cells but the header has {len(names)}. "
                "The file is truncated, or a name holds a space."
            )
    ids = ["FID", "IID"] if "".join(names[1:2]).upper() in ("ID_2", "ID2", "IID") else ["IID"]
    return Sheet(path, ids + names[len(ids) :], rows[2:])


def _block(record: Any, samples: int, certainty: float) -> Block:
    name = record.varid if record.rsid in ("", ".") else record.rsid
    variant = Variant.of_site(name, record.chrom, record.pos, record.alleles)
    calls = np.full((1, samples), MISSING_CALL, dtype=np.uint8)
    if len(record.alleles) != 2:
        return Block([variant], calls)
    values, ploidy = record.probabilities, record.ploidy
    haploid, diploid = ploidy == 1, ploidy == 2
    not_diploid = int(np.count_nonzero((ploidy > 2) & ~np.isnan(values[:, 0])))
    genotypes = np.full((samples, 3), np.nan)
    genotypes[haploid] = haploid_as_diploid(values[haploid])
    if record.is_phased and diploid.any():
        ref1, alt1, ref2, alt2 = values.T[:4]
        product = np.column_stack([ref1 * ref2, ref1 * alt2 + alt1 * ref2, alt1 * alt2])
        np.copyto(genotypes, product, where=diploid[:, None])
    elif diploid.any():
        np.copyto(genotypes, values[:, :3], where=diploid[:, None])
    calls[0], uncertain = call_probabilities(genotypes, certainty)
    if record.is_phased and diploid.any():
        # Among phased calls, PLINK 2 gives each haplotype half of an unphased dosage.
        unphased = diploid & (np.abs(alt1 - alt2) <= ONE_STEP)
        calls[0, unphased], uncertain[unphased] = call_dosages((alt1 + alt2)[unphased], certainty)
    haploid &= calls[0] != MISSING_CALL
    return Block([variant], calls, not_diploid, int(np.count_nonzero(uncertain)), haploid[None])

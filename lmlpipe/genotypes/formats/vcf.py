"""VCF and BCF, plain or compressed, through cyvcf2."""

import os
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmlpipe.errors import InputError, examples
from lmlpipe.genotypes.formats.hard_calls import call_dosages, call_probabilities
from lmlpipe.genotypes.packing import MISSING_CALL, calls_of_copies
from lmlpipe.genotypes.store import (
    Block,
    Source,
    Variant,
    block_length,
    check_sample_count,
    sample_sheet,
)
from lmlpipe.io.text import open_text
from lmlpipe.stats.arrays import Flags

NO_GENOTYPES = "no GT, GP or DS field"
BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
FIXED_COLUMNS = 9
# cyvcf2 pads a call that has fewer alleles than the record's longest with -2; "." is -1.
NO_ALLELE = -2
HTSLIB_ERRORS_ONLY = 1


def read_vcf(path: Path, certainty: float) -> Source:
    from cyvcf2 import VCF
    from cyvcf2.cyvcf2 import set_htslib_log_level

    _check_end(path)
    set_htslib_log_level(HTSLIB_ERRORS_ONLY)
    try:
        file = VCF(str(path.absolute()))
    # cyvcf2 raises plain Exceptions.
    except Exception:
        raise InputError(_header_fault(path)) from None
    samples = file.samples
    check_sample_count(path, len(samples))
    # Undeclared, these would be read as text. A declaration in the file comes first and holds.
    for name in ("DS", "GP"):
        file.add_to_header(f'##FORMAT=<ID={name},Number=.,Type=Float,Description="">')
    blocks = _blocks(_records(path, file), len(samples), certainty)
    return Source("vcf", sample_sheet(path, samples), blocks)


def _check_end(path: Path) -> None:
    """htslib only warns about a file that was cut between two compressed blocks."""
    with path.open("rb") as file:
        start = file.read(len(BGZF_END))
        if start[:4] == BGZF_END[:4] and start[12:14] == b"BC":
            file.seek(-len(start), os.SEEK_END)
            if file.read() != BGZF_END:
                raise InputError(
                    f"{path} is truncated: the block that ends a bgzip file is not there. "
                    "Copy or write it again."
                )


def _header_fault(path: Path) -> str:
    if ".bcf" not in path.name.lower():
        with open_text(path) as lines:
            header = next((line for line in lines if not line.startswith("##")), "")
        samples = Counter(header.rstrip("\n").split("\t")[FIXED_COLUMNS:])
        if repeated := [name for name, count in samples.items() if count > 1]:
            return f"{path} has duplicate sample IDs: {examples(repeated)}. Rename or remove them."
        if header.startswith("#CHROM\t") and not samples:
            check_sample_count(path, 0)
    return (
        f"{path} is truncated, or has no valid VCF header. That starts with ##fileformat, "
        "with no byte-order mark, and ends with a #CHROM line separated by tabs."
    )


def _records(path: Path, file: Any) -> Iterator[Any]:
    last = None
    try:
        for record in file:
            if not record.FORMAT:
                # htslib makes a record of a blank line, and reading its REF crashes cyvcf2.
                if not record.CHROM:
                    continue
                if str(record).count("\t") < FIXED_COLUMNS:
                    raise EOFError
            yield (last := record)
    except Exception:
        where = f"after {last.CHROM}:{last.POS}" if last else "at its first record"
        raise InputError(
            f"{path} is truncated or malformed {where}. Copy it again, or correct that line: "
            "a VCF has a cell for each sample, and no blank lines or trailing spaces."
        ) from None


def _blocks(records: Iterator[Any], samples: int, certainty: float) -> Iterator[Block]:
    length = block_length(samples)
    # Two alleles and the phase, as cyvcf2 gives them.
    alleles = np.empty((length, samples, 3), dtype=np.int8)
    while True:
        variants: list[Variant] = []
        imputed: list[tuple[int, bool, NDArray[np.uint8], Flags]] = []
        for row, record in enumerate(islice(records, length)):
            site = [record.REF, *record.ALT]
            variant = Variant.of_site(record.ID or ".", record.CHROM, record.POS, site)
            fields = [] if variant.excluded else record.FORMAT
            called = "GT" in fields
            alleles[row] = _diploid(record.genotype.array()) if called else -1
            has_more = len(fields) > called and (certainty or not called)
            if has_more and (soft := _call_imputed(record, fields, certainty)):
                imputed.append((row, called, *soft))
            elif not called:
                variant = variant._replace(excluded=variant.excluded or NO_GENOTYPES)
            variants.append(variant)
        if not variants:
            return
        calls, not_diploid = _call_alleles(alleles[: len(variants)])
        uncertain = 0
        for row, called, soft_calls, doubtful in imputed:
            if called:
                doubtful &= calls[row] != MISSING_CALL
                calls[row, doubtful] = MISSING_CALL
            else:
                calls[row] = soft_calls
            uncertain += int(np.count_nonzero(doubtful))
        yield Block(variants, calls, not_diploid, uncertain)


def _diploid(genotypes: NDArray[np.int16]) -> NDArray[np.int16]:
    """(n, ploidy + 1) alleles and phase as (n, 3); a call of another ploidy keeps one allele."""
    if genotypes.shape[1] == 3:
        return genotypes
    alleles = genotypes[:, :-1]
    result = np.full((len(genotypes), 3), NO_ALLELE, dtype=np.int16)
    result[:, 0] = alleles.max(axis=1)
    if alleles.shape[1] > 2:
        two = alleles[:, 2] == NO_ALLELE
        result[two, :2] = alleles[two, :2]
    return result


def _call_alleles(alleles: NDArray[np.int8]) -> tuple[NDArray[np.uint8], int]:
    """Two-bit codes of (k, n, 3) alleles, and how many calls have an allele but not two."""
    # Working on all neighbours, and then taking every third, is faster than strided arithmetic.
    flat = alleles.reshape(-1).view(np.uint8)
    worth = (flat > 1).view(np.uint8) * np.uint8(8) | flat & 1
    total = np.ascontiguousarray((worth[:-1] + worth[1:])[::3]).reshape(alleles.shape[:2])
    # An allele is worth 0 or 1, and anything else 8 or 9.
    half = (total & 8) != 0
    return calls_of_copies(total, total > 2), int(np.count_nonzero(half))


def _call_imputed(
    record: Any, fields: list[str], certainty: float
) -> tuple[NDArray[np.uint8], Flags] | None:
    if "GP" in fields:
        values = record.format("GP")
        # Up to VCF 4.2, GP may be on the phred scale.
        is_probability = values.dtype.kind == "f" and not (values > 1.001).any()
        if is_probability and values.shape[1:] == (3,):
            return call_probabilities(values, certainty)
    if "DS" in fields and (values := record.format("DS")).dtype.kind == "f":
        return call_dosages(values[:, 0], certainty)
    return None

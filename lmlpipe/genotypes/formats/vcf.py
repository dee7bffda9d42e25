"""VCF and BCF, compressed or not, through cyvcf2 unless the lines are plain."""

import gzip
import math
import os
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmlpipe.errors import InputError, examples
from lmlpipe.genotypes.formats.hard_calls import (
    call_dosages,
    call_probabilities,
    haploid_as_diploid,
)
from lmlpipe.genotypes.formats.plain_vcf import FIXED_COLUMNS, plain_block
from lmlpipe.genotypes.formats.site_flags import (
    HEAD_BYTES,
    NOT_FAILED,
    declared_autosomes,
    number_or_nan,
    quality_key,
)
from lmlpipe.genotypes.packing import HET, HOM_ALLELE1, MISSING_CALL, calls_of_copies
from lmlpipe.genotypes.store import (
    Block,
    Part,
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
BYTES_AT_ONCE = 2**20
# cyvcf2 pads a call that has fewer alleles than the record's longest with -2; "." is -1.
NO_ALLELE = -2
HTSLIB_ERRORS_ONLY = 1
# VCF 4.4 lets a call start with its phase, as in |0|1.
LEADING_PHASE = re.compile(r"\t[|/][0-9.]")


class SoftCalls(NamedTuple):
    """One record's calls from its probabilities or dosages. `haploid` is None if not stated."""

    calls: NDArray[np.uint8]
    uncertain: Flags
    haploid: Flags | None


def read_vcf(path: Path, certainty: float, scratch: Path) -> Source:
    _check_end(path)
    file = _open(path)
    samples = file.samples
    check_sample_count(path, len(samples))
    with _unzipped(path) as stream:
        # htslib drops PLINK 2's ##chrSet from the header.
        head = stream.read(HEAD_BYTES)
    part, quality = Part(str(path), "vcf", autosomes=declared_autosomes(head)), quality_key(head)

    def parsed(records: Iterator[Any]) -> Iterator[Block]:
        return _blocks(part, records, len(samples), certainty, quality)

    def blocks() -> Iterator[Block]:
        """htslib reads each stretch that is not plain, or all of a file that starts so."""
        before: list[bytes] = []
        for lines in _stretches(path) if head.startswith(b"##") else ():
            if block := plain_block(lines, len(samples), quality):
                yield block
            elif before:
                # The line before gives a fault its place.
                scratch.write_bytes(
                    b"\n".join([file.raw_header.encode() + before[-1], *lines, b""])
                )
                yield from parsed(islice(_records(scratch, _open(scratch), path), 1, None))
                scratch.unlink()
            else:
                break
            before = [line for line in lines[-2:] if line.strip()] or before
        if not before:
            yield from parsed(_records(path, file, path))

    return Source(part, sample_sheet(path, samples), blocks())


def _open(path: Path) -> Any:
    from cyvcf2 import VCF
    from cyvcf2.cyvcf2 import set_htslib_log_level

    set_htslib_log_level(HTSLIB_ERRORS_ONLY)
    try:
        file = VCF(str(path.absolute()))
    # cyvcf2 raises plain Exceptions.
    except Exception:
        raise InputError(_header_fault(path)) from None
    # Undeclared, these would be read as text. A declaration in the file comes first and holds.
    for name, kind in (("DS", "Float"), ("GP", "Float"), ("HDS", "Float"), ("DP", "Integer")):
        file.add_to_header(f'##FORMAT=<ID={name},Number=.,Type={kind},Description="">')
    return file


@contextmanager
def _unzipped(path: Path) -> Iterator[Any]:
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == BGZF_END[:2] else file
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is truncated or damaged ({error}). Copy it again.") from None


def _stretches(path: Path) -> Iterator[list[bytes]]:
    """The lines after the header, some at a time."""
    with _unzipped(path) as stream:
        next((line for line in stream if not line.startswith(b"##") and line.strip()), None)
        while text := stream.read(BYTES_AT_ONCE) + stream.readline():
            yield text.removesuffix(b"\n").split(b"\n")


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


def _records(read: Path, file: Any, path: Path) -> Iterator[Any]:
    """`file` is open on `read`, which holds all or a stretch of `path`."""
    last, count = None, 0
    try:
        for record in file:
            if not record.FORMAT:
                # htslib makes a record of a blank line, and reading its REF crashes cyvcf2.
                if not record.CHROM:
                    continue
                if str(record).count("\t") < FIXED_COLUMNS:
                    raise EOFError
            count += 1
            yield (last := record)
    except Exception:
        line = _record_line(read, count)
        # htslib also fails on blank lines that close the file.
        if line is None:
            return
        if LEADING_PHASE.search(line):
            raise InputError(
                f"{path} has calls such as |0|1, in the form of VCF 4.4, which the htslib in "
                "cyvcf2 cannot read. Remove the leading marks, or write the file as VCF 4.3."
            ) from None
        where = f"after {last.CHROM}:{last.POS}" if last else "at its first record"
        raise InputError(
            f"{path} is truncated or malformed {where}. Copy it again, or correct that line: "
            "a VCF has a cell for each sample, and no blank lines or trailing spaces."
        ) from None


def _record_line(path: Path, index: int) -> str | None:
    """The text of a record, or None if the file has no more; "" for a BCF."""
    if ".bcf" in path.name.lower():
        return ""
    with open_text(path) as lines:
        records = (line for line in lines if line.strip() and not line.startswith("#"))
        return next(islice(records, index, None), None)


def _blocks(
    part: Part, records: Iterator[Any], samples: int, certainty: float, quality: str | None
) -> Iterator[Block]:
    length = block_length(samples)
    # Two alleles and the phase, as cyvcf2 gives them.
    alleles = np.empty((length, samples, 3), dtype=np.int8)
    while True:
        variants: list[Variant] = []
        imputed: list[tuple[int, bool, SoftCalls]] = []
        no_reads = 0
        for row, record in enumerate(islice(records, length)):
            # cyvcf2's POS has only 32 bits.
            variant = Variant.of_site(
                record.ID or ".",
                record.CHROM,
                record.start + 1,
                [record.REF, *record.ALT],
                record.FILTER not in NOT_FAILED,
                number_or_nan(record.INFO.get(quality)) if quality else math.nan,
            )
            fields = [] if variant.excluded else record.FORMAT
            called = "GT" in fields
            alleles[row] = _diploid(record.genotype.array()) if called else -1
            if "DS" in fields or "GP" in fields:
                if (certainty or not called) and (soft := _call_imputed(record, fields, certainty)):
                    imputed.append((row, called, soft))
                    called = True
            elif called and "DP" in fields:
                # GATK writes 0/0 where it saw nothing. Imputed calls need no reads.
                unread = _numbers(record, "DP")[:, 0] == 0
                no_reads += int(np.count_nonzero(alleles[row, unread, 0] >= 0))
                alleles[row, unread] = -1
            if not called:
                variant = variant._replace(excluded=variant.excluded or NO_GENOTYPES)
            variants.append(variant)
        if not variants:
            return
        calls, haploid, not_diploid = _call_alleles(alleles[: len(variants)])
        uncertain = 0
        for row, called, (soft_calls, doubtful, single) in imputed:
            if called:
                doubtful &= calls[row] != MISSING_CALL
                calls[row, doubtful] = MISSING_CALL
            else:
                calls[row], haploid[row] = soft_calls, False if single is None else single
                part.counted |= single is None
            haploid[row] &= calls[row] != MISSING_CALL
            uncertain += int(np.count_nonzero(doubtful))
        yield Block(variants, calls, not_diploid, uncertain, haploid, no_reads)


def _diploid(genotypes: NDArray[np.int16]) -> NDArray[np.int16]:
    """(n, ploidy + 1) alleles and phase as (n, 3); a polyploid call becomes half-missing."""
    if genotypes.shape[1] == 3:
        return genotypes
    alleles = genotypes[:, :-1]
    result = np.full((len(genotypes), 3), NO_ALLELE, dtype=np.int16)
    result[:, 0] = alleles.max(axis=1)
    if alleles.shape[1] > 2:
        result[:, 1] = -1
        fewer = alleles[:, 2] == NO_ALLELE
        result[fewer, :2] = alleles[fewer, :2]
    return result


def _call_alleles(alleles: NDArray[np.int8]) -> tuple[NDArray[np.uint8], Flags, int]:
    """Two-bit codes of (k, n, 3) alleles, which are haploid, and how many are half-missing."""
    # Working on all neighbours, and then taking every third, is faster than strided arithmetic.
    flat = alleles.reshape(-1).view(np.uint8)
    worth = (flat > 1).view(np.uint8) * np.uint8(8) | flat & 1
    total = np.ascontiguousarray((worth[:-1] + worth[1:])[::3]).reshape(alleles.shape[:2])
    # An allele is worth 0 or 1, and anything else 8 or 9.
    half, haploid = (total & 8) != 0, np.zeros(total.shape, dtype=bool)
    if half.any():
        haploid = half & (alleles[..., 1] == NO_ALLELE)
        total[haploid] = 2 * alleles[..., 0][haploid]
    return calls_of_copies(total, total > 2), haploid, int(np.count_nonzero(half & ~haploid))


def _numbers(record: Any, name: str) -> NDArray[np.floating]:
    """(samples, values) of a field, with NaN for none, whatever type the header gives it."""
    values = record.format(name)
    if values.dtype.kind == "i":
        return np.where(values < 0, np.nan, values)
    if values.dtype.kind == "f":
        return values
    cells = [str(cell).split(",") for cell in values.tolist()]
    width = max(map(len, cells))
    return np.array([[*map(number_or_nan, own), *[np.nan] * (width - len(own))] for own in cells])


def _call_imputed(record: Any, fields: list[str], certainty: float) -> SoftCalls | None:
    if "GP" in fields and (values := _numbers(record, "GP")).shape[1] in (2, 3):
        haploid = np.isnan(values[:, -1]) | (values.shape[1] == 2)
        # Up to VCF 4.2, GP may be on the phred scale.
        if (values > 1.001).any():
            values = 10 ** (values / -10)
            values /= np.maximum(np.nansum(values, axis=1, keepdims=True), 1)
        if haploid.any():
            values = np.where(haploid[:, None], haploid_as_diploid(values), values[:, [0, 1, -1]])
        return SoftCalls(*call_probabilities(values, certainty), haploid)
    if "DS" not in fields:
        return None
    dosages = _numbers(record, "DS")[:, 0]
    calls, uncertain = call_dosages(dosages, certainty)
    if "HDS" not in fields:
        return SoftCalls(calls, uncertain, None)
    # Minimac gives a dosage for each haplotype, and so the ploidy.
    haploid = np.count_nonzero(~np.isnan(_numbers(record, "HDS")), axis=1) == 1
    calls[haploid & (calls == HET)] = HOM_ALLELE1
    return SoftCalls(calls, uncertain, haploid)

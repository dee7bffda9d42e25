"""VCF and BCF, compressed or not, through cyvcf2 unless the lines are plain."""

import gzip
import os
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from lmlpipe.errors import InputError, examples
from lmlpipe.genotypes.formats.plain_vcf import FIXED_COLUMNS, plain_block
from lmlpipe.genotypes.formats.site_flags import (
    described_part,
    quality_key,
    quality_reader,
    read_head,
)
from lmlpipe.genotypes.formats.vcf_records import record_blocks
from lmlpipe.genotypes.store import Block, Source, sample_sheet
from lmlpipe.io.text import open_text
from lmlpipe.samples.ids import check_sample_count

BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
BYTES_AT_ONCE = 2**20
HTSLIB_ERRORS_ONLY = 1
# VCF 4.4 lets a call start with its phase, as in |0|1.
LEADING_PHASE = re.compile(r"\t[|/][0-9.]")


def read_vcf(path: Path, certainty: float | None, scratch: Path) -> Source:
    _check_end(path)
    file = _open(path)
    samples = file.samples
    check_sample_count(path, len(samples))
    with _unzipped(path) as stream:
        # htslib drops PLINK 2's ##chrSet from the header.
        head = read_head(stream)
    part, quality = described_part(path, "vcf", head), quality_key(head)

    def parsed(records: Iterator[Any]) -> Iterator[Block]:
        return record_blocks(part, records, len(samples), certainty, quality)

    def blocks() -> Iterator[Block]:
        """htslib reads each stretch that is not plain, or all of a file that starts so."""
        before: list[bytes] = []
        for lines in _stretches(path) if head.startswith(b"##") else ():
            if block := plain_block(lines, len(samples), quality_reader(quality)):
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

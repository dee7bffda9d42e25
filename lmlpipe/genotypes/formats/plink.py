"""PLINK 1's bed and bim."""

import re
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lmlpipe.errors import InputError
from lmlpipe.genotypes.formats.files import companions
from lmlpipe.genotypes.packing import (
    BED_HEADER_BYTES,
    BED_MAGIC,
    HET,
    read_records,
    row_bytes,
    unpack,
)
from lmlpipe.genotypes.store import UNKNOWN_ALLELE, check_variant_count
from lmlpipe.io.arrow import text, text_array, to_arrow, to_numpy
from lmlpipe.io.sheets import Row, Sheet
from lmlpipe.io.text import open_text
from lmlpipe.samples.plink_files import read_sample_file, split_lines

BIM_COLUMNS = ["chromosome", "snp", "centimorgans", "position", "allele1", "allele2"]
RECORDS_PROBED = 200


def read_bed(path: Path) -> tuple[Sheet, pa.Table]:
    """The samples and variants of a .bed, once its size is seen to agree with them."""
    bim, fam = companions(path)
    samples = read_sample_file(fam)
    count = len(list(samples.rows))
    check_variant_count(path, (path.stat().st_size - BED_HEADER_BYTES) // row_bytes(count))
    variants = read_variant_file(bim, BIM_COLUMNS)
    with path.open("rb") as bed:
        if bed.read(BED_HEADER_BYTES) != BED_MAGIC:
            raise InputError(
                f"{path} is not a PLINK .bed in SNP-major order. "
                "Write it again with plink --make-bed."
            )
    size, expected = path.stat().st_size, BED_HEADER_BYTES + len(variants) * row_bytes(count)
    if size != expected:
        raise InputError(
            f"{path} has {size:,} bytes, but the {len(variants):,} variants of {bim.name} and the "
            f"{count:,} samples of {fam.name} need {expected:,}. One of the three files is "
            "truncated, has the wrong length or belongs to another set."
        )
    if fault := _last_byte_fault(path, count, len(variants)):
        raise InputError(
            f"{fam} has the wrong length: {path.name} holds {fault} samples than its {count:,} "
            "lines. Restore the .fam that was written with it, and leave samples out with "
            "qc.drop_samples."
        )
    for name in ("allele1", "allele2"):
        variants = variants.set_column(
            variants.column_names.index(name), name, _tidy_alleles(variants[name])
        )
    return samples, variants


def _last_byte_fault(bed: Path, samples: int, variants: int) -> str | None:
    """A .fam that is up to three lines out fits the size of the .bed, but not its padding."""
    records = np.arange(0, variants, max(1, variants // RECORDS_PROBED))
    rows = np.empty((len(records), row_bytes(samples)), dtype=np.uint8)
    with bed.open("rb") as file:
        read_records(file, records, rows)
    first, last = unpack(rows[:, :1]), unpack(rows[:, -1:])
    used = (samples - 1) % 4 + 1
    padding = last[:, used:]
    if ((padding == HET).any(axis=0) & (padding != HET).any(axis=0)).any():
        return "more"
    # Only an inbred reference line could truly have allele1 everywhere.
    outbred = (first[:, 0] == HET).any()
    if len(records) >= RECORDS_PROBED and outbred and not last[:, used - 1].any():
        return "fewer"
    return None


def after_comments(path: Path) -> Iterator[Row]:
    return dropwhile(lambda row: row[1][0].startswith("#"), split_lines(path))


def read_variant_file(path: Path, names: list[str]) -> pa.Table:
    """A .bim or .map, which may lack the centimorgans."""
    with open_text(path) as file:
        content = file.read().encode().replace(b" ", b"\t")
    if comments := re.match(rb"(\s*#.*\n)+", content):
        content = content[comments.end() :]
    # Columns may be aligned by several blanks. Looking is far quicker than replacing.
    blank = np.frombuffer(content, np.uint8) <= ord("\n")
    if blank[:1].any() or (blank[1:] & blank[:-1]).any() or content.endswith(b"\t"):
        content = re.sub(rb"(?m)^\t|\t$", b"", re.sub(rb"\t{2,}", b"\t", content))
    if len(content.lstrip()[:100_000].partition(b"\n")[0].split()) == len(names) - 1:
        names = [name for name in names if name != "centimorgans"]
    # R writes a position of 100000 as 1e+05.
    types = dict.fromkeys(names, pa.string()) | {"position": pa.float64()}
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=[]),
        )
    except pa.ArrowInvalid as error:
        raise InputError(
            f"{path} is truncated, or does not have the columns {', '.join(names)}: {error}"
        ) from None
    positions = to_numpy(table["position"])
    if not (whole := (positions == np.floor(positions)) & (np.abs(positions) < 2**53)).all():
        raise InputError(
            f"{path}, line {whole.argmin() + 1}: {positions[whole.argmin()]} is not a position."
        )
    return table.set_column(names.index("position"), "position", to_arrow(positions.astype(int)))


def _tidy_alleles(alleles: pa.ChunkedArray) -> pa.ChunkedArray:
    unknown = pc.is_in(alleles, text_array(["0"]))
    if pc.any(unknown).as_py():
        alleles = pc.if_else(unknown, text(UNKNOWN_ALLELE), alleles)
    return pc.ascii_upper(alleles)

"""What every reader yields, and the folder in which one genotype file is kept."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from lmlpipe.compute.progress import progress
from lmlpipe.errors import InputError
from lmlpipe.genotypes.packing import BED_MAGIC, pack, read_records, row_bytes
from lmlpipe.io.arrow import text_array, to_arrow
from lmlpipe.io.sheets import Sheet
from lmlpipe.stats.arrays import Flags, Integers

MAX_SAMPLES = 1_000_000
MAX_VARIANTS = 100_000_000
CALLS_IN_A_BLOCK = 2**18
ROW_GROUP = 65_536
HAPLOID_MARKS = "haploid.bits"
UNKNOWN_ALLELE = "."
MULTI_ALLELIC = "multi-allelic: a third allele"
VARIANT_SCHEMA = pa.schema(
    [
        ("snp", pa.string()),
        ("chromosome", pa.string()),
        ("position", pa.int64()),
        ("allele1", pa.string()),
        ("allele2", pa.string()),
        ("excluded", pa.string()),
        ("failed", pa.bool_()),
        ("quality", pa.float32()),
    ]
)


class Variant(NamedTuple):
    """One record as its file has it. As in PLINK, allele1 is ALT and allele2 is REF.

    `failed` is whether its FILTER says so, and `quality` is that of its imputation.
    """

    snp: str
    chromosome: str
    position: int
    allele1: str
    allele2: str
    excluded: str | None = None
    failed: bool = False
    quality: float = math.nan

    @classmethod
    def of_site(
        cls,
        snp: str,
        chromosome: str,
        position: int,
        alleles: Sequence[str],
        failed: bool = False,
        quality: float = math.nan,
    ) -> Variant:
        """From alleles that start with REF."""
        others = ",".join(alleles[1:]).upper() or UNKNOWN_ALLELE
        excluded = MULTI_ALLELIC if len(alleles) > 2 else None
        return cls(snp, chromosome, position, others, alleles[0].upper(), excluded, failed, quality)


class Block(NamedTuple):
    """Consecutive records, their (k, samples) two-bit codes, and the calls made missing.

    `haploid` marks the calls of one allele, whose code is that of its homozygote.
    """

    variants: list[Variant]
    calls: NDArray[np.uint8]
    not_diploid: int = 0
    uncertain: int = 0
    haploid: Flags | None = None
    no_reads: int = 0


@dataclass
class Part:
    """One ingested file. A reader may add to it until its last block is read.

    Attributes:
        bed: the user's own file, or a name in the part's folder.
        not_diploid, uncertain, no_reads: how many calls were made missing as such.
        haploid: whether any call is marked so.
        counted: whether calls came from numbers that do not state their ploidy.
        mapped: whether positions are base pairs, and not only an order.
        autosomes: how many the file says that there are.
        id_column: where its sheet of samples has the IDs, if not under IID.
        unheld: a table's columns that no trait can be read from, as they were split.
    """

    path: str
    format: str
    bed: str = "genotypes.bed"
    samples: int = 0
    variants: int = 0
    not_diploid: int = 0
    uncertain: int = 0
    no_reads: int = 0
    haploid: bool = False
    counted: bool = False
    mapped: bool = True
    autosomes: int | None = None
    id_column: int | None = None
    unheld: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Source(NamedTuple):
    """A file being read.

    Attributes:
        samples: what the file says of its samples: IID, and any of FID, SEX and phenotypes.
        blocks: its records, read on demand.
    """

    part: Part
    samples: Sheet
    blocks: Iterable[Block]


def block_length(samples: int) -> int:
    """How many records to convert at once, so that the work stays in the processor's cache."""
    return max(1, min(CALLS_IN_A_BLOCK // samples, 4096))


def sample_sheet(path: Path, ids: Sequence[str]) -> Sheet:
    return Sheet(path, ["IID"], [(number, [name]) for number, name in enumerate(ids, 1)])


def check_sample_count(path: Path, count: int) -> None:
    if count == 0:
        raise InputError(f"{path} has no samples, so there are no genotypes to analyse.")
    if count > MAX_SAMPLES:
        raise InputError(
            f"{path} has more than {MAX_SAMPLES:,} samples, which is the limit. Split the study."
        )


def check_variant_count(path: Path, count: int) -> None:
    if count > MAX_VARIANTS:
        raise InputError(
            f"With {path}, the study has more than {MAX_VARIANTS:,} records, which is the limit. "
            "Leave out the rarest variants first, or run each chromosome as a study."
        )


def write_store(folder: Path, source: Source) -> Part:
    """Pack all of a source's records into `folder`, holding only a block at a time."""
    part, path = source.part, Path(source.part.path)
    waiting: list[Variant] = []
    with (folder / part.bed).open("wb") as bed, _variant_writer(folder) as writer:
        bed.write(BED_MAGIC)
        for block in progress(source.blocks, f"Reading {path.name}"):
            bed.write(pack(block.calls).data)
            if block.haploid is not None and block.haploid.any():
                _add_marks(folder, part.variants, block.haploid)
                part.haploid = True
            part.variants += len(block.variants)
            part.not_diploid += block.not_diploid
            part.uncertain += block.uncertain
            part.no_reads += block.no_reads
            waiting += block.variants
            if len(waiting) >= ROW_GROUP:
                writer.write_table(variant_table(waiting))
                waiting = []
                check_variant_count(path, part.variants)
        writer.write_table(variant_table(waiting))
    return _describe(folder, part, source.samples)


def write_store_in_place(folder: Path, bed: Path, samples: Sheet, variants: pa.Table) -> Part:
    """Describe a user's .bed, whose genotypes need no copy."""
    count = len(variants)
    flags = (to_arrow(np.zeros(count, dtype=bool)), to_arrow(np.full(count, np.nan, np.float32)))
    columns = [*variants.select(VARIANT_SCHEMA.names[:5]).columns, pa.nulls(count, pa.string())]
    with _variant_writer(folder) as writer:
        writer.write_table(pa.table([*columns, *flags], schema=VARIANT_SCHEMA))
    return _describe(folder, Part(str(bed), "bed", str(bed), variants=count), samples)


def read_store(folder: Path) -> tuple[Part, Sheet, pa.Table]:
    """A part with the full path of its .bed, its samples and its variants."""
    content = json.loads((folder / "part.json").read_text("utf-8"))
    sheet = content.pop("sample_sheet")
    part = Part(**content)
    part.bed = str(folder / part.bed)
    samples = Sheet(**sheet | {"path": Path(sheet["path"])})
    return part, samples, pq.ParquetFile(folder / "variants.parquet").read(use_threads=False)


def packed_blocks(
    bed: Path, samples: int, records: Integers
) -> Iterator[tuple[Integers, NDArray[np.uint8]]]:
    """A block of these records at a time, and their packed rows."""
    length = block_length(samples)
    with bed.open("rb") as file:
        for start in range(0, len(records), length):
            own = records[start : start + length]
            rows = np.empty((len(own), row_bytes(samples)), dtype=np.uint8)
            read_records(file, own, rows)
            yield own, rows


def haploid_marks(folder: Path, samples: int) -> Iterator[tuple[Integers, Flags]]:
    """A block of the records that have haploid calls at a time, and (k, samples) which they are."""
    with (folder / HAPLOID_MARKS).open("rb") as file:
        while len(marks := np.fromfile(file, _mark_type(samples), block_length(samples))):
            yield marks["record"], np.unpackbits(marks["bits"], axis=1, count=samples).view(bool)


def _mark_type(samples: int) -> np.dtype:
    return np.dtype([("record", np.int64), ("bits", np.uint8, (-(-samples // 8),))])


def _add_marks(folder: Path, first_record: int, haploid: Flags) -> None:
    rows = np.flatnonzero(haploid.any(axis=1))
    marks = np.empty(len(rows), _mark_type(haploid.shape[1]))
    marks["record"], marks["bits"] = first_record + rows, np.packbits(haploid[rows], axis=1)
    with (folder / HAPLOID_MARKS).open("ab") as file:
        marks.tofile(file)


def _describe(folder: Path, part: Part, samples: Sheet) -> Part:
    rows = list(samples.rows)
    part.samples = len(rows)
    sheet = vars(samples) | {"path": str(samples.path), "rows": rows}
    (folder / "part.json").write_text(json.dumps(vars(part) | {"sample_sheet": sheet}), "utf-8")
    return part


def _variant_writer(folder: Path) -> pq.ParquetWriter:
    return pq.ParquetWriter(
        folder / "variants.parquet",
        VARIANT_SCHEMA,
        use_dictionary=["chromosome", "allele1", "allele2", "excluded"],
        write_statistics=False,
        compression="none",
    )


def variant_table(variants: Sequence[Variant]) -> pa.Table:
    fields = zip(*variants, strict=True) if variants else [()] * len(VARIANT_SCHEMA)
    numbers = {"position": np.int64, "failed": np.bool_, "quality": np.float32}
    columns = [
        to_arrow(np.array(values, dtype=numbers[name])) if name in numbers else text_array(values)
        for name, values in zip(Variant._fields, fields, strict=True)
    ]
    return pa.table(columns, schema=VARIANT_SCHEMA)

"""What every reader yields, and the folder in which one genotype file is kept."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from lmlpipe.compute.progress import progress
from lmlpipe.errors import InputError
from lmlpipe.genotypes.packing import BED_MAGIC, pack
from lmlpipe.io.arrow import text_array, to_arrow
from lmlpipe.io.sheets import Sheet

MAX_SAMPLES = 1_000_000
MAX_VARIANTS = 100_000_000
CALLS_IN_A_BLOCK = 2**18
ROW_GROUP = 65_536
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
    ]
)


class Variant(NamedTuple):
    """One record as its file has it. As in PLINK, allele1 is ALT and allele2 is REF."""

    snp: str
    chromosome: str
    position: int
    allele1: str
    allele2: str
    excluded: str | None = None

    @classmethod
    def of_site(cls, snp: str, chromosome: str, position: int, alleles: Sequence[str]) -> Variant:
        """From alleles that start with REF."""
        others = ",".join(alleles[1:]).upper() or UNKNOWN_ALLELE
        excluded = MULTI_ALLELIC if len(alleles) > 2 else None
        return cls(snp, chromosome, position, others, alleles[0].upper(), excluded)


class Block(NamedTuple):
    """Consecutive records, their (k, samples) two-bit codes, and the calls made missing."""

    variants: list[Variant]
    calls: NDArray[np.uint8]
    not_diploid: int = 0
    uncertain: int = 0


@dataclass
class Source:
    """A file being read.

    Attributes:
        samples: what the file says of its samples: IID, and any of FID, SEX and phenotypes.
        blocks: its records, read on demand.
        styles: for a genotype table, how the cells of each column are written.
    """

    format: str
    samples: Sheet
    blocks: Iterable[Block]
    styles: list[str] = field(default_factory=list)


@dataclass
class Part:
    """One ingested file. `bed` is the user's own file, or a name in the part's folder."""

    path: str
    format: str
    bed: str
    samples: int
    variants: int
    not_diploid: int = 0
    uncertain: int = 0
    styles: list[str] = field(default_factory=list)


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


def write_store(folder: Path, path: Path, source: Source) -> Part:
    """Pack all of a source's records into `folder`, holding only a block at a time."""
    part = Part(str(path), source.format, "genotypes.bed", 0, 0, styles=source.styles)
    waiting: list[Variant] = []
    with (folder / part.bed).open("wb") as bed, _variant_writer(folder) as writer:
        bed.write(BED_MAGIC)
        for block in progress(source.blocks, f"Reading {path.name}"):
            bed.write(pack(block.calls).data)
            part.variants += len(block.variants)
            part.not_diploid += block.not_diploid
            part.uncertain += block.uncertain
            waiting += block.variants
            if len(waiting) >= ROW_GROUP:
                writer.write_table(variant_table(waiting))
                waiting = []
                check_variant_count(path, part.variants)
        writer.write_table(variant_table(waiting))
    return _describe(folder, part, source.samples)


def write_store_in_place(folder: Path, bed: Path, samples: Sheet, variants: pa.Table) -> Part:
    """Describe a user's .bed, whose genotypes need no copy."""
    with _variant_writer(folder) as writer:
        writer.write_table(variants)
    return _describe(folder, Part(str(bed), "bed", str(bed), 0, len(variants)), samples)


def read_store(folder: Path) -> tuple[Part, Sheet, pa.Table]:
    """A part with the full path of its .bed, its samples and its variants."""
    content = json.loads((folder / "part.json").read_text("utf-8"))
    sheet = content.pop("sample_sheet")
    part = Part(**content)
    part.bed = str(folder / part.bed)
    samples = Sheet(Path(sheet["path"]), sheet["names"], sheet["rows"])
    return part, samples, pq.ParquetFile(folder / "variants.parquet").read(use_threads=False)


def _describe(folder: Path, part: Part, samples: Sheet) -> Part:
    rows = list(samples.rows)
    part.samples = len(rows)
    sheet = {"path": str(samples.path), "names": samples.names, "rows": rows}
    (folder / "part.json").write_text(json.dumps(asdict(part) | {"sample_sheet": sheet}), "utf-8")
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
    columns = [
        to_arrow(np.array([variant.position for variant in variants], dtype=np.int64))
        if name == "position"
        else text_array([variant[index] for variant in variants])  # type: ignore[misc]
        for index, name in enumerate(Variant._fields)
    ]
    return pa.table(columns, schema=VARIANT_SCHEMA)

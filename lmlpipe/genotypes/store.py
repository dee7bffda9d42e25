"""What every reader yields, and the folder in which one genotype file is kept."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from lmlpipe.compute.progress import progress
from lmlpipe.errors import InputError
from lmlpipe.genotypes.dosages import INDEX, Dosages, Form
from lmlpipe.genotypes.file_rows import CALLS_CODEC
from lmlpipe.genotypes.packing import pack, row_bytes
from lmlpipe.genotypes.row_file import BedWriter, RowWriter
from lmlpipe.io.arrow import text_array, to_arrow
from lmlpipe.io.sheets import Sheet
from lmlpipe.stats.arrays import Flags, Integers

if TYPE_CHECKING:
    from lmlpipe.genotypes.probabilities import Likeliest

MAX_VARIANTS = 100_000_000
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
        ("failed", pa.bool_()),
        ("quality", pa.float32()),
        ("further", pa.bool_()),
        ("r2", pa.float32()),
    ]
)


class Variant(NamedTuple):
    """One record as its file has it. As in PLINK, allele1 is ALT and allele2 is REF.

    `failed` is whether its FILTER says so, and `quality` is what it says of its imputation.
    `further` marks the second and later ALT of one line.
    """

    snp: str
    chromosome: str
    position: int
    allele1: str
    allele2: str
    excluded: str | None = None
    failed: bool = False
    quality: float = math.nan
    further: bool = False

    @classmethod
    def of_site(
        cls,
        snp: str,
        chromosome: str,
        position: int,
        alleles: Sequence[str],
        failed: bool = False,
        quality: float = math.nan,
    ) -> list[Variant]:
        """One for each ALT, which stands against all other alleles. `alleles` start with REF."""
        ref = alleles[0].upper()
        return [
            cls(snp, chromosome, position, alt.upper(), ref, None, failed, quality, at > 0)
            for at, alt in enumerate(alleles[1:] or [UNKNOWN_ALLELE])
        ]


class Block(NamedTuple):
    """Consecutive records, their (k, samples) two-bit codes, and the calls made missing.

    Attributes:
        variants: a table of them has the fields of `Variant`.
        haploid: marks the calls of one allele, whose code is that of its homozygote.
        imputed: what the records' dosages came to.
        dosages: these, if they are to be stored.
        places: else (2, k) each record's place and allele in the user's file.
        phases: (k, 2, samples) the phased heterozygotes that have allele1 first, and second.
    """

    variants: list[Variant] | pa.Table
    calls: NDArray[np.uint8]
    not_diploid: int = 0
    haploid: Flags | None = None
    no_reads: int = 0
    imputed: Likeliest | None = None
    dosages: Dosages | None = None
    places: Integers | None = None
    phases: Flags | None = None


@dataclass
class Part:
    """One ingested file. A reader may add to it until its last block is read.

    Attributes:
        not_diploid, uncertain, no_reads: how many calls were made missing as such.
        haploid: whether any call is marked so.
        with_dosages: how many records have them.
        counted: whether calls came from numbers that do not state their ploidy.
        cross: whether they came from the letters of two founders.
        mapped: whether positions are distances, and not only an order.
        genetic_map: whether they came from centimorgans.
        build: the fields of its header's `Build`.
        autosomes: how many the file says that there are.
        id_column: where its sheet of samples has the IDs, if not under IID.
        unheld: a table's columns that no trait can be read from, as they were split.
    """

    path: str
    format: str
    samples: int = 0
    variants: int = 0
    not_diploid: int = 0
    uncertain: int = 0
    no_reads: int = 0
    haploid: bool = False
    with_dosages: int = 0
    counted: bool = False
    cross: bool = False
    mapped: bool = True
    genetic_map: bool = False
    build: dict[str, Any] = field(default_factory=dict)
    autosomes: int | None = None
    id_column: int | None = None
    unheld: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Source(NamedTuple):
    """A file being read.

    Attributes:
        samples: what the file says of its samples: IID, and any of FID, SEX and phenotypes.
        blocks: its records, read on demand.
        records: about how many there are, if that is known.
    """

    part: Part
    samples: Sheet
    blocks: Iterable[Block]
    records: int | None = None


def sample_sheet(path: Path, ids: Sequence[str]) -> Sheet:
    return Sheet(path, ["IID"], [(number, [name]) for number, name in enumerate(ids, 1)])


def check_variant_count(path: Path, count: int) -> None:
    if count > MAX_VARIANTS:
        raise InputError(
            f"With {path}, the study has more than {MAX_VARIANTS:,} records, which is the limit. "
            "Leave out the rarest variants first, or run each chromosome as a study."
        )


def write_store(folder: Path, source: Source) -> Part:
    """Keep all of a source's records in `folder`, holding only a block at a time."""
    part, path = source.part, Path(source.part.path)
    waiting: list[Any] = []
    written = 0
    r2: list[NDArray[np.float32]] = []
    with ExitStack() as stack:
        writer = stack.enter_context(_variant_writer(folder))
        index_file = stack.enter_context((folder / "index").open("wb"))
        calls = stack.enter_context(closing(_call_writer(folder, source)))
        haploid, phases, dosages = (
            stack.enter_context(closing(RowWriter(folder / name)))
            for name in ("haploid", "phases", "dosages")
        )
        for block in progress(source.blocks, f"Reading {path.name}"):
            records = part.variants + np.arange(len(block.variants))
            calls.add(records, pack(block.calls))
            part.haploid |= _add_bits(haploid, records, block.haploid)
            _add_bits(phases, records, block.phases)
            index = np.zeros(len(records), INDEX)
            index["place"], index["allele"] = (records, 0) if block.places is None else block.places
            r2.append(block.imputed.r2 if block.imputed else np.ones(len(records), np.float32))
            if block.imputed:
                index["form"] = block.imputed.forms
                uncertain = index["form"] != Form.CALLS
                part.with_dosages += int(uncertain.sum())
                part.uncertain += block.imputed.uncertain
                if block.dosages:
                    index["form"] = block.dosages.forms * uncertain
                    dosages.add(records[uncertain], block.dosages.encoded()[uncertain])
            index_file.write(index.data)
            part.variants += len(records)
            part.not_diploid += block.not_diploid
            part.no_reads += block.no_reads
            waiting.append(block.variants)
            if part.variants - written >= ROW_GROUP:
                writer.write_table(_variant_table(waiting, r2))
                waiting, r2, written = [], [], part.variants
                check_variant_count(path, part.variants)
        writer.write_table(_variant_table(waiting, r2))
    return _describe(folder, part, source.samples)


def write_store_in_place(folder: Path, bed: Path, samples: Sheet, variants: pa.Table) -> Part:
    """Describe a user's .bed, whose genotypes need no copy."""
    count = len(variants)
    no, unknown = np.zeros(count, dtype=bool), np.full(count, np.nan, np.float32)
    columns = [*variants.select(VARIANT_SCHEMA.names[:5]).columns, pa.nulls(count, pa.string())]
    columns += map(to_arrow, (no, unknown, no, np.ones(count, np.float32)))
    with _variant_writer(folder) as writer:
        writer.write_table(pa.table(columns, schema=VARIANT_SCHEMA))
    return _describe(folder, Part(str(bed), "bed", variants=count), samples)


def read_store(folder: Path) -> tuple[Part, Sheet, pa.Table]:
    """A part, its samples and its variants."""
    content = json.loads((folder / "part.json").read_text("utf-8"))
    sheet = content.pop("sample_sheet")
    samples = Sheet(**sheet | {"path": Path(sheet["path"])})
    variants = pq.ParquetFile(folder / "variants.parquet").read(use_threads=False)
    return Part(**content), samples, variants


def _call_writer(folder: Path, source: Source) -> BedWriter | RowWriter:
    """Calls are compressed unless they take less room than the user's file even without."""
    if source.records is not None:
        size = source.records * row_bytes(len(list(source.samples.rows)))
        if size <= Path(source.part.path).stat().st_size:
            return BedWriter(folder / "calls.bed")
    return RowWriter(folder / "calls", CALLS_CODEC)


def _add_bits(file: RowWriter, records: Integers, flags: Flags | None) -> bool:
    """Store the rows of (k, ..., samples) flags that have any set, and say if there are such."""
    if flags is None:
        return False
    bits = np.packbits(flags, axis=-1).reshape(len(records), -1)
    marked = bits.any(axis=1)
    file.add(records[marked], bits[marked])
    return bool(marked.any())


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


def _variant_table(blocks: Sequence[Any], r2: list[NDArray[np.float32]]) -> pa.Table:
    """From the `variants` of blocks."""
    if blocks and isinstance(blocks[0], pa.Table):
        columns = pa.concat_tables(blocks).combine_chunks().columns
    else:
        fields = list(zip(*chain(*blocks), strict=True)) or [()] * len(Variant._fields)
        numbers = {"position": np.int64, "failed": bool, "quality": np.float32, "further": bool}
        columns = [
            to_arrow(np.array(values, numbers[name])) if name in numbers else text_array(values)
            for name, values in zip(Variant._fields, fields, strict=True)
        ]
    computed = np.concatenate([np.zeros(0, np.float32), *r2])
    return pa.table([*columns, to_arrow(computed)], schema=VARIANT_SCHEMA)

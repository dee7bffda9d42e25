"""What the scan keeps for each record of the genotype files, and why it leaves one out."""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from lmlpipe.association.models import result_type
from lmlpipe.io.arrow import to_numpy
from lmlpipe.settings.qc import Qc
from lmlpipe.stats.arrays import Records

# All that `Genotypes.genotypes` needs to find a SNP and to code it.
LOCATION = np.dtype(
    [("record", np.int64), ("part", np.int32), ("females_only", bool), ("wild_is_allele1", bool)]
)


def locations_of(variants: pa.Table) -> Records:
    """Of rows of `Genotypes.variants`; the wild allele is left to be found."""
    snps = np.zeros(variants.num_rows, LOCATION)
    for name in ("part", "record", "females_only"):
        snps[name] = to_numpy(variants[name])
    return snps


class Exclusion(IntEnum):
    TESTED = 0
    BEFORE_SCAN = 1
    NO_CALLS = 2
    CALL_RATE = 3
    MONOMORPHIC = 4
    ALL_HETEROZYGOUS = 5
    FREQUENCY = 6
    HARDY_WEINBERG = 7
    ONE_LEVEL = 8
    COLLINEAR = 9
    NO_RESIDUAL = 10
    INFO = 11
    MISSINGNESS = 12


def exclusion_texts(qc: Qc) -> dict[Exclusion, str]:
    return {
        Exclusion.NO_CALLS: "call rate of 0",
        Exclusion.CALL_RATE: f"call rate below {qc.min_call_rate:g}",
        Exclusion.MONOMORPHIC: "monomorphic",
        Exclusion.ALL_HETEROZYGOUS: "all heterozygous",
        Exclusion.FREQUENCY: f"minor allele frequency below {qc.min_maf:g}",
        Exclusion.HARDY_WEINBERG: f"Hardy-Weinberg p-value below {qc.min_hwe_p:g}",
        Exclusion.ONE_LEVEL: "called in only one phenotype level",
        Exclusion.COLLINEAR: "collinear with the covariates",
        Exclusion.NO_RESIDUAL: "no residual variance to test against",
        Exclusion.INFO: f"imputation r² below {qc.min_info:g}",
        Exclusion.MISSINGNESS: "missingness goes with the trait, p-value below "
        f"{qc.min_missingness_p:g}",
    }


def record_type(effects: int) -> np.dtype[np.void]:
    return np.dtype(
        [
            ("location", LOCATION),
            ("results", result_type(effects)),
            ("hwe_p", np.float64),
            ("counts", np.int32, 3),
            ("controls", np.int32, 3),
            # On X, those with W and those with M.
            ("males", np.int32, 2),
            ("maf", np.float64),
            ("call_rate", np.float32),
            ("info", np.float32),
            ("sparse", bool),
            ("exclusion", np.uint8),
        ],
        align=True,
    )


def take_records(records: Records, rows: Any) -> Records:
    """`records[rows]`, copied as bytes: field by field is ten times slower."""
    return np.asarray(records.view(f"V{records.itemsize}")[rows].view(records.dtype))


def write_records(chunks: Iterable[Records], path: Path) -> int:
    """Write a shard's file, and return the number of its SNPs that were tested."""
    tested = 0
    with path.open("wb") as out:
        for chunk in chunks:
            out.write(chunk.view(np.uint8).data)
            tested += int((chunk["exclusion"] == Exclusion.TESTED).sum())
    return tested


def read_records(paths: Iterable[Path], effects: int, sizes: Iterable[int]) -> Iterator[Records]:
    """The shards' records in order, as blocks of the given sizes."""
    files, kind = iter(paths), record_type(effects)
    path, offset = next(files), 0
    for size in sizes:
        block = np.empty(size * kind.itemsize, dtype=np.uint8)
        filled = 0
        while filled < len(block):
            with path.open("rb") as source:
                source.seek(offset)
                count = source.readinto(block[filled:].data)
            filled, offset = filled + count, offset + count
            if filled < len(block):
                path, offset = next(files), 0
        yield block.view(kind)

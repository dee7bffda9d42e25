"""The analysed samples and their genotypes, seen as one packed matrix whatever the input files."""

from __future__ import annotations

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from lmlpipe.genotypes.packing import MISSING_CALL, pack, read_records, row_bytes, unpack
from lmlpipe.io.arrow import to_numpy
from lmlpipe.stats.arrays import Flags, Integers, Words

# Genotype codes of the models: the axis order of every SNP in a count table.
GENOTYPES = ("WM", "WW", "MM")


class Cohort:
    """Reads the folder that the cohort step writes.

    Packed rows keep the sample order of the first genotype file, so that a `.bed` is read in place
    with no reordering. They also hold samples that are not analysed: count through `mask`.

    `snps` arguments are Arrow tables or data frames with the columns `part`, `record` and
    `females_only` of `variants.parquet`.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.summary: dict[str, Any] = json.loads((folder / "summary.json").read_text("utf-8"))
        self.samples: pa.Table = pq.ParquetFile(folder / "samples.parquet").read()
        self.columns: Integers = to_numpy(self.samples["column_0"])
        self.words: int = -(-self.summary["parts"][0]["samples"] // 32)

    def mask(self, chosen: Flags | None = None) -> Words:
        """(words,) with the low bit set in the two-bit field of each chosen analysed sample."""
        fields = np.zeros((1, self.words * 32), dtype=np.uint8)
        fields[0, self.columns if chosen is None else self.columns[chosen]] = 1
        return pack(fields)[0].view(np.uint64)

    def packed(self, snps: Any) -> Words:
        """(k, words) PLINK codes. On X, all but known females are missing."""
        parts, records = to_numpy(snps["part"]), to_numpy(snps["record"])
        rows = np.empty((len(parts), self.words), dtype=np.uint64)
        present = np.bincount(parts).nonzero()[0].tolist() if len(parts) else []
        for part in present:
            targets = slice(None) if len(present) == 1 else parts == part
            stored = self._read(part, records[targets])
            rows[targets, -1] = 0
            rows.view(np.uint8)[targets, : stored.shape[1]] = stored
        on_x = to_numpy(snps["females_only"]).astype(bool)
        if on_x.any():
            others = self.mask(~self.females)
            rows[on_x] = rows[on_x] & ~(others << np.uint64(1)) | others
        return rows

    def calls(self, snps: Any) -> NDArray[np.uint8]:
        """(k, analysed samples) PLINK codes, in the order of `samples`."""
        return np.take(unpack(self.packed(snps).view(np.uint8)), self.columns, axis=1)

    def genotypes(self, snps: Any) -> NDArray[np.int8]:
        """(k, analysed samples) indices into `GENOTYPES`, or -1; needs `wild_is_allele1` too."""
        calls = self.calls(snps)
        wild_first = to_numpy(snps["wild_is_allele1"]).astype(bool)[:, None]
        codes = np.array([1, -1, 0, 2, 2, -1, 0, 1], dtype=np.int8)
        return codes[np.where(wild_first, calls, calls + np.uint8(4))]

    @cached_property
    def females(self) -> Flags:
        return to_numpy(self.samples["female"]).astype(bool)

    @cached_property
    def _sources(self) -> list[tuple[Path, int, Integers | None]]:
        """Each part's .bed, its row length, and where its samples are if they must be moved."""
        # A store's path starts at the output folder, which can then be moved or copied.
        outdir = self.folder.absolute().parents[1]
        parts, sources = self.summary["parts"], []
        for index, part in enumerate(parts):
            columns, origins = to_numpy(self.samples[f"column_{index}"]), None
            if part["samples"] != parts[0]["samples"] or not np.array_equal(columns, self.columns):
                origins = np.zeros(parts[0]["samples"], dtype=np.intp)
                origins[self.columns] = columns
            sources.append((outdir / part["bed"], row_bytes(part["samples"]), origins))
        return sources

    def _read(self, part: int, records: Integers) -> NDArray[np.uint8]:
        """(k, bytes) packed rows in the first file's order of samples."""
        path, width, origins = self._sources[part]
        stored = np.empty((len(records), width), dtype=np.uint8)
        with path.open("rb") as bed:
            read_records(bed, records, stored)
        if origins is None:
            return stored
        calls = np.take(unpack(stored), origins, axis=1)
        calls[:, origins < 0] = MISSING_CALL
        return pack(calls)

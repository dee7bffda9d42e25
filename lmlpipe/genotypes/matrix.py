"""Samples by SNPs at two bits each, in memory or in any number of packed files."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from lmlpipe.compute.parallel import shard_chunks
from lmlpipe.errors import InputError, examples
from lmlpipe.genotypes.packing import MISSING_CALL, pack, read_records, row_bytes, unpack
from lmlpipe.io.arrow import text, to_arrow, to_numpy
from lmlpipe.stats.arrays import Flags, Integers, Words

if TYPE_CHECKING:
    import pandas as pd

# Genotype codes of the models: the axis order of every SNP in a count table.
GENOTYPES = ("WM", "WW", "MM")
# Genotypes are counted while they are still in the processor's cache.
BYTES_A_READ = 1 << 21
COPIES_OF_ALLELE1 = np.array([2, -1, 1, 0], dtype=np.int8)


@dataclass(frozen=True, eq=False)
class PackedRows:
    """The records of one genotype file: a `.bed`, or (records, bytes) in memory.

    `origins` says where each sample of the first file is in this one, if the orders differ.
    """

    source: Path | NDArray[np.uint8]
    samples: int
    origins: Integers | None = None
    # A temporary folder that must last as long as its `.bed` is in use.
    owner: object = None

    def read(self, records: Integers) -> NDArray[np.uint8]:
        """(k, bytes) packed rows in the first file's order of samples."""
        if isinstance(self.source, Path):
            stored = np.empty((len(records), row_bytes(self.samples)), dtype=np.uint8)
            with self.source.open("rb") as bed:
                read_records(bed, records, stored)
        else:
            stored = self.source[records]
        if self.origins is None:
            return stored
        calls = np.take(unpack(stored), self.origins, axis=1)
        calls[:, self.origins < 0] = MISSING_CALL
        return pack(calls)


class _Stored(msgspec.Struct):
    """`beds` start at the folder's parent, so that it can be moved; None is a user's own file."""

    beds: list[str | None]
    samples: list[int]
    origins: list[int | None]
    orders: list[bytes]
    ids: list[str]
    columns: bytes
    females: bytes
    males: bytes
    mapped: bool
    autosomes: int


@dataclass(frozen=True, eq=False, repr=False)
class Genotypes:
    """Hard calls of some samples at some SNPs. Make one with `from_array` or `open`.

    Packed rows keep the sample order of the first genotype file, so that a `.bed` is read in place
    with no reordering. They also hold samples that are not among `ids`: count through `mask`.

    `snps` arguments are rows of `variants`, or anything else with its columns `part`, `record`
    and `females_only`.

    Attributes:
        ids: the samples' names.
        variants: every record in map order: `snp`, `chromosome`, `position`, `allele1` (ALT),
            `allele2` (REF), `part` and `record` (its file, and its place there), `females_only`
            (males are haploid), `excluded` (why it is not used, or null) and `repeated_id`.
        columns: each sample's place in a packed row.
        females, males: the samples known to be so.
        mapped: whether positions are base pairs, and not only an order.
    """

    ids: list[str]
    variants: pa.Table
    parts: Sequence[PackedRows]
    columns: Integers
    females: Flags
    males: Flags
    mapped: bool = True
    autosomes: int = 22

    @staticmethod
    def from_array(
        calls: ArrayLike | pd.DataFrame,
        snps: Sequence[str] | pd.DataFrame | None = None,
        ids: Sequence[str] | None = None,
        sex: Sequence[object] | None = None,
    ) -> Genotypes:
        """From samples by SNPs: 0, 1 or 2 copies of an allele, and -1 or NaN for missing.

        `snps` is the names, or a frame with the columns snp, chromosome and position, and perhaps
        ref and alt; alt is the allele counted. A data frame of calls brings its own names and IDs.
        `sex` is F and M, or 2 and 1; on X a male has 0 or 2 copies.
        """
        from lmlpipe.genotypes.from_array import genotypes_of_array

        return genotypes_of_array(calls, snps, ids, sex)

    @staticmethod
    def open(path: str | Path | Sequence[str | Path], **settings: Any) -> Genotypes:
        """From a file, a list or a glob, with any settings of the config's `genotypes` section.

        Samples keep the order of the first file. A `.bed` is read in place, when it is needed.
        """
        from lmlpipe.samples.assemble import open_genotypes

        return open_genotypes(path, settings)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Genotypes of {self.shape[0]:,} samples at {self.shape[1]:,} SNPs"

    def __getitem__(self, snp: str) -> pd.Series:
        """A SNP's copies of `allele1` by sample ID, with NaN for missing."""
        import pandas as pd

        row = self.variants.filter(pc.equal(self.variants["snp"], text(snp)))
        if not len(row):
            known = examples(self.variants["snp"][:3].to_pylist())
            raise InputError(f"There is no SNP {snp!r}; the names are like {known}.")
        copies = self.to_array(row)[:, 0]
        return pd.Series(np.where(copies < 0, np.nan, copies), self.ids, name=snp)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.ids), self.variants.num_rows

    @cached_property
    def words(self) -> int:
        return -(-self.parts[0].samples // 32)

    def subset(self, samples: ArrayLike) -> Genotypes:
        """These samples, by position, by flag or by ID. No genotype is copied."""
        chosen: Any = np.asarray(samples)
        if chosen.dtype.kind in "OUT" or not chosen.size:
            row_of, names = (
                {name: row for row, name in enumerate(self.ids)},
                chosen.ravel().tolist(),
            )
            if unknown := [name for name in names if name not in row_of]:
                raise InputError(f"There is no sample {examples(unknown)}.")
            chosen = np.array([row_of[name] for name in names], np.int64)
        try:
            rows = np.arange(len(self))[chosen]
        except IndexError:
            raise InputError(
                f"Give IDs, positions below {len(self):,}, or a flag for each sample."
            ) from None
        return replace(
            self,
            ids=[self.ids[row] for row in rows.tolist()],
            columns=self.columns[rows],
            females=self.females[rows],
            males=self.males[rows],
        )

    def to_array(self, snps: Any = None) -> NDArray[np.int8]:
        """(samples, k) copies of `allele1`, or -1; by default at every SNP, in map order."""
        return COPIES_OF_ALLELE1[self.calls(self.variants if snps is None else snps, True)].T

    def ploidy(self, snps: Any = None) -> NDArray[np.int8]:
        """(samples, k): 2, but on X 1 for a male and 0 where the sex is unknown."""
        on_x = to_numpy((self.variants if snps is None else snps)["females_only"]).astype(bool)
        return np.where(on_x, (2 * self.females + self.males)[:, None], 2).astype(np.int8)

    def mask(self, chosen: Flags | None = None) -> Words:
        """(words,) with the low bit set in the two-bit field of each chosen sample."""
        fields = np.zeros((1, self.words * 32), dtype=np.uint8)
        fields[0, self.columns if chosen is None else self.columns[chosen]] = 1
        return pack(fields)[0].view(np.uint64)

    def packed(self, snps: Any, any_sex: bool = False) -> Words:
        """(k, words) PLINK codes. On X all but known females are missing, unless `any_sex`."""
        parts, records = to_numpy(snps["part"]), to_numpy(snps["record"])
        rows = np.empty((len(parts), self.words), dtype=np.uint64)
        present = np.bincount(parts).nonzero()[0].tolist() if len(parts) else []
        for part in present:
            targets = slice(None) if len(present) == 1 else parts == part
            stored = self.parts[part].read(records[targets])
            rows[targets, -1] = 0
            rows.view(np.uint8)[targets, : stored.shape[1]] = stored
        if not any_sex and (on_x := to_numpy(snps["females_only"]).astype(bool)).any():
            others = self.mask(~self.females)
            rows[on_x] = rows[on_x] & ~(others << np.uint64(1)) | others
        return rows

    def reads(self, snps: int) -> list[slice]:
        """So many SNPs, in runs that are each small enough for one call of `packed`."""
        return shard_chunks(snps, max(1, BYTES_A_READ // (8 * self.words)))

    def calls(self, snps: Any, any_sex: bool = False) -> NDArray[np.uint8]:
        """(k, samples) PLINK codes, in the order of `ids`."""
        return np.take(unpack(self.packed(snps, any_sex).view(np.uint8)), self.columns, axis=1)

    def genotypes(self, snps: Any) -> NDArray[np.int8]:
        """(k, samples) indices into `GENOTYPES`, or -1; `snps` needs `wild_is_allele1` too."""
        calls = self.calls(snps)
        wild_first = to_numpy(snps["wild_is_allele1"]).astype(bool)[:, None]
        codes = np.array([1, -1, 0, 2, 2, -1, 0, 1], dtype=np.int8)
        return codes[np.where(wild_first, calls, calls + np.uint8(4))]

    def excluding(self, chosen: Flags, reason: str) -> Genotypes:
        """With this reason for the chosen variants that have none yet."""
        old = self.variants["excluded"]
        new = pc.coalesce(old, pc.if_else(to_arrow(chosen), text(reason), old))
        at = self.variants.schema.get_field_index("excluded")
        return replace(self, variants=self.variants.set_column(at, "excluded", new))

    def save(self, folder: Path, beds: Sequence[str | None]) -> None:
        """Write all but the calls, which stay in the `beds`; see `_Stored`."""
        # Thousands of files seldom have more than a few orders of samples.
        orders: dict[bytes, int] = {}
        origins = [
            None
            if part.origins is None
            else orders.setdefault(part.origins.astype(np.int64).tobytes(), len(orders))
            for part in self.parts
        ]
        stored = _Stored(
            list(beds),
            [part.samples for part in self.parts],
            origins,
            list(orders),
            self.ids,
            self.columns.astype(np.int64).tobytes(),
            self.females.tobytes(),
            self.males.tobytes(),
            self.mapped,
            self.autosomes,
        )
        (folder / "genotypes.msgpack").write_bytes(msgspec.msgpack.encode(stored))
        with pa.ipc.new_file(str(folder / "variants.arrow"), self.variants.schema) as writer:
            writer.write_table(self.variants)

    @staticmethod
    def load(folder: Path, files: Sequence[Path]) -> Genotypes:
        """What `save` wrote. `files` is where the user's genotype files are now."""
        stored = msgspec.msgpack.decode((folder / "genotypes.msgpack").read_bytes(), type=_Stored)
        orders = [np.frombuffer(order, np.int64) for order in stored.orders]
        parts = [
            PackedRows(
                folder.parent / bed if bed else files[index],
                stored.samples[index],
                None if (order := stored.origins[index]) is None else orders[order],
            )
            for index, bed in enumerate(stored.beds)
        ]
        # Mapped, so that a job pays only for the variants that it looks at.
        variants = pa.ipc.open_file(pa.memory_map(str(folder / "variants.arrow"))).read_all()
        return Genotypes(
            stored.ids,
            variants,
            parts,
            np.frombuffer(stored.columns, np.int64),
            np.frombuffer(stored.females, bool),
            np.frombuffer(stored.males, bool),
            stored.mapped,
            stored.autosomes,
        )

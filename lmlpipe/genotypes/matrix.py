"""Samples by SNPs, as calls of two bits and as probabilities, in memory or in any files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from lmlpipe.compute.parallel import shard_chunks
from lmlpipe.errors import InputError, examples
from lmlpipe.genotypes.file_rows import Correction, FileRows
from lmlpipe.genotypes.packing import HET, pack, unpack
from lmlpipe.io.arrow import text, to_arrow, to_numpy
from lmlpipe.stats.arrays import Flags, Integers, Words, aligned

if TYPE_CHECKING:
    import pandas as pd

# Genotype codes of the models: the axis order of every SNP in a count table.
GENOTYPES = ("WM", "WW", "MM")
# Genotypes are counted while they are still in the processor's cache.
BYTES_A_READ = 1 << 21
COPIES_OF_ALLELE1 = np.array([2, -1, 1, 0], dtype=np.int8)
# For each two-bit code.
HETEROZYGOUS, WITHOUT_ALLELE1 = np.array([[0, np.nan, 1, 0], [0, np.nan, 0, 1]], dtype=np.float32)
ONE = np.uint64(1)


@dataclass(frozen=True, eq=False, repr=False)
class Genotypes:
    """The genotypes of some samples at some SNPs. Make one with `from_array` or `open`.

    Every SNP has calls. Where it has dosages too, its calls are the likeliest genotypes.
    `genotypes["rs1"]` gives one SNP's copies of `allele1`, as a series indexed by sample ID.

    Packed rows keep the sample order of the first genotype file, so that a `.bed` is read in place
    with no reordering. They also hold samples that are not among `ids`: count through `mask`.

    `snps` arguments are rows of `variants`, or anything else with its columns `part`, `record`
    and `females_only`.

    Attributes:
        ids: the samples' names.
        variants: every record in map order: `snp`, `chromosome`, `position`, `allele1` (ALT),
            `allele2` (REF), `part` and `record` (its file, and its place there), `females_only`
            (males are haploid), `excluded` (why it is not used, or null), `repeated_id` and
            `quality` (the r² of its imputation in all of its file's samples; 1 if it was typed).
        columns: each sample's place in a packed row.
        females, males: the samples known to have two X, and one.
        zw: whether the sex chromosome is Z. It then stands for X everywhere, so that `females` are
            the males, and `males` the females.
        sex_inferred: the samples whose sex was not recorded.
        reversed_cross: in an F2, the samples whose fathers carry the second founder's X.
        counts_only: whether uncertain genotypes are to be tested by their allele counts alone.
        trait_residuals: (outcomes, samples) of variance 1, by which that is settled for each SNP.
        mapped: whether positions are base pairs, and not only an order.
    """

    ids: list[str]
    variants: pa.Table
    parts: Sequence[FileRows]
    columns: Integers
    females: Flags
    males: Flags
    mapped: bool = True
    autosomes: int = 22
    zw: bool = False
    sex_inferred: Flags | None = None
    counts_only: bool = False
    trait_residuals: NDArray[np.float32] | None = None
    reversed_cross: Flags | None = None

    @staticmethod
    def from_array(
        calls: ArrayLike | pd.DataFrame,
        snps: Sequence[str] | pd.DataFrame | None = None,
        ids: Sequence[str] | None = None,
        sex: Sequence[object] | None = None,
    ) -> Genotypes:
        """From samples by SNPs: copies of an allele or dosages, and -1 or NaN for missing.

        `snps` is the names, or a frame with the columns snp, chromosome and position, and perhaps
        ref and alt; alt is the allele counted. A data frame of calls brings its own names and IDs.
        `sex` is F and M, or 2 and 1; on X a male has 0 or 2 copies, or all males have 0 or 1.
        """
        from lmlpipe.genotypes.from_array import genotypes_of_array

        return genotypes_of_array(calls, snps, ids, sex)

    @staticmethod
    def open(path: str | Path | Sequence[str | Path], **settings: Any) -> Genotypes:
        """From a file, a list or a glob, with any settings of the config's `genotypes` section.

        Samples keep the order of the first file. A `.bed` is read in place, when it is needed.
        """
        from lmlpipe.genotypes.assemble import open_genotypes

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
        """The numbers of samples and of SNPs."""
        return len(self.ids), self.variants.num_rows

    @property
    def sex_words(self) -> tuple[str, str, str]:
        """What users call X, one of the `females` and one of the `males`."""
        return ("Z", "male", "female") if self.zw else ("X", "female", "male")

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
            trait_residuals=None if (own := self.trait_residuals) is None else own.take(rows, 1),
            columns=self.columns[rows],
            females=self.females[rows],
            males=self.males[rows],
            sex_inferred=None if self.sex_inferred is None else self.sex_inferred[rows],
            reversed_cross=None if self.reversed_cross is None else self.reversed_cross[rows],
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
        rows = np.empty((len(snps["part"]), self.words), dtype=np.uint64)
        for part, own, records in self._by_part(snps):
            targets, stored = slice(None) if len(own) == len(rows) else own, part.read(records)
            rows[targets, -1] = 0
            rows.view(np.uint8)[targets, : stored.shape[1]] = stored
        if not any_sex and (on_x := to_numpy(snps["females_only"]).astype(bool)).any():
            others = self.mask(~self.females)
            rows[on_x] = rows[on_x] & ~(others << ONE) | others
        return rows

    def packed_with_males(self, snps: NDArray[np.void]) -> Words:
        """As `packed`, but known males join on X, as the homozygotes that `probabilities` has."""
        packed = self.packed(snps, any_sex=True)
        if len(on_x := np.flatnonzero(snps["females_only"])):
            own = packed[on_x]
            blank = own >> ONE & ~own & self.mask(self.males)
            for row in np.flatnonzero(self.has_dosages(snps[on_x]) & blank.any(axis=1)):
                without = self.probabilities(snps[on_x[row : row + 1]], with_males=True)[0, 1]
                second = blank[row] & self.mask(without >= 0.5)
                own[row], blank[row] = own[row] & ~(blank[row] << ONE) | second * np.uint64(3), 0
            blank |= self.mask(~(self.males | self.females))
            packed[on_x] = own & ~(blank << ONE) | blank
        return packed

    def reads(self, snps: int) -> list[slice]:
        """So many SNPs, in runs that are each small enough for one call of `packed`."""
        return shard_chunks(snps, max(1, BYTES_A_READ // (8 * self.words)))

    def calls(self, snps: Any, any_sex: bool = False) -> NDArray[np.uint8]:
        """(k, samples) PLINK codes, in the order of `ids`."""
        return np.take(unpack(self.packed(snps, any_sex).view(np.uint8)), self.columns, axis=1)

    def has_dosages(self, snps: Any) -> Flags:
        """(k,) whether a SNP has more to give than its calls."""
        found = np.zeros(len(snps), dtype=bool)
        for part, rows, records in self._by_part(snps):
            found[rows] = part.has_dosages(records)
        return found

    def probabilities(self, snps: Any, with_males: bool = False) -> NDArray[np.float32]:
        """(k, 2, samples) P(heterozygous) and P(homozygous for `allele2`), or NaN for missing.

        On X all but known females are missing. `with_males` adds known males, as homozygotes,
        unless they are heterozygous at a SNP with no dosages.
        """
        out = aligned((len(snps), 2, len(self)))
        for part, rows, records in self._by_part(snps):
            dosed = part.has_dosages(records)
            borders = np.flatnonzero((np.diff(rows) != 1) | (dosed[1:] != dosed[:-1])) + 1
            for start, stop in pairwise([0, *borders.tolist(), len(rows)]):
                run = out[rows[start] : rows[start] + stop - start]
                if dosed[start]:
                    part.fill_probabilities(records[start:stop], self.columns, run)
                else:
                    calls = np.take(unpack(part.read(records[start:stop])), self.columns, axis=1)
                    run[:, 0], run[:, 1] = HETEROZYGOUS.take(calls), WITHOUT_ALLELE1.take(calls)
        on_x = np.flatnonzero(to_numpy(snps["females_only"]))
        uncertain = self.has_dosages(snps)[on_x] if len(on_x) else on_x
        for row, is_uncertain in zip(on_x, uncertain, strict=True):
            het, without = out[row]
            haploid = self.males & with_males & (~np.isnan(het) if is_uncertain else het == 0)
            # Where a male's dosage runs from 0 to 2, what lies between is doubt about his one copy.
            without[haploid] += het[haploid] / 2
            het[haploid] = 0
            out[row][:, ~(self.females | haploid)] = np.nan
        return out

    def dosages(self, snps: Any = None) -> NDArray[np.float32]:
        """(samples, k) expected copies of `allele1`, or NaN; by default at every SNP.

        On X a male has 0 to 2, and a sample of unknown sex is missing.
        """
        found = self.probabilities(self.variants if snps is None else snps, with_males=True)
        return (2 - found[:, 0] - 2 * found[:, 1]).T

    def phases(self, snps: Any) -> NDArray[np.int8]:
        """(k, samples) 1 or -1 for a heterozygote with `allele1` on its first or second haplotype.

        All else is 0. Phases compare only between SNPs of one file and chromosome.
        """
        found = np.zeros((len(snps), len(self)), dtype=np.int8)
        for part, rows, records in self._by_part(snps):
            found[rows] = part.phases(records, self.columns)
        return found * (self.calls(snps) == HET)

    def _by_part(self, snps: Any) -> Iterator[tuple[FileRows, Integers, Integers]]:
        """Each file that holds some of the SNPs, their rows among these, and their records."""
        parts, records = to_numpy(snps["part"]), to_numpy(snps["record"])
        for part in np.bincount(parts).nonzero()[0].tolist() if len(parts) else []:
            rows = np.flatnonzero(parts == part)
            yield self.parts[part], rows, records[rows]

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

    def save(self, folder: Path, stores: Sequence[tuple[str, str]]) -> None:
        """Write all but the genotypes, given each file's store and format.

        A store's path starts at the folder's parent, so that they can be moved.
        """
        # Thousands of files seldom have more than a few orders of samples.
        orders: dict[bytes | None, int] = {None: 0}
        files = []
        for store, part in zip(stores, self.parts, strict=True):
            order = None if part.origins is None else part.origins.astype(np.int64).tobytes()
            files.append(
                (*store, part.samples, orders.setdefault(order, len(orders)), part.corrections)
            )
        names = (it for it in self.__dataclass_fields__ if it not in ("variants", "parts"))
        stored = files, list(orders), {name: getattr(self, name) for name in names}
        (folder / "genotypes.msgpack").write_bytes(
            msgspec.msgpack.encode(stored, enc_hook=_encoded)
        )
        with pa.ipc.new_file(str(folder / "variants.arrow"), self.variants.schema) as writer:
            writer.write_table(self.variants)

    @staticmethod
    def load(folder: Path, files: Sequence[Path]) -> Genotypes:
        """What `save` wrote. `files` is where the user's genotype files are now."""
        content = (folder / "genotypes.msgpack").read_bytes()
        stored, orders, rest = msgspec.msgpack.decode(content, ext_hook=_decoded)
        parts = [
            replace(
                FileRows.of_store(folder.parent / store, kind, path, samples),
                origins=np.frombuffer(orders[order], np.int64) if order else None,
                corrections=tuple(
                    Correction(tuple(codes), *cells) for codes, *cells in corrections
                ),
            )
            for (store, kind, samples, order, corrections), path in zip(stored, files, strict=True)
        ]
        # Mapped, so that a job pays only for the variants that it looks at.
        variants = pa.ipc.open_file(pa.memory_map(str(folder / "variants.arrow"))).read_all()
        return Genotypes(variants=variants, parts=parts, **rest)


def _encoded(values: NDArray[Any] | np.generic) -> Any:
    return (
        msgspec.msgpack.Ext(ord(values.dtype.char), values.tobytes())
        if values.ndim
        else values.item()
    )


def _decoded(kind: int, content: memoryview) -> NDArray[Any]:
    return np.frombuffer(bytes(content), chr(kind))

"""Check and pack genotypes that a program holds as numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from lmlpipe.compute.parallel import shard_chunks
from lmlpipe.errors import InputError, examples
from lmlpipe.genotypes.dosages import INDEX, Dosages, Singles, StoredDosages
from lmlpipe.genotypes.file_rows import FileRows
from lmlpipe.genotypes.haploid import double_male_counts
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.genotypes.packing import calls_of_copies, pack, row_bytes
from lmlpipe.genotypes.sex_linked import Sexes
from lmlpipe.genotypes.store import Part
from lmlpipe.genotypes.variants import Variants
from lmlpipe.io.arrow import text_array
from lmlpipe.samples.variables import FEMALE, MALE
from lmlpipe.settings.genotypes import GenotypeFiles

CALLS_AT_ONCE = 1 << 22
# Dosages that were summed from rounded probabilities can pass 2 by this much.
ROUNDING = 0.002


def genotypes_of_array(
    calls: Any, snps: Any, ids: Sequence[str] | None, sex: Sequence[object] | None
) -> Genotypes:
    if isinstance(calls, pd.DataFrame):
        snps = calls.columns if snps is None else snps
        ids = list(calls.index) if ids is None else ids
    copies = _numbers(calls)
    samples = len(copies)
    names = [str(name) for name in (range(samples) if ids is None else ids)]
    sexes = [
        str(it).casefold().removesuffix(".0") for it in ([""] * samples if sex is None else sex)
    ]
    for what, given in (("ids", names), ("sex", sexes)):
        if len(given) != samples:
            raise InputError(f"{what} has {len(given):,} values for {samples:,} rows of calls.")
    if (twice := pd.Index(names).duplicated()).any():
        raise InputError(f"The sample IDs {examples(np.array(names)[twice])} occur twice.")
    if "0" in sexes and "2" not in sexes:
        raise InputError("sex must be F and M, or 2 (female) and 1 (male); 0 and 1 is unclear.")
    autosomes = GenotypeFiles().autosomes
    rows, r2 = _rows(copies)
    variants = Variants(_variant_table(snps, r2), autosomes)
    two, one = (MALE, FEMALE) if variants.zw else (FEMALE, MALE)
    part, order = Part("The calls", "table", samples, counted=True), np.arange(samples)
    known = Sexes([part], [rows], [order], np.isin(sexes, two), np.isin(sexes, one))
    double_male_counts(variants, known)
    return Genotypes(
        names,
        variants.table(),
        known.rows,
        order,
        known.female,
        known.male,
        isinstance(snps, pd.DataFrame),
        autosomes,
        variants.zw,
    )


def _numbers(calls: Any) -> NDArray[Any]:
    try:
        if isinstance(calls, pd.DataFrame):
            copies = calls.to_numpy(np.float32, na_value=np.nan)
        elif np.ma.isMaskedArray(calls):
            copies = np.ma.filled(calls.astype(np.float32), np.nan)
        elif (copies := np.asarray(calls)).dtype.kind not in "iuf":
            copies = copies.astype(np.float32)
    except (TypeError, ValueError):
        raise InputError(
            "The calls must be numbers from 0 to 2, and -1 or NaN for missing. For a table of "
            "letters, use Genotypes.open."
        ) from None
    if copies.ndim != 2 or not copies.size:
        raise InputError(f"The calls must be samples by SNPs, but have the shape {copies.shape}.")
    return copies


def _rows(copies: NDArray[Any]) -> tuple[FileRows, Singles]:
    """The calls and dosages, and each SNP's r²."""
    samples, count = copies.shape
    rows = np.empty((count, row_bytes(samples)), dtype=np.uint8)
    index, r2 = np.zeros(count, INDEX), np.ones(count, dtype=np.float32)
    index["place"] = np.arange(count)
    # Untouched pages take no memory, so calls alone cost nothing here.
    stored = np.zeros((count, 4 * samples) if copies.dtype.kind == "f" else 0, dtype=np.uint8)
    for chunk in shard_chunks(count, max(1, CALLS_AT_ONCE // samples)):
        block = copies[:, chunk].T
        missing = np.isnan(block) | (block == -1)
        if (odd := ~(missing | (np.abs(block - 1.0) <= 1 + ROUNDING))).any():
            snp, sample = np.argwhere(odd)[0]
            raise InputError(
                f"The call in row {sample} and column {chunk.start + snp} is {block[snp, sample]}. "
                "Calls and dosages run from 0 to 2, and -1 or NaN is missing."
            )
        present = np.where(missing, 0, block).clip(0, 2)
        if (present == (whole := present.astype(np.uint8))).all():
            rows[chunk] = pack(calls_of_copies(whole, missing))
            continue
        from lmlpipe.genotypes.probabilities import likeliest

        dosages = Dosages.of_copies(np.where(missing, np.nan, present))
        calls, index["form"][chunk], r2[chunk], _ = likeliest(dosages, None)
        rows[chunk], stored[chunk] = pack(calls), dosages.encoded()
    return FileRows(rows, samples, StoredDosages(stored.__getitem__), index), r2


def _variant_table(snps: Any, r2: Singles) -> pa.Table:
    count = len(r2)
    if not isinstance(snps, pd.DataFrame):
        names = [f"snp{at + 1}" for at in range(count)] if snps is None else list(snps)
        snps = pd.DataFrame({"snp": names, "chromosome": "1", "position": range(1, len(names) + 1)})
    if len(snps) != count:
        raise InputError(
            f"snps names {len(snps):,} SNPs, but the calls have {count:,} columns. "
            "The calls are samples by SNPs."
        )
    places = snps.reindex(columns=["snp", "chromosome", "position"])
    positions = pd.to_numeric(places["position"], errors="coerce")
    if places.isna().any(axis=None) or (positions % 1 != 0).any():
        raise InputError("snps needs a snp, a chromosome and a whole position in every row.")

    def texts(name: str, default: str = "") -> pa.Array:
        return text_array(snps[name].astype(str).tolist() if name in snps else [default] * count)

    return pa.table(
        {
            "snp": texts("snp"),
            "chromosome": texts("chromosome"),
            "position": positions.to_numpy(np.int64),
            "allele1": texts("alt", "B"),
            "allele2": texts("ref", "A"),
            "excluded": pa.nulls(count, pa.string()),
            "quality": np.full(count, np.nan, dtype=np.float32),
            "further": np.zeros(count, dtype=bool),
            "r2": r2,
            "part": np.zeros(count, dtype=np.int32),
            "record": np.arange(count),
        }
    )

"""Every SNP's additive test as an indexed table that LDSC, METAL, LocusZoom and PLINK read."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pysam

from lmlpipe.association.wald import estimates, numbers, wald_test
from lmlpipe.compute.parallel import threaded_map
from lmlpipe.io.arrow import text, text_array, to_arrow, to_numpy
from lmlpipe.io.deflated import BGZF_END, bgzf_blocks
from lmlpipe.io.exports import as_text, joined_lines, tsv_header
from lmlpipe.stats.arrays import Flags, Floats

READ = re.compile(r"snp|chromosome|position|wild|mutant|maf|info|neg_log10_p|(?!ci_).*_additive.*")
# Those tools split lines at any white space, so no cell may be empty or hold a space.
MISSING, SPACE = text("NA"), r"\s"
# Single precision gives seven digits in little text, but ends near this power of ten.
SINGLE_PRECISION_POWER = 37
ROWS_AT_ONCE = 65_536
LAST_TBI_POSITION = 2**29


def write_summary_statistics(
    association: Path, path: Path, wild_is_alt: Flags | None = None, threads: int = 1
) -> None:
    """Write `path` as BGZF, and its tabix index beside it.

    Effects are those of ALT, as LocusZoom needs; of the minor allele if `wild_is_alt` is unknown.
    """
    file = pq.ParquetFile(association, pre_buffer=False)
    wanted = list(filter(READ.fullmatch, file.schema_arrow.names))
    turned = np.zeros(file.metadata.num_rows, bool) if wild_is_alt is None else wild_is_alt
    last_position = 0

    def batches() -> Iterator[tuple[pa.RecordBatch, Flags]]:
        nonlocal last_position
        start = 0
        for batch in file.iter_batches(ROWS_AT_ONCE, columns=wanted, use_threads=False):
            last_position = to_numpy(batch["position"]).max(initial=last_position)
            yield batch, np.array(turned[start : start + batch.num_rows])
            start += batch.num_rows

    def lines(batch: tuple[pa.RecordBatch, Flags]) -> bytes:
        return bgzf_blocks(joined_lines(list(_columns(*batch).values())))

    no_rows = pa.RecordBatch.from_pylist([], file.schema_arrow)
    with path.open("wb") as out:
        out.write(bgzf_blocks(tsv_header(list(_columns(no_rows, np.zeros(0, bool))))))
        out.writelines(threaded_map(lines, batches(), threads))
        out.write(BGZF_END)
    is_long = bool(last_position >= LAST_TBI_POSITION)
    pysam.tabix_index(
        str(path), force=True, seq_col=0, start_col=1, end_col=1, line_skip=1, csi=is_long
    )


def _columns(rows: pa.RecordBatch, turned: Flags) -> dict[str, pa.Array]:
    wild, mutant, chromosome = (
        _repeated(_words, rows[it]) for it in ("wild", "mutant", "chromosome")
    )
    sign = np.where(turned, -1, 1)
    alt, ref = (pc.if_else(to_arrow(turned), *it) for it in ((wild, mutant), (mutant, wild)))
    maf, names = numbers(rows, "maf"), rows.schema.names
    columns = {"CHR": chromosome, "BP": as_text(rows["position"])}
    columns |= {"SNP": _words(rows["snp"]), "REF": ref, "ALT": alt, "A1": alt, "A2": ref}
    columns["FRQ"] = _figures(np.where(turned, 1 - maf, maf))
    if "se_additive" in names:
        beta, se, tails = wald_test(rows, "additive")
        columns |= {"BETA": _figures(sign * beta), "SE": _figures(se)}
    else:
        # Several outcomes have no one effect. Without BETA, no tool takes P for a 1-df test.
        tails = numbers(rows, "neg_log10_p_additive")
        for effect in (it.removeprefix("se_") for it in names if it.startswith("se_additive_")):
            level = re.sub(SPACE, "_", effect.removeprefix("additive_"))
            beta, se = estimates(rows, effect)
            columns |= {f"BETA_{level}": _figures(sign * beta), f"SE_{level}": _figures(se)}
    # LDSC drops a SNP that has no INFO.
    info = np.nan_to_num(numbers(rows, "info"), nan=1) if "info" in names else np.ones(len(maf))
    columns |= {"P": _p_values(tails), "N": as_text(rows["n_additive"])}
    columns["INFO"] = _repeated(lambda it: _figures(to_numpy(it)), to_arrow(info))
    return columns | {"SELECTION_P": _p_values(numbers(rows, "neg_log10_p"))}


def _words(column: pa.Array) -> pa.Array:
    return as_text(pc.replace_substring_regex(column.cast(pa.string()), f"{SPACE}|^$", "_"))


def _repeated(write: Callable[[pa.Array], pa.Array], column: pa.Array) -> pa.Array:
    """Write each distinct value once."""
    coded = column.dictionary_encode()
    return write(coded.dictionary).take(coded.indices).fill_null(MISSING)


def _figures(values: Floats) -> pa.Array:
    written = to_arrow(values.astype(np.float32)).cast(pa.string())
    return pc.if_else(to_arrow(np.isfinite(values)), written, MISSING)


def _p_values(tails: Floats) -> pa.Array:
    tiny = np.isfinite(tails) & (tails > SINGLE_PRECISION_POWER)
    powers = np.ceil(tails[tiny])
    texts = [
        f"{10 ** (n - tail):.6f}e-{n:.0f}" for n, tail in zip(powers, tails[tiny], strict=True)
    ]
    return pc.replace_with_mask(_figures(10.0**-tails), to_arrow(tiny), text_array(texts))

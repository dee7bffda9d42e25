"""Every SNP's main results as a gzipped TSV, with p as a plain number, for other tools."""

import gzip
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lmlpipe.compute.parallel import threaded_map
from lmlpipe.io.arrow import text, text_array, to_arrow, to_numpy
from lmlpipe.io.exports import tsv_header, tsv_lines
from lmlpipe.stats.arrays import Floats

COPIED = ["snp", "chromosome", "position", "wild", "mutant", "n", "maf"]
FEW_VALUES = ["chromosome", "wild", "mutant"]
P_VALUES = {"p": "neg_log10_p", "p_additive": "neg_log10_p_additive"}
EFFECTS = ("odds_ratio_additive", "beta_additive", "se_additive")
# Single precision gives seven digits in little text, but ends near this power of ten.
SINGLE_PRECISION_POWER = 37
ROWS_AT_ONCE = 65_536


def write_summary_statistics(association: Path, path: Path, threads: int = 1) -> None:
    file = pq.ParquetFile(association, read_dictionary=FEW_VALUES, pre_buffer=False)
    effects = [name for name in file.schema_arrow.names if name.startswith(EFFECTS)]
    names = [*COPIED, *P_VALUES, *effects]

    def compressed(batch: pa.RecordBatch) -> bytes:
        columns = {name: batch[name] for name in [*COPIED, *effects]}
        columns["maf"] = columns["maf"].cast(pa.float32())
        columns |= {name: _p_values(to_numpy(batch[tail])) for name, tail in P_VALUES.items()}
        return _gzipped(tsv_lines([columns[name] for name in names]))

    wanted = [*COPIED, *P_VALUES.values(), *effects]
    batches = file.iter_batches(ROWS_AT_ONCE, columns=wanted, use_threads=False)
    with path.open("wb") as out:
        out.write(_gzipped(tsv_header(names)))
        out.writelines(threaded_map(compressed, batches, threads))


def _gzipped(lines: bytes) -> bytes:
    """One member of the file. Digits hardly compress, so a higher level only costs time."""
    return gzip.compress(lines, compresslevel=1, mtime=0)


def _p_values(tails: Floats) -> pa.Array:
    plain = to_arrow((10.0**-tails).astype(np.float32))
    tiny = np.isfinite(tails) & (tails > SINGLE_PRECISION_POWER)
    if not tiny.any():
        return plain
    powers = np.ceil(tails[tiny])
    texts = [
        f"{10 ** (n - tail):.6f}e-{n:.0f}" for n, tail in zip(powers, tails[tiny], strict=True)
    ]
    written = pc.if_else(pc.is_nan(plain), text(""), plain.cast(pa.string()))
    return pc.replace_with_mask(written, to_arrow(tiny), text_array(texts))

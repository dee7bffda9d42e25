"""SNPs from all over the genome, which show what is usual in a study."""

from typing import Any

import numpy as np
import pyarrow as pa

from lmlpipe.compute.parallel import shard_chunks
from lmlpipe.genotypes.counting import count_genotypes
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.stats.arrays import Counts, Words
from lmlpipe.structure.survey import BYTES_A_READ, evenly, informative_rows, locate

PROBES = 1000


def probe_snps(genotypes: Genotypes) -> pa.Table:
    """The same ones in every shard; from X only if there are no others."""
    rows = informative_rows(genotypes, on_x=False)
    rows = rows if len(rows) else informative_rows(genotypes, on_x=True)
    return locate(genotypes, evenly(rows, PROBES))


def count_snps(genotypes: Genotypes, snps: Any, masks: Words) -> Counts:
    """`count_genotypes` of any number of SNPs."""
    counts = np.empty((len(snps), len(masks), 3), dtype=np.int32)
    for block in shard_chunks(len(snps), max(1, BYTES_A_READ // (8 * genotypes.words))):
        counts[block] = count_genotypes(genotypes.packed(snps[block]), masks)
    return counts

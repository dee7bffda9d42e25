"""SNPs from all over the genome, which show what is usual in a study."""

import pyarrow as pa

from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.structure.survey import evenly, informative_rows, locate

PROBES = 1000


def probe_snps(genotypes: Genotypes) -> pa.Table:
    """The same ones in every shard; from X only if there are no others."""
    rows = informative_rows(genotypes, on_x=False)
    rows = rows if len(rows) else informative_rows(genotypes, on_x=True)
    return locate(genotypes, evenly(rows, PROBES))

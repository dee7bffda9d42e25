"""SNPs from all over the genome, which show what is usual in a study."""

import pyarrow as pa

from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.structure.survey import evenly, informative_rows, locate

PROBES = 1000


def probes_of(genotypes: Genotypes, on_x: bool) -> pa.Table:
    """The same ones in every shard."""
    return locate(genotypes, evenly(informative_rows(genotypes, on_x), PROBES))


def probe_snps(genotypes: Genotypes) -> pa.Table:
    """From X only if there are no others."""
    autosomal = probes_of(genotypes, on_x=False)
    return autosomal if len(autosomal) else probes_of(genotypes, on_x=True)

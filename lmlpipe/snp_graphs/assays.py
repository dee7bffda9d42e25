"""How well each SNP was called, in all analysed samples."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lmlpipe.genotypes.counting import count_snps
from lmlpipe.genotypes.matrix import GENOTYPES, Genotypes
from lmlpipe.io.arrow import to_numpy
from lmlpipe.qc.exact import hardy_weinberg_p
from lmlpipe.stats.arrays import Integers, Records, Singles

SNP_COUNTS = [f"n_{genotype}" for genotype in GENOTYPES]


def genotype_counts(genotypes: Genotypes, snps: pa.Table) -> Integers:
    """(k, 3) for WM, WW and MM."""
    counts = count_snps(genotypes, snps, genotypes.mask()[None])[:, 0].astype(np.int64)
    wild_first = to_numpy(snps["wild_is_allele1"])[:, None]
    return np.where(wild_first, counts[:, [1, 0, 2]], counts[:, [1, 2, 0]])


def assay_columns(genotypes: Genotypes, snps: pa.Table) -> dict[str, NDArray[Any]]:
    """The `SNP_COUNTS`, the call rate and the exact Hardy-Weinberg p-value; on X, of females."""
    counts = genotype_counts(genotypes, snps)
    samples = np.where(to_numpy(snps["females_only"]), genotypes.females.sum(), len(genotypes))
    return dict(zip(SNP_COUNTS, counts.T, strict=True)) | {
        "call_rate": (counts.sum(axis=1) / np.maximum(samples, 1)).round(4),
        "hwe_p": hardy_weinberg_p(counts[:, [1, 0, 2]]),
    }


def imputation_quality(genotypes: Genotypes, snps: Records) -> Singles:
    """(k,) the `quality` of these records among the variants, which is 1 if they were typed."""
    every, own = (
        to_numpy(it["record"]).astype(np.int64) * len(genotypes.parts) + to_numpy(it["part"])
        for it in (genotypes.variants, snps)
    )
    order = np.argsort(every, kind="stable")
    return to_numpy(genotypes.variants["quality"])[order[np.searchsorted(every, own, sorter=order)]]

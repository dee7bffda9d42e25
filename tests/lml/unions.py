"""Judge the union graph of genotypes in memory."""

import numpy as np
import pyarrow as pa

from lmlpipe import Genotypes
from lmlpipe.genotypes.pair_counting import SNP_COLUMNS, JointCounter
from lmlpipe.io.arrow import to_numpy
from lmlpipe.lml.three_by_three.search import select_models
from lmlpipe.snp_graphs.pairs.layout import list_pairs, list_windows
from lmlpipe.snp_graphs.union.edges import MissingEdges
from lmlpipe.snp_graphs.union.fits import UnionJudge


def union_of(calls, window=3, model=None):
    """From SNPs by samples, as copies of the minor allele; `model` replaces each pair's own."""
    genotypes, count = Genotypes.from_array(calls.T), len(calls)
    snps = {name: to_numpy(genotypes.variants[name]) for name in SNP_COLUMNS[:-1]}
    counter = JointCounter(genotypes, snps | {"wild_is_allele1": np.zeros(count, dtype=bool)})
    first, second = list_pairs(np.zeros(count, dtype=int), np.arange(count) + 1, window)[:]
    models = np.full(len(first), model or 0)
    if model is None:
        models = select_models(counter.pairs(first, second, counter.everyone)[:, 0]).model
    missing = MissingEdges(count, first, second, models)
    return UnionJudge(counter, missing, [f"v{snp}" for snp in range(count)], ["1"] * count)


def judged(judge, window=None, seconds=0):
    """The table of its windows or, with no size given, of its blocks."""
    if window:
        bounds = list_windows(np.zeros(len(judge.names), dtype=int), window).tolist()
    unions = [judge.missing.in_window(*it) for it in bounds] if window else judge.missing.blocks()
    return pa.concat_tables(judge.judge(it, seconds) for it in judge.batches(unions)).to_pandas()


def independent(rng, snps, n, frequency=0.3):
    return rng.binomial(2, frequency, (snps, n)).astype(np.int8)


def tie(rng, calls, a, b, c, strength=1.0):
    """Redraw three SNPs so that one allele of the third is the parity of one of each other's."""
    alleles = rng.integers(2, size=(2, 3, calls.shape[1]))
    tied = rng.random((2, calls.shape[1])) < strength
    alleles[:, 2] = np.where(tied, alleles[:, 0] ^ alleles[:, 1], alleles[:, 2])
    calls[[a, b, c]] = alleles.sum(axis=0)
    return calls

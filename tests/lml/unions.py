"""Judge the union graph of genotypes in memory."""

import numpy as np
import pyarrow as pa

from lmlpipe import Genotypes
from lmlpipe.genotypes.pair_counting import SNP_COLUMNS, JointCounter
from lmlpipe.io.arrow import to_numpy
from lmlpipe.lml.three_by_three.search import select_models
from lmlpipe.snp_graphs.adjusted.adjustment import Adjustment
from lmlpipe.snp_graphs.adjusted.pairs import adjust_pairs
from lmlpipe.snp_graphs.pairs.layout import list_pairs, list_windows
from lmlpipe.snp_graphs.union.edges import MissingEdges, SnpSets
from lmlpipe.snp_graphs.union.fits import UnionJudge
from tests.snp_graphs.studies import design_of


def union_of(calls, window=3, model=None, adjustment=None):
    """From SNPs by samples, as copies of the minor allele; `model` replaces each pair's own."""
    genotypes, count = Genotypes.from_array(calls.T), len(calls)
    snps = {name: to_numpy(genotypes.variants[name]) for name in SNP_COLUMNS[:-1]}
    counter = JointCounter(genotypes, snps | {"wild_is_allele1": np.zeros(count, dtype=bool)})
    first, second = list_pairs(np.zeros(count, dtype=int), np.arange(count) + 1, window)[:]
    adjustment = adjustment or Adjustment(design_of(calls.shape[1]))
    models = [np.full(len(first), model or 0)] * 2
    if model is None:
        tables = counter.pairs(first, second, counter.everyone)[:, 0]
        pooled = select_models(tables)
        found = adjust_pairs(counter.codes, first, second, tables, pooled.not_estimable, adjustment)
        models = pooled.model, found.model
    graphs = (MissingEdges(count, first, second, it) for it in models)
    names = pa.array([f"v{snp}" for snp in range(count)])
    return UnionJudge(counter, *graphs, adjustment, names, pa.array(["1"] * count))


def judged(judge, window=None, seconds=0.003):
    """The table of its windows or, with no size given, of the pooled graph's blocks."""
    sets = judge.pooled.missing.blocks()
    if window:
        sets = SnpSets.of_windows(list_windows(np.zeros(len(judge.names), dtype=int), window))
    return pa.concat_tables(judge.judge(it, seconds) for it in judge.batches(sets)).to_pandas()


def independent(rng, snps, n, frequency=0.3):
    return rng.binomial(2, frequency, (snps, n)).astype(np.int8)


def tie(rng, calls, a, b, c, strength=1.0):
    """Redraw three SNPs so that one allele of the third is the parity of one of each other's."""
    alleles = rng.integers(2, size=(2, 3, calls.shape[1]))
    tied = rng.random((2, calls.shape[1])) < strength
    alleles[:, 2] = np.where(tied, alleles[:, 0] ^ alleles[:, 1], alleles[:, 2])
    calls[[a, b, c]] = alleles.sum(axis=0)
    return calls

"""Tables and graphs for the tests of the general fitter."""

import numpy as np

from lmlpipe import CountTable, read_count_table
from lmlpipe.bundle import RESOURCES
from lmlpipe.lml import ExpandedGraph
from lmlpipe.lml.graphs import all_edges

HOUSING = RESOURCES / "housing.tsv"
BASELINES = {"Type": "Tower", "Infl": "Medium", "Sat": "Medium", "Cont": "Low"}
HOUSING_MISSING = [
    ("Type=Apartment", "Infl=High"),
    ("Type=Apartment", "Infl=Low"),
    ("Type=Apartment", "Sat=High"),
    ("Type=Apartment", "Sat=Low"),
    ("Type=Apartment", "Cont=High"),
    ("Type=Atrium", "Infl=Low"),
    ("Type=Atrium", "Sat=High"),
    ("Sat=High", "Cont=High"),
    ("Sat=Low", "Cont=High"),
]
# Roverato's union: the middle SNP's R has no edge.
UNION = ExpandedGraph((3, 3, 3), [((1, 2), (axis, level)) for axis in (0, 2) for level in (1, 2)])


def housing():
    return read_count_table(HOUSING).with_baselines(BASELINES)


def named(counts):
    """A table of the variables A, B... with the levels 0, 1..."""
    levels = {chr(65 + axis): list(map(str, range(size))) for axis, size in enumerate(counts.shape)}
    return CountTable.from_array(counts, levels)


def snp_table(rng, snps, n, haplotypes=4):
    """Genotypes in strong LD, with every one of them observed: most cells are empty."""
    while True:
        pool = rng.random((haplotypes, snps)) < 0.4
        shares = rng.dirichlet(np.ones(haplotypes))
        drawn = pool[rng.choice(haplotypes, (2, n), p=shares)] ^ (rng.random((2, n, snps)) < 0.1)
        codes = np.array([1, 0, 2])[drawn.sum(axis=0)]
        if all(len(set(column)) == 3 for column in codes.T):
            counts = np.zeros((3,) * snps)
            np.add.at(counts, tuple(codes.T), 1)
            return counts


def random_graph(rng, shape, share):
    """Lacks about this share of the edges, and at least one."""
    edges = all_edges(shape)
    chosen = rng.permutation(len(edges))[: max(rng.binomial(len(edges), share), 1)]
    return ExpandedGraph(shape, [edges[index] for index in chosen])


def random_counts(rng, shape, n, evenness=3.0):
    cells = rng.dirichlet(np.full(np.prod(shape), evenness))
    return rng.multinomial(n, cells).reshape(shape).astype(float)

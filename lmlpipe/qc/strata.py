"""Count genotypes within strata of like ancestry, where the rules for SNPs compare them."""

from typing import Any

import numpy as np

from lmlpipe.genotypes.counting import count_snps
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.stats.arrays import Counts, Flags, Words
from lmlpipe.structure.clusters import ancestry_clusters
from lmlpipe.structure.result import Structure


def ancestry_strata(genotypes: Genotypes, structure: Structure, members: Flags) -> Words:
    """Masks of the members' clusters of ancestry."""
    clusters = np.full(len(members), -1)
    clusters[members] = ancestry_clusters(structure, members)
    return np.array([genotypes.mask(clusters == at) for at in range(max(clusters.max() + 1, 1))])


def count_in_strata(genotypes: Genotypes, snps: Any, sets: Words, strata: Words) -> Counts:
    """(k, sets, strata, 3)."""
    masks = (sets[:, None] & strata).reshape(-1, strata.shape[1])
    return count_snps(genotypes, snps, masks).reshape(len(snps), len(sets), len(strata), 3)

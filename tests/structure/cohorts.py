"""Small cohorts with a known ancestry and known relatives, as samples by SNPs."""

import numpy as np
import pandas as pd

from lmlpipe.genotypes.matrix import Genotypes


def frequencies(random, snps, populations=1, fst=0.05):
    common = random.uniform(0.15, 0.85, snps)
    if populations == 1:
        return common[None]
    weight = 1 / fst - 1
    return random.beta(weight * common, weight * (1 - common), (populations, snps))


def draw(random, own):
    """From each sample's own allele frequencies."""
    return (random.random((2, *own.shape), np.float32) < own).sum(axis=0, dtype=np.int8)


def cohort(random, sizes, snps=3000, fst=0.05):
    return draw(random, frequencies(random, snps, len(sizes), fst).repeat(sizes, axis=0))


def child(random, father, mother):
    return sum(random.binomial(1, parent / 2) for parent in (father, mother)).astype(np.int8)


def with_missing(random, calls, rate):
    return np.where(random.random(calls.shape) < rate, np.int8(-1), calls)


def genotypes_of(calls, on_x=0, sex=None, chromosomes=10):
    """The last `on_x` SNPs are on X."""
    count = calls.shape[1]
    names = (np.arange(count - on_x) * chromosomes // (count - on_x) + 1).astype(str)
    snps = pd.DataFrame(
        {
            "snp": [f"v{at}" for at in range(count)],
            "chromosome": [*names, *["X"] * on_x],
            "position": 1000 * np.arange(1, count + 1),
        }
    )
    return Genotypes.from_array(calls, snps, sex=sex)

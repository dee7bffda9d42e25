"""Structured samples in memory, and a plain dense mixed model to compare with."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import optimize

import lmlpipe
from lmlpipe.association.selection import genomic_control
from tests.association.peers import CODINGS

TESTS = [f"neg_log10_p_{name}" for name in (*CODINGS, "dominance")]


def populations(random, sizes, snps, fst=0.1):
    """(samples, snps) copies, and each sample's population."""
    shared = random.uniform(0.15, 0.85, snps)
    own = random.beta(shared * (1 / fst - 1), (1 - shared) * (1 / fst - 1), (len(sizes), snps))
    labels = np.repeat(np.arange(len(sizes)), sizes)
    alleles = random.random((2, len(labels), snps), np.float32) < own.astype(np.float32)[labels]
    return alleles.sum(axis=0, dtype=np.int8), labels


def sibships(random, families, size, frequencies):
    """(samples, snps) copies of unlinked SNPs, and each sample's family."""
    shape = (families, 1, len(frequencies))
    copies = np.zeros((families, size, len(frequencies)), dtype=np.int8)
    for _parent in range(2):
        one, other = random.random((2, *shape), np.float32) < frequencies
        copies += np.where(random.integers(2, size=copies.shape, dtype=bool), one, other)
    return copies.reshape(families * size, -1), np.repeat(np.arange(families), size)


def mapped(copies, chromosomes=10):
    count = copies.shape[1]
    snps = {
        "snp": [f"v{at}" for at in range(count)],
        "chromosome": 1 + np.arange(count) * chromosomes // count,
        "position": 100_000 * np.arange(1, count + 1),
    }
    ids = [f"s{at:06}" for at in range(len(copies))]
    return lmlpipe.Genotypes.from_array(copies, pd.DataFrame(snps), ids)


def lambdas(table):
    return np.array([genomic_control(table[name].to_numpy()) for name in TESTS])


def relationship_matrix(copies):
    z = (copies - copies.mean(axis=0)) / np.sqrt(np.maximum(copies.var(axis=0), 0.05))
    return z @ z.T / np.square(z).sum() * len(z)


def dense_whitener(matrix, y, base):
    """The inverse root of the covariance that maximises the restricted likelihood."""
    values, vectors = np.linalg.eigh(matrix)

    def whitener(ratio):
        return vectors.T / np.sqrt(1 + ratio * values)[:, None]

    def loss(ratio):
        x = whitener(ratio) @ base
        left = sm.OLS(whitener(ratio) @ y, x).fit()
        logs = np.log1p(ratio * values).sum() + np.linalg.slogdet(x.T @ x)[1]
        return logs + left.df_resid * np.log(left.ssr)

    return whitener(optimize.minimize_scalar(loss, bounds=(1e-3, 100)).x)


def dense_tests(whitener, y, base, copies):
    """-log10 p of the `TESTS`, and the additive effect; a missing call, -1, counts as the mean."""

    def fit(columns):
        filled = [np.where(copies < 0, one[copies >= 0].mean(), one) for one in columns]
        return sm.OLS(whitener @ y, whitener @ np.column_stack([base, *filled])).fit()

    fits = [fit(coding(copies)) for coding in CODINGS.values()]
    p = [one.compare_f_test(fit([]))[1] for one in fits] + [fits[0].compare_f_test(fits[-1])[1]]
    return -np.log10(p), fits[-1].params[-1]

"""Genotypes with a known truth, and their pairs analysed in memory. Genotypes are copies of M."""

import numpy as np
import pandas as pd

from lmlpipe import Genotypes
from lmlpipe.samples.variables import Variable
from lmlpipe.snp_graphs.adjusted.adjustment import Adjustment
from lmlpipe.snp_graphs.adjusted.design import make_design
from lmlpipe.snp_graphs.null_alleles.search import NullAlleleSearch
from lmlpipe.snp_graphs.pairs.columns import conclude_all, pair_columns

CODES = np.array([1, 0, 2, -1], dtype=np.int8)


def design_of(samples, covariates=()):
    return make_design(samples, [Variable("x", np.asarray(it, float)) for it in covariates])


def analysed(copies, covariates=(), pairs=None, adjustment=None, errors=0.0):
    """The table of `pairs`; by default of SNPs 0 and 1, 2 and 3, and so on."""
    codes = CODES[copies]
    first, second = np.arange(len(codes)).reshape(-1, 2).T if pairs is None else pairs
    flags = (codes[:, None] == np.arange(3)[:, None]).astype(np.float32)
    if len(first) > 5 * len(codes):
        rows = flags.reshape(-1, codes.shape[1])
        tables = (rows @ rows.T).reshape(len(codes), 3, -1, 3)[first, :, second]
    else:
        tables = np.array([flags[a] @ flags[b].T for a, b in zip(first, second, strict=True)])
    adjustment = adjustment or Adjustment(design_of(codes.shape[1], covariates))
    columns = pair_columns(
        codes.__getitem__,
        first,
        second,
        tables[:, None] * np.ones(1),
        adjustment,
        len(first),
        errors,
    )
    return pd.DataFrame({name: np.asarray(it) for name, it in conclude_all(columns).items()})


def unlinked(rng, frequencies, inbreeding=0.0):
    """From (SNPs, samples) frequencies."""
    alleles = rng.random((2, *frequencies.shape)) < frequencies
    return np.where(rng.random(frequencies.shape) < inbreeding, 2 * alleles[0], alleles.sum(axis=0))


def drifted(rng, frequencies, fst, populations=2):
    """(SNPs, populations) frequencies, by the model of Balding and Nichols."""
    weight, mean = 1 / fst - 1, np.asarray(frequencies)[:, None]
    return rng.beta(weight * mean, weight * (1 - mean), (len(mean), populations))


def ordinary_ld(rng, pairs, samples, a, b, r, inbreeding=0.0):
    """(2 * pairs, samples). The frequencies and r broadcast to (pairs, samples)."""
    shape = (2, pairs, samples)
    d = r * np.sqrt(a * (1 - a) * b * (1 - b))
    first = rng.random(shape) < a
    alleles = np.stack([first, rng.random(shape) < np.where(first, b + d / a, b - d / (1 - a))], 2)
    copied = rng.random((pairs, 1, samples)) < inbreeding
    return np.where(copied, 2 * alleles[0], alleles.sum(axis=0)).reshape(-1, samples)


def partial(rng, pairs, samples, missing, a=0.4, b=0.4):
    """(2 * pairs, samples) with Hardy-Weinberg margins and just these edges missing."""
    rows, columns = (np.array([(1 - f) ** 2, 2 * f * (1 - f), f**2]) for f in (a, b))
    table = np.zeros((3, 3))
    for edge, factor in {"DD": 1.35, "DR": 0.4, "RD": 0.4, "RR": 2.0}.items():
        i, j = ("D.R".index(vertex) for vertex in edge)
        table[i, j] = rows[i] * columns[j] * (1 if edge in missing else factor)
    table[::2, 1] = rows[::2] - table[::2].sum(axis=1)
    table[1] = columns - table.sum(axis=0)
    cells = rng.choice(9, (pairs, samples), p=table.ravel())
    return np.stack(np.divmod(cells, 3), axis=1).reshape(-1, samples)


def families(rng, snps, count, children):
    """Unlinked SNPs in `count` sibships."""
    parents = rng.random((2, 2, snps, count, 1)) < rng.uniform(0.2, 0.5, (snps, 1, 1))
    passed = np.where(rng.random((2, snps, count, children)) < 0.5, *parents)
    return passed.sum(axis=0).reshape(snps, -1)


def with_null_allele(rng, samples, frequency, r2=0.5, copied=(), snps=1):
    """(1 + snps, samples): a tag, and then SNPs that share one null allele and vary otherwise."""
    tag_frequency = frequency / (r2 * (1 - frequency) + frequency)
    tag = rng.random((2, samples)) < tag_frequency
    null = tag & (rng.random((2, samples)) < frequency / tag_frequency)
    alleles = rng.random((snps, 2, samples)) < rng.uniform(0.15, 0.5, (snps, 1, 1))
    copied = np.flatnonzero(copied)
    for haplotypes in (tag, null, *alleles):
        haplotypes[1, copied] = haplotypes[0, copied]
    read = np.where(null, alleles[:, ::-1], alleles).sum(axis=1)
    return np.vstack([tag.sum(axis=0), np.where(null.all(axis=0), -1, read)])


def null_alleles_of(copies, covariates=()):
    genotypes = Genotypes.from_array(copies.T, [f"v{snp}" for snp in range(len(copies))])
    adjustment = Adjustment(design_of(copies.shape[1], covariates))
    return NullAlleleSearch(genotypes, adjustment).run().to_pandas()


def of_cases(case):
    return Adjustment(design_of(len(case), [case]), phenotype_rows=1, levels=case.astype(int))

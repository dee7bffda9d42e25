"""What sibships do to a pair's scores beyond the average that unlinked pairs show.

`families` are (n,) labels, and `first` and `second` the (2, n) residuals of two SNPs' vertices.
"""

import numpy as np

from lmlpipe.snp_graphs.adjusted.relatives import NEGLIGIBLE
from lmlpipe.stats.arrays import Floats, Integers
from lmlpipe.structure.relatives import FIRST_DEGREE, MOST_RELATIVES, Relatives


def families_of(relatives: Relatives, samples: int) -> Integers:
    """The households in which most pairs are of the first degree; other samples are alone.

    In a cross, chance alone makes some pairs that alike. A family of many hundreds has too many
    pairs to list, and shows as a chain whose members' lists are nearly full.
    """
    close = relatives.take(relatives.best_kinship > FIRST_DEGREE)
    labels, chains = relatives.households(samples), close.first_of_family(samples)
    sizes, own = np.bincount(labels), labels[close.a]
    pairs = np.bincount(own[own == labels[close.b]], minlength=len(sizes))
    whole = 4 * pairs >= sizes * (sizes - 1)
    full = np.bincount(chains, close.counts(samples)) > 1.5 * MOST_RELATIVES * np.bincount(chains)
    alone = samples + np.arange(samples)
    return np.select([full[chains], whole[labels]], [chains, labels], alone)


def linked_inflation(families: Integers) -> float:
    """For a test of linked SNPs that allows any LD, from each sample's sibship or nuclear family.

    A quarter of sibling pairs have the same two haplotypes, and so the same score. Unlinked pairs
    do not show that, and a mean for each family does not remove it.
    """
    sizes = np.bincount(families)
    factor = round(1 + float(sizes @ (sizes - 1)) / (4 * max(len(families), 1)), 3)
    return factor if factor > NEGLIGIBLE else 1.0


def widened(covariance: Floats, first: Floats, second: Floats, families: Integers) -> Floats:
    """The edges' covariance, made larger wherever the families' scores differ by more."""
    own = (first[:, None] * second).reshape(4, -1)
    values, vectors = np.linalg.eigh(covariance)
    root = vectors * np.sqrt(values.clip(0))
    whitened = np.linalg.pinv(root, 1e-3) @ _sums(own - own.mean(axis=1, keepdims=True), families)
    ratios, directions = np.linalg.eigh(whitened @ whitened.T)
    return np.asarray((root @ directions * ratios.clip(1)) @ (root @ directions).T)


def within_families(first: Floats, second: Floats, families: Integers) -> tuple[Floats, Floats]:
    """The edges' scores and their covariance, as in the Cochran-Mantel-Haenszel test."""
    sizes = np.bincount(families)
    a, b = (it - (_sums(it, families) / sizes.clip(1))[:, families] for it in (first, second))
    one, other = (_sums(it[:, None] * it, families) for it in (a, b))
    covariance = np.einsum("ikf,jlf->ijkl", one, other / (sizes - 1).clip(1))
    return (a @ b.T).ravel(), covariance.reshape(4, 4)


def _sums(values: Floats, families: Integers) -> Floats:
    rows = values.reshape(-1, len(families))
    return np.array([np.bincount(families, it) for it in rows], float).reshape(
        *values.shape[:-1], -1
    )

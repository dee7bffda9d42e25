"""The frequency of a null allele, by maximum likelihood on its haplotypes with a tag."""

import numpy as np

from lmlpipe.stats.arrays import Floats

STEPS = 400
# For two of the alleles W, M and null: the genotype that is read (WM, WW, MM, or no call), and how
# many of them are null.
READ_AS = np.array([[1, 0, 1], [0, 2, 2], [1, 2, 3]])
NULLS = np.add.outer([0, 0, 1], [0, 0, 1])
# The tag's alleles in its heterozygotes, non-carriers and carriers.
FIRST, SECOND = [0, 0, 1], [1, 0, 1]


def fit_null_allele(tables: Floats) -> tuple[Floats, Floats]:
    """(k,) the null allele's frequency and its r^2 with the tag, from the tables of `evidence`.

    The EM algorithm also fits inbreeding, and the call rates with no and with one null allele.
    """
    counts, k = tables.mT, len(tables)
    alleles = np.tile([[0.49, 0.49, 0.02], [0.3, 0.3, 0.4]], (k, 1, 1))
    failing, inbred = np.tile([0.01, 0.01, 1.0], (k, 1)), np.zeros((k, 3))
    # In inbred lines nothing tells a non-carrier's failed call from a null allele, so the fit keeps
    # the share that it starts with. It starts with failed calls as far as the tag is inbred.
    sizes = counts.sum(axis=2)
    tag = sizes @ [0.5, 0, 1] / sizes.sum(axis=1)
    outbred = (sizes[:, 0] / (2 * tag * (1 - tag) * sizes.sum(axis=1))).clip(0.01, 0.98)
    inbred[:, 1:], alleles[:, 0, 2] = 1 - outbred[:, None], 0.02 * outbred
    failing[:, :2] += ((1 - outbred) * counts[:, 1, 3] / (sizes[:, 1] + 1))[:, None]
    read_as, kinds = np.eye(4)[READ_AS], np.eye(3)[NULLS]
    for _ in range(STEPS if k else 0):
        copied = (inbred[:, :, None] * alleles[:, FIRST])[..., None] * np.eye(3)
        drawn = alleles[:, FIRST, :, None] * alleles[:, SECOND, None, :]
        drawn *= 1 - inbred[:, :, None, None]
        lost = failing[:, NULLS, None]
        calls = read_as * (1 - lost) + lost * np.eye(4)[3]
        chances = np.einsum("kcab,kabg->kcg", copied + drawn, calls)
        weights = counts / np.maximum(chances, 1e-300)
        given = np.einsum("kcg,kabg->kcab", weights, calls)
        uncalled = np.einsum("kc,kcab->kab", weights[..., 3], copied + drawn) * calls[..., 3]
        copied, drawn = copied * given, drawn * given
        seen = (copied + drawn).sum(axis=3).mT @ np.eye(2)[FIRST]
        seen += drawn.sum(axis=2).mT @ np.eye(2)[SECOND]
        alleles = (seen / np.maximum(seen.sum(axis=1, keepdims=True), 1e-300)).mT
        inbred[:, 1:] = (copied.sum(axis=(1, 2, 3)) / counts[:, 1:].sum(axis=(1, 2)))[:, None]
        exposed = np.einsum("kcab,abn->kn", copied + drawn, kinds)
        failing[:, :2] = (np.einsum("kab,abn->kn", uncalled, kinds) / (exposed + 1e-300))[:, :2]
    without, within = alleles[:, :, 2].T
    frequency = (1 - tag) * without + tag * within
    return frequency, tag * (1 - tag) * (within - without) ** 2 / (frequency * (1 - frequency))

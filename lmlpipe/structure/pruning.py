"""Drop markers that are in linkage disequilibrium with an earlier one."""

import numpy as np

from lmlpipe.genotypes.packing import HET, HOM_ALLELE2, MISSING_CALL
from lmlpipe.stats.arrays import Flags, Integers, Words

MOST_R2 = 0.2
# A marker is compared with this many of those kept before it.
WINDOW = 50
# They give r2 to within about 0.025.
MOST_SAMPLES = 1024


def prune(packed: Words, columns: Integers, chromosomes: Integers) -> Flags:
    """(m,) which of the (m, words) markers, in map order, are kept.

    `columns` are the samples' places in the rows.
    """
    # Drawn at random, since even steps could meet only the mothers of trios.
    columns = np.sort(np.random.default_rng(0).permutation(columns)[:MOST_SAMPLES])
    shifts = (2 * (columns & 3)).astype(np.uint8)
    codes = packed.view(np.uint8).take(columns >> 2, axis=1) >> shifts & 3
    called = codes != MISSING_CALL
    copies = np.add(codes >= HET, codes == HOM_ALLELE2, dtype=np.float32)
    copies -= (copies.sum(axis=1) / called.sum(axis=1, dtype=np.float32).clip(1))[:, None]
    copies *= called
    copies /= np.sqrt(np.maximum(np.vecdot(copies, copies), 1e-12))[:, None]
    kept, limit = np.zeros(len(packed), dtype=bool), MOST_R2**0.5
    for markers in np.split(np.arange(len(packed)), np.flatnonzero(np.diff(chromosomes)) + 1):
        window, count = np.zeros((WINDOW, len(columns)), np.float32), 0
        for marker in markers:
            if np.abs(window @ copies[marker]).max() <= limit:
                kept[marker], window[count % WINDOW] = True, copies[marker]
                count += 1
    return kept

"""Tell two samples of one genome from close relatives, by where their calls differ.

Errors fall evenly along the genome. Siblings, even hybrids of related lines with one tester, agree
in the stretches that they share and differ at many calls in the others.
"""

import numpy as np

from lmlpipe.compute.parallel import shard_chunks
from lmlpipe.stats.arrays import Flags, Floats, Words
from lmlpipe.structure.relatives import Relatives

# KING's limit, which the closest of many siblings reach.
LEAST_KINSHIP = 2**-1.5
# Two samples that each have 3% of their calls wrong differ at 6%.
MOST_DISCORDANCE = 0.06
# The share that differs may vary this much between stretches, beyond so many standard errors.
MOST_SPREAD, ERRORS = 0.02, 5
PAIRS_AT_ONCE = 256


def same_genome(planes: Words, pairs: Relatives) -> Flags:
    """(pairs,) from `Kinship.planes`, in which a word is a stretch."""
    same = pairs.kinship > LEAST_KINSHIP
    close = np.flatnonzero(same)
    for chunk in shard_chunks(len(close), PAIRS_AT_ONCE):
        one, other = planes[pairs.a[close[chunk]]], planes[pairs.b[close[chunk]]]
        called = (one[:, 1] | ~one[:, 0]) & (other[:, 1] | ~other[:, 0])
        unlike = np.bitwise_or.reduce(one ^ other, axis=1) & called
        (differing, clustered), (markers, couples) = (
            _ones_and_couples(unlike),
            _ones_and_couples(called),
        )
        share = differing / markers
        variance, error = clustered / couples - share**2, share * np.sqrt(2 / couples)
        even = variance < MOST_SPREAD**2 + ERRORS * error
        same[close[chunk]] = even & (share < MOST_DISCORDANCE)
    return same


def _ones_and_couples(bits: Words) -> tuple[Floats, Floats]:
    """Couples of distinct markers within a stretch estimate a squared share without bias."""
    counts = np.bitwise_count(bits).astype(np.float64)
    return counts.sum(axis=1), (counts * (counts - 1)).sum(axis=1)

"""Pairs of related samples, and a large set of samples that holds none of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lmlpipe.io.saved import SavedArrays
from lmlpipe.stats.arrays import Flags, Floats, Integers

# The lower limits of Manichaikul et al. (2010): halfway, by ratio, between two degrees.
FIRST_DEGREE, SECOND_DEGREE = 2**-2.5, 2**-3.5
# A sample is paired with no more of the later ones, or one large family would fill the memory.
MOST_RELATIVES = 100


@dataclass(frozen=True)
class Relatives(SavedArrays):
    """(pairs,) samples with `a < b`, in order.

    Attributes:
        kinship: 0.5 for identical genotypes, 0.25 for first-degree relatives.
        pedigree: the kinship that the recorded parents imply, or NaN.
    """

    a: Integers
    b: Integers
    kinship: Floats
    pedigree: Floats

    def __len__(self) -> int:
        return len(self.a)

    @classmethod
    def none(cls) -> Relatives:
        return cls(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0), np.zeros(0))

    @classmethod
    def joined(cls, lists: Sequence[Relatives]) -> Relatives:
        """Each pair once, as the first list that holds it has it."""
        pieces = (vars(each).values() for each in (cls.none(), *lists))
        a, b, kinship, pedigree = map(np.concatenate, zip(*pieces, strict=True))
        a, b = np.minimum(a, b), np.maximum(a, b)
        return cls(a, b, kinship, pedigree).take(np.unique(a << 32 | b, return_index=True)[1])

    @property
    def best_kinship(self) -> Floats:
        """That of the markers, or failing that of the pedigree."""
        return np.where(np.isnan(self.kinship), self.pedigree, self.kinship)

    def take(self, pairs: Flags | Integers) -> Relatives:
        return Relatives(self.a[pairs], self.b[pairs], self.kinship[pairs], self.pedigree[pairs])

    def in_families(self, samples: int, largest: int) -> Relatives:
        """Those within families up to this size, with their degree's kinship.

        A larger family may hold small ones of first-degree relatives, and on a thin map chance
        joins recorded ones. What a pair shares beyond its degree lies in part on the tested
        chromosome.
        """
        kept = np.zeros(len(self), dtype=bool)
        for ties in self, self.take(self.best_kinship > FIRST_DEGREE), self.take(self.pedigree > 0):
            labels = ties.first_of_family(samples)
            ours = labels[self.a]
            kept |= (ours == labels[self.b]) & (np.bincount(labels)[ours] <= largest)
        own = self.take(kept & (self.best_kinship > 0))
        return replace(own, kinship=2 ** np.log2(own.best_kinship).round())

    def renumbered(self, numbers: Integers) -> Relatives:
        """With each sample's new number; pairs with a sample numbered -1 go."""
        a, b = numbers[self.a], numbers[self.b]
        moved = Relatives(a, b, self.kinship, self.pedigree)
        return Relatives.joined([moved.take((a >= 0) & (b >= 0))])

    def counts(self, samples: int) -> Integers:
        """(samples,) how many relatives each has."""
        return np.bincount(np.r_[self.a, self.b], minlength=samples)

    def first_of_family(self, samples: int) -> Integers:
        """(samples,) the first sample that a chain of pairs joins each one to."""
        return connected(self.a, self.b, samples)

    def households(self, samples: int) -> Integers:
        """(samples,) a label for each sibship or nuclear family.

        Where first-degree pairs make long chains, as in a deep pedigree, each sample goes with the
        first of its own closest relatives.
        """
        close = self.take(self.best_kinship > FIRST_DEGREE)
        chained, nearest = close.first_of_family(samples), np.arange(samples)
        np.minimum.at(nearest, close.b, close.a)
        sizes, pairs = np.bincount(chained), np.bincount(chained, close.counts(samples))
        return np.where((4 * pairs >= sizes * (sizes - 1))[chained], chained, nearest)

    def unrelated(self, samples: int) -> Flags:
        """(samples,) a set that holds no pair, and to which no sample can be added.

        Those with the fewest relatives are taken first, so a trio gives both parents.
        """
        counts = self.counts(samples)
        others = np.r_[self.b, self.a][np.argsort(np.r_[self.a, self.b], kind="stable")]
        starts = np.r_[0, np.cumsum(counts)].tolist()
        chosen = np.ones(samples, dtype=bool)
        for sample in np.argsort(counts, kind="stable")[np.count_nonzero(counts == 0) :].tolist():
            if chosen[sample]:
                chosen[others[starts[sample] : starts[sample + 1]]] = False
        return chosen


def connected(a: Integers, b: Integers, count: int) -> Integers:
    """(count,) the first item that a chain of these pairs joins each one to."""
    firsts = np.arange(count)
    while (firsts[a] != firsts[b]).any():
        np.minimum.at(firsts, a, firsts[b])
        np.minimum.at(firsts, b, firsts[a])
    return firsts

"""Find the records of one variant in several cohorts, and how their alleles correspond."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pyarrow as pa

from lmlpipe.association.wald import numbers
from lmlpipe.errors import InputError
from lmlpipe.genotypes.chromosomes import LAST_POSITION
from lmlpipe.io.arrow import one_array, text_array, to_arrow, to_numpy
from lmlpipe.meta.blocks import Block
from lmlpipe.meta.cohort import Cohort
from lmlpipe.stats.arrays import Flags, Floats, Integers

# In this order, a base's complement is 3 less its index.
BASES = ["A", "C", "G", "T"]
LOG_ODDS_OF_CERTAINTY = math.log(1000)
# Differences in frequency between cohorts have heavy tails: Student's t with these degrees.
DRIFT_DF = 8
# On the arcsine scale, about that between continents. It counts as one variant's worth of data.
WIDEST_DRIFT = 0.2
MOST_MISMATCHED, FEWEST_TO_JUDGE = 0.25, 10


class Reason(StrEnum):
    """Why a cohort's record is left out."""

    REPEATED = "ambiguous: the cohort has two records with these alleles at this position"
    STRAND = "ambiguous: the alleles are the same on both strands, and the strand is not certain"
    REVERSED = "ambiguous: the frequencies suggest another variant with the alleles reversed"
    ALLELES = "mismatched: an earlier cohort has other alleles at this position"
    POSITION = "mismatched: an earlier cohort has this name at another position"


@dataclass(frozen=True)
class Aligned:
    """Arrays over the `kept` records of a block, by variant and then by cohort.

    Attributes:
        variants: numbered from 0, in map order.
        swapped: whether the record's mutant allele is the wild one of its variant's first record.
        left_out: the other records, with their `cohort` and `reason`.
    """

    kept: Integers
    variants: Integers
    swapped: Flags
    left_out: pa.Table


class Aligner:
    """Takes the blocks in order, and learns from them how each two cohorts differ."""

    def __init__(self, cohorts: Sequence[Cohort], same_strand: bool = False) -> None:
        self.cohorts, self.same_strand, count = cohorts, same_strand, len(cohorts)
        # Of the variants whose alleles show their strand, by first cohort and later cohort.
        self._plain, self._flipped, self._drift = np.zeros((3, count * count))
        self.shared, self.flipped, self.mismatched = np.zeros((3, count), np.int64)
        self.ambiguous, self.unknown_strand = np.zeros((2, count), np.int64)

    def align(self, block: Block) -> Aligned:
        wild, mutant, pairs = _allele_codes(block.records)
        sites = _sites(block)
        order = np.lexsort((pairs, sites))
        wild, mutant, cohorts = wild[order], mutant[order], block.cohorts[order]
        is_first = _changes(sites[order]) | _changes(pairs[order])
        variants, firsts = np.cumsum(is_first) - 1, np.flatnonzero(is_first)
        first = firsts[variants]
        flipped = (wild != wild[first]) & (wild != mutant[first])
        swapped = np.where(flipped, 3 - wild, wild) != wild[first]

        are_bases = np.maximum(wild, mutant) < len(BASES)
        palindromic = are_bases & (wild + mutant == 3)
        repeats = ~is_first & ~_changes(cohorts)
        repeats |= np.r_[repeats[1:], False]
        between = cohorts[first] * len(self.cohorts) + cohorts
        angles = np.arcsin(np.sqrt(numbers(block.records, "maf")[order]))
        angles = np.where(swapped, np.pi / 2 - angles, angles)
        telling = are_bases & ~palindromic & ~is_first
        self._learn(between[telling], flipped[telling], (angles - angles[first])[telling])

        # The log odds that the labels mean the opposite of what they say.
        doubtful = np.flatnonzero((palindromic | ~are_bases & swapped) & ~is_first)
        odds = np.full(len(order), -np.inf)
        odds[doubtful] = self._log_ratio(
            between[doubtful], angles[doubtful], angles[first[doubtful]]
        )
        odds[palindromic] += self._prior_log_odds()[between[palindromic]]
        turned = odds > LOG_ODDS_OF_CERTAINTY

        # A name can stand elsewhere only if its variant is not in every cohort.
        present = np.zeros((len(firsts), len(self.cohorts)), bool)
        present[variants, cohorts] = True
        partial = np.flatnonzero(~present.all(axis=1))
        names = _codes(block.records["snp"].take(to_arrow(order[firsts[partial]])))
        clashes = np.zeros((2, len(firsts)), bool)
        for own, labels in zip(clashes, (sites[order[firsts[partial]]], names), strict=True):
            own[partial] = _clashes(labels, present[partial])
        applies = {
            Reason.REPEATED: repeats,
            Reason.STRAND: palindromic & (np.abs(odds) <= LOG_ODDS_OF_CERTAINTY),
            Reason.REVERSED: ~palindromic & turned,
            Reason.ALLELES: clashes[0, variants],
            Reason.POSITION: clashes[1, variants],
        }
        reasons = np.select([applies[reason] for reason in Reason], range(len(Reason)), -1)
        kept, mismatched = reasons < 0, reasons >= list(Reason).index(Reason.ALLELES)
        shared = kept & (np.bincount(variants, kept)[variants] > 1)
        self.shared += self._count(cohorts[shared])
        self.flipped += self._count(cohorts[kept & (flipped | turned)])
        self.mismatched += self._count(cohorts[mismatched])
        self.ambiguous += self._count(cohorts[~kept & ~mismatched])
        self.unknown_strand += self._count(cohorts[reasons == list(Reason).index(Reason.STRAND)])
        self._check(block, order[shared], variants[shared])

        left_out = block.records.select(["snp", "chromosome", "position", "wild", "mutant", "maf"])
        left_out = left_out.take(to_arrow(order[~kept]))
        whose = text_array([it.name for it in self.cohorts]).take(to_arrow(cohorts[~kept]))
        why = text_array(list(Reason)).take(to_arrow(reasons[~kept]))
        variants, swapped = np.cumsum(_changes(variants[kept])) - 1, (swapped ^ turned)[kept]
        return Aligned(
            order[kept],
            variants,
            swapped ^ swapped[_changes(variants)][variants],
            left_out.append_column("cohort", whose).append_column("reason", why),
        )

    def finish(self) -> None:
        for cohort, shared in reversed(list(zip(self.cohorts, self.shared, strict=True))):
            if not shared:
                others = ", ".join(str(it.folder) for it in self.cohorts if it is not cohort)
                raise InputError(
                    f"{cohort.folder} shares no variant with {others}, by position and alleles. "
                    "Are they on the same genome build, or genetic map?"
                )

    def _count(self, cohorts: Integers) -> Integers:
        return np.bincount(cohorts, minlength=len(self.cohorts))

    def _learn(self, between: Integers, flipped: Flags, differences: Floats) -> None:
        size = len(self._plain)
        self._plain += np.bincount(between[~flipped], minlength=size)
        self._flipped += np.bincount(between[flipped], minlength=size)
        self._drift += np.bincount(between, differences**2, size)

    def _prior_log_odds(self) -> Floats:
        """Of the other strand. Where both strands have been seen, either may come next."""
        if self.same_strand:
            return np.full(len(self._plain), -np.inf)
        odds = np.log((self._flipped + 1) / (self._plain + 1))
        return np.where((self._flipped > 0) & (self._plain > 0), 0, odds)

    def _log_ratio(self, between: Integers, angles: Floats, expected: Floats) -> Floats:
        """How much better the other allele's frequency fits the first cohort's."""
        variances = (self._drift + WIDEST_DRIFT**2) / (self._plain + self._flipped + 1)
        as_labelled, reversed_ = (
            np.log1p((own - expected) ** 2 / (DRIFT_DF * variances[between]))
            for own in (angles, np.pi / 2 - angles)
        )
        return np.asarray((DRIFT_DF + 1) / 2 * (as_labelled - reversed_))

    def _check(self, block: Block, shared: Integers, variants: Integers) -> None:
        """Refuse what the variants so far show to be another build, or one study twice."""
        for at, cohort in enumerate(self.cohorts):
            wrong, compared = self.mismatched[at], self.mismatched[at] + self.shared[at]
            if wrong >= max(MOST_MISMATCHED * compared, FEWEST_TO_JUDGE):
                raise InputError(
                    f"{cohort.folder} seems to be on another genome build than "
                    f"{self.cohorts[0].folder}, or to label its alleles in another way: "
                    f"{wrong:,} of {compared:,} variants have another position or other alleles."
                )
            for earlier, twin in enumerate(self.cohorts[:at]):
                if twin.facts.digest == cohort.facts.digest:
                    # Simulated or renumbered cohorts can share their IDs and statuses by chance.
                    counts = np.full((len(self.cohorts), len(block.rows)), np.nan)
                    counts[block.cohorts[shared], variants] = numbers(block.records, "n_wm")[shared]
                    gaps = counts[at] - counts[earlier]
                    if (gaps == 0).sum() > np.isfinite(gaps).sum() / 2:
                        raise InputError(
                            f"{twin.folder} and {cohort.folder} are the same study, given twice: "
                            "they have the same samples, trait and genotypes."
                        )


def _changes(values: Integers) -> Flags:
    return np.r_[True, values[1:] != values[:-1]][: len(values)]


def _codes(texts: pa.Array | pa.ChunkedArray) -> Integers:
    """Numbered in the order of their first appearance."""
    return to_numpy(one_array(texts).dictionary_encode().indices).astype(np.int64)


def _allele_codes(records: pa.Table) -> tuple[Integers, Integers, Integers]:
    """Of each allele, and one of the pair that is the same in either order and on either strand."""
    alleles = [text_array(BASES), one_array(records["wild"]), one_array(records["mutant"])]
    codes = _codes(pa.concat_arrays([it.cast(pa.string()) for it in alleles]))
    wild, mutant = codes[len(BASES) :].reshape(2, -1)
    low, high, size = np.minimum(wild, mutant), np.maximum(wild, mutant), codes.max() + 1
    pairs, complements = low * size + high, (3 - high) * size + 3 - low
    return wild, mutant, np.where(high < len(BASES), np.minimum(pairs, complements), pairs)


def _sites(block: Block) -> Integers:
    """Rising with the place. A variant without a position is its name's site."""
    unplaced = np.flatnonzero(block.places & LAST_POSITION == 0)
    if not len(unplaced):
        return block.places
    sites = np.unique(block.places, return_inverse=True)[1] * len(unplaced)
    sites[unplaced] += _codes(block.records["snp"].take(to_arrow(unplaced)))
    return sites


def _clashes(labels: Integers, present: Flags) -> Flags:
    """The variants of a single cohort which lacks an earlier cohort's variant with their label."""
    labels, earliest = np.unique(labels, return_inverse=True)[1], present.argmax(axis=1)
    rivals = np.flatnonzero(np.bincount(labels)[labels] > 1)
    lacking = np.zeros(present.shape, bool)
    is_later = np.arange(present.shape[1]) > earliest[rivals, None]
    np.logical_or.at(lacking, labels[rivals], ~present[rivals] & is_later)
    return np.asarray((present.sum(axis=1) == 1) & lacking[labels, earliest])

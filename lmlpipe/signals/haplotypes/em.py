"""Haplotype frequencies by EM, and each sample's expected copies of them.

Samples with the same calls share one list of the ordered pairs of haplotypes that they could carry.
SNPs join one at a time, and when the lists grow long the unlikely pairs are dropped, as in
Clayton's SNPHAP. A short set drops none.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lmlpipe.compute.compiled import kernel
from lmlpipe.compute.intrinsics import scratch
from lmlpipe.stats.arrays import Counts, Flags, Floats, Integers

# A call is 0, 1 or 2 copies of the allele that haplotypes have as 1, or one of these.
MISSING, ON_FIRST, ON_SECOND, HAPLOID_MISSING = range(3, 7)
# For each call, whether it allows the alleles 00, 01, 10 and 11 on the two haplotypes.
ALLOWED = np.array(
    [
        [1, 0, 0, 0],
        [0, 1, 1, 0],
        [0, 0, 0, 1],
        [1, 1, 1, 1],
        [0, 0, 1, 0],
        [0, 1, 0, 0],
        [1, 0, 0, 1],
    ],
    dtype=bool,
)
PAIRS_UNTRIMMED, MOST_PAIRS_A_PATTERN, LEAST_POSTERIOR = 100_000, 128, 1e-9
# The likelihood can have several maxima. Each start climbs roughly, and the best one to the top.
STARTS, ROUGH, FINE, MOST_ITERATIONS = 6, 1e-2, 1e-7, 2000
# A stratum's frequencies are drawn towards everyone's, as by this many more haplotypes.
PRIOR_COPIES = 10.0


class _Pairs(NamedTuple):
    """`patterns` rises, and `haplotypes` is (2, pairs)."""

    patterns: Integers
    haplotypes: Integers


@dataclass(frozen=True)
class Haplotypes:
    """The commonest come first.

    Attributes:
        alleles: (haplotypes, SNPs) whether each has the counted allele.
        log_likelihood: of the calls, at those frequencies or at each stratum's own.
    """

    alleles: Flags
    frequencies: Floats
    log_likelihood: float
    _pairs: _Pairs
    _posteriors: Floats
    _patterns: Integers

    def expected(self, count: int) -> Floats:
        """(count, samples) expected copies of the commonest ones. A haploid's counts twice."""
        first, second = self._pairs.haplotypes
        by_pattern = self._chances(first, count) + self._chances(second, count)
        return np.take(by_pattern, self._patterns, axis=1)

    def homozygous(self, count: int) -> Floats:
        """(count, samples) the probability of two copies."""
        first, second = self._pairs.haplotypes
        by_pattern = self._chances(np.where(first == second, first, count), count)
        return np.take(by_pattern, self._patterns, axis=1)

    def _chances(self, haplotypes: Integers, count: int) -> Floats:
        size = int(self._pairs.patterns[-1]) + 1
        cells = np.minimum(haplotypes, count) * size + self._pairs.patterns
        sums = np.bincount(cells, self._posteriors, (count + 1) * size)
        return sums.reshape(-1, size)[:count].astype(float)


def estimate_haplotypes(
    calls: Counts,
    phases: Counts | None = None,
    strata: Integers | None = None,
    haploid: Flags | None = None,
) -> Haplotypes:
    """From (SNPs, samples) copies of an allele, with -1 for a missing call.

    Args:
        phases: 1 where a heterozygote is known to have that allele first, -1 where second, else 0.
        strata: each sample's population, numbered from 0. Mating is random within each.
        haploid: the samples with one haplotype, whose calls are 0 or 2.
    """
    haploid = np.zeros(calls.shape[1], bool) if haploid is None else haploid
    codes = np.where(calls < 0, np.where(haploid, HAPLOID_MISSING, MISSING), calls)
    if phases is not None:
        codes = np.select(
            [(calls == 1) & (phases == it) for it in (1, -1)], [ON_FIRST, ON_SECOND], codes
        )
    patterns = haploid.astype(np.int64)
    for own in codes:
        patterns = _renumbered(patterns * len(ALLOWED) + own)[1]
    sizes, examples = _sizes_and_examples(patterns)
    is_haploid = haploid[examples]

    pairs = _Pairs(np.arange(len(sizes)), np.zeros((2, len(sizes)), np.int64))
    alleles, frequencies = np.zeros((1, 0), bool), np.ones(1)
    for at, own in enumerate(codes[:, examples]):
        if len(pairs.patterns) > PAIRS_UNTRIMMED:
            frequencies, posteriors, _ = _maximum(pairs, sizes, is_haploid, frequencies, ROUGH)
            pairs = _trimmed(pairs, posteriors)
        before, added = np.nonzero(ALLOWED[own[pairs.patterns]])
        used, longer = _renumbered(2 * pairs.haplotypes[:, before] + np.divmod(added, 2))
        pairs = _Pairs(pairs.patterns[before], longer)
        alleles = np.column_stack([alleles[used // 2], used % 2 == 1])
        share = (calls[at].clip(0).sum() + 1) / (2 * np.count_nonzero(calls[at] >= 0) + 2)
        frequencies = frequencies[used // 2] * np.where(used % 2, share, 1 - share)

    # The starts only search for the one maximum, so no seed of the user's is needed.
    noise = np.random.default_rng(0).exponential(size=(STARTS - 1, len(frequencies)))
    starts = [frequencies, *(noise * np.sqrt(frequencies))]
    climbs = [_maximum(pairs, sizes, is_haploid, start, ROUGH) for start in starts]
    best = max(climbs, key=lambda climb: climb[-1])[0]
    frequencies, posteriors, log_likelihood = _maximum(pairs, sizes, is_haploid, best, FINE)

    if strata is not None and strata.any():
        # Each stratum has haplotypes of its own, and patterns.
        pooled, count, width = patterns, len(frequencies), int(strata.max()) + 1
        patterns = _renumbered(pooled * width + strata)[1]
        sizes, examples = _sizes_and_examples(patterns)
        borders = np.searchsorted(pairs.patterns, [pooled[examples], pooled[examples] + 1])
        lengths = borders[1] - borders[0]
        owners = np.repeat(np.arange(len(sizes)), lengths)
        copied = np.arange(len(owners)) + (borders[1] - np.cumsum(lengths))[owners]
        pairs, is_haploid = _Pairs(owners, pairs.haplotypes[:, copied]), haploid[examples]
        apart = _Pairs(owners, pairs.haplotypes + count * strata[examples][owners])
        prior = np.tile(PRIOR_COPIES * frequencies, (width, 1))
        _, posteriors, log_likelihood = _maximum(
            apart, sizes, is_haploid, prior + 1e-9, ROUGH, prior
        )
        copies = posteriors * (sizes * np.where(is_haploid, 0.5, 1))[owners]
        totals = np.bincount(pairs.haplotypes.ravel(), np.tile(copies, 2), count)
        frequencies = totals / totals.sum()

    order = np.argsort(-frequencies.round(9), kind="stable")
    pairs = _Pairs(pairs.patterns, np.argsort(order)[pairs.haplotypes])
    return Haplotypes(
        alleles[order], frequencies[order], log_likelihood, pairs, posteriors, patterns
    )


def _renumbered(values: Integers) -> tuple[Integers, Integers]:
    """As `np.unique` with its inverse, for small numbers and without sorting."""
    used = np.bincount(values.ravel()) > 0
    return np.flatnonzero(used), (np.cumsum(used) - 1)[values]


def _sizes_and_examples(patterns: Integers) -> tuple[Floats, Integers]:
    sizes = np.bincount(patterns).astype(float)
    examples = np.empty(len(sizes), np.int64)
    examples[patterns] = np.arange(len(patterns))
    return sizes, examples


def _trimmed(pairs: _Pairs, posteriors: Floats) -> _Pairs:
    order = np.lexsort((-posteriors, pairs.patterns))
    ranks = np.arange(len(order)) - np.searchsorted(pairs.patterns, pairs.patterns)
    likely = (ranks < MOST_PAIRS_A_PATTERN) & (posteriors[order] > LEAST_POSTERIOR)
    kept = order[likely | (ranks == 0)]
    return _Pairs(pairs.patterns[kept], pairs.haplotypes[:, kept])


def _maximum(
    pairs: _Pairs,
    sizes: Floats,
    haploid: Flags,
    start: Floats,
    tolerance: float,
    prior: Floats | None = None,
) -> tuple[Floats, Floats, float]:
    """The frequencies, the pairs' posterior probabilities, and the log-likelihood."""
    frequencies = np.atleast_2d(start / start.sum(axis=-1, keepdims=True))
    posteriors = np.empty(len(pairs.patterns))
    log_likelihood = _climb(
        np.searchsorted(pairs.patterns, np.arange(len(sizes) + 1)),
        np.ascontiguousarray(pairs.haplotypes),
        sizes,
        haploid,
        np.zeros_like(frequencies) if prior is None else prior,
        tolerance,
        frequencies,
        posteriors,
    )
    return frequencies[0], posteriors, log_likelihood


@kernel
def _climb(
    starts: Integers,
    haplotypes: Integers,
    sizes: Floats,
    haploid: Flags,
    prior: Floats,
    tolerance: float,
    by_stratum: Floats,
    posteriors: Floats,
) -> float:
    strata, count = by_stratum.shape
    frequencies, copies = by_stratum.reshape(-1), scratch(strata * count)
    last = log_likelihood = -np.inf
    for _ in range(MOST_ITERATIONS):
        copies[:], log_likelihood = 0.0, 0.0
        for pattern in range(len(sizes)):
            total = 0.0
            for at in range(starts[pattern], starts[pattern + 1]):
                second = 1.0 if haploid[pattern] else frequencies[haplotypes[1, at]]
                posteriors[at] = frequencies[haplotypes[0, at]] * second
                total += posteriors[at]
            log_likelihood += sizes[pattern] * np.log(total)
            inverse, weight = 1 / total, sizes[pattern] / (1 + haploid[pattern])
            for at in range(starts[pattern], starts[pattern + 1]):
                posteriors[at] *= inverse
                copies[haplotypes[0, at]] += weight * posteriors[at]
                copies[haplotypes[1, at]] += weight * posteriors[at]
        if abs(log_likelihood - last) < tolerance:
            break
        last = log_likelihood
        for stratum in range(strata):
            total = 0.0
            for at in range(count):
                by_stratum[stratum, at] = copies[stratum * count + at] + prior[stratum, at]
                total += by_stratum[stratum, at]
            for at in range(count):
                # The floor lets a later SNP revive a haplotype, and keeps products from underflow.
                by_stratum[stratum, at] = max(by_stratum[stratum, at] / total, 1e-12)
    return log_likelihood

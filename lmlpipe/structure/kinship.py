"""Find related pairs by KING's robust kinship (Manichaikul et al. 2010), on bit planes.

Kinship is a half, less the squared distance between two samples' genotypes over twice the distance
expected of unrelated ones. KING takes that from the less heterozygous of the two, and so needs no
allele frequencies. Inbred lines have no heterozygotes, and take it from the markers' variances.
"""

import math

import numpy as np

from lmlpipe.compute.compiled import inner_kernel, kernel
from lmlpipe.compute.intrinsics import popcount, scratch
from lmlpipe.compute.parallel import shard_chunks, threaded_map
from lmlpipe.compute.progress import progress
from lmlpipe.stats.arrays import Flags, Floats, Integers, Words
from lmlpipe.structure.marker_matrix import CALLED, COPIES, MarkerMatrix
from lmlpipe.structure.products import Quads
from lmlpipe.structure.relatives import FIRST_DEGREE, MOST_RELATIVES, SECOND_DEGREE, Relatives

U = np.uint64
QUADS_A_WORD = 16
SAMPLES_A_TASK, SAMPLES_A_TILE = 64, 256
# Every pair is first tried on this many markers, and dropped if it is this many standard errors
# under the limit. The variance of KING's numerator is at most this share of its denominator.
SCREEN_MARKERS, SCREEN_Z, SCREEN_VARIANCE = 3072, 3.5, 0.6
FEWEST_SCREEN_MARKERS = 1024
# The standard deviation of the kinship of unrelated samples at one common marker.
SPREAD = 0.9


def kinship_limit(samples: int, pruned: int, least: float = SECOND_DEGREE) -> float:
    """The `least`, unless the markers are so few that some unrelated pair would reach it."""
    return min(max(least, SPREAD * math.sqrt(4 * math.log(samples) / pruned)), FIRST_DEGREE)


class Kinship:
    """Kinship on all markers of `matrix`, of which the `pruned` ones are nearly independent.

    `planes` is (samples, 2, words): the low and the high bits of 64 neighbouring markers' codes.
    """

    def __init__(self, matrix: MarkerMatrix, pruned: Flags, inbred: bool) -> None:
        self._matrix, self._pruned = matrix, np.flatnonzero(pruned)
        self._distance = _expected_distance(matrix) if inbred else 0.0
        self.planes = np.empty((matrix.samples, 2, _words(matrix.quads)), dtype=np.uint64)
        for words in shard_chunks(self.planes.shape[2], 8):
            quads = matrix.quads[QUADS_A_WORD * words.start : QUADS_A_WORD * words.stop]
            self.planes[..., words] = _planes(quads).T

    def between(self, a: Integers, b: Integers) -> Floats:
        """(pairs,) NaN or minus infinity where the two share no heterozygous call."""
        kinship = np.empty(len(a))
        _between(self.planes, self._distance, a, b, kinship)
        return kinship

    def search(self, among: Flags, shard: int = 0, shards: int = 1) -> Relatives:
        """One shard of the pairs `among` these samples that reach `kinship_limit`."""
        samples = np.flatnonzero(among)
        limit = kinship_limit(len(samples), len(self._pruned))
        noise = kinship_limit(len(samples), len(self._pruned), least=0)
        screen = self._screen(samples)
        screened = len(self._pruned) >= FEWEST_SCREEN_MARKERS and not self._distance
        slack = SCREEN_Z if screened else math.inf
        rule = (self._distance, limit, noise**2 * len(self._matrix), slack)
        low, high = screen[:, 0], screen[:, 1]
        hets = np.bitwise_count(high & ~low).sum(axis=0, dtype=np.float32)
        rates = np.bitwise_count(high | ~low).sum(axis=0, dtype=np.float32)
        rates /= max(1, 64 * len(screen))

        def block(rows: slice) -> Relatives:
            others = np.zeros((rows.stop - rows.start, MOST_RELATIVES), dtype=np.int64)
            kinship = np.full(others.shape, -np.inf)
            _search(self.planes, samples, screen, hets, rates, rule, rows.start, others, kinship)
            found = kinship > -np.inf
            a = samples[rows][found.nonzero()[0]]
            return Relatives(a, others[found], kinship[found], np.full(len(a), np.nan))

        # Early samples have the most pairs, so the shards take turns.
        tasks = shard_chunks(len(samples), SAMPLES_A_TASK)[shard::shards]
        blocks = threaded_map(block, tasks, self._matrix.threads)
        return Relatives.joined(list(progress(blocks, "Kinship", len(tasks))))

    def _screen(self, samples: Integers) -> Words:
        """(words, 2, samples) planes of the most telling markers; `words` is even."""
        balance = np.abs(self._matrix.frequencies[self._pruned] - 0.5)
        count = min(SCREEN_MARKERS, len(balance)) // 128 * 128
        chosen = np.sort(self._pruned[np.argsort(balance, kind="stable")[:count]])
        return _planes(self._matrix.take(chosen, samples).quads)


def _expected_distance(matrix: MarkerMatrix) -> float:
    """The mean squared difference between two samples at a marker."""
    counts = matrix.counts * CALLED
    squares = (counts * (COPIES - 2 * matrix.frequencies[:, None]) ** 2).sum(axis=1)
    return float(2 * np.mean(squares / np.maximum(counts.sum(axis=1) - 1, 1)))


def _words(quads: Quads) -> int:
    return -(-len(quads) // QUADS_A_WORD)


def _planes(quads: Quads) -> Words:
    """(words, 2, samples) the low and the high bits of the codes, padded with missing calls."""
    planes = np.zeros((_words(quads), 2, quads.shape[1]), dtype=np.uint64)
    _fill_planes(quads, planes)
    return planes


@kernel
def _fill_planes(quads: Quads, planes: Words) -> None:
    absent = scratch(quads.shape[1], np.uint8)
    for sample in range(len(absent)):
        absent[sample] = 0x55
    for word in range(len(planes)):
        low, high = planes[word, 0], planes[word, 1]
        for byte in range(8):
            at, shift = QUADS_A_WORD * word + 2 * byte, U(8 * byte)
            one = quads[at] if at < len(quads) else absent
            other = quads[at + 1] if at + 1 < len(quads) else absent
            for sample in range(len(low)):
                a, b = one[sample], other[sample]
                low[sample] |= U(a & 0x55 | (b & 0x55) << 1) << shift
                high[sample] |= U(a >> 1 & 0x55 | b & 0xAA) << shift


@inner_kernel
def _pair(planes: Words, distance: float, a: int, b: int) -> tuple[float, float]:
    """The kinship, and the number of markers that both have called."""
    hets_a = hets_b = unlike = opposite = calls = U(0)
    for word in range(planes.shape[2]):
        low_a, high_a = planes[a, 0, word], planes[a, 1, word]
        low_b, high_b = planes[b, 0, word], planes[b, 1, word]
        called = (high_a | ~low_a) & (high_b | ~low_b)
        het_a, het_b = high_a & ~low_a & called, high_b & ~low_b & called
        hets_a += popcount(het_a)
        hets_b += popcount(het_b)
        unlike += popcount(het_a ^ het_b)
        opposite += popcount((low_a ^ low_b) & (high_a ^ high_b) & ~(low_a ^ high_a))
        calls += popcount(called)
    expected = distance * calls if distance else 2.0 * min(hets_a, hets_b)
    return 0.5 - (unlike + 4.0 * opposite) / (2 * expected), float(calls)


@kernel
def _between(planes: Words, distance: float, a: Integers, b: Integers, kinship: Floats) -> None:
    for pair in range(len(a)):
        kinship[pair] = _pair(planes, distance, a[pair], b[pair])[0]


@inner_kernel
def _numerators(screen: Words, sample: int, start: int, sums: Integers) -> None:
    """Markers where both are heterozygous, less twice those where they share no allele."""
    for at in range(len(sums)):
        sums[at] = 0
    for word in range(0, len(screen), 2):
        l1, h1 = screen[word, 0, sample], screen[word, 1, sample]
        l2, h2 = screen[word + 1, 0, sample], screen[word + 1, 1, sample]
        het1, hom1, het2, hom2 = h1 & ~l1, ~(l1 ^ h1), h2 & ~l2, ~(l2 ^ h2)
        lows1, highs1 = screen[word, 0, start:], screen[word, 1, start:]
        lows2, highs2 = screen[word + 1, 0, start:], screen[word + 1, 1, start:]
        for at in range(len(sums)):
            both = popcount(highs1[at] & ~lows1[at] & het1)
            both += popcount(highs2[at] & ~lows2[at] & het2)
            opposite = popcount((lows1[at] ^ l1) & (highs1[at] ^ h1) & hom1)
            opposite += popcount((lows2[at] ^ l2) & (highs2[at] ^ h2) & hom2)
            sums[at] += np.int64(both - opposite - opposite)


@kernel
def _search(
    planes: Words,
    samples: Integers,
    screen: Words,
    hets: Floats,
    rates: Floats,
    rule: tuple[float, float, float, float],
    first: int,
    others: Integers,
    kinship: Floats,
) -> None:
    """Fill each row with the closest relatives, among the later ones, of a sample from `first` on.

    `rule` is the expected distance (0 for KING's); the limit; the least value of kinship squared
    times shared calls, which keeps out pairs that only noise lifts; and the screen's slack.
    """
    distance, limit, evidence, slack = rule
    sums, margins = scratch(SAMPLES_A_TILE, np.int64), scratch(SAMPLES_A_TILE, np.float32)
    for tile in range(first, len(samples), SAMPLES_A_TILE):
        for row in range(len(others)):
            a = first + row
            start, stop = max(tile, a + 1), min(tile + SAMPLES_A_TILE, len(samples))
            if start >= stop:
                continue
            _numerators(screen, a, start, sums[: stop - start])
            their_hets, their_rates = hets[start:stop], rates[start:stop]
            for at in range(stop - start):
                denominator = hets[a] * their_rates[at] + their_hets[at] * rates[a]
                error = math.sqrt(SCREEN_VARIANCE * denominator)
                margins[at] = sums[at] - limit * denominator + slack * error
            for at in range(stop - start):
                if margins[at] < 0:
                    continue
                value, calls = _pair(planes, distance, samples[a], samples[start + at])
                if value >= limit and value**2 * calls >= evidence:
                    weakest = 0
                    for place in range(kinship.shape[1]):
                        weakest = place if kinship[row, place] < kinship[row, weakest] else weakest
                    if value > kinship[row, weakest]:
                        others[row, weakest], kinship[row, weakest] = samples[start + at], value

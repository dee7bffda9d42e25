"""Read SNPs at even steps through the genome: count each sample's calls, and choose the markers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmlpipe.compute.parallel import shard_chunks, threaded_map
from lmlpipe.compute.progress import progress
from lmlpipe.genotypes.counting import count_genotypes, count_snps
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.genotypes.variants import OUTSIDE_KEEP_LIST, OUTSIDE_REGIONS
from lmlpipe.io.arrow import one_array, text_array, to_arrow, to_numpy
from lmlpipe.io.saved import SavedArrays
from lmlpipe.limits import FEWEST_MARKERS, FEWEST_PLACES, FEWEST_PRUNED, FEWEST_TO_JUDGE, INBRED
from lmlpipe.stats.arrays import Counts, Flags, Integers, Words
from lmlpipe.structure.pruning import prune
from lmlpipe.structure.result import Coverage

# The map is cut into pieces, and this many SNPs are read in each. Shards share out whole pieces.
MOST_PIECES, SNPS_A_PIECE = 20, 2048
# Where most SNPs are rare, as in sequence data, up to this many times more are read.
MOST_DENSER = 16
MOST_MARKERS, FEWEST_OF_MOST, MOST_CALLS = 32_768, 8192, 2**31
COMMON = 0.05
# A marker is called in half the samples, and in nearly as many as the typical SNP.
LEAST_CALL_RATE, CALL_RATE_SLACK = 0.5, 0.1
# A SNP with this share of the calls was typed in everyone.
WELL_CALLED = 0.8
# The calls of a marker have this imputation r², or are among this share of the best.
WELL_IMPUTED, BEST_IMPUTED = 0.9, 0.25
# A shorter keep list says which SNPs to test, and not which can be trusted.
SHORT_LIST = 10_000
# On fewer chromosomes, two siblings may well be identical.
FEWEST_CHROMOSOMES = 5


@dataclass(frozen=True)
class Survey(SavedArrays):
    """What some or all of the pieces hold.

    Attributes:
        rows, pruned: as `markers` and `pruned` of a `Structure`.
        counts: (markers, 3) samples with 0, 1 and 2 copies of allele 2.
        missing: (2, samples) missing calls among the SNPs that were read, of any frequency: at
            those that few samples lack, and at the others.
        read: (2,) how many SNPs there were of each kind.
    """

    rows: Integers
    pruned: Flags
    counts: Counts
    missing: Integers
    read: Integers

    @classmethod
    def joined(cls, parts: Sequence[Survey], samples: int) -> Survey:
        return cls(
            np.concatenate([np.zeros(0, np.int64), *(part.rows for part in parts)]),
            np.concatenate([np.zeros(0, bool), *(part.pruned for part in parts)]),
            np.concatenate([np.zeros((0, 3), np.int32), *(part.counts for part in parts)]),
            sum((part.missing for part in parts), np.zeros((2, samples), np.int64)),
            sum((part.read for part in parts), np.zeros(2, np.int64)),
        )

    @property
    def inbred(self) -> bool:
        copies = self.counts[:, 1] + 2.0 * self.counts[:, 2]
        expected = copies * (1 - copies / (2 * self.counts.sum(axis=1)))
        return bool(self.counts[:, 1].sum() < (1 - INBRED) * expected.sum())

    def coverage(self, genotypes: Genotypes) -> Coverage:
        if len(self.rows) < FEWEST_PLACES:
            return Coverage.FEW_SNPS
        names, codes = chromosomes_of(genotypes, self.rows)
        positions = to_numpy(genotypes.variants["position"].take(to_arrow(self.rows)))
        megabases = len(np.unique(codes << 32 | positions // 1_000_000))
        is_map = megabases >= FEWEST_PLACES or (genotypes.mapped and _spans(codes, positions))
        if len(self.rows) < FEWEST_MARKERS and not is_map:
            return Coverage.FEW_SNPS
        if len(genotypes) < FEWEST_TO_JUDGE:
            return Coverage.FEW_SAMPLES
        if self.pruned.sum() < (2 * FEWEST_TO_JUDGE if is_map else FEWEST_PRUNED):
            return Coverage.FEW_SNPS
        if len(self.rows) < FEWEST_MARKERS:
            return Coverage.SPARSE
        spread = len(names) >= FEWEST_CHROMOSOMES
        # SNPs with no places are taken to be from all over the genome.
        unplaced = not genotypes.mapped or not positions.any()
        return Coverage.GENOME if spread or unplaced else Coverage.PARTIAL


def _spans(chromosomes: Integers, positions: Integers) -> bool:
    """Whether the markers cover three or more chromosomes from their starts, as genes do not."""
    each = np.split(positions, np.flatnonzero(np.diff(chromosomes)) + 1)
    covered = sum(np.minimum(np.diff(own, prepend=0), own[-1] / 10).sum() for own in each)
    return len(each) >= 3 and bool(2 * covered > sum(own[-1] for own in each))


def survey(genotypes: Genotypes, shard: int = 0, shards: int = 1, threads: int = 1) -> Survey:
    rows = informative_rows(genotypes, on_x=False)
    count = min(MOST_PIECES, -(-len(rows) // SNPS_A_PIECE))
    most = min(MOST_MARKERS, max(FEWEST_OF_MOST, MOST_CALLS // len(genotypes)))
    pieces = np.array_split(rows, count) if count else []
    own = pieces[count * shard // shards : count * (shard + 1) // shards]
    parts = threaded_map(lambda piece: _piece(genotypes, piece, most // count), own, threads)
    return Survey.joined(list(progress(parts, "Choosing markers", len(own))), len(genotypes))


def informative_rows(genotypes: Genotypes, on_x: bool) -> Integers:
    """The variants that may speak for a sample, whether or not they are to be tested."""
    reasons = genotypes.variants["excluded"]
    chosen = to_numpy(reasons.is_null())
    if not chosen.all():
        untested = [OUTSIDE_REGIONS] + [OUTSIDE_KEEP_LIST] * int(chosen.sum() < SHORT_LIST)
        chosen = chosen | to_numpy(pc.is_in(reasons, text_array(untested)))
    rows = np.flatnonzero(chosen & (to_numpy(genotypes.variants["females_only"]) == on_x))
    quality = to_numpy(genotypes.variants["quality"])[rows]
    if (quality >= WELL_IMPUTED).all():
        return rows
    return rows[quality >= min(WELL_IMPUTED, np.quantile(quality, 1 - BEST_IMPUTED))]


def evenly(rows: Integers, most: int) -> Integers:
    return rows if len(rows) <= most else rows[np.arange(most) * len(rows) // most]


def locate(genotypes: Genotypes, rows: Integers) -> pa.Table:
    """These variants, for `Genotypes.packed`."""
    return genotypes.variants.select(["part", "record", "females_only"]).take(to_arrow(rows))


def _piece(genotypes: Genotypes, piece: Integers, quota: int) -> Survey:
    probes = rows = evenly(piece, SNPS_A_PIECE)
    snps, mask = locate(genotypes, rows), genotypes.mask()[None]
    counts: Counts = np.empty((len(rows), 3), np.int32)
    missing, read = np.zeros((2, 32 * genotypes.words), np.int64), np.zeros(2, np.int64)
    for block in genotypes.reads(len(rows)):
        packed = genotypes.packed(snps[block])
        counts[block] = count_genotypes(packed, mask)[:, 0]
        patchy = counts[block].sum(axis=1) < WELL_CALLED * len(genotypes)
        missing += [_missing_calls(packed[~patchy]), _missing_calls(packed[patchy])]
        read += np.bincount(patchy, minlength=2)
    found = len(suitable(counts, len(genotypes)))
    if 2 * found < quota and len(piece) > len(probes):
        rows = evenly(piece, SNPS_A_PIECE * min(MOST_DENSER, quota // max(found, 1)))
        counts = count_snps(genotypes, locate(genotypes, rows), mask)[:, 0]
    chosen = evenly(suitable(counts, len(genotypes)), quota)
    rows, pruned = rows[chosen], np.zeros(0, dtype=bool)
    if len(rows):
        packed = genotypes.packed(locate(genotypes, rows))
        pruned = prune(packed, genotypes.columns, chromosomes_of(genotypes, rows)[1])
    return Survey(rows, pruned, counts[chosen], missing[:, genotypes.columns], read)


def suitable(counts: Counts, samples: int, frequency: float = COMMON) -> Integers:
    called = counts.sum(axis=1)
    copies = counts[:, 1] + 2 * counts[:, 2]
    common = np.minimum(copies, 2 * called - copies) >= np.maximum(2 * called * frequency, 1)
    least = max(LEAST_CALL_RATE * samples, np.median(called) - CALL_RATE_SLACK * samples)
    return np.flatnonzero(common & (called >= least) & (counts[:, 1] < called))


def chromosomes_of(genotypes: Genotypes, rows: Integers) -> tuple[list[str], Integers]:
    names = one_array(genotypes.variants["chromosome"].take(to_arrow(rows)))
    coded = names.cast(pa.string()).dictionary_encode()
    return coded.dictionary.to_pylist(), to_numpy(coded.indices).astype(np.int64)


def _missing_calls(packed: Words) -> Integers:
    """How many of the (k, words) rows have no call at each place in a row."""
    bits, found = packed & ~(packed >> 1), np.zeros((8 * packed.shape[1], 4), np.int64)
    # A byte holds the sum of 255 rows.
    for rows, place in product(shard_chunks(len(packed), 255), range(4)):
        found[:, place] += (bits[rows] >> 2 * place & 0x0101010101010101).sum(axis=0).view(np.uint8)
    return found.ravel()

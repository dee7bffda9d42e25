"""Search every SNP for a null allele, with each of its neighbours as the tag."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lmlpipe.compute.parallel import shard_chunks, threaded_map
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.genotypes.pair_counting import SNP_COLUMNS, JointCounter
from lmlpipe.io.arrow import one_array, to_arrow, to_numpy
from lmlpipe.lml.fisher import fisher_p
from lmlpipe.snp_graphs.adjusted.adjustment import Adjustment
from lmlpipe.snp_graphs.assays import assay_columns, genotype_counts
from lmlpipe.snp_graphs.null_alleles import evidence
from lmlpipe.snp_graphs.null_alleles.evidence import (
    CARRIERS,
    HETEROZYGOTES,
    LARGEST_P,
    LEVEL,
    NO_CALL,
    NON_CARRIERS,
)
from lmlpipe.snp_graphs.null_alleles.frequency import fit_null_allele
from lmlpipe.stats.arrays import Flags, Floats, Integers
from lmlpipe.stats.tails import chi_squared_tail, deviate

NEIGHBOURS = 10
SNPS_AT_ONCE = 1024
PROBES, SNPS_A_PROBE = 32, 64
# The families of tests: on heterozygotes, where the tag's carriers do not lack calls and where they
# do; and on calls alone. Each has its own correction, for so many false names in a study.
NOT_LACKING, LACKING, ON_CALLS = range(3)
FALSE_NAMES = np.array([0.05, 0.2, 0.01])
# Ordinary LD makes most p-values far too large. So Bonferroni's correction is for the tests with a
# p-value under this, and applies to p over this (Ellis, Pecanka and Goeman).
SCREEN = 0.02
# As in Holm's method, the tests that are beyond doubt do not count against the others.
BEYOND_DOUBT = 1e-7
TAGS_TRIED = 3
SHARED_NO_CALLS_P = 1e-4


@dataclass(frozen=True)
class _Candidates:
    """With `by_wild`, the tag's W goes with the null allele. `tables` are as in `evidence`."""

    snp: Integers
    tag: Integers
    by_wild: Flags
    tables: Floats
    tail: Floats
    no_call_tail: Floats
    family: Integers

    def __getitem__(self, rows: Integers | Flags) -> "_Candidates":
        return _Candidates(*(it[rows] for it in vars(self).values()))


class NullAlleleSearch:
    """Of all SNPs that can be read, whether or not they pass quality control. W is allele 2."""

    def __init__(self, genotypes: Genotypes, adjustment: Adjustment) -> None:
        self.genotypes, self.adjustment = genotypes, adjustment
        usable = genotypes.variants.filter(genotypes.variants["excluded"].is_null())
        self.variants = usable.append_column(
            "wild_is_allele1", to_arrow(np.zeros(len(usable), bool))
        )
        snps = {name: to_numpy(self.variants[name]) for name in SNP_COLUMNS}
        self.counter = JointCounter(genotypes, snps)
        names = one_array(self.variants["chromosome"].cast(pa.string())).dictionary_encode()
        # Males are called outside `females_only` stretches and not within, so each stands apart.
        self.stretches = 2 * to_numpy(names.indices) + snps["females_only"]
        self.positions = to_numpy(self.variants["position"]) * genotypes.mapped
        probes = shard_chunks(max(len(self), 1), SNPS_A_PROBE)
        self.probes = probes[:: len(probes) // PROBES + 1]
        probed = [self._tables(it)[1] for it in self.probes]
        self.inbreeding = evidence.inbreeding_of(np.concatenate(probed))

    def __len__(self) -> int:
        return int(self.variants.num_rows)

    def run(self, threads: int = 1) -> pa.Table:
        """The rows of null_alleles.tsv."""
        tests, parts = np.zeros(len(FALSE_NAMES)), []
        chunks = shard_chunks(max(len(self), 1), SNPS_AT_ONCE)
        for counted, part in threaded_map(self._screen, chunks, threads):
            tests += counted
            parts.append(part[part.tail > _least_tails(tests)[part.family]])
        found = _Candidates(
            *map(np.concatenate, zip(*(vars(it).values() for it in parts), strict=True))
        )
        least = _least_tails(tests)
        found = found[found.tail > least[found.family]]
        found = found[
            np.where(
                found.family == ON_CALLS,
                evidence.looks_null_in_lines(found.tables),
                evidence.looks_null(found.tables, found.no_call_tail),
            )
        ]
        # An imputed SNP has no assay. As a tag, its errors can hide heterozygotes but not calls.
        typed = to_numpy(self.variants["quality"]) >= 1
        found = found[typed[found.snp] & (typed[found.tag] | (found.family != NOT_LACKING))]
        found = found[
            np.lexsort((-found.tail - found.no_call_tail, found.family == ON_CALLS, found.snp))
        ]
        named = dict(self._confirm(found, least))
        return self._describe(found[np.array([*named], np.int64)], np.array([*named.values()]))

    def _screen(self, chunk: slice) -> tuple[Integers, _Candidates]:
        """How many tests of each family are in doubt, and those that may come to pass."""
        ends, tables = self._tables(chunk)
        tail, no_call_tail = evidence.exact_tests(tables)
        if self.inbreeding:
            tail = evidence.exact_tests(evidence.outbred(tables, self.inbreeding))[0]
        first, second = (np.flatnonzero(it > -np.log10(SCREEN)) for it in (tail, no_call_tail))
        rows = np.r_[first, second]
        tail = np.r_[tail[first], evidence.unexplained_no_calls(tables[second])]
        family = np.where(no_call_tail[rows] > -np.log10(LEVEL), LACKING, NOT_LACKING)
        family[len(first) :] = ON_CALLS
        in_doubt = (tail > -np.log10(SCREEN)) & (tail < -np.log10(BEYOND_DOUBT))
        tests = np.bincount(family[in_doubt], minlength=len(FALSE_NAMES))
        side, pair = rows // 2 % 2, rows // 4
        found = ends[side, pair], ends[1 - side, pair], rows % 2 == 1
        return tests, _Candidates(*found, tables[rows], tail, no_call_tail[rows], family)

    def _tables(self, chunk: slice) -> tuple[Integers, Floats]:
        """(2, k) pairs of neighbours, and the four tables of each, as `evidence` takes them."""
        first = np.repeat(np.arange(*chunk.indices(len(self))), NEIGHBOURS)
        second = first + 1 + np.arange(len(first)) % NEIGHBOURS
        first, second = first[second < len(self)], second[second < len(self)]
        # Two records of one site may be the alleles of one variant.
        apart = (self.positions[first] != self.positions[second]) | (self.positions[first] == 0)
        kept = apart & (self.stretches[first] == self.stretches[second])
        first, second = first[kept], second[kept]
        counts = genotype_counts(
            self.genotypes, self.variants[chunk.start : chunk.stop + NEIGHBOURS]
        )
        tables = np.zeros((len(first), 4, 4))
        tables[:, :3, :3] = called = self.counter.pairs(first, second, self.counter.everyone)[:, 0]
        tables[:, :3, 3] = counts[first - chunk.start] - np.einsum("kij->ki", called)
        tables[:, 3, :3] = counts[second - chunk.start] - np.einsum("kij->kj", called)
        return np.stack([first, second]), evidence.oriented(tables).reshape(-1, 4, 3)

    def _confirm(self, found: _Candidates, least: Floats) -> Iterator[tuple[int, float]]:
        """For each SNP, its first tag that passes given ancestry and relatives, with that tail."""
        basis, unlinked = self.adjustment.design.basis, self.adjustment.inflation
        inflation = max(unlinked.additive, unlinked.mixed, self.adjustment.linked)
        keys = 2 * found.snp + (found.family == ON_CALLS)
        ranks, last = np.arange(len(keys)) - np.searchsorted(keys, keys), -1
        needed = least[found.family]
        for row in np.flatnonzero(ranks < TAGS_TRIED).tolist():
            if found.snp[row] == last:
                continue
            tail = found.tail[row]
            z = deviate(10**-tail) if tail < 300 else (4.6 * tail) ** 0.5
            codes, tag = self.counter.codes(np.array([found.snp[row], found.tag[row]]))
            classes = np.array([0, 2, 1, -1], np.int8)[tag] if found.by_wild[row] else tag
            if found.family[row] == ON_CALLS:
                given = np.vstack([basis, self._usual_failure(found.snp[row])])
                z = min(z, max(evidence.adjusted_no_call_z(codes, classes, given), 0))
            elif len(basis) > 1:
                if self.inbreeding:
                    codes = _thinned(codes, classes, found.tables[row], self.inbreeding)
                z = min(z, max(evidence.adjusted_z(codes, classes, basis), 0))
            tail = min(tail, float(chi_squared_tail(z * z / inflation, 1)) + np.log10(2))
            if tail > needed[row]:
                last = found.snp[row]
                yield row, tail

    @cached_property
    def _uncalled(self) -> Integers:
        """(probes, samples) their missing calls."""
        rows = np.arange(len(self))
        return np.array([(self.counter.codes(rows[it]) < 0).sum(axis=0) for it in self.probes])

    def _usual_failure(self, snp: int) -> Floats:
        """Each sample's log odds of having no call, away from this SNP."""
        away = [not it.start - NEIGHBOURS <= snp < it.stop + NEIGHBOURS for it in self.probes]
        uncalled = self._uncalled[away].sum(axis=0)
        return np.log((uncalled + 1) / (SNPS_A_PROBE * sum(away) - uncalled + 1))

    def _deletions(self, found: _Candidates) -> Integers:
        """Neighbours share a number if they share their tag, or the samples that have no call."""
        joined = np.zeros(len(found.snp), dtype=bool)
        a, b = found.snp[:-1], found.snp[1:]
        near = (b - a <= NEIGHBOURS) & (self.stretches[a] == self.stretches[b])
        for row in np.flatnonzero(near).tolist():
            uncalled = self.counter.codes(found.snp[row : row + 2]) < 0
            if self.counter.snps["females_only"][a[row]]:
                uncalled = uncalled[:, self.genotypes.females]
            both, each, n = uncalled.all(axis=0).sum(), uncalled.sum(axis=1), uncalled.shape[1]
            shared = (
                both * n > each.prod() and fisher_p(both, each[0], each[1], n) < SHARED_NO_CALLS_P
            )
            tags = {(found.tag[at], found.by_wild[at]) for at in (row, row + 1)}
            joined[row + 1] = shared or len(tags) == 1
        return np.cumsum(~joined)

    def _describe(self, found: _Candidates, tails: Floats) -> pa.Table:
        snps, tags = (self.variants.take(to_arrow(it)) for it in (found.snp, found.tag))
        frequency, r2 = fit_null_allele(found.tables)
        assays, sizes = assay_columns(self.genotypes, snps), found.tables.sum(axis=1)
        heterozygotes = found.tables[:, 0, HETEROZYGOTES]
        deletion = self._deletions(found)
        numbers = {
            "frequency": frequency.round(4),
            "neg_log10_p": tails,
            "tag_r2": r2.round(3),
            "deletion": deletion,
            "deletion_snps": np.bincount(deletion)[deletion],
            "tag_heterozygotes": (sizes - found.tables[:, NO_CALL])[:, HETEROZYGOTES].astype(
                np.int64
            ),
            "heterozygotes": heterozygotes.astype(np.int64),
            "heterozygotes_expected": evidence.expected_heterozygotes(found.tables)[
                :, HETEROZYGOTES
            ].round(1),
            "tag_homozygotes": sizes[:, CARRIERS].astype(np.int64),
            "uncalled": found.tables[:, NO_CALL, CARRIERS].astype(np.int64),
            "neg_log10_uncalled_p": found.no_call_tail,
            **{name: assays[name] for name in ("call_rate", "hwe_p")},
        }
        columns = {name: snps[name] for name in ("snp", "chromosome", "position")}
        columns["tag"] = tags["snp"]
        columns["tag_allele"] = pc.if_else(
            to_arrow(found.by_wild), tags["allele2"], tags["allele1"]
        )
        columns |= {name: to_arrow(it) for name, it in numbers.items()}
        return pa.Table.from_arrays([*columns.values()], [*columns])


def _least_tails(tests: Floats) -> Floats:
    return -np.log10(np.minimum(FALSE_NAMES * SCREEN / np.maximum(tests, 1), LARGEST_P))


def _thinned(
    codes: NDArray[np.int8], classes: NDArray[np.int8], table: Floats, inbreeding: float
) -> NDArray[np.int8]:
    """With no call in as many homozygous non-carriers as `evidence.outbred` leaves out."""
    spare, codes = table - evidence.outbred(table[None], inbreeding)[0], codes.copy()
    for genotype in (1, 2):
        rows = np.flatnonzero((codes == genotype) & (classes == NON_CARRIERS))
        count = int(spare[genotype, NON_CARRIERS])
        codes[rows[np.arange(count) * len(rows) // max(count, 1)]] = -1
    return codes

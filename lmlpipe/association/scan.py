"""Count, filter and test a cohort's SNPs, a chunk at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lmlpipe.association import models
from lmlpipe.association.adjusted import AdjustedTests
from lmlpipe.association.covariates import covariate_basis
from lmlpipe.association.exact import hardy_weinberg_p
from lmlpipe.association.models import Note
from lmlpipe.association.records import LOCATION, Exclusion, outcome_count, record_type
from lmlpipe.association.screen import ScreenedTests
from lmlpipe.association.unadjusted import table_tests
from lmlpipe.genotypes.cohort import Cohort
from lmlpipe.genotypes.counting import count_genotypes
from lmlpipe.io.arrow import to_numpy
from lmlpipe.qc.hardy_weinberg import choose_strata
from lmlpipe.stats.arrays import Counts, Integers, Records

MOST_SNPS_A_CHUNK = 8192
BYTES_A_CHUNK = 1 << 26
# Genotypes are counted while they are still in the processor's cache.
BYTES_A_READ = 1 << 21
PROBES = 500
SPARSE = 5


class Scanner:
    """Turns rows of `variants.parquet` into records of `record_type`."""

    def __init__(self, cohort: Cohort, qc: Mapping[str, float], exact: bool) -> None:
        self.cohort, self.qc = cohort, qc
        self.variants = pq.ParquetFile(cohort.folder / "variants.parquet")
        self.categorical = cohort.summary["phenotype"]["type"] == "categorical"
        self.outcomes = outcome_count(cohort.summary["phenotype"])
        phenotype = to_numpy(cohort.samples["phenotype"])
        basis, self.notes = covariate_basis(cohort, self.outcomes)
        self.test: Callable[[Records, Counts], Records]
        if not self.categorical:
            from lmlpipe.association.linear import (
                LinearTests,
            )  # It needs scipy, which loads slowly.

            self.test = LinearTests(cohort, phenotype, basis)
            levels = [cohort.mask()]
        else:
            levels = [cohort.mask(phenotype == level) for level in range(self.outcomes + 1)]
            if len(basis) > 1:
                self.test = ScreenedTests(AdjustedTests(cohort, phenotype.astype(np.intp), basis))
            else:
                self.test = lambda _snps, tables: table_tests(tables, exact)
        self.adjusted = len(basis) > 1
        strata = choose_strata(cohort, self._probes(), qc["min_hwe_p"])
        self.notes += strata.notes
        self.warnings = strata.warnings
        # The controls are usually both a level and a stratum, and are then counted once.
        self.masks, places = np.unique(levels + strata.masks, axis=0, return_inverse=True)
        self.levels, self.strata = places[: len(levels)], places[len(levels) :]

        snp_bytes = 100 * len(self.masks) + 400 * self.outcomes
        if self.adjusted or not self.categorical:
            snp_bytes += 64 * cohort.words + 32 * (self.outcomes * (len(basis) + 3)) ** 2
        self.chunk_size = max(1, min(MOST_SNPS_A_CHUNK, BYTES_A_CHUNK // snp_bytes))

    def read(self, chunks: Sequence[slice]) -> Iterator[pa.Table]:
        """The variants of consecutive chunks."""
        columns = ["allele1", "allele2", "part", "record", "females_only", "excluded"]
        starts = np.cumsum([0, *self._group_sizes])
        held, held_groups = None, range(0)
        for chunk in chunks:
            first, last = np.searchsorted(starts, [chunk.start, chunk.stop - 1], side="right") - 1
            if held is None or last not in held_groups:
                held_groups = range(first, last + 1)
                held = self.variants.read_row_groups(held_groups, columns, use_threads=False)
            yield held.slice(chunk.start - starts[held_groups[0]], chunk.stop - chunk.start)

    def __call__(self, variants: pa.Table) -> Records:
        records = np.zeros(variants.num_rows, record_type(self.outcomes))
        snps = _locations(variants)
        usable = to_numpy(variants["excluded"].is_null())
        counts = np.zeros((len(snps), len(self.masks), 3), dtype=np.int32)
        counts[usable] = self._count(snps[usable])
        tables = counts.take(self.levels, axis=1)
        totals = np.einsum("klg->kg", tables)
        surplus = totals[:, 0] - totals[:, 2]
        first_by_name = to_numpy(pc.less_equal(variants["allele1"], variants["allele2"]))
        snps["wild_is_allele1"] = (surplus > 0) | ((surplus == 0) & first_by_name)
        turned = ~snps["wild_is_allele1"]
        tables = np.where(turned[:, None, None], tables[:, :, ::-1], tables)
        totals = np.where(turned[:, None], totals[:, ::-1], totals)

        hwe_p = np.full(len(snps), np.nan)
        for stratum in self.strata:
            hwe_p = np.fmin(hwe_p, hardy_weinberg_p(counts[:, stratum]))
        sizes = np.einsum("klg->kl", tables)
        called, genotypes = np.einsum("kl->k", sizes), np.count_nonzero(totals, axis=1)
        females, everyone = max(1, self.cohort.females.sum()), self.cohort.samples.num_rows
        call_rate = called / np.where(snps["females_only"], females, everyone)
        frequency = (totals[:, 1] + 2 * totals[:, 2]) / np.maximum(2 * called, 1)
        reasons = {
            Exclusion.BEFORE_SCAN: ~usable,
            Exclusion.CALL_RATE: call_rate < self.qc["min_call_rate"],
            Exclusion.NO_CALLS: called == 0,
            Exclusion.MONOMORPHIC: totals[:, 0] == called,
            Exclusion.ALL_HETEROZYGOUS: genotypes == 1,
            Exclusion.FREQUENCY: frequency < self.qc["min_maf"],
            Exclusion.HARDY_WEINBERG: hwe_p < self.qc["min_hwe_p"],
            Exclusion.ONE_LEVEL: self.categorical & (np.count_nonzero(sizes, axis=1) == 1),
        }
        exclusion = np.select(list(reasons.values()), list(reasons))
        tested = np.flatnonzero(exclusion == Exclusion.TESTED)
        if len(tested):
            results = self.test(snps[tested], tables[tested])
            models.add_note(results, Note.TWO_GENOTYPES, genotypes[tested] == 2)
            exclusion[tested] = _why_untested(results)
            as_bytes = f"V{results.itemsize}"
            records["results"].view(as_bytes)[tested] = results.view(as_bytes)

        records["location"], records["exclusion"] = snps, exclusion
        records["counts"], records["controls"] = totals, tables[:, 0]
        records["hwe_p"], records["call_rate"] = hwe_p, call_rate
        records["sparse"] = _least(totals) * _least(sizes) < SPARSE * called.astype(np.int64)
        return records

    @cached_property
    def _group_sizes(self) -> list[int]:
        metadata = self.variants.metadata
        return [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]

    def _count(self, snps: Records) -> Counts:
        counts = np.empty((len(snps), len(self.masks), 3), dtype=np.int32)
        step = max(1, BYTES_A_READ // (8 * self.cohort.words))
        for start in range(0, len(snps), step):
            part = slice(start, start + step)
            counts[part] = count_genotypes(self.cohort.packed(snps[part]), self.masks)
        return counts

    def _probes(self) -> Records:
        """Usable SNPs at even steps through the map: the same ones in every shard."""
        columns = ["part", "record", "females_only", "excluded"]
        each = -(-PROBES // max(1, len(self._group_sizes)))
        probes = [np.zeros(0, LOCATION)]
        for group in range(len(self._group_sizes)):
            variants = self.variants.read_row_group(group, columns, use_threads=False)
            rows = np.flatnonzero(to_numpy(variants["excluded"].is_null()))
            probes.append(_locations(variants)[rows[:: max(1, -(-len(rows) // each))]])
        return np.concatenate(probes)


def _locations(variants: pa.Table) -> Records:
    snps = np.zeros(variants.num_rows, LOCATION)
    for name in ("part", "record", "females_only"):
        snps[name] = to_numpy(variants[name])
    return snps


def _least(counts: Counts) -> Integers:
    """The smallest count above zero in each row."""
    columns = np.where(counts > 0, counts, np.iinfo(np.int32).max).T.astype(np.int64, order="C")
    return np.asarray(columns.min(axis=0))


def _why_untested(results: Records) -> Integers:
    untested = np.count_nonzero(results["method"], axis=1) == 0
    reasons = {
        Exclusion.NOT_CONVERGED: untested & (results["notes"] & Note.NOT_CONVERGED > 0),
        Exclusion.NO_RESIDUAL: untested & (results["notes"] & Note.NO_RESIDUAL > 0),
        Exclusion.COLLINEAR: untested,
    }
    return np.select(list(reasons.values()), list(reasons))

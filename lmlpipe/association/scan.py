"""Count, filter and test a study's SNPs, a chunk at a time."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmlpipe.association import models
from lmlpipe.association.adjusted import AdjustedTests
from lmlpipe.association.covariates import covariate_basis
from lmlpipe.association.models import Note
from lmlpipe.association.records import LOCATION, Exclusion, record_type
from lmlpipe.association.screen import ScreenedTests
from lmlpipe.association.unadjusted import table_tests
from lmlpipe.genotypes.counting import count_genotypes
from lmlpipe.io.arrow import to_numpy
from lmlpipe.qc.hardy_weinberg import HardyWeinbergRule
from lmlpipe.samples.analysis import Analysis
from lmlpipe.settings.qc import Qc
from lmlpipe.stats.arrays import Counts, Integers, Records

MOST_SNPS_A_CHUNK = 8192
BYTES_A_CHUNK = 1 << 26
# Genotypes are counted while they are still in the processor's cache.
BYTES_A_READ = 1 << 21
SPARSE = 5


class Scanner:
    """Turns rows of `Genotypes.variants` into records of `record_type`."""

    def __init__(self, analysis: Analysis, qc: Qc, exact: bool) -> None:
        genotypes, trait = analysis.genotypes, analysis.trait
        self.genotypes, self.qc = genotypes, qc
        self.categorical, self.outcomes = bool(trait.levels), trait.outcomes
        phenotype = trait.phenotype.values
        basis, self.notes = covariate_basis(trait)
        self.test: Callable[[Records, Counts], Records]
        if not self.categorical:
            from lmlpipe.association.linear import (
                LinearTests,
            )  # It needs scipy, which loads slowly.

            self.test = LinearTests(genotypes, phenotype, basis)
            levels = [genotypes.mask()]
        else:
            levels = [genotypes.mask(phenotype == level) for level in range(self.outcomes + 1)]
            if len(basis) > 1:
                self.test = ScreenedTests(
                    AdjustedTests(genotypes, phenotype.astype(np.intp), basis)
                )
            else:
                self.test = lambda _snps, tables: table_tests(tables, exact)
        self.adjusted = len(basis) > 1
        controls = phenotype == 0 if self.categorical else None
        strata = HardyWeinbergRule(
            genotypes, controls, trait.groups, analysis.structure, qc.min_hwe_p
        )
        self.hardy_weinberg = strata
        self.notes += strata.notes
        self.warnings = strata.warnings
        # The controls are usually both a level and a stratum, and are then counted once.
        self.masks, places = np.unique(levels + strata.masks, axis=0, return_inverse=True)
        self.levels, self.strata = places[: len(levels)], places[len(levels) :]

        snp_bytes = 100 * len(self.masks) + 400 * self.outcomes
        if self.adjusted or not self.categorical:
            snp_bytes += 64 * genotypes.words + 32 * (self.outcomes * (len(basis) + 3)) ** 2
        self.chunk_size = max(1, min(MOST_SNPS_A_CHUNK, BYTES_A_CHUNK // snp_bytes))

    def read(self, chunks: Sequence[slice]) -> Iterator[pa.Table]:
        """The variants of each chunk."""
        return (self.genotypes.variants[chunk] for chunk in chunks)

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

        hwe_p, failed_assay = self.hardy_weinberg(counts[:, self.strata], snps)
        sizes = np.einsum("klg->kl", tables)
        called, seen = np.einsum("kl->k", sizes), np.count_nonzero(totals, axis=1)
        females, everyone = max(1, self.genotypes.females.sum()), len(self.genotypes)
        call_rate = called / np.where(snps["females_only"], females, everyone)
        frequency = (totals[:, 1] + 2 * totals[:, 2]) / np.maximum(2 * called, 1)
        reasons = {
            Exclusion.BEFORE_SCAN: ~usable,
            Exclusion.CALL_RATE: call_rate < self.qc.min_call_rate,
            Exclusion.NO_CALLS: called == 0,
            Exclusion.MONOMORPHIC: totals[:, 0] == called,
            Exclusion.ALL_HETEROZYGOUS: seen == 1,
            Exclusion.FREQUENCY: frequency < self.qc.min_maf,
            Exclusion.HARDY_WEINBERG: failed_assay,
            Exclusion.ONE_LEVEL: self.categorical & (np.count_nonzero(sizes, axis=1) == 1),
        }
        exclusion = np.select(list(reasons.values()), list(reasons))
        tested = np.flatnonzero(exclusion == Exclusion.TESTED)
        if len(tested):
            results = self.test(snps[tested], tables[tested])
            models.add_note(results, Note.TWO_GENOTYPES, seen[tested] == 2)
            exclusion[tested] = _why_untested(results)
            as_bytes = f"V{results.itemsize}"
            records["results"].view(as_bytes)[tested] = results.view(as_bytes)

        records["location"], records["exclusion"] = snps, exclusion
        records["counts"], records["controls"] = totals, tables[:, 0]
        records["hwe_p"], records["call_rate"] = hwe_p, call_rate
        records["sparse"] = _least(totals) * _least(sizes) < SPARSE * called.astype(np.int64)
        return records

    def _count(self, snps: Records) -> Counts:
        counts = np.empty((len(snps), len(self.masks), 3), dtype=np.int32)
        step = max(1, BYTES_A_READ // (8 * self.genotypes.words))
        for start in range(0, len(snps), step):
            part = slice(start, start + step)
            counts[part] = count_genotypes(self.genotypes.packed(snps[part]), self.masks)
        return counts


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

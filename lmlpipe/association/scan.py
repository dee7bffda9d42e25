"""Count, filter and test a study's SNPs, a chunk at a time."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmlpipe.association import models
from lmlpipe.association.calls import Calls, Test, chunk_size, level_masks
from lmlpipe.association.models import Note
from lmlpipe.association.null_model import NullModel
from lmlpipe.association.records import Exclusion, locations_of, record_type
from lmlpipe.compute.parallel import shard_chunks, threaded_map
from lmlpipe.compute.progress import progress
from lmlpipe.genotypes.counting import count_genotypes, count_snps
from lmlpipe.io.arrow import one_array, to_numpy
from lmlpipe.qc.analysis import Analysis
from lmlpipe.qc.hardy_weinberg import HardyWeinbergRule
from lmlpipe.qc.missingness import MissingnessRule
from lmlpipe.settings.qc import Qc
from lmlpipe.stats.arrays import Counts, Floats, Integers, Records

MOST_SNPS_A_CHUNK = 8192
SPARSE = 5


class Scanner:
    """Turns rows of `Genotypes.variants` into records of `record_type`.

    `test` is for the null model's `tested` samples, and so are the counts and filters.
    """

    def __init__(self, analysis: Analysis, null: NullModel, test: Test, qc: Qc) -> None:
        genotypes, trait, structure = analysis.genotypes, analysis.trait, analysis.structure
        if not null.tested.all():
            rows = np.flatnonzero(null.tested)
            genotypes, trait = genotypes.subset(rows), trait.among(rows)
            structure = structure.subset(rows)
        self.genotypes, self.test, self.qc = genotypes, test, qc
        self.categorical, self.outcomes = bool(trait.levels), trait.outcomes
        values = trait.phenotype.values
        controls = values == 0 if trait.levels else None
        self.equilibrium = HardyWeinbergRule(
            genotypes, controls, trait.groups, structure, qc.min_hwe_p, values
        )
        self.missingness = MissingnessRule(
            genotypes, values, self.categorical, qc.min_missingness_p, structure
        )
        self.levels = level_masks(genotypes, values, len(trait.levels))
        # The rules' sets of samples are mostly the levels, and are then counted once.
        sets = [list(self.levels), self.equilibrium.masks, self.missingness.masks]
        every = [mask for masks in sets for mask in masks]
        self.masks, places = np.unique(every, axis=0, return_inverse=True)
        self.places = np.split(places, np.cumsum([len(masks) for masks in sets[:-1]]))
        snp_bytes = 100 * len(self.masks) + 400 * self.outcomes
        self.chunk_size = min(MOST_SNPS_A_CHUNK, chunk_size(test, other_bytes=snp_bytes))

    def run(self, shard: int = 0, shards: int = 1, threads: int = 1) -> Iterator[Records]:
        """The records of one shard of the variants, in map order."""
        variants = self.genotypes.variants
        chunks = shard_chunks(len(variants), self.chunk_size, shard, shards)
        records = threaded_map(self, (variants[chunk] for chunk in chunks), threads)
        yield from progress(records, f"Scan {shard}", len(chunks))

    def __call__(self, variants: pa.Table) -> Records:
        records = np.zeros(variants.num_rows, record_type(self.outcomes))
        snps, usable = locations_of(variants), to_numpy(variants["excluded"].is_null())
        chromosomes = one_array(variants["chromosome"])
        counts = np.zeros((len(snps), len(self.masks), 3), dtype=np.int32)
        counts[usable] = count_snps(self.genotypes, snps[usable], self.masks)
        tables, in_strata, by_trait = (counts.take(places, axis=1) for places in self.places)
        on_x = np.flatnonzero(usable & snps["females_only"] & self.genotypes.males.any())
        males = self._count_both_sexes(
            Calls(self.genotypes, snps, chromosomes, self.levels).take(on_x)
        )
        males -= tables[on_x]

        totals = np.einsum("klg->kg", tables)
        surplus = 2 * (totals[:, 0] - totals[:, 2])
        surplus[on_x] += (males[..., 0] - males[..., 2]).sum(axis=1)
        first_by_name = to_numpy(pc.less_equal(variants["allele1"], variants["allele2"]))
        snps["wild_is_allele1"] = (surplus > 0) | ((surplus == 0) & first_by_name)
        turned = ~snps["wild_is_allele1"]
        tables = np.where(turned[:, None, None], tables[:, :, ::-1], tables)
        totals = np.where(turned[:, None], totals[:, ::-1], totals)
        males = np.where(turned[on_x, None, None], males[:, :, ::-1], males)
        records["location"], records["counts"], records["controls"] = snps, totals, tables[:, 0]
        records["males"][on_x] = males[..., ::2].sum(axis=1)

        sizes = np.einsum("klg->kl", tables)
        called, seen = np.einsum("kl->k", sizes), np.count_nonzero(totals, axis=1)
        records["sparse"] = _least(totals) * _least(sizes) < SPARSE * called.astype(np.int64)
        records["call_rate"] = call_rate = self._call_rates(records, called)
        sizes[on_x] += males.sum(axis=2)
        major, minor = models.allele_counts(totals, records["males"])
        reasons = {
            Exclusion.BEFORE_SCAN: ~usable,
            Exclusion.CALL_RATE: call_rate < self.qc.min_call_rate,
            Exclusion.NO_CALLS: major == 0,
            Exclusion.MONOMORPHIC: minor == 0,
            Exclusion.ALL_HETEROZYGOUS: totals[:, 1] * 2 == major + minor,
            Exclusion.FREQUENCY: minor / np.maximum(major + minor, 1) < self.qc.min_maf,
        }
        exclusion = np.select(list(reasons.values()), list(reasons))
        left = np.flatnonzero(exclusion == Exclusion.TESTED)
        records["hwe_p"][left], off_balance = self.equilibrium(in_strata[left], snps[left])
        one_level = self.categorical & (np.count_nonzero(sizes[left], axis=1) == 1)
        uneven = self.missingness(by_trait[left], snps[left])[1]
        exclusion[left] = np.select(
            [one_level, uneven, off_balance],
            [Exclusion.ONE_LEVEL, Exclusion.MISSINGNESS, Exclusion.HARDY_WEINBERG],
        )

        # What the two rules remove is tested too, so that a hit among them can be named.
        if len(rows := left[~one_level]):
            calls = Calls(self.genotypes, snps, chromosomes, self.levels, counted=tables)
            results = self.test(calls.take(rows))
            models.add_note(results, Note.TWO_GENOTYPES, seen[rows] == 2)
            exclusion[rows] = np.where(exclusion[rows], exclusion[rows], _why_untested(results))
            as_bytes = f"V{results.itemsize}"
            records["results"].view(as_bytes)[rows] = results.view(as_bytes)
        records["exclusion"] = exclusion
        return records

    def _count_both_sexes(self, calls: Calls) -> Counts:
        """(k, levels, 3) by copies of allele 2."""
        counts = np.empty((len(calls), len(self.levels), 3), dtype=np.int32)
        for part in self.genotypes.reads(len(calls)):
            packed = calls.take(np.arange(part.start, part.stop)).joined_by_males().packed
            counts[part] = count_genotypes(packed, self.levels)
        return counts

    def _call_rates(self, records: Records, called: Counts) -> Floats:
        """On X among the females, or among the males if there is no female."""
        females, males = self.genotypes.females.sum(), self.genotypes.males.sum()
        on_x = called / females if females else records["males"].sum(axis=1) / max(males, 1)
        return np.where(records["location"]["females_only"], on_x, called / len(self.genotypes))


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

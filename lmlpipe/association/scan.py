"""Count, filter and test a study's SNPs, a chunk at a time."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmlpipe.association import models
from lmlpipe.association.calls import Calls, level_masks
from lmlpipe.association.models import Note
from lmlpipe.association.records import Exclusion, locations_of, record_type, take_records
from lmlpipe.association.snp_tests import SnpTests
from lmlpipe.compute.parallel import shard_chunks, threaded_map
from lmlpipe.compute.progress import progress
from lmlpipe.genotypes.counting import count_snps
from lmlpipe.genotypes.terms import ABSENT
from lmlpipe.genotypes.variants import marked_poor
from lmlpipe.io.arrow import to_numpy
from lmlpipe.limits import AS_IF_TYPED
from lmlpipe.model.null import NullModel
from lmlpipe.qc.analysis import Analysis
from lmlpipe.qc.call_rates import CallRates
from lmlpipe.qc.hardy_weinberg import HardyWeinbergRule
from lmlpipe.qc.missingness import MissingnessRule
from lmlpipe.settings.qc import Qc
from lmlpipe.stats.arrays import Counts, Flags, Integers, Records, row_sums

# Larger chunks cost less for each SNP, but a study must have enough to share out.
USUAL_SNPS_A_CHUNK, MOST_SNPS_A_CHUNK, ENOUGH_CHUNKS = 8192, 16_384, 64
BYTES_A_CHUNK = 1 << 26
SPARSE = 5


class Scanner:
    """Turns rows of `Genotypes.variants` into records of `record_type`.

    With no `null` model it only counts and filters.
    """

    def __init__(
        self, analysis: Analysis, null: NullModel | None, qc: Qc, fisher: bool = True
    ) -> None:
        genotypes, trait, structure = analysis.genotypes, analysis.trait, analysis.structure
        genotypes = null.genotypes if null else genotypes
        self.genotypes, self.qc, self.effects = genotypes, qc, null.effects if null else 1
        self.test = SnpTests(null, fisher) if null else None
        self.categorical = bool(trait.levels)
        values = trait.phenotype.values
        controls = values == 0 if trait.levels else None
        self.equilibrium = HardyWeinbergRule(
            genotypes, controls, trait.groups, structure, qc.min_hwe_p, values
        )
        self.missingness = MissingnessRule(
            genotypes, values, self.categorical, qc.min_missingness_p if null else 0, structure
        )
        self.call_rates = CallRates(genotypes, analysis.partly_typed)
        self.levels = level_masks(genotypes, values, len(trait.levels))
        # The rules' sets of samples are mostly the levels, and are then counted once.
        sets = [list(self.levels), self.equilibrium.masks, self.missingness.masks]
        every = [mask for masks in sets for mask in masks]
        self.masks, places = np.unique(every, axis=0, return_inverse=True)
        self.places = np.split(places, np.cumsum([len(masks) for masks in sets[:-1]]))
        snp_bytes = 100 * len(self.masks) + 400 * self.effects
        wanted = max(USUAL_SNPS_A_CHUNK, len(genotypes.variants) // ENOUGH_CHUNKS)
        self.chunk_size = min(wanted, MOST_SNPS_A_CHUNK, BYTES_A_CHUNK // snp_bytes)

    def run(self, shard: int = 0, shards: int = 1, threads: int = 1) -> Iterator[Records]:
        """The records of one shard of the variants, in map order."""
        variants = self.genotypes.variants
        chunks = shard_chunks(len(variants), self.chunk_size, shard, shards)
        records = threaded_map(self, (variants[chunk] for chunk in chunks), threads)
        yield from progress(records, f"Scan {shard}", len(chunks))

    def __call__(self, variants: pa.Table) -> Records:
        records = np.zeros(variants.num_rows, record_type(self.effects))
        snps, kept = locations_of(variants), to_numpy(variants["excluded"].is_null())
        usable = kept | marked_poor(variants["excluded"])
        counts = np.zeros((len(snps), len(self.masks), 3), dtype=np.int32)
        counts[usable] = count_snps(self.genotypes, read := take_records(snps, usable), self.masks)
        tables, in_strata, by_trait = (counts.take(places, axis=1) for places in self.places)
        on_x = np.flatnonzero(usable & snps["females_only"] & self.genotypes.males.any())
        snps["wild_is_allele1"] = True
        males = Calls(self.genotypes, snps[on_x]).count(self.levels) - tables[on_x]

        totals = np.einsum("klg->kg", tables)
        surplus = 2 * (totals[:, 0] - totals[:, 2])
        surplus[on_x] += (males[..., 0] - males[..., 2]).sum(axis=1)
        first_by_name = to_numpy(pc.less_equal(variants["allele1"], variants["allele2"]))
        snps["wild_is_allele1"] = (surplus > 0) | ((surplus == 0) & first_by_name)
        for cells, of in (tables, snps), (totals, snps), (males, snps[on_x]):
            _swap_homozygotes(cells, ~of["wild_is_allele1"])
        records["location"], records["counts"], records["controls"] = snps, totals, tables[:, 0]
        records["males"][on_x] = males[..., ::2].sum(axis=1)

        records["call_rate"][usable] = self.call_rates(read, row_sums(totals)[usable])
        major, minor = models.allele_counts(totals, records["males"])
        records["maf"], records["info"] = minor / np.maximum(major + minor, 1), 1
        tables[on_x] += males
        totals[on_x] += males.sum(axis=1)
        sizes, seen = np.einsum("klg->kl", tables), row_sums(totals > 0)
        called = row_sums(sizes)
        records["sparse"] = _least(totals) * _least(sizes) < SPARSE * called

        # What a filter removes is tested too, so that a hit among them can be named.
        calls, imputed = Calls(self.genotypes, snps), np.zeros(len(snps), dtype=bool)
        imputed[usable] = calls.take(usable).imputed
        one_level = self.categorical & (row_sums(sizes > 0) == 1)
        rows = np.flatnonzero(usable & ~one_level & ((seen > 1) | imputed))
        results, dosed = np.zeros(len(rows), records["results"].dtype), rows[imputed[rows]]
        if self.test:
            keys = self.test.null.keys(variants)[rows]
            results, described = self.test(calls.take(rows), keys, tables.take(rows, 0))
            described = described[imputed[rows]]
        else:
            described = calls.take(dosed).imputation()
        records["maf"][dosed], records["info"][dosed] = described["frequency"], described["info"]
        seen[dosed] = np.count_nonzero(described["expected"] >= ABSENT, axis=1)
        models.add_note(results, Note.TWO_GENOTYPES, seen[rows] == 2)
        records["results"].view(f"V{results.itemsize}")[rows] = results.view(f"V{results.itemsize}")

        reasons = {
            Exclusion.BEFORE_SCAN: ~kept,
            Exclusion.CALL_RATE: records["call_rate"] < self.qc.min_call_rate,
            Exclusion.NO_CALLS: called == 0,
            Exclusion.ALL_HETEROZYGOUS: (seen == 1) & (totals[:, 1] == called),
            Exclusion.MONOMORPHIC: seen == 1,
            Exclusion.FREQUENCY: records["maf"] < self.qc.min_maf,
            Exclusion.INFO: records["info"] < self.qc.min_info,
        }
        exclusion = np.select(list(reasons.values()), list(reasons))
        left = np.flatnonzero(exclusion == Exclusion.TESTED)
        passed = snps.take(left)
        records["hwe_p"][left], off_balance = self.equilibrium(in_strata.take(left, 0), passed)
        own = records["results"]
        untested = bool(self.test) & (row_sums(own["method"] != 0) == 0)[left]
        # Where genotypes are in doubt, the likeliest ones are not in equilibrium.
        off_balance &= to_numpy(variants["quality"])[left] >= AS_IF_TYPED
        reasons = {
            Exclusion.ONE_LEVEL: one_level[left],
            Exclusion.MISSINGNESS: self.missingness(by_trait.take(left, 0), passed)[1],
            Exclusion.HARDY_WEINBERG: off_balance,
            Exclusion.NO_RESIDUAL: untested & (own["notes"][left] & Note.NO_RESIDUAL > 0),
            Exclusion.COLLINEAR: untested,
        }
        exclusion[left] = np.select(list(reasons.values()), list(reasons))
        records["exclusion"] = exclusion
        return records


def _swap_homozygotes(counts: Counts, rows: Flags) -> None:
    excess = ((counts[..., 2] - counts[..., 0]).T * rows).T
    counts[..., 0] += excess
    counts[..., 2] -= excess


def _least(counts: Counts) -> Integers:
    """The smallest count above zero in each row."""
    columns = np.where(counts > 0, counts, np.iinfo(np.int32).max).T.astype(np.int64, order="C")
    return np.asarray(columns.min(axis=0))

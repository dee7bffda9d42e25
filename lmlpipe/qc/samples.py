"""Check a study's samples: their calls, sex, relatives, ancestry and heterozygosity."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.limits import FEWEST_TO_JUDGE
from lmlpipe.qc.duplicates import same_genome
from lmlpipe.qc.heterozygosity import given_ancestry, heterozygosity
from lmlpipe.qc.inferred_sex import InferredSex, infer_sex
from lmlpipe.qc.outliers import Range, call_rate_outliers, inbreeding_range, too_homozygous
from lmlpipe.qc.sample_checks import LIMITS, MEASURES, Failure, SampleChecks
from lmlpipe.settings.qc import Qc
from lmlpipe.settings.structure import StructureSettings
from lmlpipe.stats.arrays import Flags, Floats, Integers
from lmlpipe.structure.components import principal_components, shows_kinship
from lmlpipe.structure.kinship import Kinship, kinship_limit
from lmlpipe.structure.marker_matrix import MarkerMatrix
from lmlpipe.structure.pedigree import pedigree_pairs
from lmlpipe.structure.relatives import Relatives
from lmlpipe.structure.result import Coverage, Structure
from lmlpipe.structure.survey import WELL_CALLED, Survey, chromosomes_of, survey

# Kinship and components mean nothing in a sample with fewer of the SNPs called.
FEWEST_CALLS = 0.1
# With more relatives than this for each sample, families are large enough to become components.
MANY_RELATIVES = 15
# So many samples are enough to tell whether a thin map shows families.
MOST_ON_A_THIN_MAP = 20_000


def check_samples(
    genotypes: Genotypes,
    parents: Integers | None = None,
    qc: Qc | None = None,
    pcs: int | None = None,
    threads: int = 1,
) -> SampleChecks:
    """All the stages at once. `parents` is from `pedigree.number_parents`."""
    checker = SampleChecker(genotypes, survey(genotypes, threads=threads), qc or Qc(), threads)
    return checker.finish(checker.related_pairs(), parents, pcs or StructureSettings().pcs)


class SampleChecker:
    """The stages that follow the survey. `related_pairs` may be shared out between jobs."""

    def __init__(self, genotypes: Genotypes, surveyed: Survey, qc: Qc, threads: int = 1) -> None:
        self.genotypes, self.survey, self.qc, self.threads = genotypes, surveyed, qc, threads
        self.call_rate = 1 - surveyed.missing.sum(axis=0) / max(surveyed.read.sum(), 1)
        # The slack keeps a rate of exactly the limit from failing by a rounding error.
        least = qc.min_sample_call_rate - 1e-9
        self.few_calls = self.call_rate < least
        # Where most SNPs are patchy, a sample that has the shared ones was not typed at those.
        (shared, patchy), lacking = surveyed.read, surveyed.missing[0]
        has_shared = (shared - lacking) / max(shared, 1) >= max(least, WELL_CALLED)
        self.partly_typed = self.few_calls & has_shared & (patchy > shared)
        self.usable = ~self.few_calls & (self.call_rate >= FEWEST_CALLS)
        self.coverage = surveyed.coverage(genotypes)
        if self.coverage.checked and self.usable.sum() < FEWEST_TO_JUDGE:
            self.coverage = Coverage.FEW_SAMPLES
        self.inbred = self.coverage.checked and surveyed.inbred
        self.judged = self.coverage == Coverage.GENOME and not self.inbred

    @cached_property
    def matrix(self) -> MarkerMatrix:
        return MarkerMatrix.read(self.genotypes, self.survey.rows, self.threads)

    @cached_property
    def kinship(self) -> Kinship:
        return Kinship(self.matrix, self.survey.pruned, self.inbred)

    def related_pairs(self, shard: int = 0, shards: int = 1) -> Relatives:
        if not self.coverage.checked:
            return Relatives.none()
        return self.kinship.search(self.usable, shard, shards)

    def finish(self, found: Relatives, parents: Integers | None, pcs: int) -> SampleChecks:
        """`found` holds every shard of `related_pairs`."""
        samples = len(self.genotypes)
        measures, limits = np.zeros(samples, MEASURES), np.zeros((), LIMITS)
        for name in ("inbreeding", "inbreeding_given_ancestry", "x_inbreeding"):
            measures[name] = np.nan
        measures["call_rate"], measures["partly_typed"] = self.call_rate, self.partly_typed
        measures["identical_to"] = measures["copy_of"] = np.arange(samples)
        # Partly typed samples fail only below, if the study needs the markers that they lack.
        measures["failure"][self.few_calls & ~self.partly_typed] = Failure.FEW_CALLS
        limits[()] = (self.qc.min_sample_call_rate, 0, *Range(), math.inf)
        recorded = Relatives.none() if parents is None else pedigree_pairs(parents)
        few = Coverage.FEW_SNPS if self.coverage.checked else self.coverage
        unchecked = replace(Structure.unchecked(samples, few), relatives=recorded)
        if not self.coverage.checked:
            return SampleChecks(unchecked, measures, limits)

        if len(recorded):
            measured = self.kinship.between(recorded.a, recorded.b)
            told = np.isfinite(measured) & self.usable[recorded.a] & self.usable[recorded.b]
            recorded = replace(recorded, kinship=np.where(told, measured, recorded.pedigree))
        if self.judged:
            copies = found.take(same_genome(self.kinship.planes, found))
            measures["identical_to"] = copies.first_of_family(samples)
        if self.qc.drop_duplicates:
            measures["copy_of"] = measures["identical_to"]
        # Its planes are as large as the matrix.
        vars(self).pop("kinship", None)
        relatives = Relatives.joined([recorded, found])

        outliers = self.judged and self.qc.drop_outliers
        pooled = heterozygosity(self.matrix)
        fitted = self._to_fit(self.usable, relatives)
        components = principal_components(self.matrix, self.survey.pruned, fitted, relatives, pcs)
        if self.coverage == Coverage.SPARSE and not (components.ancestry or self._shows_kinship()):
            return SampleChecks(unchecked, measures, limits)
        ill_called = np.zeros(samples, dtype=bool)
        places = (components.scores * np.sqrt(components.eigenvalues))[:, : components.ancestry]
        if outliers:
            ill_called[self.usable], limits["call_rate"] = call_rate_outliers(
                self.call_rate[self.usable], places[self.usable]
            )
        sound = self.usable & ~ill_called
        # Components that are families would make a family that has none seem too homozygous, and
        # half-sibs, whose other parents are not of the family, too heterozygous.
        of_families = not self.inbred and (
            (fitted[relatives.a] & fitted[relatives.b]).sum() > samples
            or 2 * len(relatives) > MANY_RELATIVES * samples
        )
        ancestry = components.scores[:, : 0 if of_families else components.ancestry]
        own = given_ancestry(self.matrix, pooled, ancestry)
        low, high = inbreeding_range(_known(own.inbreeding[sound])) if outliers else Range()
        limits["inbreeding_low"], limits["inbreeding_high"] = low, high
        contaminated = own.inbreeding + own.allowance < low
        homozygous, known = np.zeros(samples, dtype=bool), sound & ~np.isnan(own.inbreeding)
        homozygous[known] = too_homozygous(own.inbreeding[known], high, places[known])
        sex = infer_sex(self.genotypes) if self.judged else InferredSex.unknown(samples)
        failures = {
            Failure.FEW_CALLS: self.few_calls,
            Failure.CALL_RATE: ill_called,
            Failure.TOO_HETEROZYGOUS: contaminated,
            Failure.TOO_HOMOZYGOUS: homozygous,
            Failure.NOT_FEMALE: self.qc.drop_wrong_sex & self.genotypes.females & sex.males,
            Failure.NOT_MALE: self.qc.drop_wrong_sex & self.genotypes.males & sex.females,
        }
        measures["failure"] = np.select(list(failures.values()), list(failures))
        measures["inbreeding"] = pooled.inbreeding
        measures["inbreeding_given_ancestry"] = own.inbreeding
        measures["x_inbreeding"], measures["inferred_female"], measures["inferred_male"] = sex

        # A mixture of two samples seems related to everyone.
        relatives = relatives.take(~contaminated[relatives.a] & ~contaminated[relatives.b])
        pruned = int(self.survey.pruned.sum())
        limits["kinship"] = kinship_limit(int(self.usable.sum()), pruned)
        markers = self.survey.rows, self.survey.pruned
        structure = Structure(self.coverage, *components, relatives, self.inbred, *markers)
        return SampleChecks(structure, measures, limits)

    def _shows_kinship(self) -> bool:
        pruned, samples = self.survey.pruned, np.flatnonzero(self.usable)[:MOST_ON_A_THIN_MAP]
        chromosomes = chromosomes_of(self.genotypes, self.survey.rows[pruned])[1]
        return shows_kinship(self.matrix.take(pruned, samples), chromosomes)

    def _to_fit(self, sound: Flags, relatives: Relatives) -> Flags:
        """Unrelated samples, or families would become components.

        Among inbred lines kinship is mostly ancestry, so all of them are fitted.
        """
        among = relatives.take(sound[relatives.a] & sound[relatives.b])
        unrelated = sound & among.unrelated(len(sound))
        return sound if self.inbred or unrelated.sum() < FEWEST_TO_JUDGE else unrelated


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]

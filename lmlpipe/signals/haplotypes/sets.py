"""The haplotypes of one set of SNPs, and their effects on the trait."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.association.calls import Calls
from lmlpipe.model.fit import Fit
from lmlpipe.model.null import NullModel
from lmlpipe.model.score import Hypothesis, Test
from lmlpipe.signals.haplotypes.em import Haplotypes, estimate_haplotypes
from lmlpipe.signals.tables import EFFECT
from lmlpipe.stats.arrays import Counts, Flags, Floats, Integers
from lmlpipe.structure.clusters import ancestry_clusters
from lmlpipe.structure.result import Structure

# By default a haplotype is pooled if it has fewer copies, within these limits on its frequency.
USUAL_COPIES, USUAL_FREQUENCIES = 200, (0.01, 0.05)
# As in haplo.stats, fewer expected copies never get an effect of their own.
FEWEST_COPIES = 5
MOST_COMMON, MOST_NAMED, LEAST_NAMED = 30, 100, 0.001
UNNAMED = "other"


@dataclass(frozen=True)
class Stretch:
    """SNPs of one chromosome.

    Attributes:
        snps: their `snp`, `wild` and `mutant`.
        calls, phases: (SNPs, samples) of the mutant allele, as `estimate_haplotypes` takes them.
        files: each SNP's genotype file. Phases of different files say nothing of each other.
    """

    snps: pd.DataFrame
    calls: Counts
    phases: Counts
    files: Integers
    haploid: Flags | None

    @classmethod
    def read(cls, snps: pd.DataFrame, calls: Calls) -> "Stretch":
        genotypes, located = calls.genotypes, calls.snps
        phases = genotypes.phases(located)
        phases[located["wild_is_allele1"]] *= -1
        haploid = genotypes.males if located["females_only"].all() else None
        return cls(snps, calls.likeliest(), phases, located["part"], haploid)

    def __getitem__(self, some: slice | list[int]) -> "Stretch":
        parts = self.calls[some], self.phases[some], self.files[some]
        return Stretch(self.snps.iloc[some], *parts, self.haploid)

    @property
    def name(self) -> str:
        return ",".join(self.snps["snp"])


@dataclass(frozen=True)
class Tester:
    """What all the sets of a trait share. Haplotypes under `min_frequency` are pooled."""

    null: NullModel
    structure: Structure
    min_frequency: float | None = None

    @cached_property
    def strata(self) -> Integers | None:
        """The populations that the null model allows for. They never depend on the trait."""
        said = self.null.description
        if said.components and self.structure.ancestry_pcs:
            return ancestry_clusters(self.structure, np.ones(said.samples, bool))
        return self.null.trait.group_codes.astype(np.int64) + 1 if said.groups_adjusted else None

    def phased(self, stretch: Stretch) -> "Phased":
        phases = stretch.phases if stretch.phases.any() and not np.ptp(stretch.files) else None
        found = estimate_haplotypes(stretch.calls, phases, self.strata, stretch.haploid)
        copies, least = 2 * stretch.calls.shape[1], self.min_frequency
        least = np.clip(USUAL_COPIES / copies, *USUAL_FREQUENCIES) if least is None else least
        common = np.count_nonzero(found.frequencies >= max(least, FEWEST_COPIES / copies))
        return Phased(stretch, found, found.expected(int(np.clip(common, 1, MOST_COMMON))))

    def rows(self, phased: "Phased", fit: Fit, source: str) -> Iterator[dict[str, Any]]:
        """Of `haplotypes.tsv`. The effects are those of one model that holds all the haplotypes."""
        columns, trait, common = phased.columns, self.null.trait, len(phased.copies)
        fit, whole = fit.among(phased.stretch.calls.max(axis=0) >= 0), np.eye(len(columns))
        shared = {"snps": phased.stretch.name, "source": source, "n": fit.n, "df": 0}
        shared["log_likelihood"] = phased.haplotypes.log_likelihood
        tests: list[Test] = []
        if count := len(columns):
            each = [Hypothesis(np.roll(whole, -at - 1, axis=1), count - 1) for at in range(count)]
            overall, *tests = fit.tests(columns, [Hypothesis(whole), *each], whole)
            shared |= {"df": overall.df, "global_neg_log10_p": overall.neg_log10_p}
        frequencies = phased.haplotypes.frequencies
        shown = max(common, int((frequencies[:MOST_NAMED] >= LEAST_NAMED).sum()))
        named = list(zip(phased.names(shown), frequencies, strict=False))
        if (others := frequencies[shown:].sum()) > 1e-6:
            named.append((UNNAMED, others))
        for at, (name, frequency) in enumerate(named):
            for outcome, level in enumerate(trait.levels[1:] if trait.outcomes > 1 else [""]):
                row = shared | {"haplotype": name, "level": level, "frequency": frequency}
                if not at:
                    row["effect"] = float(bool(trait.levels))
                elif min(at, common) <= count:
                    test = tests[min(at, common) - 1]
                    row |= zip(EFFECT, test.intervals[0, outcome], strict=True)
                    row |= {"neg_log10_p": test.neg_log10_p, "test": test.method}
                yield row | {"pooled": at >= common}


@dataclass(frozen=True)
class Phased:
    """`copies` are each sample's expected numbers of the common haplotypes, the commonest first.

    A test of those is the score test that allows for uncertain phase (Schaid et al. 2002).
    """

    stretch: Stretch
    haplotypes: Haplotypes
    copies: Floats

    def names(self, count: int) -> list[str]:
        snps = self.stretch.snps
        alleles = np.where(self.haplotypes.alleles[:count], snps["mutant"], snps["wild"])
        separator = "-" * any(len(allele) > 1 for allele in (*snps["mutant"], *snps["wild"]))
        return [separator.join(own) for own in alleles]

    @cached_property
    def columns(self) -> Floats:
        """All but the commonest, and then the rare ones together if they are enough to test."""
        rare = 2 - self.copies.sum(axis=0)
        others = self.copies[1:]
        return np.vstack([others, rare]) if rare.sum() >= FEWEST_COPIES else others

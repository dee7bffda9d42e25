"""Everything that a study's graphs are adjusted for."""

from dataclasses import astuple, dataclass, field, replace
from pathlib import Path

import numpy as np

from lmlpipe.snp_graphs.adjusted.crossbreeding import crossbred_inflation
from lmlpipe.snp_graphs.adjusted.design import Design
from lmlpipe.snp_graphs.adjusted.families import linked_inflation
from lmlpipe.snp_graphs.adjusted.relatives import Inflation
from lmlpipe.stats.arrays import Flags, Floats, Integers
from lmlpipe.stats.basis import basis_among


@dataclass(frozen=True)
class Adjustment:
    """The design, and what relatives do.

    Attributes:
        familiality: a value for each of the graph's SNPs, or none if all count as average.
        phenotype_rows: how many of the design's last rows stand for the phenotype.
        levels: each sample's level of the phenotype, with 0 for the controls; none if it has none.
        families: a label for each sample's sibship or nuclear family; none if they are unknown.
        excess_heterozygotes: their share beyond random mating's, if the samples are crossbred.
    """

    design: Design
    inflation: Inflation = field(default_factory=Inflation)
    familiality: Floats = field(default_factory=lambda: np.zeros(0))
    phenotype_rows: int = 0
    levels: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    families: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    excess_heterozygotes: float = 0.0

    @property
    def linked(self) -> float:
        """By how much the scores of a departure from ordinary LD vary more than at random."""
        return max(linked_inflation(self.families), self.crossbred)

    @property
    def crossbred(self) -> float:
        return crossbred_inflation(self.excess_heterozygotes, self.design.basis.shape[1])

    def without_phenotype(self) -> "Adjustment":
        basis = self.design.basis[: len(self.design.basis) - self.phenotype_rows]
        return replace(self, design=Design(basis, ()), phenotype_rows=0)

    def within(self, level: int) -> "Adjustment":
        """For the samples of one level alone."""
        basis = self.without_phenotype().design.basis.astype(np.float64)
        own = basis_among(basis, self.levels == level).astype(np.float32)
        families = self.families[self.levels == level] if len(self.families) else self.families
        plain = replace(self, design=Design(own, ()), phenotype_rows=0)
        return replace(plain, levels=self.levels[:0], families=families)

    def among(self, snps: Flags) -> "Adjustment":
        """For some of the graph's SNPs."""
        return replace(self, familiality=self.familiality[snps]) if len(self.familiality) else self

    def factors(self, first: Integers, second: Integers) -> Floats:
        """(k, 4) for these pairs, as from `Inflation.of_pairs`."""
        if len(self.familiality):
            return self.inflation.of_pairs(self.familiality[first], self.familiality[second])
        return self.inflation.of_pairs(np.ones(len(first)), np.ones(len(first)))

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez(
                file,
                *astuple(self.design),
                astuple(self.inflation),
                self.familiality,
                self.phenotype_rows,
                self.levels,
                self.families,
                self.excess_heterozygotes,
            )

    @classmethod
    def load(cls, path: Path) -> "Adjustment":
        with np.load(path) as file:
            basis, given, factors, familiality, rows, levels, families, excess = file.values()
        design, inflation = Design(basis, tuple(given.tolist())), Inflation(*factors.tolist())
        return cls(design, inflation, familiality, int(rows), levels, families, float(excess))

"""Who is in the study: families, populations, and whose haplotypes each sample carries."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lmlpipe.simulation.design import Design
from lmlpipe.stats.arrays import Floats, Integers

CROSSOVERS_A_CHROMOSOME = 1.5


@dataclass(frozen=True)
class People:
    """The sibships come first among the samples, and their parents first among the founders.

    Attributes:
        families: (samples,) each one's family; a sample with no siblings is one of its own.
        groups: (families,) the population, or for an admixed family the largest part.
        admixed: the families that are so, and `shares` (admixed, groups) their ancestry.
    """

    design: Design
    families: Integers
    groups: Integers
    admixed: Integers
    shares: Floats

    @classmethod
    def draw(cls, design: Design, groups: Integers) -> "People":
        """`groups` has a population for each sample; a family takes that of its first."""
        alone = np.arange(design.sibships, design.sibships + design.samples - design.siblings)
        families = np.r_[np.arange(design.siblings) // design.sibship, alone]
        groups = groups[np.unique(families, return_index=True)[1]]
        random = design.random(4)
        admixed = np.flatnonzero(random.random(len(groups)) < design.admixed)
        shares = random.dirichlet(np.ones(design.groups), len(admixed))
        groups[admixed] = shares.argmax(axis=1)
        return cls(design, families, groups, admixed, shares)

    @property
    def first_group_share(self) -> Floats:
        """(samples,) the part of each one's ancestry that is the first population's."""
        shares = (self.groups == 0).astype(float)
        shares[self.admixed] = self.shares[:, 0]
        return shares[self.families]


class Descent:
    """Where the haplotypes come from, in the present LD block.

    Attributes:
        origins: (2, founders) the population of each founder's haplotypes.
        sources: (2, siblings) the parent's haplotype that each has, as 2 * founder + copy.
    """

    def __init__(self, people: People) -> None:
        design = people.design
        self._random = design.random(5)
        families = np.r_[np.arange(design.sibships).repeat(2), people.families[design.siblings :]]
        self.origins: Integers = np.tile(people.groups[families], (2, 1))
        self._admixed = np.flatnonzero(np.isin(families, people.admixed))
        own = np.searchsorted(people.admixed, families[self._admixed])
        self._limits = people.shares.cumsum(axis=1)[own, :-1].T
        fathers = 2 * people.families[: design.siblings]
        self.sources: NDArray[np.uint32] = (2 * np.array([fathers, fathers + 1])).astype(np.uint32)
        blocks = -(-min(design.snps, design.chromosome_size) // design.block_size)
        self._crossover = min(0.5, CROSSOVERS_A_CHROMOSOME / blocks)

    def next_block(self, starts_chromosome: bool) -> None:
        if self.sources.size:
            chance = 0.5 if starts_chromosome else self._crossover
            self.sources ^= self._random.random(self.sources.shape, np.float32) < chance
        if self._admixed.size:
            draws = self._random.random((2, 1, len(self._admixed)))
            self.origins[:, self._admixed] = (draws > self._limits).sum(axis=1)

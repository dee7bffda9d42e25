"""What to simulate, and where the signals are planted."""

from dataclasses import dataclass
from itertools import cycle

import numpy as np

from lmlpipe.errors import InputError
from lmlpipe.simulation.kinds import Kind

MOST_CHROMOSOMES = 22
FEWEST_SNPS_A_CHROMOSOME = 500
SPACING = 3000
# A cross's chromosomes, of 80 centimorgans, in the millionths that its positions count.
CROSS_LENGTH = 80_000_000
# A cross and a spreadsheet are written a sample to a row, so they are held in memory.
MOST_CALLS_IN_A_TABLE = 20_000_000
EFFECT_MODELS = ("additive", "dominant", "recessive", "overdominant")
# The missing edges of the planted pairs.
GRAPHS = ("DR+RR", "RD+RR", "DR+RD", "DD+RR", "DR+RD+RR", "RR")
# The edges that carry the planted interactions.
INTERACTING_EDGES = ("RR", "DR", "DD")


@dataclass(frozen=True)
class Design:
    """`lmlpipe simulate --help` describes the fields."""

    kind: Kind = Kind.ARRAY
    samples: int = 5000
    snps: int = 10_000
    seed: int = 1
    levels: int = 2
    case_share: float = 0.5
    groups: int = 2
    covariates: int = 0
    block_size: int = 10
    missing: float = 0.01
    min_maf: float = 0.01
    effects: int = 4
    graphs: int = 3
    effect_size: float = 0.35
    fst: float = 0.01
    admixed: float = 0.0
    ancestry_effect: float = 0.0
    sibship: int = 1
    sibling_share: float = 1.0
    heritability: float = 0.0
    skew: float = 0.0
    epistasis: int = 0
    epistasis_size: float = 2.5

    def __post_init__(self) -> None:
        if self.kind == Kind.CROSS and (self.groups > 1 or self.sibship > 1 or self.graphs):
            raise InputError(
                "A cross is one family, so it takes no --groups, --sibship or --graphs."
            )
        if self.is_table and self.samples * self.snps > MOST_CALLS_IN_A_TABLE:
            raise InputError(
                f"--kind {self.kind} writes a table of at most {MOST_CALLS_IN_A_TABLE:,} "
                "genotypes. Lower --samples or --snps."
            )
        if self.snps < 3 * (self.effects + self.graphs):
            raise InputError(
                f"{self.snps} SNPs are too few for {self.effects} effects and {self.graphs} "
                "graphs, which need three each. Lower --effects or --graphs."
            )
        if self.snps < 3 * (self.effects + self.graphs + 2 * self.epistasis):
            raise InputError(
                f"{self.snps} SNPs leave no room for {self.epistasis} interacting pairs, which "
                "need six each. Lower --epistasis."
            )
        if min(self.level_sizes) < 1:
            raise InputError(
                f"With {self.samples} samples and a case share of {self.case_share:g}, a "
                "phenotype level would be empty. Change --samples, --case-share or --levels."
            )
        if self.skew and self.levels != 1:
            raise InputError("--skew needs a quantitative trait. Add --levels 1.")
        if self.groups == 1 and (self.admixed or self.ancestry_effect):
            raise InputError("--admixed and --ancestry-effect need --groups 2 or more.")
        if self.sibship > 1 and not self.sibships:
            raise InputError(
                f"A share of {self.sibling_share:g} of {self.samples} samples does not fill one "
                f"sibship of {self.sibship}. Change --samples, --sibling-share or --sibship."
            )

    @property
    def is_table(self) -> bool:
        return self.kind in (Kind.CROSS, Kind.CANDIDATES)

    @property
    def sibships(self) -> int:
        return round(self.samples * self.sibling_share) // self.sibship if self.sibship > 1 else 0

    @property
    def siblings(self) -> int:
        return self.sibships * self.sibship

    @property
    def level_sizes(self) -> list[int]:
        """The samples of each level, controls first; a quantitative trait has one level."""
        if self.levels == 1:
            return [self.samples]
        cases, stages = round(self.samples * self.case_share), self.levels - 1
        return [self.samples - cases, *((cases + stage) // stages for stage in range(stages))]

    @property
    def chromosome_size(self) -> int:
        """A candidate gene is one LD block, on a chromosome of its own."""
        fewest = self.block_size if self.is_table else FEWEST_SNPS_A_CHROMOSOME
        return max(fewest, -(-self.snps // MOST_CHROMOSOMES))

    @property
    def spacing(self) -> int:
        return CROSS_LENGTH // self.chromosome_size if self.kind == Kind.CROSS else SPACING

    def random(self, *item: int) -> np.random.Generator:
        """The random numbers of one item, which no other item's use can shift."""
        return np.random.Generator(np.random.SFC64([self.seed, *item]))


@dataclass(frozen=True)
class Signal:
    """A SNP with an effect; with `missing_edges`, that SNP and the next, which form that graph.

    With `edge`, it has no effect of its own, and interacts with the signal at the index `partner`.
    """

    number: int
    snp: int
    model: str
    missing_edges: str = ""
    edge: str = ""
    partner: int = 0

    @property
    def snps(self) -> range:
        return range(self.snp, self.snp + (2 if self.missing_edges else 1))


def plant(design: Design) -> list[Signal]:
    """Signals at even steps through the map."""
    pairs = design.epistasis
    count = design.effects + design.graphs + 2 * pairs
    models, graphs = cycle(EFFECT_MODELS), cycle(GRAPHS)
    signals = []
    for index in range(count):
        snp = design.snps * index // count + design.snps // count // 2
        # The two SNPs of an interacting pair lie towards opposite ends of the map.
        if index < pairs:
            edge = INTERACTING_EDGES[index % len(INTERACTING_EDGES)]
            signals.append(Signal(index, snp, "epistasis", edge=edge, partner=index - pairs))
        elif index >= count - pairs:
            signals.append(Signal(index, snp, "epistasis"))
        elif index < pairs + design.effects:
            signals.append(Signal(index, snp, next(models)))
        else:
            ends_chromosome = (snp + 1) % design.chromosome_size == 0
            signals.append(Signal(index, snp - ends_chromosome, "pair", next(graphs)))
    return signals

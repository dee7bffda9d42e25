"""The `signals`, `annotation`, `interactions` and `haplotypes` sections."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lmlpipe.settings.fields import setting

# Of one set of haplotypes. With more, nearly every sample has haplotypes of its own.
MOST_SNPS = 30


@dataclass(slots=True)
class Signals:
    """Loci, and the independent signals in each."""

    distance: int = setting(
        500_000, "Hits at most this many base pairs apart share a locus.", least=0, most=10**9
    )
    max_loci: int = setting(50, "How many of the strongest loci to search.", least=1, most=10_000)
    max_signals: int = setting(10, "The most signals in one locus.", least=1, most=50)


@dataclass(slots=True)
class Annotation:
    """The genes of the signals."""

    genes: Path | None = setting(
        None, "A GFF3, GTF or BED file of the genotypes' genome build, plain or gzip."
    )


@dataclass(slots=True)
class Interactions:
    """Interactions of SNPs with exposures, and with each other."""

    with_: list[str] = setting(
        [],
        "Columns of the sample sheet to test each signal and listed SNP with.",
        items=(0, 100),
        unique=True,
    )
    model: Literal["codominant", "dominant", "recessive", "overdominant", "additive"] = setting(
        "codominant", "The genetic model under which a SNP is tested with those columns."
    )
    pairs: Literal["auto", "all", "signals", "none"] = setting(
        "auto",
        "Which pairs of SNPs to search: `all`, or each of the `signals` with every SNP. `auto` is "
        "all where that takes seconds.",
    )
    max_signals: int = setting(30, "How many of the strongest signals to pair.", least=0, most=300)


@dataclass(slots=True)
class Haplotypes:
    """Tests of haplotypes. A locus with several signals gets one with no setting."""

    sets: list[list[str]] = setting(
        [],
        "Lists of SNP names, each on one chromosome, whose haplotypes are tested.",
        items=(2, MOST_SNPS),
        unique=True,
    )
    window: int = setting(
        0,
        "Also slide a window of this many SNPs along each locus, or along all of a study with up "
        "to 5,000 SNPs. 0 is none.",
        least=0,
        most=MOST_SNPS,
    )
    min_frequency: float | None = setting(
        None,
        "Rarer haplotypes share one effect. Default: 0.05 for up to 2,000 samples, falling to 0.01 "
        "for 10,000.",
        least=0,
        most=0.5,
    )

"""The `signals`, `annotation` and `interactions` sections."""

from dataclasses import dataclass
from pathlib import Path

from lmlpipe.settings.fields import setting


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
    """Tests of the signals, and of the SNPs in `selection.snps`."""

    with_: list[str] = setting(
        [], "Columns of the sample sheet to test each with.", items=(0, 100), unique=True
    )
    max_signals: int = setting(30, "How many of the strongest to test in pairs.", least=0, most=300)

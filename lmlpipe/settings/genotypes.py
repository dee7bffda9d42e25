"""The `genotypes` section."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lmlpipe.settings.fields import setting


@dataclass(slots=True)
class GenotypeFiles:
    """The genotype files."""

    path: list[Path] = setting(
        [],
        "A file, a list or a glob: VCF, BCF, BGEN, HapMap text, a genotype table, PLINK's"
        " `.bed`, `.pgen`, `.ped` or `.tped`, or R/qtl2's control file.",
    )
    map: Path | None = setting(
        None,
        "For genotype tables: a sheet with the columns `snp`, `chromosome` and `position`. "
        "Without it, the SNPs are taken in column order.",
    )
    layout: Literal[
        "auto",
        "sample_rows",
        "allele_columns",
        "plink_raw",
        "snp_rows",
        "hapmap",
        "call_rows",
        "rqtl",
    ] = setting("auto", "How a genotype table is arranged.")
    coding: Literal[
        "auto", "alleles", "indices", "ahb", "counts", "halves", "centred", "from_one"
    ] = setting("auto", "How a genotype table writes its calls.")
    autosomes: int = setting(
        22, "How many autosomes the species has; the next number stands for X.", least=1
    )
    dosages: bool = setting(
        True,
        "Test imputed genotypes as the dosages and probabilities that they are. `false` makes hard "
        "calls of them, under `hard_call_certainty`.",
    )
    hard_call_certainty: float = setting(
        0.9,
        "With `dosages: false`: a genotype needs at least this probability, and a dosage must lie "
        "within one minus this of 0, 1 or 2. Other calls are missing. 0 takes the likeliest "
        "genotype.",
        least=0,
        most=1,
    )
    keep_filtered: bool = setting(
        False, "Also analyse records whose `FILTER` is not `PASS` or `.`."
    )
    min_imputation_quality: float = setting(
        0.0, "Leave out records whose `R2`, `DR2` or `INFO` is lower.", least=0, most=1
    )

    @property
    def certainty(self) -> float | None:
        """What a hard call needs, or None if dosages are kept."""
        return None if self.dosages else self.hard_call_certainty

"""The `genotypes` section."""

from dataclasses import dataclass
from pathlib import Path

from lmlpipe.settings.fields import setting


@dataclass(slots=True)
class GenotypeFiles:
    """The genotype files."""

    path: list[Path] = setting(
        [],
        "A file, a list or a glob: VCF, BCF, BGEN, HapMap text, a genotype table, or PLINK's "
        "`.bed`, `.pgen` or `.ped`. Several files hold the same samples, in any order, and "
        "different SNPs.",
    )
    map: Path | None = setting(
        None,
        "For genotype tables: a sheet with the columns `snp`, `chromosome` and `position`. "
        "Without it, the SNPs are taken in column order.",
    )
    autosomes: int = setting(
        22, "How many autosomes the species has; the next number stands for X.", least=1
    )
    hard_call_certainty: float = setting(
        0.9,
        "For imputed data: a genotype needs at least this probability, and a dosage must lie "
        "within one minus this of 0, 1 or 2. Other calls are missing. 0 takes the likeliest "
        "genotype.",
        least=0,
        most=1,
    )

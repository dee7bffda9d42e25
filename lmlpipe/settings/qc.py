"""The `qc` section."""

from dataclasses import dataclass
from pathlib import Path

from lmlpipe.settings.fields import setting


@dataclass(slots=True)
class Qc:
    """Quality control. 0 turns a filter off."""

    min_call_rate: float = setting(
        0.8, "A SNP needs at least this share of the analysed samples called.", least=0, most=1
    )
    min_sample_call_rate: float = setting(
        0.5,
        "A sample needs at least this share of the usable autosomal SNPs called.",
        least=0,
        most=1,
    )
    min_maf: float = setting(0.01, "The lowest minor allele frequency kept.", least=0, most=0.5)
    min_info: float = setting(
        0.3, "The lowest imputation r² kept, as the analysed samples show it.", least=0, most=1
    )
    min_hwe_p: float = setting(
        1e-06,
        "A SNP is left out if its Hardy-Weinberg p-value is lower, in controls and in all samples.",
        least=0,
        most=1,
    )
    min_missingness_p: float = setting(
        1e-06,
        "The lowest p-value kept for equal call rates in the trait's levels, or in its two halves.",
        least=0,
        most=1,
    )
    drop_outliers: bool = setting(True, "Leave out outliers in call rate and heterozygosity.")
    drop_wrong_sex: bool = setting(True, "Leave out samples whose X contradicts the recorded sex.")
    drop_duplicates: bool = setting(True, "Keep one of identical samples, which twins can be.")
    keep_samples: Path | None = setting(None, "A file of sample IDs; all others are left out.")
    drop_samples: Path | None = setting(None, "A file of sample IDs to leave out.")
    keep_snps: Path | None = setting(None, "A file of SNP names; all others are left out.")
    drop_snps: Path | None = setting(None, "A file of SNP names to leave out.")
    regions: list[str] = setting(
        [], 'Test only these chromosomes or stretches, such as `[2, "6:29000000-33000000"]`.'
    )

"""The `selection` section."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lmlpipe.settings.fields import setting


@dataclass(slots=True)
class Selection:
    """Which SNPs go on to the graphs."""

    model: Literal["codominant", "dominant", "recessive", "overdominant", "additive", "best"] = (
        setting(
            "codominant",
            "The genetic model whose p-value selects; `best` is the best of the five, corrected for"
            " that choice.",
        )
    )
    threshold: float | None = setting(
        None,
        "The largest p-value selected. Default: 5e-8, or 0.05 with a correction.",
        above=0,
        most=1,
    )
    correction: Literal["none", "bonferroni", "fdr"] = setting(
        "none",
        "With `bonferroni` or `fdr` (Benjamini and Hochberg), `threshold` is the error rate "
        "over the SNPs tested on all chromosomes.",
    )
    exact: bool = setting(
        True,
        "Fisher's test where a cell is empty, as in SNPassoc; unadjusted two-level phenotypes "
        "only.",
    )
    chromosomes: list[str] | None = setting(None, "Select on these chromosomes only. Default: all.")
    snps: Path | None = setting(
        None,
        "A file of SNP names to select, whatever their p-values. `threshold` and `correction` "
        "then have no effect. Another study's `follow_up.tsv` lists its findings.",
    )
    clump_r2: float = setting(
        0,
        "Leave out a selected SNP whose r² with a more significant one nearby is at least this."
        " 0 turns clumping off; PLINK's default is 0.5.",
        least=0,
        most=1,
    )
    clump_distance: int = setting(
        250000,
        "How far a clump reaches from its lead SNP, in base pairs (in columns with no map).",
        least=0,
        most=1_000_000_000_000,
    )
    gwas_ssf: bool = setting(
        False, "Also write every SNP's additive result as GWAS-SSF, to `gwas_ssf.tsv`."
    )
    genome_assembly: str | None = setting(
        None, "The assembly that the GWAS-SSF metadata names, such as GRCh38."
    )

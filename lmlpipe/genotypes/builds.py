"""What a file's header says of its genome build, and whether two files disagree."""

import re
from collections.abc import Mapping

from msgspec import Struct

from lmlpipe.genotypes.chromosomes import normalise_chromosome

BUILDS = {
    "NCBI36": r"NCBI36|hg18|b36",
    "GRCh37": r"GRCh37|hg19|b37|hs37d5|g1k_v37",
    "GRCh38": r"GRCh38|hg38|b38|hs38|assembly38",
    "T2T-CHM13": r"CHM13",
    "GRCm38": r"GRCm38|mm10",
    "GRCm39": r"GRCm39|mm39",
}
NAMING_LINE = re.compile(
    r"(?m)^#[#!](?:reference|assembly|genome-build|description)\b.*|assembly=[\w.-]+"
)
CONTIG = re.compile(r"(?m)^##contig=<ID=([^,>\n]+),.*?\blength=([0-9]+)")
MOST_CONTIGS = 1000


class Build(Struct):
    """Chromosomes are named as in the file. `least_lengths`: PLINK 2 writes the last position."""

    name: str = ""
    lengths: dict[str, int] = {}
    least_lengths: bool = False

    @staticmethod
    def of_header(header: str) -> "Build":
        """Of a VCF, a .pvar, a GFF3 or a GTF. A file that was lifted over names its build last."""
        text = " ".join(dict.fromkeys(NAMING_LINE.findall(header)))
        named = [
            (match.start(), name)
            for name, spellings in BUILDS.items()
            for match in re.finditer(rf"(?i)(?<![a-z0-9])(?:{spellings})(?![0-9])", text)
        ]
        lengths = {name: int(length) for name, length in CONTIG.findall(header)[:MOST_CONTIGS]}
        return Build(max(named, default=(0, ""))[1], lengths, "##source=PLINK" in header)


def conflict(genotypes: Build, genes: Build, last_snps: Mapping[str, int], autosomes: int) -> str:
    """How the two show different builds, or "". `last_snps` are positions by normalised name."""
    ours, theirs = (
        {normalise_chromosome(name, autosomes): length for name, length in it.lengths.items()}
        for it in (genotypes, genes)
    )
    agreed = False
    # One build comes with either of two mitochondrial sequences.
    for name in (it for it in last_snps if it in theirs and it != "MT"):
        length, stated = theirs[name], ours.get(name, 0)
        agreed |= stated == length
        if stated > length + 1 or (0 < stated < length and not genotypes.least_lengths):
            return f"its chromosome {name} has {length:,} bases, and the genotypes' {stated:,}"
        if length < last_snps[name]:
            return (
                f"its chromosome {name} has {length:,} bases, and a SNP lies at {last_snps[name]:,}"
            )
    if not agreed and genotypes.name and genes.name and genotypes.name != genes.name:
        return f"it is of {genes.name}, and the genotypes of {genotypes.name}"
    return ""

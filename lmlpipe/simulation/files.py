"""Write simulated genotypes in the files that each kind of study comes in.

`rows` yields each SNP's (samples,) two-bit codes in turn. `snps` has their `snp`, `chromosome` and
`position`, and the alleles `alt` (PLINK's first) and `ref`.
"""

from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lmlpipe.genotypes.packing import BED_MAGIC, MISSING_CALL, pack
from lmlpipe.simulation.design import Design
from lmlpipe.stats.arrays import Floats

Rows = Iterable[NDArray[np.uint8]]

BYTES_A_WRITE = 1 << 19
# Of allele 1, for each code.
COPIES = np.array([2, 0, 1, 0])
VCF_HEADER = """\
##fileformat=VCFv4.2
##contig=<ID={chromosome}>
##FORMAT=<ID=DS,Number=1,Type=Float,Description="Estimated alternate allele dosage">
##FORMAT=<ID=GP,Number=3,Type=Float,Description="Estimated genotype probabilities">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t{samples}
"""
# A SNP's haplotypes are unknown to the imputer with a chance drawn from this beta distribution.
UNKNOWN_SHARE = (0.4, 2)


def write_bed(design: Design, rows: Rows, path: Path) -> None:
    block = np.empty((max(1, BYTES_A_WRITE // design.samples), design.samples), dtype=np.uint8)
    with path.open("wb") as bed:
        bed.write(BED_MAGIC)
        for snp, codes in enumerate(rows):
            row = snp % len(block)
            block[row] = codes
            if row == len(block) - 1 or snp == design.snps - 1:
                bed.write(pack(block[: row + 1]).tobytes())


def write_imputed(
    design: Design, rows: Rows, snps: pd.DataFrame, ids: list[str], folder: Path
) -> None:
    """A VCF for each chromosome, whose probabilities are calibrated.

    The imputer knows a haplotype's allele, or else gives it the allele's frequency.
    """
    import pysam

    random = design.random(7)
    records = zip(snps.itertuples(), rows, strict=True)
    for chromosome, own in groupby(records, lambda record: record[0].chromosome):
        path = folder / f"chr{chromosome}.dose.vcf.gz"
        with pysam.BGZFile(str(path), "wb1", None) as vcf:  # type: ignore[arg-type]
            vcf.write(VCF_HEADER.format(chromosome=chromosome, samples="\t".join(ids)).encode())
            for snp, codes in own:
                called = codes != MISSING_CALL
                alleles = COPIES[codes] > np.array([[0], [1]])
                frequency = alleles.sum() / max(2 * called.sum(), 1)
                known = called & (random.random(alleles.shape) > random.beta(*UNKNOWN_SHARE))
                first, second = np.where(known, alleles, 2)
                cells = _imputed_cells(np.array([0, 1, frequency]))[3 * first + second]
                site = f"{chromosome}\t{snp.position}\t{snp.snp}\t{snp.ref}\t{snp.alt}"
                vcf.write("\t".join([site, ".\tPASS\t.\tDS:GP", *cells]).encode() + b"\n")


def _imputed_cells(chances: Floats) -> NDArray[np.object_]:
    """The text for each two haplotypes' chances of the alternate allele."""
    cells = [
        f"{a + b:.3g}:{(1 - a) * (1 - b):.3g},{a + b - 2 * a * b:.3g},{a * b:.3g}"
        for a in chances.round(3).tolist()
        for b in chances.round(3).tolist()
    ]
    return np.array(cells, dtype=object)


def write_cross(
    codes: NDArray[np.uint8], snps: pd.DataFrame, sheet: pd.DataFrame, path: Path
) -> None:
    """R/qtl's `csv`: the phenotypes, then the markers under their chromosome and centimorgans."""
    places = pd.DataFrame([snps["chromosome"].astype(str), snps["position"] / 1e6])
    calls = pd.DataFrame(np.array(["B", "-", "H", "A"])[codes.T])
    table = pd.concat([places, pd.concat([sheet, calls], axis=1)])[[*sheet, *calls]]
    table.to_csv(path, index=False, header=[*sheet, *snps["snp"]], lineterminator="\n")


def write_spreadsheet(
    codes: NDArray[np.uint8], snps: pd.DataFrame, sheet: pd.DataFrame, path: Path
) -> None:
    """A row for each sample, with its phenotypes and then calls such as `AG`."""
    calls = {
        name: np.array([alt + alt, "", "".join(sorted(alt + ref)), ref + ref])[row]
        for name, alt, ref, row in zip(snps["snp"], snps["alt"], snps["ref"], codes, strict=True)
    }
    pd.concat([sheet, pd.DataFrame(calls)], axis=1).to_csv(path, index=False, lineterminator="\n")

"""A small imputed study, and a writer for each format that holds dosages."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from tests.genotypes.formats import run
from tests.genotypes.studies import write

HEADER = [
    "##fileformat=VCFv4.2",
    "##contig=<ID=1>",
    "##contig=<ID=X>",
    *(
        f'##FORMAT=<ID={name},Number={number},Type={kind},Description="">'
        for name, number, kind in [
            *(("GT", 1, "String"), ("DS", "A", "Float")),
            *(("GP", "G", "Float"), ("HDS", 2, "Float")),
        ]
    ),
]


@dataclass
class Imputed:
    """`haplotypes` (snps, samples, 2) are chances of ALT in tenths, so that products are exact."""

    ids: list
    haplotypes: np.ndarray

    @classmethod
    def random(cls, seed, samples=61, snps=12):
        """The first SNP is typed, and some samples lack the second and the third."""
        rng = np.random.default_rng(seed)
        frequency = rng.uniform(0.2, 0.8, (snps, 1, 1))
        chances = rng.beta(frequency / 2, (1 - frequency) / 2, (snps, samples, 2)).round(1)
        chances[0] = chances[0].round()
        chances[1:3][rng.random((2, samples)) < 0.05] = np.nan
        return cls([f"s{number}" for number in rng.permutation(samples)], chances)

    @property
    def dosages(self):
        return self.haplotypes.sum(axis=2)

    @property
    def genotypes(self):
        """(snps, samples, 3) chances of 0, 1 and 2 copies."""
        a, b = np.moveaxis(self.haplotypes, 2, 0)
        return np.stack([(1 - a) * (1 - b), a * (1 - b) + b * (1 - a), a * b], axis=2)

    @property
    def beside_dosages(self):
        """The same, if only the dosages are known."""
        return np.maximum(1 - np.abs(self.dosages[:, :, None] - [0, 1, 2]), 0)

    def vcf(self, folder, fields, name="imputed.vcf", first=0):
        texts = {
            "GT": (self.haplotypes.round(), "|"),
            "DS": (self.dosages[:, :, None], ","),
            "GP": (self.genotypes, ","),
            "HDS": (self.haplotypes, ","),
        }

        def cell(at):
            values = ((texts[field][0][at], texts[field][1]) for field in fields.split(":"))
            return ":".join(mark.join(f"{it:.3g}" for it in own) for own, mark in values)

        lines = [
            f"1 {1000 * (snp + first + 1)} rs{snp + first} A G . . . {fields} "
            + " ".join(cell((snp, at)) for at in range(len(self.ids))).replace("nan", ".")
            for snp in range(len(self.haplotypes))
        ]
        header = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT " + " ".join(self.ids)
        return write(folder / name, *HEADER, header, *lines)

    def bcf(self, folder):
        run("bcftools", "view", self.vcf(folder, "GT:DS:GP"), "-Ob", "-o", folder / "imputed.bcf")
        return folder / "imputed.bcf"

    def pgen(self, folder, field):
        vcf = self.vcf(folder, f"GT:{field}")
        run("plink2", "--vcf", vcf, f"dosage={field}", "--make-pgen", "--out", folder / "imputed")
        return folder / "imputed.pgen"

    def bgen(self, folder, phased=False, bits=16, **options):
        package, path = pytest.importorskip("bgen"), folder / "imputed.bgen"
        both = np.stack([1 - self.haplotypes, self.haplotypes], axis=3)
        values = both.reshape(*both.shape[:2], 4) if phased else self.genotypes
        with package.BgenWriter(path, len(self.ids), self.ids, **options) as writer:
            for snp, own in enumerate(values):
                site = (f"rs{snp}", f"rs{snp}", "1", 1000 * (snp + 1), ["A", "G"])
                writer.add_variant(*site, own, phased=phased, bit_depth=bits)
        return path

    def table(self, folder):
        columns = [f"rs{snp}" for snp in range(len(self.haplotypes))]
        frame = pd.DataFrame(self.dosages.T.round(1), pd.Index(self.ids, name="id"), columns)
        frame.to_csv(folder / "imputed.csv")
        return folder / "imputed.csv"


# For each: its writer, whether it holds more than a dosage, and whether it holds the phase.
FORMATS = {
    "DS": (lambda study, folder: study.vcf(folder, "DS"), False, False),
    "GT:DS": (lambda study, folder: study.vcf(folder, "GT:DS"), False, True),
    "GP": (lambda study, folder: study.vcf(folder, "GP"), True, False),
    "HDS": (lambda study, folder: study.vcf(folder, "HDS"), True, True),
    "GT:HDS:DS": (lambda study, folder: study.vcf(folder, "GT:HDS:DS"), True, True),
    "bcf": (Imputed.bcf, True, True),
    "pgen": (lambda study, folder: study.pgen(folder, "DS"), False, True),
    "pgen_phased": (lambda study, folder: study.pgen(folder, "HDS"), True, True),
    "bgen": (Imputed.bgen, True, False),
    "bgen_zlib": (
        lambda study, folder: study.bgen(folder, bits=19, compression="zlib"),
        True,
        False,
    ),
    "bgen_1.1": (
        lambda study, folder: study.bgen(folder, layout=1, compression="zlib"),
        True,
        False,
    ),
    "bgen_phased": (lambda study, folder: study.bgen(folder, True, compression=None), True, True),
    "table": (Imputed.table, False, False),
}

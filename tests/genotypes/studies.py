"""Run the steps up to the analysis in this process, and write one small study in every format."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tests.support import finished_job, load_config, prepare, write_study


class Loaded:
    def __init__(self, job):
        self.dataset, self.analysis = job.dataset, job.analysis
        self.matrix, self.trait = job.analysis.genotypes, job.analysis.trait
        self.facts = job.dataset.facts
        self.notes = " ".join(self.facts.notes + self.analysis.notes)
        columns = {
            "female": self.matrix.females,
            "phenotype": self.trait.phenotype.values,
            "group": self.trait.group_codes,
            **{f"covariate_{at}": each.values for at, each in enumerate(self.trait.covariates)},
        }
        self.samples = pd.DataFrame(columns, pd.Index(self.matrix.ids, name="id"))
        self.variants = self.matrix.variants.to_pandas()
        self.left_out = self.analysis.excluded
        excluded = self.variants.dropna(subset="excluded")
        self.snps_left_out = dict(zip(excluded.snp, excluded.excluded, strict=True))

    def made_missing(self, why):
        """How many calls the notes count as missing for this reason."""
        counts = re.findall(rf"([\d,]+) calls are {why}", self.notes)
        return sum(int(count.replace(",", "")) for count in counts)

    @cached_property
    def genotypes(self):
        """Samples by usable SNPs, as sorted letter pairs; "" is missing."""
        usable = self.variants[self.variants.excluded.isna()]
        columns = {}
        for snp, calls in zip(usable.itertuples(), self.matrix.calls(usable), strict=True):
            het = "".join(sorted([snp.allele1, snp.allele2]))
            columns[snp.snp] = np.array([snp.allele1 * 2, "", het, snp.allele2 * 2])[calls]
        return pd.DataFrame(columns, index=self.samples.index)

    @property
    def phenotype(self):
        levels = self.trait.levels
        return {
            name: levels[int(value)] if levels else value
            for name, value in self.samples.phenotype.items()
        }


def load(folder, genotypes, phenotype=None, threads=1, **sections):
    """`genotypes` is a path, or the whole section."""
    folder = folder / f"run{len(list(folder.glob('run*')))}"
    if not isinstance(genotypes, dict):
        genotypes = {"path": genotypes}
    study = {"genotypes": genotypes, "phenotype": phenotype or {}, **sections}
    config = load_config(write_study(folder, study))
    prepare(config, folder / "work", threads)
    return Loaded(finished_job(config, folder / "work"))


def write(path, *lines):
    """Cells are given with spaces between them, and written with tabs."""
    path.write_text("".join(line.replace(" ", "\t").replace("~", " ") + "\n" for line in lines))
    return path


def write_vcf(path, samples, *records):
    """A record is "CHROM POS ID REF ALT FORMAT" and then the calls."""
    lines = []
    for record in records:
        cells = record.split(" ")
        lines.append(" ".join([*cells[:5], ". . .", *cells[5:]]))
    header = f"#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT {samples}"
    return write(path, "##fileformat=VCFv4.2", header, *lines)


def alternating(folder, samples, **columns):
    """The phenotype section for a sheet in which controls and cases alternate."""
    ids = samples.split(" ")
    status = [("control", "case")[index % 2] for index in range(len(ids))]
    frame = pd.DataFrame({"IID": ids, "status": status} | columns)
    frame.to_csv(folder / "samples.tsv", sep="\t", index=False)
    return {"path": folder / "samples.tsv", "column": "status", "control": "control"}


@dataclass
class Study:
    """`copies` of ALT are (snps, samples), and -1 is missing."""

    ids: np.ndarray
    status: np.ndarray
    snps: pd.DataFrame
    copies: np.ndarray

    @classmethod
    def random(cls, seed, samples=83, snps=24):
        rng = np.random.default_rng(seed)
        status = np.arange(samples) % 2
        frequency = rng.uniform(0.15, 0.5, (snps, 1)) + 0.35 * status * (
            rng.random((snps, 1)) < 0.5
        )
        copies = rng.binomial(2, frequency)
        copies[rng.random(copies.shape) < 0.04] = -1
        alleles = np.array([rng.choice(list("ACGT"), 2, replace=False) for _ in range(snps)])
        table = pd.DataFrame(
            {
                "snp": [f"rs{number}" for number in rng.permutation(snps)],
                "chromosome": np.repeat(["2", "10"], [snps // 2, snps - snps // 2]),
                "position": 1000 * np.arange(1, snps + 1),
                "ref": alleles[:, 0],
                "alt": alleles[:, 1],
            }
        )
        odd = ["007", "7", "1E5", "NA", "33-16", "a_b", "=1+1", "<script>", "a;rm"]
        ids = np.array([*odd, *(f"s{number}" for number in range(len(odd), samples))])
        return cls(ids, np.array(["control", "case"])[status], table, copies)

    def scrambled(self, seed):
        """The same study with samples and SNPs shuffled, and half of the alleles swapped."""
        rng = np.random.default_rng(seed)
        people, order = rng.permutation(len(self.ids)), rng.permutation(len(self.snps))
        snps, copies = self.snps.iloc[order].copy(), self.copies[order][:, people]
        swap = rng.random(len(snps)) < 0.5
        snps.loc[swap, ["ref", "alt"]] = snps.loc[swap, ["alt", "ref"]].to_numpy()
        copies = np.where(swap[:, None] & (copies >= 0), 2 - copies, copies)
        return Study(self.ids[people], self.status[people], snps, copies)

    def on(self, chromosome):
        chosen = (self.snps.chromosome == chromosome).to_numpy()
        return Study(self.ids, self.status, self.snps[chosen], self.copies[chosen])

    def cells(self, spell, missing):
        """Samples by SNPs; `spell(first, second, copies)` writes one genotype."""
        columns = {}
        for snp, copies in zip(self.snps.itertuples(), self.copies, strict=True):
            pairs = [(snp.ref, snp.ref), (snp.ref, snp.alt), (snp.alt, snp.alt)]
            texts = [*(spell(*pair, count) for count, pair in enumerate(pairs)), missing]
            columns[snp.snp] = np.array(texts)[copies]
        return pd.DataFrame(columns, index=pd.Index(self.ids, name="id"))

    @property
    def genotypes(self):
        return self.cells(lambda a, b, _: "".join(sorted(a + b)), "").sort_index()

    def write_sheet(self, folder):
        frame = pd.DataFrame({"IID": self.ids, "status": self.status})
        frame.to_csv(folder / "samples.tsv", sep="\t", index=False)
        return {"path": folder / "samples.tsv", "column": "status", "control": "control"}

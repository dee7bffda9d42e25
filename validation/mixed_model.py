"""The default scan on related and mixed samples: real mice, 1000 Genomes and simulated sibships.

python -m validation.mixed_model [mice] [continents] [sibships] [gaston] [sizes]

It needs gemma, the examples of gemma-doc (or GEMMA_EXAMPLES set to their folder), 1kg_thinned in
the tests' data folder, and for `gaston` RSCRIPT set to an Rscript that has that package.
"""

import gzip
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from bed_reader import to_bed
from scipy import special, stats

import lmlpipe
from lmlpipe.model.fitting import fit_null_model
from lmlpipe.qc.analysis import Analysis
from lmlpipe.qc.samples import check_samples
from lmlpipe.samples.from_values import trait_of
from lmlpipe.simulation.design import Design
from lmlpipe.simulation.study import write_study
from lmlpipe.structure.marker_matrix import MarkerMatrix
from tests.association import cohorts
from tests.association.cohorts import TESTS, lambdas
from tests.support import SHARED
from validation.marks import Result, run_checks

MICE = Path(os.environ.get("GEMMA_EXAMPLES", "/usr/share/doc/gemma/example"), "mouse_hs1940")
GENOME_WIDE = -np.log10(5e-8)
GASTON = """
library(gaston); read <- function(name) as.matrix(read.table(name))
g <- as.bed.matrix(unname(read("g"))); g@snps$chr <- 1L; g <- set.stats(g, verbose = FALSE)
found <- association.test(g, read("y")[, 1], read("x")[, -1, drop = FALSE], method = "lmm",
  response = "binary", test = "score", K = read("k"), verbose = FALSE)
write(found$p, "p", 1)
"""


def unpack_mice(folder: Path) -> Path:
    for suffix in ".bed", ".bim", ".fam":
        packed = MICE.with_suffix(f"{suffix}.gz").read_bytes()
        (folder / f"mice{suffix}").write_bytes(gzip.decompress(packed))
    return folder / "mice.bed"


def calibration(name: str, table: pd.DataFrame) -> Iterator[Result]:
    found = lambdas(table)
    yield f"{name}: least lambda", found.min(), 0.9, 1.1
    yield f"{name}: largest lambda", found.max(), 0.9, 1.1
    rates = (table[TESTS] > 3).sum() / table[TESTS].count() / 1e-3
    yield f"{name}: most under 0.001, over nominal", rates.max(), 0, 2


def kinship_without(null, chromosome: str) -> np.ndarray:
    arrays = null.arrays
    own = MarkerMatrix.read(
        null.genotypes, arrays["markers"][arrays["parts"] == null.key(chromosome)]
    )
    lower = np.tril(arrays["relationships"] - own.gram()) / len(arrays["markers"])
    return lower + np.tril(lower, -1).T


def mice() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        genotypes = lmlpipe.Genotypes.open(unpack_mice(folder))
        y = pd.read_csv(folder / "mice.fam", sep=r"\s+", header=None, na_values=[-9])[5].to_numpy()
        table = lmlpipe.scan(genotypes, y).set_index("snp")
        yield "mice: hits", (table["neg_log10_p"] > GENOME_WIDE).sum(), 24, 72
        best = table.loc[table["neg_log10_p"].idxmax(), "chromosome"]
        yield "mice: chromosome of the best", int(best), 17, 17

        order = np.argsort(genotypes.ids)
        trait, genotypes = trait_of(genotypes.ids, y).among(order), genotypes.subset(order)
        analysis = Analysis.of(genotypes, trait, check_samples(genotypes))
        null, own = fit_null_model(analysis, "auto", "auto"), analysis.genotypes
        variants, differences = own.variants.to_pandas(), []
        for chromosome in "17", "5":
            fit = null.fit(null.key(chromosome))
            np.savetxt(folder / "k.txt", kinship_without(null, chromosome), "%.6f", "\t")
            np.savetxt(folder / "c.txt", fit.design.T)
            snps = variants[
                (variants["chromosome"] == chromosome) & variants["snp"].isin(table.index)
            ]
            copies = own.to_array(snps)
            properties = {"sid": snps["snp"].tolist(), "pheno": fit.family.values.astype(str)}
            to_bed(folder / "own.bed", np.where(copies < 0, -127, copies).astype("i1"), properties)
            command = ["gemma", "-bfile", "own", "-k", "k.txt", "-c", "c.txt", "-lmm", "1"]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            peer = pd.read_csv(folder / "output/result.assoc.txt", sep="\t", index_col="rs")
            theirs = -np.log10(peer["p_wald"])
            ours = table.loc[peer.index, "neg_log10_p_additive"]
            differences.append((ours - theirs).abs() / np.maximum(theirs, 1))
        yield (
            "mice: largest relative gap to gemma in -log10 p",
            pd.concat(differences).max(),
            0,
            0.05,
        )


def continents() -> Iterator[Result]:
    genotypes = lmlpipe.Genotypes.open(SHARED / "data/1kg_thinned/1kg.bed")
    copies, components = genotypes.to_array(), check_samples(genotypes).structure.pcs
    shares = (copies == 2).mean(axis=0)
    common = np.flatnonzero((shares > 0.12) & (shares < 0.2) & (copies.mean(axis=0) < 0.9))
    for seed in range(3):
        random = np.random.default_rng(seed)
        planted = random.choice(common)
        log_odds = components[:, :2] @ [0.8, 0.5] + 2 * (copies[:, planted] == 2) - 0.7
        table = lmlpipe.scan(genotypes, random.random(len(copies)) < special.expit(log_odds))
        hits = set(table["snp"][table["neg_log10_p"] > GENOME_WIDE])
        wrong = hits ^ {genotypes.variants["snp"][planted].as_py()}
        yield f"1000 Genomes {seed}: false or missed hits", len(wrong), 0, 0
        yield from calibration(f"1000 Genomes {seed}", table)


def sibships() -> Iterator[Result]:
    """Even chromosomes have no effect. SNPs are unlinked, so that lambda is precise."""
    design = Design(samples=1500, snps=44_000, levels=1, groups=1, effects=0, graphs=0)
    design = replace(design, sibship=5, heritability=0.6, block_size=1)
    with tempfile.TemporaryDirectory() as scratch:
        write_study(design, Path(scratch))
        genotypes = lmlpipe.Genotypes.open(Path(scratch, "genotypes.bed"))
        y = pd.read_csv(Path(scratch, "samples.tsv"), sep="\t")["trait"].to_numpy()
        share = stats.rankdata(y) / len(y)
        traits = {
            "normal": y,
            "half cases": share > 0.5,
            "1 case in 20": share > 0.95,
            "90% zeros": np.where(share > 0.9, np.exp(y), 0),
        }
        for name, trait in traits.items():
            table = lmlpipe.scan(genotypes, trait)
            null = table[table["chromosome"].astype(int) % 2 == 0]
            # Lambda is a median, and means little where a genotype has a case or two at most.
            results = list(calibration(f"sibships, {name}", null))
            yield from results if name in ("normal", "half cases") else results[-1:]
            yield f"sibships, {name}: hits", (null[TESTS] > GENOME_WIDE).any(axis=1).sum(), 0, 0


def gaston() -> Iterator[Result]:
    """A binary trait in 250 sibships, against the score test of a logistic mixed model."""
    random = np.random.default_rng(0)
    copies, _ = cohorts.sibships(random, 250, 4, random.uniform(0.15, 0.45, 5000))
    genetic, age = stats.zscore(copies @ random.normal(size=5000)), random.normal(size=1000)
    y = 1 * (1.5 * genetic + 0.7 * copies[:, 0] + 0.5 * age + random.logistic(size=1000) > 1.2)
    genotypes = cohorts.mapped(copies)
    table = lmlpipe.scan(genotypes, y, age)[:500]
    trait = trait_of(genotypes.ids, y, age)
    null = fit_null_model(Analysis.of(genotypes, trait, check_samples(genotypes)))
    with tempfile.TemporaryDirectory() as scratch:
        given = {"k": kinship_without(null, "1"), "x": null.fit(null.key("1")).design.T, "y": y}
        for name, values in (given | {"g": copies[:, :500]}).items():
            np.savetxt(Path(scratch, name), values)
        command = [os.environ["RSCRIPT"], "-e", GASTON]
        subprocess.run(command, cwd=scratch, check=True, capture_output=True)
        theirs = -np.log10(np.loadtxt(Path(scratch, "p")))
    ours = table["neg_log10_p_additive"].to_numpy()
    yield "gaston: correlation of -log10 p", np.corrcoef(ours, theirs)[0, 1], 0.98, 1
    yield "gaston: our mean -log10 p over its", ours.mean() / theirs.mean(), 0.9, 1.1
    yield "gaston: the same at the causal SNP", ours[0] / theirs[0], 0.85, 1.15


def sizes() -> Iterator[Result]:
    """No answer may jump where exact variances give way to variance ratios."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        genotypes = lmlpipe.Genotypes.open(unpack_mice(folder))
        y = pd.read_csv(folder / "mice.fam", sep=r"\s+", header=None, na_values=[-9])[5].to_numpy()
        exact = lmlpipe.scan(genotypes, y)
        with patch("lmlpipe.limits.MOST_ENTRIES", 0):
            by_ratio = lmlpipe.scan(genotypes, y)
    shares = by_ratio["neg_log10_p"] / exact["neg_log10_p"]
    yield "mice by variance ratios: median share of -log10 p", shares.median(), 0.95, 1.05
    yield "the same, of the hits", shares[exact["neg_log10_p"] > GENOME_WIDE].median(), 0.85, 1.15


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    checks = (mice, continents, sibships, gaston, sizes)
    run_checks(*(one for one in checks if one.__name__ in sys.argv or len(sys.argv) == 1))

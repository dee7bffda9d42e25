"""The default scan on related and mixed samples: real mice, 1000 Genomes and simulated sibships.

python -m validation.mixed_model [mice] [continents] [sibships]

It needs gemma, the examples of gemma-doc, and 1kg_thinned in the tests' data folder.
"""

import gzip
import logging
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import to_bed
from scipy import special, stats

import lmlpipe
from lmlpipe.association.adjusting import fit_null_model
from lmlpipe.qc.analysis import Analysis
from lmlpipe.qc.samples import check_samples
from lmlpipe.samples.from_values import trait_of
from lmlpipe.simulation.design import Design
from lmlpipe.simulation.study import write_study
from tests.association.cohorts import TESTS, lambdas
from tests.support import SHARED
from validation.marks import Result, run_checks

MICE = Path("/usr/share/doc/gemma/example/mouse_hs1940")
GENOME_WIDE = -np.log10(5e-8)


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
            matrix = null.kinship.without(null.kinship.fold_of(chromosome), own.calls)
            np.savetxt(folder / "k.txt", matrix.values.reshape(len(own), -1), "%.6f", "\t")
            snps = variants[
                (variants["chromosome"] == chromosome) & variants["snp"].isin(table.index)
            ]
            copies = own.to_array(snps)
            properties = {"sid": snps["snp"].tolist(), "pheno": null.phenotype.astype(str)}
            to_bed(folder / "own.bed", np.where(copies < 0, -127, copies).astype("i1"), properties)
            command = ["gemma", "-bfile", "own", "-k", "k.txt", "-lmm", "1"]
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


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    checks = (mice, continents, sibships)
    run_checks(*(one for one in checks if one.__name__ in sys.argv or len(sys.argv) == 1))

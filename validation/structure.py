"""Ancestry, relatives and quality control, against PLINK on real data and against a known truth.

python -m validation.structure
"""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from lmlpipe.genotypes.counting import count_snps
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.qc.hardy_weinberg import HardyWeinbergRule
from lmlpipe.qc.samples import check_samples
from lmlpipe.qc.tables import relatives_table
from lmlpipe.simulation.design import Design
from lmlpipe.simulation.study import write_study
from lmlpipe.structure.result import Structure
from tests.structure.cohorts import draw, genotypes_of
from tests.support import SHARED
from validation.marks import Result, run_checks

THOUSAND_GENOMES = SHARED / "data/1kg_thinned/1kg"


def plink(program: str, stem: Path, options: str, *endings: str) -> list[pd.DataFrame]:
    with tempfile.TemporaryDirectory() as folder:
        command = [program, "--bfile", stem, *options.split(), "--threads", "1", "--out", "out"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return [pd.read_csv(f"{folder}/out.{ending}", sep=r"\s+") for ending in endings]


def hardy_weinberg(
    genotypes: Genotypes, controls: np.ndarray | None, structure: Structure | None
) -> tuple[np.ndarray, np.ndarray]:
    """The SNPs that the plain test in controls would remove, and those that the rule does."""
    rule, snps = HardyWeinbergRule(genotypes, controls, None, structure, 1e-6), genotypes.variants
    p, failed = rule(count_snps(genotypes, snps, np.array(rule.masks)), snps)
    return p < 1e-6, failed


def against_plink2() -> Iterator[Result]:
    genotypes = Genotypes.open(f"{THOUSAND_GENOMES}.bed")
    checks = check_samples(genotypes)
    yield "1000 Genomes: samples left out", len(checks.reasons()), 0, 2
    pcs, king = plink("plink2", THOUSAND_GENOMES, "--pca --make-king-table", "eigenvec", "kin0")
    for at in range(4):
        r = np.corrcoef(pcs[f"PC{at + 1}"], checks.structure.pcs[:, at])[0, 1]
        yield f"correlation of PC{at + 1} with plink2's", abs(r), 0.98, 1
    king = king[king["KINSHIP"] > 0]
    theirs = dict(zip(map(frozenset, king[["IID1", "IID2"]].values), king["KINSHIP"], strict=True))
    table = relatives_table(checks, genotypes).to_pandas()
    ours = dict(zip(map(frozenset, table[["id_a", "id_b"]].values), table["kinship"], strict=True))
    close = {pair for pair, kinship in theirs.items() if kinship > 0.0884}
    yield f"of plink2's {len(close)} pairs, those not found", len(close - set(ours)), 0, 1
    yield "other pairs found", len(set(ours) - close), 0, 1
    worst = max(abs(kinship - theirs.get(pair, 0)) for pair, kinship in ours.items())
    yield "largest difference in kinship", worst, 0, 0.01
    plain, failed = hardy_weinberg(genotypes, None, checks.structure)
    yield f"SNPs that fail Hardy-Weinberg ({plain.sum()} by the plain test)", failed.sum(), 0, 14


def planted_failures() -> Iterator[Result]:
    """In real samples of every ancestry."""
    random = np.random.default_rng(1)
    calls = Genotypes.open(f"{THOUSAND_GENOMES}.bed").to_array().copy()
    mixed, others, dropped_out = random.permutation(len(calls))[:60].reshape(3, 20)
    unlike = (calls[mixed] != calls[others]) & (random.random(calls[mixed].shape) < 0.3)
    calls[mixed] = np.where(unlike, 1, calls[mixed])
    lost = (calls == 1) & (random.random(calls.shape) < 0.3)
    snps = random.permutation(np.flatnonzero((calls == 1).mean(axis=0) > 0.35))[:100]
    lost &= np.isin(range(len(calls)), dropped_out)[:, None] | np.isin(range(calls.shape[1]), snps)
    calls[lost] = 2 * random.integers(2, size=lost.sum())
    genotypes = genotypes_of(calls, chromosomes=22)
    checks = check_samples(genotypes)
    failed = set(checks.reasons())
    yield "of 20 contaminated samples, those found", len(failed & set(mixed)), 19, 20
    yield "of 20 that lost 30% of their heterozygotes", len(failed & set(dropped_out)), 19, 20
    yield "other samples left out", len(failed - {*mixed, *dropped_out}), 0, 2
    found = hardy_weinberg(genotypes, None, checks.structure)[1][snps].sum()
    yield "of 100 SNPs that lost 30% of their heterozygotes", found, 90, 100


def plinkqc() -> Iterator[Result]:
    stem = SHARED / "data/plinkqc/data"
    genotypes = Genotypes.open(f"{stem}.bed")
    ours = {genotypes.ids[at] for at in check_samples(genotypes).reasons()}
    missing, het, sex = plink(
        "plink1.9", stem, "--missing --het --check-sex", "imiss", "het", "sexcheck"
    )
    theirs = {
        *missing["IID"][missing["F_MISS"] > 0.03],
        *het["IID"][abs(het["F"] - het["F"].mean()) > 3 * het["F"].std()],
        *sex["IID"][(sex["SNPSEX"] > 0) & (sex["SNPSEX"] != sex["PEDSEX"])],
    }
    yield f"plinkqc: of PLINK's {len(theirs)} samples, those kept", len(theirs - ours), 0, 0
    suspect = set(het["IID"][abs(het["F"]) > 0.1])
    yield "others left out, with PLINK's F within 0.1", len(ours - theirs - suspect), 0, 0


def clean_cohort() -> Iterator[Result]:
    design = Design(
        samples=20_000, snps=15_000, groups=3, fst=0.05, admixed=0.2, sibship=3, sibling_share=0.15
    )
    with tempfile.TemporaryDirectory() as folder:
        write_study(design, Path(folder))
        genotypes = Genotypes.open(f"{folder}/genotypes.bed")
        checks = check_samples(genotypes)
        plain, failed = hardy_weinberg(genotypes, None, checks.structure)
    lost = checks.left_out(np.ones(design.samples, bool), genotypes.ids)
    yield "samples lost of a clean 20,000", len(lost), 0, 4
    pairs = checks.structure.relatives
    siblings = (pairs.a // 3 == pairs.b // 3) & (pairs.b < design.siblings)
    yield "of 3,000 pairs of siblings, those found with no pedigree", siblings.sum(), 2990, 3000
    yield "other pairs", (~siblings).sum(), 0, 5
    yield "ancestry components of three populations", checks.structure.ancestry_pcs, 2, 2
    yield f"SNPs that fail Hardy-Weinberg ({plain.sum():,} by the plain test)", failed.sum(), 0, 15


def true_hits() -> Iterator[Result]:
    """Each SNP has a trait of its own, of 30% prevalence, in 100,000 people."""
    random = np.random.default_rng(2)
    for model, coding in ("recessive", [0, 0, 1]), ("additive", [0, 1, 2]):
        verdicts = []
        for frequency in np.linspace(0.1, 0.5, 40):
            calls = draw(random, np.full((100_000, 1), frequency))
            liability = np.log(2) * np.take(coding, calls[:, 0]) + random.logistic(size=len(calls))
            controls = liability < np.quantile(liability, 0.7)
            verdicts.append(hardy_weinberg(genotypes_of(calls), controls, None))
        plain, failed = np.sum(verdicts, axis=(0, 2))
        yield f"of 40 {model} hits, those removed ({plain} by the plain test)", failed, 0, 0


if __name__ == "__main__":
    run_checks(against_plink2, planted_failures, plinkqc, clean_cohort, true_hits)

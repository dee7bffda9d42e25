"""Whole runs on haplotypes that minimac4 imputed, against the truth and against PLINK 2.

    python -m validation.imputation FOLDER [loci] [graphs]

Needs msprime, minimac4, bcftools and plink2. The imputed study is kept in FOLDER and used again. A
tenth of its samples come from a population that the reference panel lacks. The pass marks were set
before the first run.
"""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from lmlpipe import Genotypes
from validation.marks import Result, run_checks

PANEL, MAJORITY, MINORITY = 200, 1800, 200
CHROMOSOMES, LENGTH, TYPED_EVERY = 20, 2_000_000, 12
TRAITS, CAUSAL, EXPLAINED = 10, 10, 0.035
GENOME_WIDE = 5e-8


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


def simulate(seed: int, samples: dict[str, int], length: int) -> tuple[np.ndarray, np.ndarray]:
    """(SNPs, haplotypes) alleles that vary in the panel, which comes first, and their positions."""
    import msprime

    demography = msprime.Demography()
    for name in ("majority", "minority", "ancestors"):
        demography.add_population(name=name, initial_size=10_000)
    demography.add_population_split(2000, derived=["majority", "minority"], ancestral="ancestors")
    trees = msprime.sim_ancestry(
        samples,
        demography=demography,
        sequence_length=length,
        recombination_rate=1e-8,
        random_seed=seed,
    )
    trees = msprime.sim_mutations(trees, 4e-9, model="binary", random_seed=seed)
    alleles = trees.genotype_matrix().astype(np.int8)
    varies = np.abs(alleles[:, : 2 * PANEL].mean(axis=1) - 0.5) < 0.495
    return alleles[varies], trees.sites_position.astype(int)[varies] + 1


def write_vcf(path: Path, chromosome: int, positions: np.ndarray, alleles: np.ndarray) -> Path:
    names = "\t".join(f"s{at:05}" for at in range(alleles.shape[1] // 2))
    header = [
        *("##fileformat=VCFv4.2", f"##contig=<ID={chromosome}>"),
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="">',
        f"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t{names}",
    ]
    calls = np.array(["0|0", "0|1", "1|0", "1|1"])[2 * alleles[:, ::2] + alleles[:, 1::2]]
    lines = [
        f"{chromosome}\t{at}\tc{chromosome}_{at}\tA\tG\t.\t.\t.\tGT\t" + "\t".join(own.tolist())
        for at, own in zip(positions, calls, strict=True)
    ]
    subprocess.run(
        ["bcftools", "view", "-Oz1", "-o", path],
        input="\n".join([*header, *lines, ""]),
        text=True,
        check=True,
    )
    run("bcftools", "index", "-f", path)
    return path


def impute(folder: Path, chromosome: int, majority: int, minority: int, length: int) -> Path:
    """Write a chromosome's true and imputed genotypes, and give the path of the imputed ones."""
    imputed = folder / f"imputed{chromosome}.bcf"
    if imputed.exists():
        return imputed
    folder.mkdir(parents=True, exist_ok=True)
    samples = {"majority": PANEL + majority, "minority": minority}
    alleles, positions = simulate(chromosome, samples, length)
    panel, study = np.hsplit(alleles, [2 * PANEL])
    typed = np.flatnonzero(np.abs(panel.mean(axis=1) - 0.5) < 0.45)[::TYPED_EVERY]
    write_vcf(folder / f"true{chromosome}.vcf.gz", chromosome, positions, study)
    reference = write_vcf(folder / "panel.vcf.gz", chromosome, positions, panel)
    array = write_vcf(folder / "array.vcf.gz", chromosome, positions[typed], study[typed])
    run("minimac4", "--compress-reference", reference, "-o", folder / "panel.msav")
    options = ["-f", "GT,DS,HDS", "--min-ratio", 0, "-O", "bcf", "-o", folder / "part.bcf"]
    run("minimac4", folder / "panel.msav", array, *options)
    return (folder / "part.bcf").rename(imputed)


def prepare(folder: Path) -> pd.DataFrame:
    """Write genotypes and traits. Gives each trait's causal SNPs, on different chromosomes."""
    for chromosome in range(1, CHROMOSOMES + 1):
        impute(folder, chromosome, MAJORITY, MINORITY, LENGTH)
    truth = Genotypes.open(folder / "true*.vcf.gz")
    variants, random = truth.variants.to_pandas(), np.random.default_rng(1)
    common = variants[np.abs(truth.to_array().mean(axis=0) - 1) < 0.9]
    minority = np.arange(len(truth)) >= MAJORITY
    sheet, causal = pd.DataFrame({"#IID": truth.ids, "minority": 1 * minority}), []
    for trait in (f"y{at}" for at in range(TRAITS)):
        own = (
            common.groupby("chromosome")
            .sample(random_state=random)
            .sample(CAUSAL, random_state=random)
        )
        copies = truth.to_array(own)
        noise = random.normal(0, np.sqrt(1 - CAUSAL * EXPLAINED), len(truth))
        effects = np.sqrt(EXPLAINED) / copies.std(axis=0)
        sheet[trait] = copies @ effects + noise + 0.3 * minority
        causal.append(own[["snp", "chromosome"]].assign(trait=trait))
    sheet.to_csv(folder / "samples.tsv", sep="\t", index=False)
    return pd.concat(causal)


def run_study(folder: Path, name: str, target: str, path: str, **sections: Any) -> Path:
    config = {"outdir": name, "genotypes": {"path": path}, **sections}
    config["phenotype"] |= {"path": "samples.tsv"}
    (folder / f"{name}.yaml").write_text(yaml.safe_dump(config))
    command = [
        sys.executable,
        "-m",
        "lmlpipe",
        "run",
        f"{name}.yaml",
        *target.split(),
        "--cores",
        "1",
    ]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / name


def plink_loci(folder: Path, traits: list[str], model: list[str]) -> int:
    """The chromosomes with a hit, over all traits, given the true populations."""
    if not (folder / "plink.pgen").exists():
        files = [folder / f"imputed{at}.bcf" for at in range(1, CHROMOSOMES + 1)]
        run("bcftools", "concat", *files, "-Oz1", "-o", folder / "all.vcf.gz")
        run(
            "plink2",
            "--vcf",
            folder / "all.vcf.gz",
            "dosage=DS",
            "--make-pgen",
            "--out",
            folder / "plink",
        )
    sheet, out = folder / "samples.tsv", folder / "plink"
    columns = [
        "--pheno",
        sheet,
        "--pheno-name",
        *traits,
        "--covar",
        sheet,
        "--covar-name",
        "minority",
    ]
    filters = ["--maf", 0.01, "--mach-r2-filter", 0.3, 2, "--threads", 1, "--memory", 2000]
    run("plink2", "--pfile", out, *columns, *filters, "--glm", *model, "hide-covar", "--out", out)
    tables = (pd.read_csv(f"{out}.{trait}.glm.linear", sep="\t") for trait in traits)
    test = "GENO_2DF" if model else "ADD"
    return sum(
        it["#CHROM"][(it["P"] < GENOME_WIDE) & (it["TEST"] == test)].nunique() for it in tables
    )


def loci() -> Iterator[Result]:
    causal = prepare(FOLDER)
    traits = causal["trait"].unique().tolist()
    for model, option in (("additive", []), ("codominant", ["genotypic"])):
        targets = " ".join(f"{trait}/signals.tsv" for trait in traits)
        settings = {"phenotype": {"column": traits}, "selection": {"model": model}}
        results = run_study(FOLDER, "loci", targets, "imputed*.bcf", **settings)
        signals = pd.concat(
            pd.read_csv(results / it / "signals.tsv", sep="\t", dtype=str).assign(trait=it)
            for it in traits
        ).merge(causal, "left", on=["trait", "chromosome"], suffixes=("", "_causal"))
        found, peer = (
            len(signals.groupby(["trait", "chromosome"])),
            plink_loci(FOLDER, traits, option),
        )
        yield f"{model}: {found} loci, over PLINK 2's {peer}", found / peer, 0.97, 2
        sets = signals["credible_set"].str.split(",")
        covered = [snp in own for snp, own in zip(signals["snp_causal"], sets, strict=True)]
        # Two standard errors below 95%.
        yield f"{model}: share of {len(sets)} sets with the causal SNP", np.mean(covered), 0.9, 1
    checks = pd.read_csv(results / "sample_qc.tsv", sep="\t")
    yield "samples of the minority that fail", checks["failed"][MAJORITY:].notna().sum(), 0, 1
    yield "samples of the majority that fail", checks["failed"][:MAJORITY].notna().sum(), 0, 2


def graphs() -> Iterator[Result]:
    """Each SNP is paired with its neighbours. LD is ordinary, so any finding is false."""
    for samples in (2000, 20_000):
        folder = FOLDER / f"graphs{samples}"
        impute(folder, 1, samples, 0, LENGTH)
        truth = Genotypes.open(folder / "true1.vcf.gz")
        (folder / "snps.txt").write_text("\n".join(truth.variants["snp"].to_pylist()))
        trait = np.random.default_rng(1).normal(size=samples)
        pd.DataFrame({"IID": truth.ids, "y": trait}).to_csv(folder / "samples.tsv", index=False)
        for name, path in (("true", "true1.vcf.gz"), ("imputed", "imputed1.bcf")):
            settings = {"phenotype": {"column": "y"}, "selection": {"snps": "snps.txt"}}
            results = run_study(folder, name, "pairs.tsv", path, union={"window": 6}, **settings)
            found = pd.read_csv(results / "pairs.tsv", sep="\t")["finding"]
            yield f"{samples:,} samples: findings in {len(found):,} {name} pairs", found.sum(), 0, 0


if __name__ == "__main__":
    FOLDER = Path(sys.argv[1]).absolute()
    run_checks(*(globals()[name] for name in sys.argv[2:] or ("loci", "graphs")))

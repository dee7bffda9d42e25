"""Write a simulated study: genotypes, phenotypes, the truth and a config that runs."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from numpy.typing import NDArray

from lmlpipe.association import models
from lmlpipe.compute.progress import progress
from lmlpipe.genotypes.packing import MISSING_CALL
from lmlpipe.io.exports import write_tsv
from lmlpipe.simulation import files
from lmlpipe.simulation.design import Design, Signal, plant
from lmlpipe.simulation.genotypes import background, planted
from lmlpipe.simulation.kinds import Kind
from lmlpipe.simulation.people import People
from lmlpipe.stats.arrays import Floats
from lmlpipe.stats.basis import extend_basis, intercept, residuals

ALLELE_PAIRS = ("AG", "GA", "CT", "TC", "AC", "TG")
COVARIATE_EFFECT = 0.3
POLYGENES = 1000
SKEWED_MEDIAN = 100
GENOTYPE_SETTINGS = {
    Kind.ARRAY: {"path": "genotypes.bed"},
    Kind.IMPUTED: {"path": "chr*.dose.vcf.gz"},
    Kind.CROSS: {"path": "cross.csv"},
    Kind.CANDIDATES: {"path": "study.csv", "map": "snps.tsv"},
}
TRUTH_COLUMNS = ["snp", "model", "effect", "partner", "missing_edges", "edges"]


def write_study(design: Design, folder: Path) -> None:
    """Write the genotypes, the phenotypes, truth.tsv and study.yaml."""
    random = design.random(2)
    people = People.draw(design, random.integers(design.groups, size=design.samples))
    covariates = random.standard_normal((design.covariates, design.samples)).round(4)
    snps, signals = _map(design, random), plant(design)
    ids = [f"s{sample + 1}" for sample in range(design.samples)]
    genetic, truth = _effects(design, signals)

    polygenic = np.zeros(design.samples)
    rows = _rows(design, people, signals, polygenic)
    if design.is_table:
        codes = np.array([row.copy() for row in rows])
    elif design.kind == Kind.IMPUTED:
        files.write_imputed(design, rows, snps, ids, folder)
    else:
        files.write_bed(design, rows, folder / "genotypes.bed")
    others = COVARIATE_EFFECT * covariates.sum(axis=0)
    others += design.ancestry_effect * people.first_group_share
    trait = _trait(design, genetic + others, polygenic)

    names = [f"c{index + 1}" for index in range(design.covariates)]
    sheet = _sheet(design, people, ids, trait).assign(**dict(zip(names, covariates, strict=True)))
    if design.kind == Kind.CROSS:
        sheet = sheet.drop(columns=["FID", "group"]).rename(columns={"IID": "id"})
        files.write_cross(codes, snps, sheet, folder / "cross.csv")
    elif design.kind == Kind.CANDIDATES:
        files.write_spreadsheet(codes, snps, sheet.drop(columns="FID"), folder / "study.csv")
        write_tsv(snps[["snp", "chromosome", "position"]], folder / "snps.tsv")
    else:
        write_tsv(sheet, folder / "samples.tsv")
    if design.kind == Kind.ARRAY:
        _write_bim_and_fam(design, snps, sheet, trait, folder)
    write_tsv(pd.DataFrame(truth, columns=TRUTH_COLUMNS), folder / "truth.tsv")
    (folder / "study.yaml").write_text(yaml.safe_dump(_config(design, names), sort_keys=False))


def _map(design: Design, random: np.random.Generator) -> pd.DataFrame:
    chromosome, offset = np.divmod(np.arange(design.snps), design.chromosome_size)
    pairs = random.integers(len(ALLELE_PAIRS), size=design.snps)
    alt, ref = (pd.Categorical(it).take(pairs) for it in zip(*ALLELE_PAIRS, strict=True))
    names = "snp" + pd.Series(np.arange(1, design.snps + 1)).astype(str)
    places = {"chromosome": chromosome + 1, "position": (offset + 1) * design.spacing}
    return pd.DataFrame({"snp": names, **places, "alt": alt, "ref": ref})


def _sheet(design: Design, people: People, ids: list[str], trait: NDArray[Any]) -> pd.DataFrame:
    families = [f"f{family + 1}" for family in people.families[: design.siblings]]
    stages = ["case"] if design.levels == 2 else [f"stage{n}" for n in range(1, design.levels)]
    sheet: dict[str, Any] = {
        "FID": families + ids[design.siblings :],
        "IID": ids,
        "trait": trait if design.levels == 1 else np.array(["control", *stages])[trait],
        "group": [f"g{group + 1}" for group in people.groups[people.families]],
    }
    if design.admixed:
        sheet["share_of_g1"] = people.first_group_share.round(4)
    return pd.DataFrame(sheet)


def _write_bim_and_fam(
    design: Design, snps: pd.DataFrame, sheet: pd.DataFrame, trait: NDArray[Any], folder: Path
) -> None:
    bim = snps.assign(cm=0)[["chromosome", "snp", "cm", "position", "alt", "ref"]]
    bim.to_csv(folder / "genotypes.bim", sep="\t", header=False, index=False, lineterminator="\n")
    parents = [f"{family}_father {family}_mother" for family in sheet["FID"][: design.siblings]]
    parents += ["0 0"] * (design.samples - design.siblings)
    in_fam = trait if design.levels == 1 else 1 + (trait > 0)
    rows = zip(sheet["FID"], sheet["IID"], parents, in_fam, strict=True)
    (folder / "genotypes.fam").write_text("".join("{} {} {} 2 {}\n".format(*row) for row in rows))


def _name(snp: int) -> str:
    return f"snp{snp + 1}"


def _effects(design: Design, signals: list[Signal]) -> tuple[Floats, list[Any]]:
    """Each sample's genetic predictor, and the rows of the truth."""
    predictor = np.zeros(design.samples)
    truth: list[Any] = []
    for signal in signals:
        genotypes, name = planted(design, signal)[0], _name(signal.snp)
        if signal.missing_edges:
            predictor += design.effect_size * _pair_effect(genotypes, signal.missing_edges)
            partner = _name(signal.snp + 1)
            truth.append((name, signal.model, None, partner, signal.missing_edges, ""))
            truth.append((partner, signal.model, None, "", "", ""))
        elif signal.edge:
            other = signals[signal.partner]
            ends = zip((genotypes[0], planted(design, other)[0][0]), signal.edge, strict=True)
            vertices = [copies == "D.R".index(vertex) for copies, vertex in ends]
            predictor += design.epistasis_size * np.prod([it - it.mean() for it in vertices], 0)
            partner = _name(other.snp)
            truth.append((name, signal.model, design.epistasis_size, partner, "", signal.edge))
        elif signal.model == "epistasis":
            truth.append((name, signal.model, None, "", "", ""))
        else:
            coded = models.CODING[:, models.EFFECTS.index(signal.model)][genotypes[0]]
            effect = round(design.effect_size / (coded.std() or 1), 4)
            predictor += effect * coded
            truth.append((name, signal.model, effect, "", "", ""))
    return predictor, truth


def _pair_effect(genotypes: NDArray[np.int8], missing_edges: str) -> Floats:
    """Each SNP's standardised count, made to leave one end of every missing edge at the average.

    Were both ends to act on the trait, adjusting for it would put the edge back.
    """
    ends = [
        (1, 2) if edge[1] == "R" and missing_edges != "RD+RR" else (0, "D.R".index(edge[0]))
        for edge in missing_edges.split("+")
    ]
    silent = extend_basis(
        intercept(genotypes.shape[1]), [1.0 * (genotypes[at] == it) for at, it in ends]
    )
    counts = [residuals(1.0 * copies, silent) for copies in genotypes]
    return np.sum([it / it.std() for it in counts if it.std() > 1e-9], axis=0)


def _trait(design: Design, predictor: Floats, polygenic: Floats) -> NDArray[Any]:
    """A normal trait, or levels cut from a logistic liability, so that effects are log odds."""
    random = design.random(3)
    noise = 1 if design.levels == 1 else np.pi**2 / 3
    variance = noise * design.heritability / (1 - design.heritability)
    predictor = predictor + np.sqrt(variance) * polygenic / (polygenic.std() or 1)
    if design.levels == 1:
        trait = predictor + random.standard_normal(design.samples)
        if design.skew:
            trait = SKEWED_MEDIAN * np.exp(design.skew * (trait - trait.mean()) / trait.std())
        return np.round(trait, 4)
    ranks = (predictor + random.logistic(size=design.samples)).argsort().argsort()
    return np.repeat(np.arange(design.levels), design.level_sizes)[ranks]


def _rows(design: Design, people: People, signals: list[Signal], polygenic: Floats) -> files.Rows:
    """Each SNP's codes. On the way it sums `polygenic`, from the odd chromosomes alone."""
    random, step = design.random(6), -(-design.snps // (2 * POLYGENES))
    signal_at = {snp: signal for signal in signals for snp in signal.snps}
    for snp, codes in enumerate(progress(background(design, people), "SNPs", design.snps)):
        if signal := signal_at.get(snp):
            yield planted(design, signal)[1][snp - signal.snp]
            continue
        if design.heritability and snp // design.chromosome_size % 2 == 0 and snp % step == 0:
            polygenic += random.standard_normal() * _standardised(codes)
        yield codes


def _standardised(codes: NDArray[np.uint8]) -> Floats:
    copies, called = files.COPIES[codes], codes != MISSING_CALL
    centred = called * (copies - copies.sum() / max(called.sum(), 1))
    return np.asarray(centred / (centred.std() or 1))


def _config(design: Design, covariates: list[str]) -> dict[str, Any]:
    phenotype: dict[str, Any] = {} if design.is_table else {"path": "samples.tsv", "id": "IID"}
    phenotype["column"] = "trait"
    phenotype |= {"type": "quantitative"} if design.levels == 1 else {"control": "control"}
    if design.groups > 1:
        phenotype["groups"] = "group"
    if covariates:
        phenotype["covariates"] = covariates
    return {
        "outdir": "results",
        "genotypes": GENOTYPE_SETTINGS[design.kind],
        "phenotype": phenotype,
    }

"""Write a simulated study: PLINK files, a sample sheet, the truth and a config that runs."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from numpy.typing import NDArray

from lmlpipe.association import models
from lmlpipe.compute.progress import progress
from lmlpipe.genotypes.packing import BED_MAGIC, MISSING_CALL, pack
from lmlpipe.io.exports import write_tsv
from lmlpipe.simulation.design import Design, Signal, plant
from lmlpipe.simulation.genotypes import background, planted
from lmlpipe.simulation.people import People
from lmlpipe.stats.arrays import Floats
from lmlpipe.stats.basis import extend_basis, intercept, residuals

BYTES_A_WRITE = 1 << 19
SPACING = 3000
ALLELE_PAIRS = ("A\tG", "G\tA", "C\tT", "T\tC", "A\tC", "T\tG")
COVARIATE_EFFECT = 0.3
POLYGENES = 1000
SKEWED_MEDIAN = 100
TRUTH_COLUMNS = ["snp", "model", "effect", "partner", "missing_edges", "edges"]


def write_study(design: Design, folder: Path) -> None:
    """Write genotypes.bed, .bim and .fam, samples.tsv, truth.tsv and study.yaml."""
    random = design.random(2)
    people = People.draw(design, random.integers(design.groups, size=design.samples))
    covariates = random.standard_normal((design.covariates, design.samples)).round(4)
    signals = plant(design)
    genetic, truth = _effects(design, signals)
    polygenic = _write_bed(design, people, signals, folder / "genotypes.bed")
    others = COVARIATE_EFFECT * covariates.sum(axis=0)
    others += design.ancestry_effect * people.first_group_share
    trait = _trait(design, genetic + others, polygenic)

    with (folder / "genotypes.bim").open("w") as bim:
        for snp, pair in enumerate(random.integers(len(ALLELE_PAIRS), size=design.snps).tolist()):
            chromosome, offset = divmod(snp, design.chromosome_size)
            position = (offset + 1) * SPACING
            bim.write(f"{chromosome + 1}\t{_name(snp)}\t0\t{position}\t{ALLELE_PAIRS[pair]}\n")
    ids = [f"s{sample + 1}" for sample in range(design.samples)]
    in_fam = trait if design.levels == 1 else 1 + (trait > 0)
    families = [f"f{family + 1}" for family in people.families[: design.siblings]]
    parents = [f"{family}_father {family}_mother" for family in families]
    families += ids[design.siblings :]
    parents += ["0 0"] * (design.samples - design.siblings)
    rows = zip(families, ids, parents, in_fam, strict=True)
    (folder / "genotypes.fam").write_text("".join("{} {} {} 2 {}\n".format(*row) for row in rows))

    names = [f"c{index + 1}" for index in range(design.covariates)]
    stages = ["case"] if design.levels == 2 else [f"stage{n}" for n in range(1, design.levels)]
    sheet: dict[str, Any] = {
        "FID": families,
        "IID": ids,
        "trait": trait if design.levels == 1 else np.array(["control", *stages])[trait],
        "group": [f"g{group + 1}" for group in people.groups[people.families]],
    }
    if design.admixed:
        sheet["share_of_g1"] = people.first_group_share.round(4)
    write_tsv(
        pd.DataFrame(sheet | dict(zip(names, covariates, strict=True))), folder / "samples.tsv"
    )
    write_tsv(pd.DataFrame(truth, columns=TRUTH_COLUMNS), folder / "truth.tsv")
    (folder / "study.yaml").write_text(yaml.safe_dump(_config(design, names), sort_keys=False))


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


def _write_bed(design: Design, people: People, signals: list[Signal], path: Path) -> Floats:
    """Returns the polygenic score, which comes from the odd chromosomes alone."""
    random, polygenic = design.random(6), np.zeros(design.samples)
    step = -(-design.snps // (2 * POLYGENES))
    signal_at = {snp: signal for signal in signals for snp in signal.snps}
    rows = np.empty((max(1, BYTES_A_WRITE // design.samples), design.samples), dtype=np.uint8)
    with path.open("wb") as bed:
        bed.write(BED_MAGIC)
        for snp, codes in enumerate(progress(background(design, people), "SNPs", design.snps)):
            signal, row = signal_at.get(snp), snp % len(rows)
            rows[row] = codes if signal is None else planted(design, signal)[1][snp - signal.snp]
            odd = snp // design.chromosome_size % 2 == 0
            if design.heritability and odd and snp % step == 0 and signal is None:
                polygenic += random.standard_normal() * _standardised(codes)
            if row == len(rows) - 1 or snp == design.snps - 1:
                bed.write(pack(rows[: row + 1]).tobytes())
    return polygenic


def _standardised(codes: NDArray[np.uint8]) -> Floats:
    copies, called = np.array([2.0, 0, 1, 0])[codes], codes != MISSING_CALL
    centred = called * (copies - copies.sum() / max(called.sum(), 1))
    return np.asarray(centred / (centred.std() or 1))


def _config(design: Design, covariates: list[str]) -> dict[str, Any]:
    phenotype: dict[str, Any] = {"path": "samples.tsv", "id": "IID", "column": "trait"}
    phenotype |= {"type": "quantitative"} if design.levels == 1 else {"control": "control"}
    if design.groups > 1:
        phenotype["groups"] = "group"
    if covariates:
        phenotype["covariates"] = covariates
    return {"outdir": "results", "genotypes": {"path": "genotypes.bed"}, "phenotype": phenotype}

"""Effects in words: which genotypes they compare, and when an odds ratio has no finite value."""

import math
from collections.abc import Iterable, Sequence

from lmlpipe.genotypes.labels import genotype_labels
from lmlpipe.report.cells import Cell, effect_text

MARK = "†"
FOOTNOTE = (
    f" {MARK} A genotype is absent from a level of the phenotype, which can make an odds ratio "
    "infinite (∞) or 0. A finite number in its place, here or in the file, is only a stand-in."
)
# What each model scores the major homozygote, the heterozygote and the minor homozygote.
SCORES = {
    "dominant": (0, 1, 1),
    "recessive": (0, 0, 1),
    "overdominant": (0, 1, 0),
    "additive": (0, 1, 2),
}


def genotypes(major: str, minor: str) -> tuple[str, str, str]:
    """The major homozygote, the heterozygote and the minor homozygote."""
    heterozygote, common, rare = genotype_labels(major, minor)
    return common, heterozygote, rare


def contrast(model: str, major: str, minor: str) -> str:
    """As in "TT against CC+CT"."""
    if model == "additive":
        return f"each {minor} in place of {major}"
    scored = list(zip(genotypes(major, minor), SCORES[model], strict=True))
    sides = ("+".join(name for name, score in scored if score == side) for side in (1, 0))
    return " against ".join(sides)


def footnote(cells: Iterable[Cell]) -> str:
    """For a caption, if any of these effects is marked."""
    return FOOTNOTE if any(MARK in cell.text for cell in cells) else ""


def odds_ratio_cell(
    estimate: tuple[float, float, float],
    scores: Sequence[int],
    controls: Sequence[int],
    cases: Sequence[int],
) -> Cell:
    """The odds ratio with its interval, unless the scores separate the cases from the controls."""
    low, high = (
        [score for score, count in zip(scores, counts, strict=True) if count]
        for counts in (controls, cases)
    )
    if low and high and len({*low, *high}) > 1:
        if max(low) <= min(high):
            return Cell(f"∞{MARK}", math.inf)
        if max(high) <= min(low):
            return Cell(f"0{MARK}", 0.0)
    return Cell(effect_text(*estimate), None if math.isnan(estimate[0]) else float(estimate[0]))

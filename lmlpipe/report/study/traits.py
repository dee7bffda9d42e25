"""The page that compares the traits of one run, and links their reports."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from lmlpipe.report.cells import Cell, p_cells
from lmlpipe.report.page import Bullets, Paragraph, Picture, Section, Table, write_page
from lmlpipe.report.study.shared_loci import TraitLoci
from lmlpipe.report.study.summary import TRUST
from lmlpipe.report.study.wording import counted, number, quoted

ADJUSTMENTS = {"none": "none", "pcs": "principal components", "mixed": "mixed model"}
MOST_PICTURES = 20
ABOUT = {
    "adjustment": "how the tests allow for ancestry and relatives",
    "lambda": "the test statistics over their chance level; near 1 with no general inflation",
    "loci": "stretches of the genome that hold selected SNPs",
    "shared loci": "those that overlap a locus of another trait",
    "partial associations": "pairs of selected SNPs that ordinary LD cannot explain",
}


class TraitSummary(NamedTuple):
    """`summary` is the content of the trait's work/summary.json."""

    name: str
    folder: str
    summary: Mapping[str, Any]
    manhattan: Path


def write_traits_page(traits: list[TraitSummary], path: Path, home: Path) -> dict[str, Any]:
    """Write the page, and return the summary of the whole run."""
    with_hits = sum(trait.summary["figures"]["selected"] > 0 for trait in traits)
    headline = (
        f"Of {counted(len(traits), 'trait')}, SNPs were selected for {number(with_hits, 'none')}. "
        "Each was analysed alone, with no correction for the number of traits."
    )
    loci = TraitLoci(
        {(it.name, f"{it.folder}/report.html"): it.summary["figures"] for it in traits}
    )
    headline = " ".join([headline, *loci.sentences()])
    opening = [Paragraph(headline), _comparison(traits, loci), *loci.blocks()]
    sections = [Section("What was found", opening)]
    for at, trait in enumerate(traits):
        line = Paragraph(trait.summary["headline"], link=f"{trait.folder}/report.html")
        picture = Picture(trait.manhattan, f"Each SNP's p-value against {quoted(trait.name)}.")
        blocks = [line, Bullets(trait.summary["points"][TRUST]), picture]
        sections.append(Section(trait.name, blocks if at < MOST_PICTURES else blocks[:-1]))
    write_page(path, "Association study of several traits", sections, home=home)
    points = {it.name: [it.summary["headline"], it.summary["figures"]["tests"]] for it in traits}
    return {"headline": headline, "points": points, "notes": _notes(traits)}


def _comparison(traits: list[TraitSummary], loci: TraitLoci) -> Table:
    figures = pd.DataFrame([trait.summary["figures"] for trait in traits])
    best = [trait.summary["figures"]["best"] or {} for trait in traits]
    tails = pd.Series([snp.get("neg_log10_p", math.nan) for snp in best])
    frame = pd.DataFrame(
        {
            "trait": [Cell(it.name, page=f"{it.folder}/report.html") for it in traits],
            "samples": figures["samples"],
            "adjustment": figures["adjustment"].map(ADJUSTMENTS),
            "lambda": figures["lambda"].astype(float),
            "heritability": figures["heritability"].astype(float),
            "SNPs selected": figures["selected"],
            "loci": figures["loci"],
            "shared loci": [loci.shared_count(it.name) for it in traits],
            "strongest SNP": [snp.get("snp", "") for snp in best],
            "p": p_cells(tails),
            "partial associations": figures["findings"],
        }
    )
    order = tails.sort_values(ascending=False, kind="stable").index
    return Table(
        frame.loc[order].dropna(axis=1, how="all"), "Each trait leads to its report.", about=ABOUT
    )


def _notes(traits: list[TraitSummary]) -> list[str]:
    """Those that all traits have, once; then the others, each with its trait."""
    lists = {trait.name: trait.summary["notes"] for trait in traits}
    common = [it for it in traits[0].summary["notes"] if all(it in own for own in lists.values())]
    return common + [
        f"{name}: {it}" for name, own in lists.items() for it in own if it not in common
    ]

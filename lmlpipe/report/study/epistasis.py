"""The search of pairs: its sentences, its map, and a panel for each finding."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.io.exports import read_json
from lmlpipe.report.cells import Cell, display, p_cells, p_text
from lmlpipe.report.page import Block, Panel, Panels, Paragraph, Plot, Row, Section, Table
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.wording import counted, listed, quoted, sentence

MOST_NAMED, MOST_PANELS = 3, 30
INTRODUCTION = (
    "Two SNPs interact if the effect of one depends on the genotype of the other. Each has a "
    "dominant version, D (two major alleles), and a recessive one, R (two minor alleles). The "
    "edges DD, DR, RD and RR say which versions act together."
)
CAPTION = "The best pair of each two loci. Chance alone gives up to one suggestive pair."
KEY = {
    "p": "the test of all four edges together",
    "corrected p": "the better of that and the best single edge, allowing for the whole search",
    "carried by": "the fewest edges that account for it; the first letter is the first SNP's",
    "verdict": "linked SNPs can seem to interact when they merely tag one untyped variant",
}
Pair = dict[Any, Any]


class Searched:
    """The search's tables, the findings first."""

    def __init__(self, results: Results) -> None:
        folder = results.files["epistasis"]
        self.results, self.summary = results, read_json(folder / "summary.json")
        self.pairs = results.read(folder / "pairs.parquet").sort_values(
            ["finding", "corrected_p", "neg_log10_p"], ascending=[False, True, False], kind="stable"
        )
        self.cells = results.read(folder / "cells.parquet")
        self.findings: list[Pair] = self.pairs[self.pairs["finding"]].to_dict("records")

    def cells_of(self, pair: Pair) -> pd.DataFrame:
        cells = self.cells
        return cells[(cells["snp_a"] == pair["snp_a"]) & (cells["snp_b"] == pair["snp_b"])]

    @property
    def scope(self) -> str:
        pairs, snps = self.summary["pairs"], self.summary["snps"]
        if self.summary["all"]:
            return f"all {pairs:,} pairs of the {snps:,} SNPs" if pairs > 1 else "the one pair"
        return f"the {pairs:,} pairs of a signal's lead with any other SNP"


def epistasis_findings(results: Results) -> list[str]:
    searched = Searched(results)
    if not searched.summary["pairs"]:
        return []
    found, linked = searched.findings, int(searched.pairs["linked"].sum())
    verb = "interact" if len(found) > 1 else "interacts"
    text = f"Among {searched.scope}, {counted(len(found), 'pair')} of loci {verb}"
    text += ", allowing for their number." if searched.summary["pairs"] > 1 else "."
    if results.summary("scan")["null_model"]["rescaled"]:
        text += " The trait was rescaled, which can remove an interaction seen in its own units."
    if linked:
        text += " " + sentence(
            f"{counted(linked, 'pair')} of linked SNPs may do so too, but one untyped variant "
            "could give the same"
        )
    if not searched.summary["all"]:
        text += " SNPs with no effect of their own are paired only under interactions.pairs: all."
    return [text, *(_in_words(results, pair) for pair in found[:MOST_NAMED])]


def epistasis_headline(results: Results) -> Iterator[str]:
    if found := Searched(results).findings:
        names = listed([f"{it['snp_a']} with {it['snp_b']}" for it in found], MOST_NAMED)
        verb = "act" if len(found) > 1 else "acts"
        yield sentence(f"{counted(len(found), 'pair')} of SNPs {verb} together: {names}")


def epistasis_methods(results: Results) -> Iterator[str]:
    if (searched := Searched(results)).summary["pairs"]:
        yield (
            f"Epistasis was sought among {searched.scope}. Pairs were screened on the null "
            "model's residuals, and the survivors tested under that model, given both SNPs and "
            "their products with any ancestry (Keller 2014). Bonferroni's correction covered the "
            "four-df test and the four single edges of every pair. A pair was a finding at a "
            "corrected p of at most 0.05, unless its SNPs were linked."
        )


def epistasis_section(results: Results) -> Section:
    searched = Searched(results)
    blocks: list[Block] = [Paragraph(INTRODUCTION, aside=True)]
    if not searched.summary["pairs"]:
        return Section("Interacting pairs", [*blocks, Paragraph(searched.summary["why_not"])])
    blocks += map(Paragraph, searched.summary["notes"])
    blocks.append(Paragraph(epistasis_findings(results)[0]))
    if len(searched.pairs):
        blocks += [pair_map(results, searched.pairs), _table(results, searched.pairs)]
    panels = [
        Panel(f"interaction-{at}", f"{it['snp_a']} with {it['snp_b']}", _panel(searched, it))
        for at, it in enumerate(searched.findings[:MOST_PANELS], 1)
    ]
    return Section("Interacting pairs", blocks + [Panels("Pair", "pairs", panels)] * bool(panels))


def genotype_of(pair: Pair, end: str, vertex: str) -> str:
    allele = pair[f"{'wild' if vertex == 'D' else 'mutant'}_{end}"]
    return f"{allele}/{allele} at {pair[f'snp_{end}']}"


def _in_words(results: Results, pair: Pair) -> str:
    trait, name, said = results.trait, quoted(results.phenotype), []
    for edge in filter(None, pair["edges"].split("+")):
        effect = pair[f"effect_{edge}"]
        if math.isnan(effect):
            does = f"changes {name}"
        elif trait.levels:
            risk = "hazard" if trait.time else "odds"
            risk += f" of a higher {name}" if len(trait.levels) > 2 else f" of {name}"
            does = f"multiplies the {risk} by {display(math.exp(effect))}"
        else:
            does = f"{'raises' if effect > 0 else 'lowers'} {name} by {display(abs(effect))}"
        both = f"{genotype_of(pair, 'a', edge[0])} together with {genotype_of(pair, 'b', edge[1])}"
        said.append(f"{both} {does}")
    singly = " and taking one combination at a time" * (len(said) > 1)
    return (
        f"Beyond what each SNP does alone{singly}, having {'; having '.join(said)} (p = "
        f"{p_text(pair['neg_log10_p'])}; carried by {pair['edges']})."
    )


def pair_map(results: Results, pairs: pd.DataFrame) -> Plot:
    starts = {name: start for name, (start, _) in results.chromosomes.items()}
    arcs = [
        [
            *(starts[it[f"chromosome_{end}"]] + it[f"position_{end}"] for end in "ab"),
            round(it["neg_log10_p"], 2),
            it["finding"],
            f"{it['snp_a']} with {it['snp_b']}: p = {p_text(it['neg_log10_p'])}",
        ]
        for it in pairs.to_dict("records")
    ]
    chromosomes = [[name * results.mapped, *span] for name, span in results.chromosomes.items()]
    caption = "Each arc joins the two SNPs of a pair, and is as high as its -log10 p."
    return Plot("pairMap", "pair_map", {"chromosomes": chromosomes, "arcs": arcs}, caption)


def pair_columns(results: Results, pairs: pd.DataFrame) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for end, which in ("a", "one"), ("b", "other"):
        columns[f"{which} SNP"] = pairs[f"snp_{end}"].tolist()
        if results.mapped:
            places = pairs[f"chromosome_{end}"], pairs[f"position_{end}"]
            columns[f"place of {which}"] = results.units.place_cells(*places)
    return columns | {
        "n": pairs["n"].tolist(),
        "p": p_cells(pairs["neg_log10_p"]),
        "corrected p": pairs["corrected_p"].tolist(),
        "carried by": pairs["edges"].tolist(),
    }


def cell_frame(pair: Pair, cells: pd.DataFrame, figures: list[Cell]) -> pd.DataFrame:
    rows = {pair["snp_a"]: cells["genotype_a"].iloc[::3].tolist()}
    for at, genotype in enumerate(cells["genotype_b"].iloc[:3]):
        rows[f"{pair['snp_b']} {genotype}"] = figures[at::3]
    return pd.DataFrame(rows)


def _table(results: Results, pairs: pd.DataFrame) -> Table:
    verdicts = np.select([pairs["finding"], pairs["linked"]], ["finding", "linked"], "suggestive")
    frame = pd.DataFrame(pair_columns(results, pairs) | {"verdict": verdicts})
    caption = (
        f"{CAPTION} A pair of signals has the same p under Interactions, where it is corrected for "
        "far fewer tests; the table at the top of the page has the corrected p to quote."
    )
    return Table(frame, caption, "epistasis.tsv", pairs["finding"].tolist(), about=KEY)


def _panel(searched: Searched, pair: Pair) -> list[Block]:
    results, cells = searched.results, searched.cells_of(pair)
    levels, name = results.trait.levels, quoted(results.phenotype)
    figures = [
        Cell(f"{f'{mean:.1%}' if len(levels) == 2 else display(mean)} ({n:,})" if n else "", 0)
        for n, mean in zip(cells["n"], cells["mean"], strict=True)
    ]
    what = f"The mean of {name}" + ", with its levels numbered from 0," * bool(levels)
    sides = ["Upper half", "Lower half"]
    if levels:
        sides = [results.level(levels[1]) if len(levels) == 2 else "Higher levels"]
        sides.append(results.level(levels[0]))
    if len(levels) == 2:
        what = f"The share with the level {quoted(levels[1])}"
    caption = f"{what} by the two genotypes (samples); not adjusted."
    graphs = {
        "snps": [pair["snp_a"], pair["snp_b"]],
        "sides": [
            *zip(sides, (pair["missing_in_cases"], pair["missing_in_controls"]), strict=True)
        ],
    }
    about = "The two SNPs' expanded graph on each side of the trait; not adjusted."
    places = [
        results.units.place_text(pair[f"chromosome_{end}"], pair[f"position_{end}"]) for end in "ab"
    ]
    where = f" The SNPs lie at {listed(places)}." * results.mapped
    return [
        Paragraph(_in_words(results, pair) + where),
        Row(
            [
                Table(cell_frame(pair, cells, figures), caption, "epistasis_cells.tsv", fixed=True),
                Plot("pairGraphs", f"{pair['snp_a']}_{pair['snp_b']}_graphs", graphs, about),
            ]
        ),
    ]

"""The single-SNP tests, and the SNPs that they selected."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.association.models import MODELS
from lmlpipe.report.cells import Cell, effect_cells, p_cells, p_text
from lmlpipe.report.page import MOST_ROWS, Block, Heading, Paragraph, Picture, Section, Table
from lmlpipe.report.study.effects import (
    MARK,
    SCORES,
    contrast,
    footnote,
    genotypes,
    odds_ratio_cell,
)
from lmlpipe.report.study.loci import MOST_LISTED_SNPS, Loci
from lmlpipe.report.study.model_methods import effect_words
from lmlpipe.report.study.results import IMPUTATION, IMPUTATION_KEY, Results
from lmlpipe.report.study.wording import counted, listed, quoted, sentence
from lmlpipe.stats.arrays import Integers

MOST_LEVELS_SHOWN = 3
EACH_ALONE = "The strongest first, each tested alone. For a signal, quote the table of signals."
MODEL_KEY = {
    "codominant": "each genotype has its own effect",
    "dominant": "one copy of the minor allele acts as two do",
    "recessive": "only two copies act",
    "overdominant": "the heterozygote differs from both homozygotes",
    "additive": "each copy adds the same",
    "departure from additive": "the codominant model against the additive one",
}
SNP_KEY = {
    "genotypes": "the samples with each, from the major homozygote to the minor. For an imputed "
    "SNP these are the likeliest genotypes. On X only females are counted here, though males are "
    "tested too",
    "p": "the p-value that selects, before any correction for the number of SNPs",
    "effect of": "the genetic model that selects, and what it compares. For a codominant test, a "
    "signal's mode, or else the simpler model with the smallest p, whose effect that choice tends "
    "to overstate",
} | IMPUTATION_KEY


def scan_section(results: Results) -> Section:
    scan, selection = results.summary("scan"), results.summary("selection")
    figures, loci = results.summary("scan_figures"), Loci(results)
    tests = listed([f"{name} ({count:,})" for name, count in scan["tests"].items()])
    blocks: list[Block] = [
        Picture(
            results.files["manhattan"],
            f"Each SNP's p-value in the {scan['model']} test against {quoted(results.phenotype)}. "
            "Point at a SNP for its name, and click it to open its locus.",
            _spots(pd.DataFrame(figures["manhattan"]), loci, results),
        ),
        Paragraph(
            f"Tests used, with the number of SNPs: {tests or 'none'}. Every SNP's results:",
            link="summary_statistics.tsv.gz",
        ),
        Heading("Selected SNPs"),
        Paragraph(
            sentence(f"{counted(selection['selected'], 'SNP')} met the rule: {selection['rule']}")
        ),
        *(Paragraph(note, warning=True) for note in selection["notes"]),
    ]
    tails = results.table("selected", ["neg_log10_p"])["neg_log10_p"].to_numpy()
    shown = np.argsort(-tails, kind="stable")[:MOST_ROWS]
    if len(shown):
        snps, total = results.rows("selected", shown), len(tails)
        blocks += [
            _snp_table(results, snps, loci, EACH_ALONE, "selected.tsv", total),
            _model_table(snps, total),
        ]
    if figures["passed_over"]:
        snps = results.rows("association", np.array(figures["passed_over"]))
        caption = "The SNPs with the smallest p-values among those that did not meet the rule."
        blocks += [Heading("Strongest SNPs not selected"), _snp_table(results, snps, loci, caption)]
    return Section("Association", blocks + _phenotype_graphs(results, shown))


def listed_table(results: Results, loci: Loci) -> Table:
    """For a study that names its SNPs."""
    tails = results.table("selected", ["neg_log10_p"])["neg_log10_p"].to_numpy()
    snps = results.rows("selected", np.argsort(-tails, kind="stable")[:MOST_LISTED_SNPS])
    return _snp_table(results, snps, loci, EACH_ALONE, "selected.tsv", len(tails))


def _spots(spots: pd.DataFrame, loci: Loci, results: Results) -> list[list[Any]]:
    listing = []
    for spot in spots.itertuples():
        place = (
            f" at {results.units.place_text(spot.chromosome, spot.position)}"
            if results.mapped
            else ""
        )
        anchor = loci.anchor(spot.snp)
        text = f"{spot.snp}{place}\np = {p_text(spot.neg_log10_p)}"
        text += "" if spot.selected else ", not selected"
        listing.append([spot.x, spot.y, text, int(spot.stop), anchor or 0])
    return listing


def _snp_table(
    results: Results,
    snps: pd.DataFrame,
    loci: Loci,
    caption: str,
    link: str | None = None,
    total: int | None = None,
) -> Table:
    """Rows of association.parquet, each with the effect of the model that it is a hit under."""
    rows = snps.to_dict("records")
    columns: dict[str, Any] = {
        "SNP": [Cell(row["snp"], target=loci.anchor(row["snp"])) for row in rows]
    }
    if results.mapped:
        columns["position"] = results.units.place_cells(snps["chromosome"], snps["position"])
    if (snps["info"] < 1).any():
        columns[IMPUTATION] = snps["info"].astype(float).round(2).tolist()
    trait = results.trait
    levels = trait.levels[1:] if trait.effect == "odds_ratio" and not trait.ordered else []
    modes = dict(zip(loci.signals["snp"], loci.signals["mode"], strict=True))
    models = [_model_to_show(row, levels, modes.get(row["snp"], "")) for row in rows]
    columns |= {
        "genotypes": [_genotype_counts(row) for row in rows],
        "p": p_cells(snps["neg_log10_p"]),
        "test": [f"{row['test']}{', sparse table' * row['sparse']}" for row in rows],
        "effect of": [
            f"{model}: {contrast(model, row['wild'], row['mutant'])}"
            for model, row in zip(models, rows, strict=True)
        ],
    }
    ratios: list[Cell] = []
    if not levels:
        title = f"{effect_words(trait)}{f' in {trait.name}' * (not trait.levels)} (95% interval)"
        estimates = [_estimate(row, trait.effect, it) for row, it in zip(rows, models, strict=True)]
        columns[title] = effect_cells(*zip(*estimates, strict=True))
    for level in levels[:MOST_LEVELS_SHOWN]:
        title = (
            f"odds ratio, {results.level(level)} against {results.trait.levels[0]} (95% interval)"
        )
        suffix = f"_{level}" if len(levels) > 1 else ""
        columns[title] = [
            _odds_ratio(row, it, suffix) for row, it in zip(rows, models, strict=True)
        ]
        ratios += columns[title]
    if len(levels) > MOST_LEVELS_SHOWN:
        caption += f" Odds ratios are shown for {MOST_LEVELS_SHOWN} of {len(levels)} levels."
    return Table(
        pd.DataFrame(columns), caption + footnote(ratios), link, total=total, about=SNP_KEY
    )


def _genotype_counts(row: Mapping[Any, Any]) -> Cell:
    names = genotypes(row["wild"], row["mutant"])
    counts = (row["n_ww"], row["n_wm"], row["n_mm"])
    pairs = (f"{name}\N{NO-BREAK SPACE}{n}" for name, n in zip(names, counts, strict=True))
    return Cell(", ".join(pairs), row["n_mm"])


def _model_to_show(row: Mapping[Any, Any], levels: list[str], mode: str) -> str:
    if len(levels) > 1 and f"odds_ratio_dominant_{levels[0]}" not in row:
        return "additive"
    if row["model"] in SCORES:
        return str(row["model"])
    if mode:
        return mode
    # Where two genotypes make the models one test, the first of these names it.
    order = ("dominant", "recessive", "additive", "overdominant")
    return max(order, key=lambda model: np.nan_to_num(row[f"neg_log10_p_{model}"], nan=-1).round(6))


def _estimate(row: Mapping[Any, Any], kind: str, effect: str) -> tuple[float, float, float]:
    return row[f"{kind}_{effect}"], row[f"ci_lower_{effect}"], row[f"ci_upper_{effect}"]


def _odds_ratio(row: Mapping[Any, Any], model: str, level_suffix: str) -> Cell:
    estimate = _estimate(row, "odds_ratio", model + level_suffix)
    males_joined = row["n"] > row["n_ww"] + row["n_wm"] + row["n_mm"]
    if level_suffix or males_joined or row["info"] < 1:
        # The counts in the row are not those that the estimate rests on; its note is all there is.
        (cell,) = effect_cells(*([value] for value in estimate))
        doubtful = "empty cell" in row["note"] or "separation" in row["note"]
        return Cell(cell.text + MARK * doubtful, cell.key)
    controls, cases = (
        [row[f"{who}_{genotype}"] for genotype in ("ww", "wm", "mm")]
        for who in ("controls", "cases")
    )
    return odds_ratio_cell(estimate, SCORES[model], controls, cases)


def _model_table(snps: pd.DataFrame, total: int) -> Table:
    names = {model: model for model in MODELS} | {"dominance": "departure from additive"}
    columns = {title: p_cells(snps[f"neg_log10_p_{name}"]) for name, title in names.items()}
    return Table(
        pd.DataFrame({"SNP": snps["snp"], "minor allele": snps["mutant"], **columns}),
        "The p-value under each genetic model. The smallest does not prove a mode of inheritance: "
        "the five tests are strongly correlated.",
        "selected.tsv",
        total=total,
        about=MODEL_KEY,
    )


def _phenotype_graphs(results: Results, shown: Integers) -> list[Block]:
    summary = results.summary("graph_summary")
    if not len(shown):
        return []
    blocks: list[Block] = [
        Heading("Each SNP with the phenotype"),
        *map(Paragraph, summary["notes"]),
    ]
    if summary["searched"]:
        titles = {
            "snp": "SNP",
            "adjusted_missing_edges": "missing after adjustment",
            "adjusted_p": "adjusted p",
            "missing_edges": "missing when pooled",
            "p_value": "pooled fit p",
            "min_expected": "smallest expected count",
            "verdict": "verdict",
        }
        graphs = results.rows("graphs", shown).filter(titles).rename(columns=titles)
        graphs = graphs.dropna(axis=1, how="all")
        about = {
            "missing after adjustment": "the edges for which no association was detected, given "
            "the covariates, groups and ancestry; each as a level of the trait with D or R",
            "adjusted p": "the test of independence, given those",
            "missing when pooled": "the edges missing in all samples together",
            "pooled fit p": "small if that graph does not fit; 1 if no edge is missing",
            "verdict": "of the adjusted graph; WW is the major homozygote and MM the minor",
        }
        blocks += [
            Paragraph(
                "An expanded graph gives a SNP two vertices: D, the major homozygote against the "
                "rest, and R, the minor homozygote against the rest. An edge joins a vertex to the "
                "phenotype if they are associated. That is no mode of inheritance: a missing R "
                "edge says that minor homozygotes have the average phenotype, while under the "
                "classical dominant model both edges are present."
            ),
            Table(graphs, "", "phenotype_graphs.tsv", total=results.count("graphs"), about=about),
        ]
    return blocks

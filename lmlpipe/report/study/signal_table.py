"""The table of signals that opens the report, and the methods' sentences on them."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from lmlpipe.report.cells import Cell, MapUnits, effect_cells, p_cells, p_text
from lmlpipe.report.page import Table
from lmlpipe.report.study.effects import contrast, footnote
from lmlpipe.report.study.loci import Loci
from lmlpipe.report.study.model_methods import effect_words
from lmlpipe.report.study.results import IMPUTATION_KEY, Results
from lmlpipe.report.study.snp_details import SnpDetails
from lmlpipe.report.study.wording import counted, listed
from lmlpipe.signals.find import UNMAPPED_DISTANCE
from lmlpipe.signals.loci import SAME_LOCUS_R2
from lmlpipe.signals.tables import CONDITIONAL_EFFECT
from lmlpipe.signals.ties import Tie

Signal = Mapping[Any, Any]
KEY = {
    "nearest gene": "which need not be the gene that is affected",
    "mode": "the best supported mode of inheritance of the minor allele, with its probability",
    "p alone": "the scan's, for a signal that is in LD with others. Its mode, effect and p are "
    "given those others, and are the ones to quote",
    "credible set": "the SNPs that hold the cause with 95% probability, if it was tested",
} | IMPUTATION_KEY


def is_conditional(signal: Signal) -> bool:
    return bool(signal["neg_log10_p"] != signal["marginal_neg_log10_p"])


def set_anchor(signal: Signal) -> str:
    return f"locus-{signal['locus']}-signal-{signal['signal']}"


def signal_table(results: Results, loci: Loci) -> Table:
    signals, details = loci.signals, SnpDetails(results)
    rows, viewed = signals.to_dict("records"), set(loci.shown["locus"])
    columns: dict[str, Any] = {
        "locus": list(map(loci.link, signals["locus"])),
        "lead": [Cell(row["snp"], target=loci.anchor(row["snp"])) for row in rows],
    }
    if results.mapped:
        columns["position"] = results.units.place_cells(signals["chromosome"], signals["position"])
    if signals["gene"].any():
        columns["nearest gene"] = list(map(gene_text, rows))
    columns["major/minor"] = [f"{row['wild']}/{row['mutant']}" for row in rows]
    columns |= results.imputation_column(signals["snp"])
    columns["mode"] = list(map(_mode_text, rows))
    contrasts, effects = zip(*(signal_effect(details, row) for row in rows), strict=True)
    columns["contrast"], columns[f"{effect_words(results.trait)} (95% interval)"] = (
        contrasts,
        effects,
    )
    columns["p"] = p_cells(signals["neg_log10_p"])
    if any(conditional := list(map(is_conditional, rows))):
        columns["p alone"] = p_cells(signals["marginal_neg_log10_p"].where(conditional))
    withheld = set(results.signals("credible_sets").query("withheld != ''")["snp"])
    columns["credible set"] = [_set_cell(it, it["locus"] in viewed, withheld) for it in rows]
    cautions = _cautions(results)
    if signals["snp"].isin(cautions).any():
        columns["caution"] = [cautions.get(row["snp"], "") for row in rows]
    model = results.summary("selection")["model"]
    caption = f"One row for each signal, the strongest locus first; p is of the {model} test."
    return Table(pd.DataFrame(columns), caption + footnote(effects), "signals.tsv", about=KEY)


def signal_effect(details: SnpDetails, signal: Signal) -> tuple[str, Cell]:
    """What is compared, and the effect."""
    results, model = details.results, signal["mode"] or "additive"
    if not pd.isna(signal[CONDITIONAL_EFFECT[0]]):
        (effect,) = effect_cells(*([signal[name]] for name in CONDITIONAL_EFFECT))
        return _contrast(model, signal), effect
    by_level = details.effects(signal["snp"], model)
    if not any(it.text for it in by_level.values()):
        model, by_level = "additive", details.effects(signal["snp"], "additive")
    what = _contrast(model, signal)
    what += ", not given the others" * is_conditional(signal)
    if results.trait.outcomes == 1:
        return what, next(iter(by_level.values()))
    texts = (f"{results.level(level)}: {cell.text}" for level, cell in by_level.items())
    return f"{what}; each level against {results.trait.levels[0]}", Cell("; ".join(texts))


def _contrast(model: str, signal: Signal) -> str:
    minor = signal["mutant"]
    return f"per {minor}" if model == "additive" else contrast(model, signal["wild"], minor)


def gene_text(signal: Signal) -> str:
    if not signal["gene"]:
        return ""
    away = signal["gene_distance"]
    where = MapUnits().distance_text(away) if away else "inside"
    return f"{listed(signal['gene'].split(','), 2)} ({where})"


def signal_methods(results: Results) -> Iterator[str]:
    loci, signals, settings = *map(results.signals, ("loci", "signals")), results.config["signals"]
    if loci.empty:
        return
    length = results.units.distance_text(settings["distance"]).replace(".0 ", " ")
    apart = length if results.mapped else f"{UNMAPPED_DISTANCE} columns"
    found = counted(len(loci), "locus", "loci")
    if results.trait_is_ancestry:
        yield (
            f"Hits at most {apart} apart were grouped into {found}, with one lead each and no "
            "conditional test."
        )
    else:
        searched = min(len(loci), settings["max_loci"])
        yield (
            f"Hits at most {apart} apart were grouped, and each group was widened over the SNPs "
            f"with an r² of at least {SAME_LOCUS_R2} with its best hit. Groups of one chromosome "
            "were merged if their best hits had such an r², if they overlapped, or if the signals "
            f"of one explained the other, which left {found}."
        )
        yield (
            f"{'Each locus' if searched == len(loci) else f'Each of the strongest {searched:,}'} "
            f"was searched by stepwise conditional tests for up to {settings['max_signals']} "
            "signals, with both genotype terms of the other leads as covariates. A further signal "
            "had to pass the scan's threshold and Bonferroni's for its locus. This gave "
            f"{counted(len(signals), 'signal')}."
        )
    yield (
        "The 95% credible sets and the probabilities of the modes of inheritance rest on "
        "approximate Bayes factors (Wakefield 2009), given any other signals. Hits that a filter "
        "had removed were candidates too."
    )
    if genes := results.config["annotation"]["genes"]:
        yield f"The nearest genes were taken from {Path(genes).name}."


def _cautions(results: Results) -> dict[str, str]:
    """What other tests hold against a SNP."""
    ties = results.table("direct_ties")
    weakened = ties[(ties["kind"] == "snp") & (ties["verdict"] == Tie.SHARED)]
    return {
        snp: f"p = {p_text(tail)} given the panel's other SNPs"
        for snp, tail in zip(weakened["variable"], weakened["neg_log10_p"], strict=True)
    } | dict.fromkeys(results.table("null_alleles", ["snp"])["snp"], "hides a null allele")


def _mode_text(signal: Signal) -> str:
    mode = signal["mode"]
    return f"{mode} ({signal['probability_' + mode]:.2f})" if mode else ""


def _set_cell(signal: Signal, has_view: bool, withheld: set[str]) -> Cell:
    size, removed = signal["credible_set_size"], withheld & set(signal["credible_set"].split(","))
    text = f"{size:,} SNP{'s' * (size > 1)}" + f" ({len(removed)} failed QC)" * bool(removed)
    if has_view:
        return Cell(text, size, f"#{set_anchor(signal)}")
    return Cell(text, size, page="credible_sets.tsv")

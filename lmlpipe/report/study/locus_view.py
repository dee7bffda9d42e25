"""The loci, and for each its regional plot, genes, expanded graph and signals."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.report.cells import Cell, display, p_cells, p_text
from lmlpipe.report.page import (
    MOST_ROWS,
    Block,
    Heading,
    Panel,
    Panels,
    Paragraph,
    Plot,
    Section,
    Table,
)
from lmlpipe.report.study import null_alleles
from lmlpipe.report.study.haplotypes import haplotype_blocks, under_locus
from lmlpipe.report.study.interactions import interaction_blocks
from lmlpipe.report.study.loci import MOST_LISTED_SNPS, MOST_LOCI, TABLE_ANCHOR, Loci
from lmlpipe.report.study.locus_graph import LocusGraphs
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.signal_table import is_conditional, set_anchor
from lmlpipe.report.study.snp_details import SnpDetails
from lmlpipe.report.study.wording import counted, listed
from lmlpipe.signals.bayes import MODES

# A locus with more SNPs keeps its signals' SNPs, the strongest, and an even spread of the rest.
MOST_POINTS = 1000
MOST_GENES = 400
NARROWEST = 20_000
MOST_FURTHER_SIGNALS = 40
INTRODUCTION = (
    "SNPs that lie close together are inherited together (linkage disequilibrium, LD), so one "
    "cause gives many hits. Such a stretch is a locus. A signal is an association that remains "
    "given the others in its locus, and its lead is the SNP that shows it best. Its credible set "
    "holds the causal SNP with 95% probability, provided that there is one and it was tested."
)
LOCUS_KEY = {
    "extent": "all its hits, and the SNPs around them that are near or in LD",
    "best hit, p": "in the scan, where each SNP is tested alone",
    "merged peaks": "further runs of hits that belong to it, each named by its best",
}
SET_KEY = {
    "probability": "that this SNP causes the signal, if a tested SNP does",
    "p alone": "the scan's",
    "r²": "with the lead of the locus's first signal",
    "removed by a filter": "the SNP failed quality control, but could still be the cause",
}
CAPTION = (
    "Above: the p-values of the locus's SNPs, coloured by LD with the lead. Below: the expanded "
    "graph, in which D is a SNP's major homozygote against the rest and R its minor homozygote. An "
    "edge joins two vertices that are associated; a pair with no lines was not searched, or is "
    "only in pairs.tsv. Click an edge or a pair for its counts and tests."
)


def loci_section(results: Results) -> Section:
    loci, details = Loci(results), SnpDetails(results)
    blocks: list[Block] = [Paragraph(note, warning=True) for note in results.signal_notes]
    if loci.all.empty:
        blocks.append(Paragraph("There is no signal, and so no locus to show."))
    else:
        blocks = [Paragraph(INTRODUCTION), *blocks]
        blocks += [Heading("All loci", TABLE_ANCHOR), _locus_table(results, loci)]
    if len(loci.shown):
        blocks.append(Panels("Locus", "loci", list(_panels(results, loci, details))))
    if others := loci.listed:
        shown = enumerate(others[:MOST_LISTED_SNPS], 1)
        panels = Panels(
            "SNP", "SNPs", [Panel(f"snp-{at}", it, details.blocks(it)) for at, it in shown]
        )
        blocks += [Heading("Listed SNPs"), panels]
        if len(others) > MOST_LISTED_SNPS:
            text = f"The page holds {MOST_LISTED_SNPS} of {len(others):,}. All are in"
            blocks.append(Paragraph(text, link="genetic_models.tsv"))
    return Section("Loci", blocks + haplotype_blocks(results) + interaction_blocks(results))


def _locus_table(results: Results, loci: Loci) -> Table:
    rows, viewed = loci.all.head(MOST_ROWS), set(loci.shown["locus"])
    columns: dict[str, Any] = {
        "locus": [loci.link(it) if it in viewed else Cell(str(it), it) for it in rows["locus"]]
    }
    if results.mapped:
        columns["extent"] = results.units.span_cells(rows["chromosome"], rows["start"], rows["end"])
        columns["width"] = results.units.distance_cells(
            (rows["end"] - rows["start"]).replace(0, np.nan)
        )
    columns |= {"SNPs": rows["snps"], "hits": rows["hits"], "best hit": rows["snp"]}
    columns["p"] = p_cells(rows["neg_log10_p"])
    columns["signals"] = [Cell(str(it or "none named"), it) for it in rows["signals"]]
    if rows["merged"].any():
        columns["merged peaks"] = [listed(it.split(","), 3) for it in rows["merged"]]
    caption = "The strongest first."
    if len(viewed) < len(loci.all):
        caption += f" The first {min(len(viewed), MOST_LOCI)} have a view below."
    anchors = ["" if it in viewed else f"locus-{it}" for it in rows["locus"]]
    frame, total = pd.DataFrame(columns), len(loci.all)
    return Table(frame, caption, "loci.tsv", total=total, about=LOCUS_KEY, anchors=anchors)


def _panels(results: Results, loci: Loci, details: SnpDetails) -> Iterator[Panel]:
    hiding = set(results.table("null_alleles", ["snp"])["snp"])
    snps, genes = results.signals("locus_snps"), results.signals("locus_genes")
    graphs, threshold = LocusGraphs(results), results.summary("selection")["neg_log10_threshold"]
    room, all_peaks = MOST_FURTHER_SIGNALS, _peaks(snps)
    for locus in loci.shown.itertuples():
        own = loci.signals_of(locus.locus)
        lead, tested = own[0], snps[snps["locus"] == locus.locus]
        points = _thinned(tested[np.isfinite(tested["neg_log10_p"])])
        start, end = _extent(tested, results.mapped)
        own_genes = genes[(genes["locus"] == locus.locus) & genes["end"].ge(start)]
        own_genes = own_genes[own_genes["start"].le(end)]
        peaks = all_peaks[all_peaks["locus"] == locus.locus].reset_index(drop=True)
        data = {
            "chromosome": locus.chromosome,
            "mapped": results.mapped,
            "unit": results.units.million,
            "start": start,
            "end": end,
            "threshold": threshold,
            "lead": lead["snp"],
            "snps": [_point(snp) for snp in points.itertuples()],
            "peaks": peaks[["start", "end"]].to_numpy().tolist(),
            "genes": _nearest(own_genes, lead["position"]),
            "moreGenes": max(len(own_genes) - MOST_GENES, 0),
            "graph": graphs.of(tested["snp"], lead),
        }
        caption = CAPTION
        if len(points) < len(tested):
            caption += f" {len(points):,} of the {len(tested):,} SNPs are drawn."
        blocks: list[Block] = [Paragraph(_extent_text(results, locus, len(peaks)))]
        blocks.append(Plot("locus", f"locus_{locus.locus}", data, caption))
        if len(peaks) > 1:
            blocks.append(_peak_table(results, str(locus.chromosome), peaks))
        for signal in own:
            heading = Heading(f"Signal {signal['signal']}: {signal['snp']}", set_anchor(signal))
            blocks += [heading, _about(signal, results.trait_is_ancestry)]
            if signal["snp"] in hiding:
                text = f"{signal['snp']} hides a null allele. {null_alleles.WARNING}"
                blocks.append(Paragraph(text, warning=True))
            blocks.append(_credible_set(results, signal, tested))
            # Each locus keeps the details of its first signal, however full the page is.
            if signal is lead or (room := room - 1) >= 0:
                blocks += details.blocks(signal["snp"], is_conditional(signal))
            else:
                blocks.append(Paragraph("Its genetic models:", link="genetic_models.tsv"))
        blocks += under_locus(results, locus.locus)
        title = f"Locus {locus.locus}: {lead['snp']}"
        title += f", chromosome {locus.chromosome}" * results.mapped
        title += f", near {lead['gene']}" * bool(lead["gene"])
        yield Panel(f"locus-{locus.locus}", title, blocks)


def _extent_text(results: Results, locus: Any, peaks: int) -> str:
    span = results.units.span_text(locus.chromosome, locus.start, locus.end)
    where = f"spans {span} ({results.units.distance_text(locus.end - locus.start)}) and "
    text = (
        f"The locus {where * bool(results.mapped and locus.end > locus.start)}holds "
        f"{counted(locus.snps, 'SNP')}, with {counted(locus.hits, 'hit')} and "
        f"{counted(locus.signals, 'signal')}."
    )
    return text + f" It was merged from {counted(peaks, 'peak')} of hits." * (peaks > 1)


def _peaks(snps: pd.DataFrame) -> pd.DataFrame:
    peaks = snps[snps["peak"] != ""].groupby(
        ["locus", "peak", "joined"], sort=False, as_index=False
    )
    return peaks.agg(
        start=("position", "min"),
        end=("position", "max"),
        hits=("snp", "size"),
        neg_log10_p=("neg_log10_p", "max"),
    )


def _peak_table(results: Results, chromosome: str, peaks: pd.DataFrame) -> Table:
    columns: dict[str, Any] = {"best hit": peaks["peak"], "p alone": p_cells(peaks["neg_log10_p"])}
    if results.mapped:
        columns["extent"] = results.units.span_cells(
            [chromosome] * len(peaks), peaks["start"], peaks["end"]
        )
    columns |= {"hits": peaks["hits"], "why it is in this locus": peaks["joined"]}
    return Table(pd.DataFrame(columns), "The peaks that were merged, in map order.")


def _credible_set(results: Results, signal: dict[Any, Any], snps: pd.DataFrame) -> Table:
    named = snps["snp"].isin(signal["credible_set"].split(","))
    members = snps[named | (snps["signal"] == signal["signal"])]
    # A SNP that is in two sets has its probability in the one where that is larger.
    own = members["probability"].where(members["signal"] == signal["signal"])
    members = members.assign(own=own).sort_values("own", ascending=False, kind="stable")
    columns: dict[str, Any] = {"SNP": members["snp"]}
    if results.mapped:
        chromosomes = [signal["chromosome"]] * len(members)
        columns["position"] = results.units.place_cells(chromosomes, members["position"])
    columns |= {"probability": members["own"], "p alone": p_cells(members["neg_log10_p"])}
    columns["r²"] = members["r2"].round(3)
    if (withheld := members["withheld"] != "").any():
        columns["removed by a filter"] = members["withheld"]
    caption = f"Its 95% credible set of {counted(len(members), 'SNP')}."
    caption += " One with no probability is likelier in another set." * bool(own.isna().any())
    frame = pd.DataFrame(columns)
    return Table(frame, caption, "credible_sets.tsv", withheld.tolist(), about=SET_KEY)


def _extent(snps: pd.DataFrame, mapped: bool) -> tuple[int, int]:
    """The region searched, with some room if it holds a single SNP."""
    start, end = int(snps["position"].min()), int(snps["position"].max())
    room = max((NARROWEST if mapped else 2) - (end - start), 0) // 2
    return max(start - room, 0), end + room


def _thinned(snps: pd.DataFrame) -> pd.DataFrame:
    if len(snps) <= MOST_POINTS:
        return snps
    order = np.lexsort(
        (-snps["neg_log10_p"], snps["signal"] == 0, snps["snp"] != snps["peak"], ~snps["is_lead"])
    )
    strongest, rest = order[: MOST_POINTS // 2], np.sort(order[MOST_POINTS // 2 :])
    spread = rest[np.linspace(0, len(rest) - 1, MOST_POINTS // 2).astype(int)]
    return snps.iloc[np.sort(np.r_[strongest, spread])]


def _point(snp: Any) -> list[Any]:
    """In the order that `locus.js` reads."""
    return [
        snp.snp,
        snp.position,
        round(snp.neg_log10_p, 2),
        p_text(snp.neg_log10_p),
        None if np.isnan(snp.r2) else round(snp.r2, 2),
        snp.signal,
        display(snp.probability) if snp.signal else "",
        int(snp.is_lead),
        snp.withheld,
    ]


def _nearest(genes: pd.DataFrame, position: int) -> list[list[Any]]:
    """Nearest first, since the last are left out where there is no room."""
    away = np.maximum(genes["start"] - position, position - genes["end"]).to_numpy()
    nearest = genes.iloc[np.argsort(away, kind="stable")[:MOST_GENES]]
    return [[it.gene, it.start, it.end, it.strand] for it in nearest.itertuples()]


def _about(signal: dict[Any, Any], is_ancestry: bool) -> Paragraph:
    text = f"The major allele is {signal['wild']} and the minor allele {signal['mutant']}."
    if is_ancestry:
        return Paragraph(f"{text} It differs between ancestries, and need cause nothing.")
    conditional = is_conditional(signal)
    if conditional:
        text += (
            f" Given the other signals, the lead has p = {p_text(signal['neg_log10_p'])}, which is "
            f"the one to quote; alone it has p = {p_text(signal['marginal_neg_log10_p'])}."
        )
    support = {mode: signal[f"probability_{mode}"] for mode in MODES}
    ranked = sorted((it for it in support if support[it] >= 0), key=support.__getitem__)[::-1]
    if ranked and signal["mode"]:
        given = ", given the other signals," * conditional
        modes = ", ".join(f"{mode} {support[mode]:.2f}" for mode in ranked)
        text += f" The probability of each mode of inheritance{given} is: {modes}."
    return Paragraph(text)

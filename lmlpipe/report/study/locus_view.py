"""The signals, and for each locus its regional plot, genes and expanded graph."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.report.cells import (
    Cell,
    display,
    distance_text,
    p_cells,
    p_text,
    place_cells,
)
from lmlpipe.report.page import Block, Heading, Panel, Panels, Paragraph, Plot, Section, Table
from lmlpipe.report.study.haplotypes import haplotype_blocks, under_locus
from lmlpipe.report.study.loci import MOST_LISTED_SNPS, MOST_LOCI, Loci
from lmlpipe.report.study.locus_graph import LocusGraphs
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.snp_details import SnpDetails
from lmlpipe.report.study.wording import listed
from lmlpipe.signals.bayes import MODES

# A locus with more SNPs keeps its signals' SNPs, the strongest, and an even spread of the rest.
MOST_POINTS = 1000
MOST_GENES = 150
NARROWEST = 20_000
MOST_FURTHER_SIGNALS = 40
INTRODUCTION = (
    "SNPs that lie close together are inherited together (linkage disequilibrium, LD), so one "
    "cause gives many hits. Such a stretch is a locus. A signal is an association that remains "
    "given the others in its locus, and its lead is the SNP that shows it best. Its credible set "
    "holds the causal SNP with 95% probability, provided that there is one and it was tested."
)
SIGNAL_KEY = {
    "p given the others": "given the locus's other signals",
    "credible set": "the number of SNPs in it",
    "mode": "the best supported mode of inheritance of the minor allele, with its probability",
    "nearest gene": "which need not be the gene that is affected",
}
CAPTION = (
    "Above: the p-values of the locus's SNPs, coloured by LD with the lead. Below: the expanded "
    "graph, in which D is a SNP's major homozygote against the rest and R its minor homozygote. An "
    "edge joins two vertices that are associated; a pair with no lines was not searched, or is "
    "only in pairs.tsv. Click an edge or a pair for its counts and tests."
)


def loci_section(results: Results) -> Section:
    loci, details = Loci(results), SnpDetails(results)
    signals = _strongest_first(results.signals("signals"), loci)
    blocks: list[Block] = [Paragraph(note, warning=True) for note in results.signal_notes]
    if signals.empty:
        blocks.append(Paragraph("There is no signal, and so no locus to show."))
    else:
        caption = "The signals, strongest locus first."
        if len(loci.shown) < signals["locus"].nunique():
            caption += f" The first {MOST_LOCI} loci have a view."
        table = _signal_table(results, signals, loci, caption)
        panels = Panels("Locus", list(_panels(results, loci, signals, details)))
        blocks = [Paragraph(INTRODUCTION), *blocks, table, panels]
    if others := loci.listed:
        shown = enumerate(others[:MOST_LISTED_SNPS], 1)
        panels = Panels("SNP", [Panel(f"snp-{at}", it, details.blocks(it)) for at, it in shown])
        blocks += [Heading("Listed SNPs"), panels]
        if len(others) > MOST_LISTED_SNPS:
            text = f"The page holds {MOST_LISTED_SNPS} of {len(others):,}. All are in"
            blocks.append(Paragraph(text, link="genetic_models.tsv"))
    return Section("Loci", blocks + haplotype_blocks(results) + details.all_interactions())


def _strongest_first(signals: pd.DataFrame, loci: Loci) -> pd.DataFrame:
    rank = pd.Series(range(len(loci.all)), loci.all["locus"])
    return signals.iloc[np.lexsort((signals["signal"], rank[signals["locus"]]))]


def _signal_table(results: Results, signals: pd.DataFrame, loci: Loci, caption: str) -> Table:
    rows = signals.to_dict("records")
    columns: dict[str, Any] = {
        "locus": signals["locus"].to_numpy(),
        "lead": [Cell(row["snp"], target=loci.anchor(row["snp"])) for row in rows],
    }
    if results.mapped:
        columns["position"] = place_cells(signals["chromosome"], signals["position"])
    columns["major/minor"] = [f"{row['wild']}/{row['mutant']}" for row in rows]
    columns["p"] = p_cells(signals["marginal_neg_log10_p"])
    if (signals["signal"] > 1).any():
        columns["p given the others"] = p_cells(signals["neg_log10_p"])
    columns["credible set"] = signals["credible_set_size"].to_numpy()
    columns["mode"] = [_mode_text(row) for row in rows]
    if signals["gene"].any():
        columns["nearest gene"] = [_gene_text(row) for row in rows]
    return Table(pd.DataFrame(columns), caption, "signals.tsv", about=SIGNAL_KEY)


def _mode_text(signal: dict[Any, Any]) -> str:
    mode = signal["mode"]
    return f"{mode} ({signal['probability_' + mode]:.2f})" if mode in MODES else str(mode)


def _gene_text(signal: dict[Any, Any]) -> str:
    if not signal["gene"]:
        return ""
    away = signal["gene_distance"]
    return f"{signal['gene']} ({distance_text(away) if away else 'inside'})"


def _panels(
    results: Results, loci: Loci, signals: pd.DataFrame, details: SnpDetails
) -> Iterator[Panel]:
    snps, genes = results.signals("locus_snps"), results.signals("locus_genes")
    graphs, threshold = LocusGraphs(results), results.summary("selection")["neg_log10_threshold"]
    room = MOST_FURTHER_SIGNALS
    for locus in loci.shown.itertuples():
        own = signals[signals["locus"] == locus.locus].to_dict("records")
        lead, tested = own[0], snps[snps["locus"] == locus.locus]
        points = _thinned(tested[np.isfinite(tested["neg_log10_p"])])
        start, end = _extent(tested, results.mapped)
        own_genes = genes[(genes["locus"] == locus.locus) & genes["end"].ge(start)]
        data = {
            "chromosome": locus.chromosome,
            "mapped": results.mapped,
            "start": start,
            "end": end,
            "threshold": threshold,
            "lead": lead["snp"],
            "snps": [_point(snp) for snp in points.itertuples()],
            "genes": _nearest(own_genes[own_genes["start"].le(end)], lead["position"]),
            "graph": graphs.of(tested["snp"], lead),
        }
        caption = CAPTION
        if len(points) < len(tested):
            caption += f" {len(points):,} of the {len(tested):,} SNPs are drawn."
        blocks: list[Block] = [Plot("locus", f"locus_{locus.locus}", data, caption)]
        blocks += under_locus(results, locus.locus)
        for signal in own:
            heading = Heading(f"Signal {signal['signal']}: {signal['snp']}")
            blocks += [heading, _about(signal, results.trait_is_ancestry)]
            # Each locus keeps the details of its first signal, however full the page is.
            if signal is lead or (room := room - 1) >= 0:
                blocks += details.blocks(signal["snp"])
        title = f"Locus {locus.locus}: {lead['snp']}"
        title += f", chromosome {locus.chromosome}" * results.mapped
        title += f", near {lead['gene']}" * bool(lead["gene"])
        yield Panel(f"locus-{locus.locus}", title, blocks)


def _extent(snps: pd.DataFrame, mapped: bool) -> tuple[int, int]:
    """The region searched, with some room if it holds a single SNP."""
    start, end = int(snps["position"].min()), int(snps["position"].max())
    room = max((NARROWEST if mapped else 2) - (end - start), 0) // 2
    return max(start - room, 0), end + room


def _thinned(snps: pd.DataFrame) -> pd.DataFrame:
    if len(snps) <= MOST_POINTS:
        return snps
    order = np.lexsort((-snps["neg_log10_p"], snps["signal"] == 0, ~snps["is_lead"]))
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
    if signal["credible_set"]:
        text += (
            f" The credible set is {listed(signal['credible_set'].split(','), 8)}. If a tested SNP "
            f"causes this signal, it is the lead with probability {signal['probability']:.2f}."
        )
    support = {mode: signal[f"probability_{mode}"] for mode in MODES}
    ranked = sorted((it for it in support if support[it] >= 0), key=support.__getitem__)[::-1]
    if ranked:
        modes = ", ".join(f"{mode} {support[mode]:.2f}" for mode in ranked)
        text += f" The probability of each mode of inheritance: {modes}."
    return Paragraph(text)

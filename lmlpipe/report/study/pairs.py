"""The union graph, and a table of its pairs in which choosing one shows all its numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.genotypes.labels import COUNT_COLUMNS, genotype_labels
from lmlpipe.lml.pair_details import pair_details
from lmlpipe.lml.three_by_three.search import DF, EDGES, MODELS
from lmlpipe.report.cells import display, effect_text, p_cells, p_text
from lmlpipe.report.page import (
    Block,
    Bullets,
    Heading,
    Panels,
    Paragraph,
    Section,
    Table,
)
from lmlpipe.report.study.differences import difference_blocks
from lmlpipe.report.study.locus_graph import union_panels
from lmlpipe.report.study.pair_findings import given_text
from lmlpipe.report.study.results import Results
from lmlpipe.snp_graphs.assays import SNP_COUNTS
from lmlpipe.snp_graphs.pairs.verdicts import Verdict, edge_status

MEANINGS = {
    Verdict.PARTIAL: "A finding: associated after adjustment, with an edge missing, beyond "
    "ordinary LD, and on more than a handful of samples.",
    Verdict.SAMPLING: "As a finding, but the controls do not confirm it. Near a dominant or "
    "recessive effect, choosing cases makes such patterns out of ordinary LD.",
    Verdict.ASSAY: "Beyond ordinary LD, but one SNP hides a null allele, or its calls fail with "
    "the other's genotype. The pattern is the assay's.",
    Verdict.IMPUTATION: "Beyond ordinary LD, but by no more than the errors in the likeliest "
    "genotypes of an imputed SNP could give.",
    Verdict.FROM_PHENOTYPE: "As a finding, but not without the phenotype. Given a trait, two "
    "independent SNPs that act on it are associated.",
    Verdict.FEW_SAMPLES: "As a finding, but the missing edge could hardly have been detected, or "
    "a rare genotype carries the result.",
    Verdict.NOT_PARTIAL: "Ordinary LD is rejected, but the adjusted model keeps all edges or none.",
    Verdict.CHANCE: "Associated. The departure from ordinary LD does not survive Bonferroni's "
    "correction.",
    Verdict.ORDINARY_LD: "Associated, as haplotypes alone would make them. A missing edge may be "
    "only a lack of samples.",
    Verdict.INBRED: "With almost no heterozygotes, a SNP's two vertices are one.",
    Verdict.ADJUSTED_ONLY: "Pooling may hide the association, or both SNPs may act on the trait.",
    Verdict.POOLED_ONLY: "Associated in all samples together, but not given the covariates.",
    Verdict.NOT_DETECTED: "Not associated at a false discovery rate of 5%, pooled or adjusted.",
    Verdict.CONFOUNDED: "Given the covariates, the two SNPs never vary in the same samples.",
    Verdict.NO_MODEL: "A SNP does not vary among the samples that are called for both.",
}
ABOUT = {
    "missing, adjusted": "The edges that the adjusted model lacks.",
    "missing, pooled": "The edges that the model of all samples together lacks.",
    "r²": "The squared correlation of the allele counts, in all samples together.",
    "adjusted p": "The test of independence, given the covariates.",
    "pooled p": "The test of independence in all samples together.",
    "departure p": "The test of ordinary LD, not corrected for the number of pairs.",
}
MOST_GROUPS_SHOWN = 12
# Axes are WM, WW, MM; readers expect WW, WM, MM.
READING_ORDER = [1, 0, 2]
VERTEX_AXIS = {"D": 1, "R": 2}


@dataclass(frozen=True)
class PairChooser(Block):
    """A table, and for each of its rows the small tables that `pairs.js` shows."""

    macro = "pair_chooser"
    table: Table
    details: list[dict[str, Any]]
    first: int = 0


def union_section(results: Results) -> Section:
    if not results.count("pairs"):
        return Section("Union graph", [Paragraph("There was no pair of SNPs to search.")])
    summary = results.summary("pair_summary")
    blocks: list[Block] = [
        Paragraph(
            "Each SNP has two vertices: D, its major homozygote against the rest, and R, its minor "
            "homozygote against the rest. An edge is named by the first SNP's vertex, then the "
            "second's. A missing edge means that no association was detected, not that there is "
            "none. A pair that was not searched is unknown. As a file:",
            link="union.graphml",
        ),
        Panels("Stretch", "stretches", list(union_panels(results))),
        Paragraph(
            f"The adjusted rows allow for {given_text(results, summary['given'])}, and are the "
            "ones to quote. The first stretches as one figure, with each pooled edge's stability:",
            link="union.svg",
            aside=True,
        ),
        Heading("Pairs"),
        _verdict_counts(summary["verdicts"]),
        _chooser(results),
        Bullets(summary["notes"]),
        *difference_blocks(results),
    ]
    return Section("Union graph", blocks)


def _verdict_counts(counts: dict[str, int]) -> Table:
    rows = [(str(it), counts[it], text) for it, text in MEANINGS.items() if it in counts]
    frame = pd.DataFrame(rows, columns=["verdict", "pairs", "meaning"])
    return Table(frame, "What became of the pairs.", fixed=True)


def pair_anchor(row: int) -> str:
    """From a pair's row of the full table."""
    return f"pair-{row + 1}"


def _chooser(results: Results) -> PairChooser:
    pairs, total = results.shown_pairs, results.count("pairs")
    frame = pd.DataFrame(
        {
            "first SNP": pairs["snp_a"],
            "second SNP": pairs["snp_b"],
            "distance": results.units.distance_cells(pairs["distance"]),
            "r²": pairs["r2"],
            "missing, adjusted": pairs["adjusted_missing_edges"],
            "missing, pooled": pairs["missing_edges"],
            "adjusted p": p_cells(pairs["neg_log10_adjusted_p"]),
            "pooled p": p_cells(pairs["neg_log10_pooled_p"]),
            "departure p": pairs["nonadditive_p"],
            "verdict": pairs["verdict"],
        }
    )
    if pairs["distance"].isna().all():
        del frame["distance"]
    caption = "Choose a pair to see its counts and models below."
    if total > len(pairs):
        caption += " Findings were kept first, then the other departures from ordinary LD."
    marked, anchors = list(pairs["finding"]), list(map(pair_anchor, pairs.index))
    table = Table(frame, caption, "pairs.tsv", marked, total, about=ABOUT, anchors=anchors)
    return PairChooser(table, _details(results, pairs))


def _details(results: Results, pairs: pd.DataFrame) -> list[dict[str, Any]]:
    details = pair_details(pairs[COUNT_COLUMNS].to_numpy().reshape(-1, 3, 3))
    deviances, p_values, bics = details.all_models()
    snps = results.rows("graph_snps", np.union1d(pairs["row_a"], pairs["row_b"]))
    genotypes = {snp.Index: genotype_labels(snp.wild, snp.mutant) for snp in snps.itertuples()}
    groups = _groups(results, pairs)
    listing, counts = [], dict(zip(snps.index, snps[SNP_COUNTS].to_numpy(), strict=True))
    assays = {row: _assay(snp) for row, snp in snps.to_dict("index").items()}
    for i, pair in enumerate(pairs.to_dict("records")):
        rows, table = (pair["row_a"], pair["row_b"]), details.observed[i].astype(int)
        first, second = (genotypes[row] for row in rows)
        listing.append(
            {
                "snps": [pair["snp_a"], pair["snp_b"]],
                "verdict": pair["verdict"],
                "distance": results.units.distance_text(pair["distance"]),
                "genotypes": [[labels[at] for at in READING_ORDER] for labels in (first, second)],
                "observed": _cells(details.observed[i], "{:.0f}"),
                "uncalled": [
                    (counts[row] - margin)[READING_ORDER].tolist()
                    for row, margin in zip(
                        rows, (table.sum(axis=1), table.sum(axis=0)), strict=True
                    )
                ],
                "assays": [assays[row] for row in rows],
                "fitted": _cells(details.fitted[i], "{:.1f}"),
                "edges": [_edge(pair, bit, first, second) for bit in range(len(EDGES))],
                "models": [
                    [name, int(df), display(deviance.round(4)), _small(p), display(bic)]
                    for name, df, deviance, p, bic in zip(
                        MODELS, DF, deviances[i], p_values[i], bics[i], strict=True
                    )
                ],
                "selected": pair["missing_edges"],
                "checks": _checks(pair),
                "groups": groups[i],
            }
        )
    return listing


def _assay(snp: Any) -> list[str]:
    hides = "yes" if snp["null_allele"] else "none found"
    return [snp["snp"], f"{snp['call_rate']:.1%}", _small(snp["hwe_p"]), hides]


def _small(probability: float) -> str:
    return "< 1e-300" if probability < 1e-300 else display(probability)


def _cells(table: np.ndarray, form: str) -> list[list[str]]:
    rows = table[np.ix_(READING_ORDER, READING_ORDER)].tolist()
    return [["" if np.isnan(cell) else form.format(cell) for cell in row] for row in rows]


def _edge(pair: Any, bit: int, first: tuple[str, ...], second: tuple[str, ...]) -> list[str]:
    edge = EDGES[bit]
    cells = [f"{edge}: {first[VERTEX_AXIS[edge[0]]]} with {second[VERTEX_AXIS[edge[1]]]}"]
    for kind in ("adjusted_", ""):
        gamma, low, high = (pair[f"{kind}gamma_{edge}{end}"] for end in ("", "_low", "_high"))
        cells += [
            edge_status(pair[f"{kind}model"], pair[f"{kind}not_estimable_bits"], bit),
            "empty cell" if np.isinf(gamma) else effect_text(gamma, low, high),
        ]
    dropped = pair[f"dropped_{edge}"]
    return [*cells, "" if np.isnan(dropped) else f"{dropped:.0%}"]


def _checks(pair: Any) -> list[str]:
    """In the order of CHECKS in `pairs.js`."""
    values = [
        p_text(pair["neg_log10_adjusted_p"]),
        _small(pair["adjusted_q"]),
        _small(pair["nonadditive_p"]),
        _small(pair["departure_p_in_controls"]),
        display(pair["r2"]),
        display(pair["d_prime"]),
        p_text(pair["neg_log10_pooled_p"]),
        _small(pair["pooled_q"]),
        p_text(pair["neg_log10_within_group_p"]),
        display(pair["between_groups_p"]),
        display(pair["ld_model_p"]),
        display(pair["min_expected"]),
        display(pair["bootstrap_p"]),
    ]
    return [value or "not computed" for value in values]


def _groups(results: Results, pairs: pd.DataFrame) -> list[list[list[str]]]:
    """For each pair, a row for each of the first groups."""
    count = len(results.trait.group_names)
    numbers = pairs.index.to_numpy()[:, None] * count + np.arange(min(count, MOST_GROUPS_SHOWN))
    rows = [
        [row.group, str(row.n), row.missing_edges, row.not_estimable, display(row.r2)]
        for row in results.rows("by_group", numbers.ravel()).itertuples()
    ]
    size = numbers.shape[1]
    return [rows[i * size : (i + 1) * size] for i in range(len(pairs))]

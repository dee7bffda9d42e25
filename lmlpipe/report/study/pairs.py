"""The union graph, and a table of its pairs in which choosing one shows all its numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.genotypes.labels import COUNT_COLUMNS, genotype_labels
from lmlpipe.lml.pair_details import pair_details
from lmlpipe.lml.three_by_three.search import DF, EDGES, MODELS
from lmlpipe.report.page import (
    MOST_ROWS,
    Block,
    Bullets,
    Heading,
    Paragraph,
    Picture,
    Section,
    Table,
    display,
)
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.wording import interval, p_text
from lmlpipe.snp_graphs.pairs.bootstrap import by_relevance
from lmlpipe.snp_graphs.pairs.verdicts import is_partial
from lmlpipe.snp_graphs.union.graph import edge_status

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
    first: int


def union_section(results: Results) -> Section:
    blocks: list[Block] = [
        Paragraph(
            "Each SNP has two vertices: D, its common homozygote against the rest, and R, its rare "
            "homozygote against the rest. An edge is named by the first SNP's vertex, then the "
            "second's. A missing edge means that no association was detected, not that there is "
            "none. A pair that was not searched is unknown. As a file:",
            link="union.graphml",
        ),
        Picture(
            results.files["union"],
            "The union graph along the chromosomes. Up to three groups get a row each.",
        ),
    ]
    if results.count("pairs"):
        blocks += [
            Heading("Pairs"),
            Bullets(results.summary("pair_summary")["notes"]),
            _chooser(results),
        ]
    else:
        blocks.append(Paragraph("There was no pair of neighbouring selected SNPs to search."))
    return Section("Union graph", blocks)


def _chooser(results: Results) -> PairChooser:
    keys = results.table("pairs", ["model", "not_estimable_bits", "pooled_q", "neg_log10_pooled_p"])
    model, not_estimable, q, tails = (keys[name].to_numpy() for name in keys)
    chosen = by_relevance(is_partial(model, not_estimable), q, tails)[:MOST_ROWS]
    pairs = results.rows("pairs", np.sort(chosen))
    frame = pd.DataFrame(
        {
            "first SNP": pairs["snp_a"],
            "second SNP": pairs["snp_b"],
            "n": pairs["n"],
            "missing edges": pairs["missing_edges"],
            "r²": pairs["r2"],
            "pooled p": pairs["neg_log10_pooled_p"].map(p_text),
            "within-group p": pairs["neg_log10_within_group_p"].map(p_text),
            "LD model p": pairs["ld_model_p"],
            "verdict": pairs["verdict"],
        }
    )
    caption = "Choose a pair to see its counts and models below."
    if len(keys) > len(pairs):
        caption += " Associated pairs that lack an edge were kept first, then the strongest."
    table = Table(
        frame, caption, "pairs.tsv", total=len(keys), numeric=["pooled p", "within-group p"]
    )
    return PairChooser(table, _details(results, pairs), int(pairs.index.get_loc(chosen[0])))


def _details(results: Results, pairs: pd.DataFrame) -> list[dict[str, Any]]:
    details = pair_details(pairs[COUNT_COLUMNS].to_numpy().reshape(-1, 3, 3))
    deviances, p_values, bics = details.all_models()
    snps = results.rows("selected", np.union1d(pairs["index_a"], pairs["index_b"]))
    genotypes = {snp.Index: genotype_labels(snp.wild, snp.mutant) for snp in snps.itertuples()}
    groups = _groups(results, pairs)
    listing = []
    for i, pair in enumerate(pairs.to_dict("records")):
        first, second = genotypes[pair["index_a"]], genotypes[pair["index_b"]]
        listing.append(
            {
                "snps": [pair["snp_a"], pair["snp_b"]],
                "verdict": pair["verdict"],
                "genotypes": [[labels[at] for at in READING_ORDER] for labels in (first, second)],
                "observed": _cells(details.observed[i], "{:.0f}"),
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


def _small(probability: float) -> str:
    return "< 1e-300" if probability < 1e-300 else display(probability)


def _cells(table: np.ndarray, form: str) -> list[list[str]]:
    rows = table[np.ix_(READING_ORDER, READING_ORDER)].tolist()
    return [["" if np.isnan(cell) else form.format(cell) for cell in row] for row in rows]


def _edge(pair: Any, bit: int, first: tuple[str, ...], second: tuple[str, ...]) -> list[str]:
    edge = EDGES[bit]
    gamma, dropped = pair[f"gamma_{edge}"], pair[f"dropped_{edge}"]
    return [
        f"{edge}: {first[VERTEX_AXIS[edge[0]]]} with {second[VERTEX_AXIS[edge[1]]]}",
        edge_status(pair["model"], pair["not_estimable_bits"], bit),
        "empty cell" if np.isinf(gamma) else display(gamma),
        interval(pair[f"gamma_{edge}_low"], pair[f"gamma_{edge}_high"]),
        "" if np.isnan(dropped) else f"{dropped:.0%}",
    ]


def _checks(pair: Any) -> list[str]:
    """In the order of CHECKS in `pairs.js`."""
    values = [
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

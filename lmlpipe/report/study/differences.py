"""Whether the levels of the trait have different graphs."""

import pandas as pd

from lmlpipe.lml.criterion import ALPHA
from lmlpipe.report.cells import display, p_cells, p_text
from lmlpipe.report.page import Block, Heading, Paragraph, Table
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.wording import counted, listed, quoted

MOST_LEVELS_SHOWN, MOST_EDGES_SHOWN, MOST_NAMED = 4, 200, 2
ANCHOR = "edge-differences"
ABOUT = {
    "p": "that the edge is the same in all levels, allowing for each SNP's own effect on the trait",
    "pair q": "the false discovery rate of the pair's four edges together, over all pairs",
    "differs": "the pair's q is under 0.05, and the edge's p under a quarter of that",
}


def difference_blocks(results: Results) -> list[Block]:
    if "differences" not in results.files or not results.count("differences"):
        return []
    every = _best_first(results)
    edges = every.head(MOST_EDGES_SHOWN)
    rows = edges.to_dict("records")
    frame = pd.DataFrame(
        {
            "first SNP": edges["snp_a"],
            "second SNP": edges["snp_b"],
            "edge": [f"{it['edge']}: {it['genotype_a']} with {it['genotype_b']}" for it in rows],
            **{
                f"in {results.level(level)}": [
                    f"{it[f'status_{level}']} {display(round(it[f'gamma_{level}'], 2))}"
                    for it in rows
                ]
                for level in results.trait.levels[:MOST_LEVELS_SHOWN]
            },
            "p": p_cells(edges["neg_log10_p"]),
            "pair q": edges["pair_q"],
            "differs": ["yes" if it else "" for it in edges["differs"]],
        }
    )
    caption = "Each edge's status and gamma in each level, adjusted."
    return [
        Heading(f"Do the levels of {quoted(results.phenotype)} have different graphs?", ANCHOR),
        Paragraph(
            "An edge can be present in one level and missing in another by chance alone, so read "
            "the test. A difference is an interaction of the two SNPs. Between neighbours, that is "
            "often the effect of a third variant which their haplotype tags."
        ),
        Table(
            frame, caption, "edge_differences.tsv", list(edges["differs"]), len(every), about=ABOUT
        ),
    ]


def difference_findings(results: Results) -> list[str]:
    if not results.count("differences"):
        return []
    edges, levels = _best_first(results), f"the levels of {quoted(results.phenotype)}"
    if (differing := edges[edges["differs"]]).empty:
        return [f"No edge was found to differ between {levels}."]
    named = [
        f"{it.genotype_a} at {it.snp_a} with {it.genotype_b} at {it.snp_b} "
        f"(p = {p_text(it.neg_log10_p)})"
        for it in differing.head(MOST_NAMED).itertuples()
    ]
    pairs = counted(len(differing.drop_duplicates(["snp_a", "snp_b"])), "pair")
    return [f"The graphs of {pairs} differ between {levels}, most clearly for {listed(named)}."]


def differing_edges(results: Results) -> pd.DataFrame:
    """The strongest edge of each pair whose graphs differ."""
    if "differences" not in results.files or not results.count("differences"):
        return pd.DataFrame()
    edges = _best_first(results)
    return edges[edges["differs"]].drop_duplicates(["snp_a", "snp_b"])


def difference_methods(results: Results) -> list[str]:
    if "differences" not in results.files or not (edges := results.count("differences")):
        return []
    return [
        f"The graphs of {counted(edges // 4, 'pair')} were compared between the levels by adding "
        "the products of their vertices to the scan's model with both SNPs' own effects, at a "
        f"false discovery rate of {ALPHA:.0%} over all pairs."
    ]


def _best_first(results: Results) -> pd.DataFrame:
    edges = results.table("differences")
    return edges.sort_values(["differs", "neg_log10_p"], ascending=False, kind="stable")

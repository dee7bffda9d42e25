"""The SNPs that hide a null allele."""

import numpy as np
import pandas as pd

from lmlpipe.report.cells import p_cells
from lmlpipe.report.page import MOST_ROWS, Paragraph, Section, Table
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.wording import counted, listed
from lmlpipe.snp_graphs.null_alleles.search import NEIGHBOURS

INTRODUCTION = (
    "A null allele is one that the assay cannot see: a deletion, or a variant under the probe. A "
    "sample with one copy is read as a homozygote, and one with two has no call. It shows where a "
    "neighbouring SNP, the tag, marks its carriers."
)
ABOUT = {
    "tag": "the neighbour, and its allele that goes with the null allele",
    "frequency": "of the null allele",
    "heterozygotes": "among the tag's heterozygotes: those seen, and those of Hardy-Weinberg",
    "uncalled": "the samples with no call, of those with two copies of the tag's allele",
    "p": "of the lack of heterozygotes, against the samples without the tag's allele; in "
    "inbred lines, of the lack of calls",
    "deletion": "neighbours with one number share one null allele",
}
MOST_NAMED = 3
WARNING = (
    "Its carriers are read as homozygotes, so the dominance and recessive tests mislead there, and "
    "the effect may be that of the null allele itself."
)


def clearest_null_alleles(results: Results) -> pd.DataFrame:
    tails = results.table("null_alleles", ["neg_log10_p"])["neg_log10_p"].to_numpy()
    return results.rows("null_alleles", np.argsort(-tails, kind="stable")[:MOST_ROWS])


def null_allele_anchor(row: int) -> str:
    return f"null-allele-{row + 1}"


def null_alleles_section(results: Results) -> Section:
    total, opening = results.count("null_alleles"), Paragraph(INTRODUCTION)
    if not total:
        return Section("Null alleles", [opening, Paragraph("No SNP was found to hide one.")])
    found = clearest_null_alleles(results)
    rows = list(found.itertuples())
    frame = pd.DataFrame(
        {
            "SNP": found["snp"],
            **({it: found[it] for it in ("chromosome", "position")} if results.mapped else {}),
            "tag": [f"{it.tag} ({it.tag_allele})" for it in rows],
            "frequency": found["frequency"],
            "heterozygotes": [
                f"{it.heterozygotes}, not {it.heterozygotes_expected:.0f}" for it in rows
            ],
            "uncalled": [f"{it.uncalled} of {it.tag_homozygotes}" for it in rows],
            "p": p_cells(found["neg_log10_p"]),
            "call rate": found["call_rate"],
            "Hardy-Weinberg p": found["hwe_p"],
            "deletion": found["deletion"],
        }
    )
    caption = "Every SNP was searched, also those that quality control removed."
    anchors = list(map(null_allele_anchor, found.index))
    link = results.link("null_alleles_tsv")
    table = Table(frame, caption, link, total=total, about=ABOUT, anchors=anchors)
    return Section("Null alleles", [opening, table])


def null_allele_findings(results: Results) -> list[str]:
    found = results.table("null_alleles")
    if found.empty:
        return []
    count = counted(len(found), "SNP")
    best = found.loc[found["neg_log10_p"].idxmax()]
    sentences = [
        f"{count[0].upper()}{count[1:]} hide{'s' * (len(found) == 1)} a null allele "
        f"(null_alleles.tsv). The clearest is {best['snp']}, where it has a frequency of "
        f"{best['frequency']:.2f} and goes with {best['tag_allele']} at {best['tag']}."
    ]
    shared = found[found["deletion_snps"] > 1]
    if len(shared):
        longest = shared[shared["deletion"] == shared["deletion"][shared["deletion_snps"].idxmax()]]
        sentences.append(
            f"In {counted(shared['deletion'].nunique(), 'place')}, neighbours share one, as a "
            f"deletion would have it. The longest run is {listed(list(longest['snp']), 5)}."
        )
    return sentences


def null_allele_warnings(results: Results) -> list[str]:
    """On the hits of the scan."""
    hiding = results.table("null_alleles", ["snp"])["snp"]
    hits = results.table("selected", ["snp", "neg_log10_p"]).sort_values("neg_log10_p")[::-1]
    withheld = pd.Series([it["snp"] for it in results.summary("selection")["withheld"]], dtype=str)
    every = pd.concat([hits["snp"], withheld])
    if not (names := list(every[every.isin(hiding)])):
        return []
    return [
        f"Of the hits, {listed(names, MOST_NAMED)} hide{'s' * (len(names) == 1)} a null allele. "
        + WARNING
    ]


def null_allele_methods() -> str:
    return (
        f"Null alleles were sought with each of the {NEIGHBOURS} SNPs on either side as a tag, by "
        "an exact test for a lack of heterozygotes among the tag's heterozygotes against its "
        "non-carriers or, in inbred lines, for a lack of calls among its carriers. Each was "
        "confirmed given groups, ancestry and relatives, with a weighted and conditional "
        "Bonferroni correction that allows about 0.25 false positives in a study."
    )

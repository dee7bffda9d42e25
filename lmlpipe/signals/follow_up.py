"""The tables that describe the signals, or the SNPs that the user listed."""

from collections.abc import Sequence

import pandas as pd

from lmlpipe.signals import tables
from lmlpipe.signals.genes import genes_within, nearest_gene
from lmlpipe.signals.scanned import Scanned
from lmlpipe.signals.tables import table

MOST_LISTED = 1_000


def with_genes(leads: pd.DataFrame, genes: pd.DataFrame) -> pd.DataFrame:
    """The table `SIGNALS`."""
    places = zip(leads["chromosome"], leads["position"], strict=True)
    nearest = [nearest_gene(genes, *place) for place in places]
    found = pd.DataFrame(nearest, index=leads.index, columns=["gene", "gene_distance"])
    return table(leads.join(found), tables.SIGNALS)


def credible_sets(locus_snps: pd.DataFrame) -> pd.DataFrame:
    """A row for each member, the likeliest first."""
    members = locus_snps[locus_snps["signal"] > 0].sort_values(
        "probability", ascending=False, kind="stable"
    )
    columns = ["locus", "signal", "snp", "position", "probability", "neg_log10_p", "withheld"]
    return members.sort_values(["locus", "signal"], kind="stable")[columns]


def locus_genes(loci: pd.DataFrame, genes: pd.DataFrame) -> pd.DataFrame:
    rows = [
        gene | {"locus": locus["locus"]}
        for locus in loci[loci["signals"] > 0].to_dict("records")
        for gene in genes_within(genes, locus["chromosome"], locus["start"], locus["end"]).to_dict(
            "records"
        )
    ]
    return table(rows, tables.LOCUS_GENES)


def targets(
    scanned: Scanned, leads: pd.DataFrame, listed: Sequence[int]
) -> tuple[pd.DataFrame, list[str]]:
    """The `locus` of each lead and listed SNP, by row of the scan, strongest first; and notes."""
    tails = scanned.snps["neg_log10_p"].iloc[list(listed)].fillna(0)
    tails = tails.drop(leads["row"], errors="ignore").sort_values(ascending=False, kind="stable")
    chosen = pd.concat(
        [
            leads.set_index("row")[["locus", "neg_log10_p"]],
            tails.head(MOST_LISTED).to_frame().assign(locus=0),
        ]
    )
    note = f"Of the listed SNPs, only the strongest {MOST_LISTED:,} have tables of their own."
    chosen = chosen.sort_values("neg_log10_p", ascending=False, kind="stable")
    return chosen, [note] * (len(tails) > MOST_LISTED)

"""The tables that describe the signals, or the SNPs that the user listed."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lmlpipe.signals import tables
from lmlpipe.signals.conditional import Search
from lmlpipe.signals.find import lead_row
from lmlpipe.signals.genes import nearest_gene
from lmlpipe.signals.region import Region
from lmlpipe.signals.scanned import Scanned
from lmlpipe.signals.tables import table

MOST_LISTED = 1_000


def with_listed(
    scanned: Scanned, leads: pd.DataFrame, loci: pd.DataFrame, listed: Sequence[int], model: str
) -> pd.DataFrame:
    """The `leads`, and each other listed row of the scan as signal 0, with no credible set.

    It is tested as a signal is, given the leads of the locus that it lies in.
    """
    rows = []
    for row in np.setdiff1d(listed, leads["row"]).astype(np.int64):
        snp = scanned.snps.iloc[row]
        inside = (loci["start"] <= snp["position"]) & (snp["position"] <= loci["end"])
        around = loci[inside & (loci["chromosome"] == snp["chromosome"])].set_index("locus")
        # A locus can lie between another's peaks.
        locus = int((around["end"] - around["start"]).idxmin()) if len(around) else 0
        given = scanned.terms(leads["row"][leads["locus"] == locus].tolist())
        search = Search(scanned.fit(row), Region(scanned, np.array([row])), model, 0, given)
        found = lead_row(scanned, row, locus, 0) | search.figures(0, [])
        rows.append(found | {"credible_set": "", "credible_set_size": 0})
    return pd.concat([leads, table(rows, tables.LEADS)]).sort_values("row", ignore_index=True)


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
    rows = []
    for locus in loci[loci["signals"] > 0].to_dict("records"):
        overlap = (genes["start"] <= locus["end"]) & (genes["end"] >= locus["start"])
        own = genes[overlap & (genes["chromosome"] == locus["chromosome"])]
        rows += own.assign(locus=locus["locus"]).to_dict("records")
    return table(rows, tables.LOCUS_GENES)


def targets(
    scanned: Scanned, leads: pd.DataFrame, listed: Sequence[int]
) -> tuple[pd.DataFrame, list[str]]:
    """The `locus` of each lead and listed SNP, by row of the scan, strongest first; and notes."""
    tails = scanned.snps["neg_log10_p"].iloc[list(listed)].fillna(0)
    tails = tails.drop(leads["row"], errors="ignore").sort_values(ascending=False, kind="stable")
    others = tails.head(MOST_LISTED).to_frame().assign(locus=0)
    chosen = pd.concat([leads.set_index("row")[["locus", "neg_log10_p"]], others])
    note = f"Of the listed SNPs, only the strongest {MOST_LISTED:,} have tables of their own."
    chosen = chosen.sort_values("neg_log10_p", ascending=False, kind="stable")
    return chosen, [note] * (len(tails) > MOST_LISTED)

"""The joint fits of the union graph, by window and by block."""

import numpy as np
import pandas as pd

from lmlpipe.report.page import (
    MOST_ROWS,
    Block,
    Heading,
    Paragraph,
    Picture,
    Section,
    Table,
    display,
)
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.wording import listed

MOST_SNPS_LISTED = 12
MOST_SETS_DRAWN = 20


def fits_section(results: Results) -> Section:
    blocks: list[Block] = [
        Paragraph(
            "The union of the pair models has more constraints than the pairs have together, so it "
            "can be rejected though each pair was accepted. Fits that are rejected, or rest on a "
            "sparse table, are marked. In a sparse table trust the bootstrap p-value over the "
            "chi-squared one. Deviances of windows or of blocks do not add up."
        ),
        Heading("Windows"),
        _fits(results, "windows", "union.tsv", "Each window of consecutive selected SNPs."),
        Heading("Blocks"),
        _fits(results, "blocks", "blocks.tsv", "Each set of SNPs that missing edges link."),
    ]
    return Section("Final fits", blocks + _sets(results))


def _sets(results: Results) -> list[Block]:
    sets = results.table("sets")
    if sets.empty:
        return []
    shown = sets.drop(columns=["search", "missing_edges", "expanded"])
    blocks: list[Block] = [
        Heading("Named sets"),
        Table(shown, "The joint search of each of union.sets.", "sets.tsv"),
    ]
    for row in sets.head(MOST_SETS_DRAWN).itertuples():
        if (figure := results.files["sets_tsv"].parent / f"sets/{row.set}.svg").exists():
            blocks.append(Picture(figure, f"Set {row.set}: {row.variables}."))
    return blocks


def _fits(results: Results, name: str, link: str, caption: str) -> Table:
    keys = results.table(name, ["verdict", "p_value"])
    rejected = keys["verdict"].astype(str).str.contains("rejected").to_numpy(bool)
    order = np.lexsort((keys["p_value"].to_numpy(float), ~rejected))
    fits = results.rows(name, np.sort(order[:MOST_ROWS]))
    sparse = fits["sparse"].fillna(False).to_numpy(bool)
    frame = pd.DataFrame(
        {
            "SNPs": [listed(snps.split(","), MOST_SNPS_LISTED) for snps in fits["snps"]],
            "n": fits["n"],
            "deviance": fits["deviance"],
            "df": fits["df"],
            "chi-squared p": fits["p_value"],
            "bootstrap p": fits["bootstrap_p"],
            "BIC": fits["bic"],
            "verdict": [
                f"{verdict}; sparse table" if thin and "sparse" not in verdict else verdict
                for verdict, thin in zip(fits["verdict"], sparse, strict=True)
            ],
        },
        index=fits.index,
    )
    if fits["edges_put_back"].notna().any():
        frame["best adequate model"] = [
            ""
            if pd.isna(fit.edges_put_back)
            else f"put back {fit.edges_put_back}; "
            f"deviance {display(fit.best_deviance)} on {fit.best_df} df"
            for fit in fits.itertuples()
        ]
    if len(keys) > len(fits):
        caption += " Rejected fits were kept first, then those with the lowest p-value."
    return Table(frame, caption, link, (rejected[fits.index] | sparse).tolist(), len(keys))

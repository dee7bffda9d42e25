"""Parts of the union graph, in a locus or a stretch at a time, as `locus_graph.js` draws it."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.lml.criterion import ALPHA
from lmlpipe.lml.three_by_three.search import EDGES
from lmlpipe.report.page import Panel, Plot
from lmlpipe.report.study.effects import genotypes
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.union_figure import MAX_GROUPS, ranked_rows
from lmlpipe.report.study.wording import listed
from lmlpipe.snp_graphs.pairs.verdicts import EdgeStatus, edge_status

LETTERS = {EdgeStatus.PRESENT: "p", EdgeStatus.MISSING: "m", EdgeStatus.NOT_ESTIMABLE: "n"}
UNCONFIRMED = "u"
# Each strip's columns of pairs.tsv: its model, the edges that are not estimable, and the q-value.
STRIPS = {
    "Adjusted": ("adjusted_model", "adjusted_not_estimable_bits", "adjusted_q"),
    "Pooled": ("model", "not_estimable_bits", "pooled_q"),
}
NO_PAIR = "No pair was searched here. Set union.flank to pair each lead with the SNPs beside it."
NO_ROOM = "No pair of this locus is on the page; pairs.tsv has all that were searched."
DRAWN_COLUMNS = ["row_a", "row_b", "r2", "finding", "verdict", *chain(*STRIPS.values())]
# As GRAPH.snps in `locus_graph.js`.
SNPS_A_STRETCH = 10
MOST_STRETCHES = 50
CAPTION = (
    "Click an edge or a pair for its counts and tests. A pair with no lines was not searched, or "
    "is only in the table."
)


class LocusGraphs:
    """Only pairs that have a card on the page are drawn."""

    def __init__(self, results: Results) -> None:
        self.pairs, self.mapped, self.units = results.shown_pairs, results.mapped, results.units
        self.complete = len(self.pairs) == results.count("pairs")
        snps = results.table("graph_snps", ["snp", "chromosome", "position", "wild", "mutant"])
        self.snps = snps[snps["snp"].isin(pd.concat([self.pairs["snp_a"], self.pairs["snp_b"]]))]

    def of(self, inside: pd.Series, lead: dict[Any, Any]) -> dict[str, Any]:
        """The SNPs named `inside` the locus that are in a pair, and their partners beyond it."""
        pairs, names = self.pairs, set(inside.tolist())
        paired = names.intersection(self.snps["snp"].tolist())
        own = pairs[pairs["snp_a"].isin(paired) | pairs["snp_b"].isin(paired)]
        snps = self.snps[self.snps["snp"].isin(pd.concat([own["snp_a"], own["snp_b"]]))]
        under = [
            "" if snp.snp in names else self._beyond(snp.position, lead)
            for snp in snps.itertuples()
        ]
        return _graph(snps, under, self.among(snps)) | {
            "lead": int((snps["position"] < lead["position"]).sum()),
            "instead": NO_PAIR if self.complete else NO_ROOM,
        }

    def among(self, snps: pd.DataFrame) -> pd.DataFrame:
        return self.pairs[self.pairs[["row_a", "row_b"]].isin(snps.index.tolist()).all(axis=1)]

    def _beyond(self, position: int, lead: dict[Any, Any]) -> str:
        away = position - lead["position"]
        text = self.units.distance_text(abs(away)) if self.mapped else "outside"
        return f"← {text}" if away < 0 else f"{text} →"


def union_panels(results: Results) -> Iterator[Panel]:
    """Those with findings first, and then those with the strongest associations."""
    graphs, groups = LocusGraphs(results), results.trait.group_names
    groups = groups if len(groups) <= MAX_GROUPS else []
    first, second = (np.searchsorted(graphs.snps.index, graphs.pairs[f"row_{it}"]) for it in "ab")
    rows = ranked_rows(len(graphs.snps), first, second, SNPS_A_STRETCH)
    numbers = graphs.pairs.index.to_numpy()[:, None] * len(groups) + np.arange(len(groups))
    within = results.rows("by_group", numbers.ravel()).to_dict("index")
    for at, row in enumerate(rows[:MOST_STRETCHES], 1):
        snps = graphs.snps.iloc[row.start : row.stop]
        if (pairs := graphs.among(snps)).empty:
            continue
        places = [
            f"{it.chromosome}:{it.position / 1e6:,.3f} {results.units.million}"
            * bool(results.mapped and it.position)
            for it in snps.itertuples()
        ]
        graph = _graph(snps, places, pairs)
        graph["strips"] += groups
        for number, pair in zip(pairs.index, graph["pairs"], strict=True):
            own = (within[number * len(groups) + group] for group in range(len(groups)))
            pair["edges"] += [
                _edges(it["model"], it["not_estimable_bits"], 10 ** -it["neg_log10_independence_p"])
                for it in own
            ]
        title = f"{snps['snp'].iloc[0]} to {snps['snp'].iloc[-1]}"
        title += f", chromosome {listed(list(snps['chromosome'].unique()))}" * results.mapped
        title += ", with a finding" * bool(pairs["finding"].any())
        caption = CAPTION + f" The page draws the {MOST_STRETCHES} most relevant stretches." * (
            len(rows) > MOST_STRETCHES
        )
        plot = Plot("union", f"union_{at}", {"graph": graph}, caption)
        yield Panel(f"stretch-{at}", title, [plot])


def _graph(snps: pd.DataFrame, under: list[str], pairs: pd.DataFrame) -> dict[str, Any]:
    """`under` is the text under each SNP's name."""
    column = {row: at for at, row in enumerate(snps.index)}
    return {
        "strips": list(STRIPS),
        "lead": 0,
        "snps": [
            {
                "name": snp.snp,
                "position": snp.position,
                "genotypes": genotypes(snp.wild, snp.mutant)[::2],
                "under": text,
            }
            for snp, text in zip(snps.itertuples(), under, strict=True)
        ],
        "pairs": [
            {
                "a": column[pair["row_a"]],
                "b": column[pair["row_b"]],
                "edges": [_edges(*(pair[name] for name in it)) for it in STRIPS.values()],
                "r2": None if np.isnan(pair["r2"]) else round(pair["r2"], 2),
                "finding": bool(pair["finding"]),
                "verdict": pair["verdict"],
            }
            for pair in pairs[DRAWN_COLUMNS].to_dict("records")
        ],
    }


def _edges(model: int, not_estimable: int, q: float) -> str:
    """A letter for each of DD, DR, RD and RR."""
    letters = "".join(LETTERS[edge_status(model, not_estimable, bit)] for bit in range(len(EDGES)))
    return letters if q < ALPHA else letters.replace(LETTERS[EdgeStatus.PRESENT], UNCONFIRMED)

"""The part of the union graph that lies in a locus, as `locus_graph.js` draws it."""

from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.lml.criterion import ALPHA
from lmlpipe.lml.three_by_three.search import EDGES
from lmlpipe.report.cells import distance_text
from lmlpipe.report.study.effects import genotypes
from lmlpipe.report.study.pairs import shown_pairs
from lmlpipe.report.study.results import Results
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


class LocusGraphs:
    """Only pairs that have a card on the page are drawn."""

    def __init__(self, results: Results) -> None:
        self.pairs, self.mapped = shown_pairs(results), results.mapped
        self.complete = len(self.pairs) == results.count("pairs")
        snps = results.table("graph_snps", ["snp", "chromosome", "position", "wild", "mutant"])
        self.snps = snps[snps["snp"].isin(pd.concat([self.pairs["snp_a"], self.pairs["snp_b"]]))]

    def of(self, inside: pd.Series, lead: dict[Any, Any]) -> dict[str, Any]:
        """The SNPs named `inside` the locus that are in a pair, and their partners beyond it."""
        pairs, names = self.pairs, set(inside.tolist())
        paired = names.intersection(self.snps["snp"].tolist())
        own = pairs[pairs["snp_a"].isin(paired) | pairs["snp_b"].isin(paired)]
        snps = self.snps[self.snps["snp"].isin(pd.concat([own["snp_a"], own["snp_b"]]))]
        column = {name: at for at, name in enumerate(snps["snp"])}
        pairs = pairs[pairs["snp_a"].isin(column) & pairs["snp_b"].isin(column)]
        return {
            "strips": list(STRIPS),
            "lead": int((snps["position"] < lead["position"]).sum()),
            "instead": NO_PAIR if self.complete else NO_ROOM,
            "snps": [
                {
                    "name": snp.snp,
                    "position": snp.position,
                    "genotypes": genotypes(snp.wild, snp.mutant)[::2],
                    "beyond": "" if snp.snp in names else self._beyond(snp.position, lead),
                }
                for snp in snps.itertuples()
            ],
            "pairs": [
                {
                    "a": column[pair["snp_a"]],
                    "b": column[pair["snp_b"]],
                    "edges": [_edges(*(pair[name] for name in it)) for it in STRIPS.values()],
                    "r2": None if np.isnan(pair["r2"]) else round(pair["r2"], 2),
                    "finding": bool(pair["finding"]),
                    "verdict": pair["verdict"],
                }
                for pair in pairs.to_dict("records")
            ],
        }

    def _beyond(self, position: int, lead: dict[Any, Any]) -> str:
        away = position - lead["position"]
        text = distance_text(abs(away)) if self.mapped else "outside"
        return f"← {text}" if away < 0 else f"{text} →"


def _edges(model: int, not_estimable: int, q: float) -> str:
    """A letter for each of DD, DR, RD and RR."""
    letters = "".join(LETTERS[edge_status(model, not_estimable, bit)] for bit in range(len(EDGES)))
    return letters if q < ALPHA else letters.replace(LETTERS[EdgeStatus.PRESENT], UNCONFIRMED)

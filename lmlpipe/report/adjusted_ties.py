"""What the adjusted tests say of a panel's ties, for the pages of its unadjusted graphs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from lmlpipe.report.cells import p_cells
from lmlpipe.report.page import Key, Paragraph, Section, Table
from lmlpipe.report.study.wording import listed, quoted
from lmlpipe.signals.ties import Tie

COLUMN = "after adjustment"
ABOUT = {COLUMN: "the adjusted test's verdict, which is the one to quote"}
UNLINKED = "different chromosomes; not confirmed"
VERDICTS = {
    Tie.DIRECT: "associated given the confounders and the panel's other SNPs",
    Tie.SHARED: "associated given the confounders, but not once the other SNPs are given too",
    Tie.NONE: "no association shown, given the confounders",
}


@dataclass(frozen=True)
class AdjustedTies:
    """`panel` is the content of work/panel.json."""

    panel: Mapping[str, Any]

    @property
    def caution(self) -> str:
        ignored = [it for it in self.panel["confounders"] if it not in self.panel["covariates"]]
        ignored = ["kinship"] * self.panel["mixed"] + ignored
        ignores = f", and it ignores {listed(ignored, 4)}" * bool(ignored)
        return (
            "This analysis sees only the panel's table of counts, in which numbers are cut into "
            f"levels{ignores}. So it can miss a tie or make one, and it can join SNPs of different "
            "chromosomes that merely run in the same families or ancestries. Where it differs from "
            "the adjusted test, quote that test."
        )

    def verdicts(self, firsts: Iterable[str], seconds: Iterable[str]) -> list[str]:
        """For each two variables."""
        ties = {it["variable"]: it["verdict"] for it in self.panel["ties"]}
        trait, chromosomes, said = self.panel["phenotype"], self.panel["chromosomes"], []
        for a, b in zip(firsts, seconds, strict=True):
            if trait in (a, b):
                said.append(ties.get(b if a == trait else a, ""))
            else:
                apart = {a, b} <= chromosomes.keys() and chromosomes[a] != chromosomes[b]
                said.append(UNLINKED if apart else "not tested")
        return said

    def beside(self, frame: pd.DataFrame, first: str, second: str) -> pd.DataFrame:
        """With the verdicts after the columns of these names."""
        frame, verdicts = frame.copy(), self.verdicts(frame[first], frame[second])
        frame.insert(list(frame).index(second) + 1, COLUMN, verdicts)
        return frame

    def table(self, link: str | None = None) -> Table:
        ties = pd.DataFrame(self.panel["ties"]).astype({"neg_log10_p": float})
        ties = ties.sort_values("neg_log10_p", ascending=False, kind="stable")
        frame = pd.DataFrame(
            {
                "variable": ties["variable"],
                "copies": ties["copies"].str.replace(",", ", "),
                "n": ties["n"],
                "p given all": p_cells(ties["neg_log10_p"]),
                "p given confounders": p_cells(ties["alone_neg_log10_p"].astype(float)),
                "p needed": p_cells(ties["needed_neg_log10_p"]),
                "verdict": ties["verdict"],
            }
        )
        return Table(
            frame if ties["copies"].any() else frame.drop(columns="copies"),
            f"Regressions of {quoted(self.panel['phenotype'])}, uncut and adjusted as in the scan, "
            "on each variable. These p-values decide the verdict; for a SNP's association, quote "
            "the table of signals.",
            link,
            about={
                "copies": "SNPs with the same genotypes, for which this one stands",
                "p given all": "given the confounders and the panel's other SNPs",
                "p given confounders": "given the covariates, groups and principal components. A "
                "number that the panel cuts adds its levels, so p can differ a little from the "
                "scan's",
                "p needed": "Bonferroni's limit: for a SNP that of the scan, from which it was "
                "chosen, and otherwise that of the panel",
            },
        )

    @property
    def key(self) -> Key:
        return Key({tie.value: text for tie, text in VERDICTS.items()}, "Verdicts")

    def sections(self) -> list[Section]:
        """What opens a graph's page."""
        if not self.panel["ties"]:
            return []
        blocks = [Paragraph(self.caution, warning=True), self.table(), self.key]
        return [Section("The adjusted tests", blocks)]

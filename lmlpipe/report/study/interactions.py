"""The interactions of signals and listed SNPs, with exposures and with each other."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.lml.three_by_three.search import EDGES
from lmlpipe.report.cells import Cell, effect_text, p_cells
from lmlpipe.report.page import MOST_ROWS, Block, Heading, Paragraph, Table
from lmlpipe.report.study.loci import Loci
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.wording import counted, listed, number, quoted
from lmlpipe.stats.tails import Z_95

EFFECT_MEANING = (
    "by how much it does. For two SNPs, it is that of having both of the genotypes named, beyond "
    "their own effects, with each such edge fitted alone. D is the major homozygote and R the "
    "minor, the first SNP's first"
)
KEY = {
    "df, p": "the test of whether the effect of one depends on the other",
    "corrected p": "that p, allowing for the number of such tests (Holm), and not for a search of "
    "all pairs. The table at the top of the page has the one to quote",
}


def strongest_first(results: Results) -> pd.DataFrame:
    tests = results.signals("interactions")
    return tests.iloc[np.lexsort((-tests["neg_log10_p"], ~tests["finding"]))]


def interaction_anchor(row: int) -> str:
    return f"interaction-test-{row + 1}"


def effect_title(results: Results) -> str:
    ratios = f"ratio of {results.trait.effect.replace('_', ' ')}s"
    return f"{ratios if results.trait.levels else 'change in effect'} (95% interval)"


def interaction_effect(results: Results, test: Mapping[Any, Any]) -> Cell:
    """Of a row of interactions.tsv or epistasis.tsv: the edges that carry it, or the strongest."""
    if test.get("kind") == "exposure":
        endings = {test["contrast"]: ""}
    else:
        best = max(EDGES, key=lambda edge: np.nan_to_num(test[f"neg_log10_p_{edge}"]))
        level = f" {test['contrast']}" if test.get("contrast") else ""
        endings = {it + level: f"_{it}" for it in (test["edges"] or best).split("+") if it in EDGES}
    said, key = [], None
    for what, ending in endings.items():
        figures = test[f"effect{ending}"] + Z_95 * test[f"se{ending}"] * np.array([0, -1, 1])
        if not np.isnan(figures[0]):
            with np.errstate(over="ignore"):
                shown = np.exp(figures) if results.trait.levels else figures
            said.append(f"{what}: {effect_text(*shown)}")
            key = float(figures[0]) if key is None else key
    return Cell("; ".join(said), key)


def interaction_table(
    results: Results, tests: pd.DataFrame, caption: str, total: int, anchored: bool = False
) -> Table:
    tests, title = tests.head(MOST_ROWS), effect_title(results)
    columns = {
        "SNP": tests["a"],
        "with": tests["b"] + np.where(tests["same_locus"], " (same locus)", ""),
        "n": tests["n"],
        "df": tests["df"],
        "p": p_cells(tests["neg_log10_p"]),
        "corrected p": tests["corrected_p"],
        title: [interaction_effect(results, it) for it in tests.to_dict("records")],
    }
    marked, about = tests["finding"].tolist(), KEY | {title: EFFECT_MEANING}
    anchors = list(map(interaction_anchor, tests.index)) if anchored else []
    frame = pd.DataFrame(columns)
    return Table(frame, caption, "interactions.tsv", marked, total, about=about, anchors=anchors)


def interaction_blocks(results: Results) -> list[Block]:
    if (tests := strongest_first(results)).empty:
        return []
    text = (
        "Two variables interact if the effect of one depends on the other, on the scale of the "
        "test: log odds for a phenotype with levels. Two SNPs of one locus can seem to "
        "interact when they merely tag a third. Marked rows hold after correction."
    )
    table = interaction_table(results, tests, "", len(tests), anchored=True)
    return [Heading("Interactions"), Paragraph(text), table]


def interaction_verdicts(results: Results) -> Iterator[tuple[str, pd.DataFrame]]:
    """For exposures and for pairs, a clause on how many are significant, and those rows."""
    pairs = "between two signals" + " or listed SNPs" * bool(len(Loci(results).listed))
    for kind, tests in _by_kind(results).items():
        found = tests[tests["finding"]].sort_values("corrected_p", kind="stable")
        others = listed([quoted(name) for name in tests["b"].unique()])
        what = "of interaction " + (pairs if kind == "snp" else f"with {others}")
        text = (
            f"of {counted(len(tests), 'test')} {what}, {number(len(found), 'none')} "
            f"{'are' if len(found) > 1 else 'is'} significant, allowing for their number"
            if len(tests) > 1
            else f"the one test {what} is {'not ' * found.empty}significant"
        )
        yield text, found


def interaction_methods(results: Results) -> Iterator[str]:
    kinds = _by_kind(results)
    which = "signals' leads" + " and listed SNPs" * bool(results.config["selection"]["snps"])
    if (tests := kinds.get("exposure")) is not None:
        exposures = listed([quoted(name) for name in tests["b"].unique()], 50)
        yield (
            f"The {which} were tested for interaction with {exposures}, under the "
            f"{tests['model'].iloc[0]} model, with Holm's correction for "
            f"{counted(len(tests), 'test')} (Holm 1979)."
        )
    if (tests := kinds.get("snp")) is not None:
        snps = pd.concat([tests["a"], tests["b"]]).nunique()
        yield (
            f"Of the {which}, {number(snps)} were tested in pairs by the products of their "
            f"genotypes, on up to four degrees of freedom, with Holm's correction for "
            f"{counted(len(tests), 'pair')} (Holm 1979)."
        )
    if kinds:
        yield (
            "These tests held both main effects, and their products with any ancestry or groups "
            "in the model (Keller 2014)."
        )
    if len(groups := results.signals("group_effects")):
        variables = listed([quoted(name) for name in groups["variable"].unique()], 50)
        yield f"Effects were also estimated within the levels of {variables}, and compared."


def _by_kind(results: Results) -> dict[str, pd.DataFrame]:
    tests = results.signals("interactions").dropna(subset="corrected_p")
    return {str(kind): own for kind, own in tests.groupby("kind")}

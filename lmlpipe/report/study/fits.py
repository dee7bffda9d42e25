"""The joint fits of the union graph, by window and by block."""

import numpy as np
import pandas as pd

from lmlpipe.lml.criterion import Verdict
from lmlpipe.report.page import MOST_ROWS, Block, Heading, Key, Paragraph, Picture, Section, Table
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.wording import counted, listed

BLOCKS = "Each set of SNPs that adjusted missing edges link; blocks.tsv has the pooled graph's."
MOST_SNPS_LISTED = 12
MOST_ITEMS_LISTED = 3
MOST_SETS_DRAWN = 20
VERDICTS = {
    Verdict.SATURATED.value: "no edge is missing, so there is nothing to test",
    Verdict.ADEQUATE.value: "no test rejects the union; a weak dependence may go unseen",
    Verdict.REJECTED.value: "the constraint p is under 0.05; if pooled, or the chi-squared p",
}
ABOUT = {
    "verdict": "on the adjusted graph, given what the pairs were adjusted for",
    "constraint p": "of the tests of that graph's constraints, after Bonferroni's correction",
    "pooled verdict": "on the pooled graph, in all samples together",
    "n": "samples called for all the SNPs; each constraint uses those called for its own",
    "deviance, df, BIC": "the likelihood fit of the pooled graph, where it is cheap",
    "chi-squared p": "of that fit, unless the table is too sparse for it",
    "failing constraints": "a vertex that is associated with having one or both of two others",
    "edges put back": "the missing edges whose return lifts the rejection",
}
SET_COLUMNS = {
    **{name: name for name in ("set", "variables", "independences", "verdict")},
    "constraint_p": "constraint p",
    **{name: name for name in ("n", "deviance", "df")},
    "bootstrap_p": "bootstrap p",
    "bic": "BIC",
}
ABOUT_SETS = {
    "independences": "those of the selected graph; D and R are the major and minor homozygotes",
    "constraint p": "of the exact tests of that graph's constraints",
    "bootstrap p": "of its deviance, where the table is sparse",
}


def fits_section(results: Results) -> Section:
    if not results.count("windows") and not results.count("blocks"):
        nothing = Paragraph("There were too few neighbouring SNPs to fit together.")
        return Section("Final fits", [nothing, *_sets(results)])
    blocks: list[Block] = [
        Paragraph(
            "The union of the pairs' models has more constraints than the pairs have together, so "
            "it can be rejected though each pair was accepted. The verdict is adjusted as the "
            "pairs are. The pooled figures are not, and there ancestry, relatives or the phenotype "
            "can tie three SNPs. Each row is tested at 0.05 on its own, so up to one true union in "
            "twenty is rejected by chance."
        ),
        Heading("Windows"),
        _fits(results, "windows", "union.tsv", "Each window of consecutive selected SNPs."),
        Heading("Blocks"),
        _fits(results, "blocks", "blocks_adjusted.tsv", BLOCKS),
        Key(VERDICTS, "Verdicts"),
    ]
    return Section("Final fits", blocks + _sets(results))


def fit_findings(results: Results) -> list[str]:
    """The summary's sentence on the verdicts."""
    places: dict[Verdict, list[str]] = {Verdict.ADEQUATE: [], Verdict.REJECTED: []}
    for noun in ("window", "block"):
        verdicts = results.table(f"{noun}s", ["adjusted_verdict"])["adjusted_verdict"]
        for verdict, where in places.items():
            if count := (verdicts == verdict).sum():
                where.append(counted(count, noun))
    clauses = [f"{verdict} in {listed(where)}" for verdict, where in places.items() if where]
    lead = "Where the adjusted union graph lacks edges, its joint fit is"
    return [f"{lead} {'; '.join(clauses)}."] if clauses else []


def fit_methods(results: Results) -> list[str]:
    if not results.count("windows"):
        return []
    return [
        "The union of the adjusted pair graphs was tested by window and by block: its constraints "
        "on two and three SNPs by score tests with the same adjustment and a weighted Bonferroni "
        "correction. The pooled union was tested likewise by Fisher's exact test and, where every "
        "expected count was at least 5, by the likelihood ratio."
    ]


def _sets(results: Results) -> list[Block]:
    sets = results.table("sets")
    if sets.empty:
        return []
    sets = sets.assign(variables=sets["variables"].str.replace(",", ", "))
    shown = sets[list(SET_COLUMNS)].rename(columns=SET_COLUMNS)
    if sets["notes"].any():
        shown["notes"] = sets["notes"]
    blocks: list[Block] = [
        Heading("Named sets"),
        Table(shown, "The joint search of each of union.sets.", "sets.tsv", about=ABOUT_SETS),
    ]
    for row in sets.head(MOST_SETS_DRAWN).itertuples():
        if (figure := results.files["sets_tsv"].parent / f"sets/{row.set}.svg").exists():
            blocks.append(Picture(figure, f"Set {row.set}: {row.variables}."))
    return blocks


def _fits(results: Results, name: str, link: str, caption: str) -> Table:
    keys = results.table(name, ["adjusted_verdict", "adjusted_constraint_p"])
    rejected = (keys["adjusted_verdict"] == Verdict.REJECTED).to_numpy(bool)
    saturated = (keys["adjusted_verdict"] == Verdict.SATURATED).to_numpy(bool)
    order = np.lexsort((keys["adjusted_constraint_p"].to_numpy(float), saturated, ~rejected))
    fits = results.rows(name, order[:MOST_ROWS])
    frame = pd.DataFrame(
        {
            "SNPs": [listed(snps.split(","), MOST_SNPS_LISTED) for snps in fits["snps"]],
            "verdict": fits["adjusted_verdict"],
            "constraint p": fits["adjusted_constraint_p"],
            "pooled verdict": fits["verdict"],
            "n": fits["n"],
            "deviance": fits["deviance"],
            "df": fits["df"],
            "chi-squared p": fits["p_value"].where(fits["sparse"].eq(False)),
            "BIC": fits["bic"],
        },
        index=fits.index,
    )
    if rejected.any():
        frame["failing constraints"] = [
            _few(it, "; ") for it in fits["adjusted_failing_constraints"]
        ]
        frame["edges put back"] = [_few(it, " ") for it in fits["adjusted_edges_put_back"]]
    marked = rejected[fits.index].tolist()
    return Table(
        frame, f"{caption} Rejected ones come first.", link, marked, len(keys), about=ABOUT
    )


def _few(text: object, separator: str) -> str:
    items = text.split(separator) if isinstance(text, str) else []
    return "; ".join(items[:MOST_ITEMS_LISTED]) + "; and more" * (len(items) > MOST_ITEMS_LISTED)

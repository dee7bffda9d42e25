"""The tables of a search; docs/epistasis.md says what the columns mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.epistasis.plan import Plan, TooManySurvivorsError
from lmlpipe.epistasis.search import MOST_LEADS, Lead, Search
from lmlpipe.lml.three_by_three.search import MODELS, NO_MODEL, select_models
from lmlpipe.signals.tables import EDGE_COLUMNS, FLAG, REAL, TEXT, WHOLE, table
from lmlpipe.stats.arrays import Counts, Flags, Records

ENDS = {"chromosome": TEXT, "position": WHOLE, "wild": TEXT, "mutant": TEXT}
PAIRS = {
    "snp_a": TEXT,
    "snp_b": TEXT,
    **{f"{name}_{end}": kind for end in "ab" for name, kind in ENDS.items()},
    **{"n": WHOLE, "df": WHOLE, "neg_log10_p": REAL, "test": TEXT, "corrected_p": REAL},
    **{"finding": FLAG, "linked": FLAG, "edges": TEXT},
    **EDGE_COLUMNS,
    **{"missing_in_cases": TEXT, "missing_in_controls": TEXT},
}
CELLS = {
    **dict.fromkeys(["snp_a", "snp_b", "genotype_a", "genotype_b"], TEXT),
    **{"n": WHOLE, "mean": REAL},
}
# Copies of the mutant allele along an axis of a graph's table.
GRAPH_ORDER = np.array([1, 0, 2])


@dataclass(frozen=True)
class Found:
    """`summary` says what was searched, and has the `notes`."""

    pairs: pd.DataFrame
    cells: pd.DataFrame
    summary: dict[str, Any]


def not_searched(why: str, warn: bool) -> Found:
    summary = {"pairs": 0, "why_not": why, "notes": [why] * warn}
    return Found(table([], PAIRS), table([], CELLS), summary)


def found_by(search: Search, survivors: Records, asked: bool = True) -> Found:
    """A search that nobody `asked` for gives a note in place of an error, and is not missed."""
    if search.why_not:
        return not_searched(search.why_not, asked)
    try:
        leads = sorted(search.leads(survivors), key=lambda lead: (lead.a, lead.b))
    except TooManySurvivorsError as error:
        if asked:
            raise
        return not_searched(f"The search of pairs was given up. {error}", True)
    trait, snps = search.scanned.null.trait, search.scanned.snps
    values = trait.phenotype.values
    cases = values > (0 if trait.levels else np.median(values))
    cases = cases if cases.any() else values == values.max()
    pairs, cells = [], []
    for lead in leads:
        copies = search.scanned.calls([lead.a, lead.b])
        ends: dict[str, Any] = {}
        for end, row in ("a", lead.a), ("b", lead.b):
            ends |= {f"{name}_{end}": snps[name].iat[row] for name in ("snp", *ENDS)}
        pairs.append(ends | _figures(lead) | _graphs(copies, cases))
        cells += [ends | it for it in cell_rows(copies, values, ends)]
    note = f"Only the strongest {MOST_LEADS} interacting pairs are listed."
    summary = summary_of(search.plan, len(survivors), [note] * (len(leads) == MOST_LEADS))
    return Found(table(pairs, PAIRS), table(cells, CELLS), summary)


def summary_of(plan: Plan, survivors: int, notes: list[str]) -> dict[str, Any]:
    searched = {"pairs": plan.pairs, "all": plan.is_exhaustive, "snps": len(plan.order)}
    return searched | {"survivors": survivors, "notes": notes}


def cell_rows(copies: Counts, values: Any, ends: dict[str, Any]) -> Sequence[dict[str, Any]]:
    """The nine cells of (2, n) copies of the mutant alleles, from WW with WW to MM with MM."""
    names = [
        [
            "/".join([ends[f"wild_{end}"]] * (2 - at) + [ends[f"mutant_{end}"]] * at)
            for at in range(3)
        ]
        for end in "ab"
    ]
    rows = []
    for a, b in np.ndindex(3, 3):
        own = values[(copies[0] == a) & (copies[1] == b)]
        figures = {"n": len(own), "mean": own.mean() if len(own) else np.nan}
        rows.append({"genotype_a": names[0][a], "genotype_b": names[1][b]} | figures)
    return rows


def _figures(lead: Lead) -> dict[str, Any]:
    verdict = {"corrected_p": min(lead.expected, 1), "finding": lead.finding, "linked": lead.linked}
    return lead.interaction.row() | verdict


def _graphs(copies: Counts, cases: Flags) -> dict[str, str]:
    """The pooled search's missing edges, on each side of the trait."""
    called = (copies >= 0).all(axis=0)
    cells = 3 * GRAPH_ORDER[copies[0]] + GRAPH_ORDER[copies[1]]
    tables = np.array([np.bincount(cells[called & side], minlength=9) for side in (cases, ~cases)])
    models = [(*MODELS, NO_MODEL)[at] for at in select_models(tables.reshape(2, 3, 3) * 1.0).label]
    return {"missing_in_cases": models[0], "missing_in_controls": models[1]}

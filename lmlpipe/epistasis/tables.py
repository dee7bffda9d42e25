"""The tables of a search; docs/epistasis.md says what the columns mean."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.epistasis.plan import MOST_LEADS, TooManySurvivorsError
from lmlpipe.epistasis.search import Search
from lmlpipe.epistasis.unlinked import UnlinkedSearch
from lmlpipe.lml.three_by_three.search import MODELS, NO_MODEL, select_models
from lmlpipe.signals.tables import EDGE_COLUMNS, FLAG, REAL, TEXT, WHOLE, table
from lmlpipe.stats.arrays import Counts, Flags, Floats, Records

Row = dict[str, Any]
ENDS = {"chromosome": TEXT, "position": WHOLE, "wild": TEXT, "mutant": TEXT}
PAIRS = {
    "snp_a": TEXT,
    "snp_b": TEXT,
    **{f"{name}_{end}": kind for end in "ab" for name, kind in ENDS.items()},
    **{"n": WHOLE, "df": WHOLE, "neg_log10_p": REAL, "test": TEXT, "corrected_p": REAL},
    **{"finding": FLAG, "linked": FLAG, "edges": TEXT},
    **EDGE_COLUMNS,
}
CELLS = dict.fromkeys(["snp_a", "snp_b", "genotype_a", "genotype_b"], TEXT) | {"n": WHOLE}
# The further columns of the two tables.
WITH_A_TRAIT = {"missing_in_cases": TEXT, "missing_in_controls": TEXT}, {"mean": REAL}
WITH_NO_TRAIT = {"r2": REAL, "cause": TEXT, "lacking": TEXT, "misplaced": TEXT}, {"expected": REAL}
# Where 0, 1 and 2 copies of the mutant allele are along an axis of a graph's table.
GRAPH_ORDER = np.array([1, 0, 2])


@dataclass(frozen=True)
class Found:
    """`summary` says what was searched, or `why_not`, and has the `notes`."""

    pairs: pd.DataFrame
    cells: pd.DataFrame
    summary: dict[str, Any]


def found_by(search: Search | UnlinkedSearch, survivors: Records, asked: bool = True) -> Found:
    """A search that nobody `asked` for gives a note in place of an error, and is not missed."""
    plan, why_not, rows = search.plan, search.why_not, []
    notes = [why_not] if why_not and asked else []
    try:
        if not why_not and isinstance(search, Search):
            rows = [*_of_trait(search, survivors)]
        elif not why_not and isinstance(search, UnlinkedSearch):
            rows = [*_of_unlinked(search, survivors)]
    except TooManySurvivorsError as error:
        if asked:
            raise
        notes = [why_not := f"The search of pairs was given up. {error}"]
    if len(rows) == MOST_LEADS:
        notes.append(f"Only the strongest {MOST_LEADS} pairs of the search are listed.")
    snps = search.scanned.snps if isinstance(search, Search) else search.snps
    pairs, cells = [], []
    for row in sorted(rows, key=lambda it: (it["a"], it["b"])):
        row |= {f"{it}_{end}": snps[it].iat[row[end]] for it in ("snp", *ENDS) for end in "ab"}
        pairs.append(row)
        for at, (a, b) in enumerate(np.ndindex(3, 3)):
            genotypes = {"genotype_a": _genotype(row, "a", a), "genotype_b": _genotype(row, "b", b)}
            cells.append(row | genotypes | {name: it[at] for name, it in row["cells"].items()})
    summary = {"pairs": 0 if why_not else plan.pairs, "all": plan.is_exhaustive, "snps": len(snps)}
    summary |= {"survivors": 0 if why_not else len(survivors)}
    further = WITH_A_TRAIT if isinstance(search, Search) else WITH_NO_TRAIT
    tables = table(pairs, PAIRS | further[0]), table(cells, CELLS | further[1])
    return Found(*tables, summary | {"why_not": why_not, "notes": notes})


def _of_trait(search: Search, survivors: Records) -> Iterator[Row]:
    trait = search.scanned.null.trait
    values = trait.phenotype.values
    cases = values > (0 if trait.levels else np.median(values))
    cases = cases if cases.any() else values == values.max()
    for lead in search.leads(survivors):
        copies = search.scanned.calls([lead.a, lead.b])
        called = (copies >= 0).all(axis=0)
        cells = 3 * copies[0, called] + copies[1, called]
        sizes = np.bincount(cells, minlength=9)
        means = np.bincount(cells, values[called], 9) / np.where(sizes, sizes, np.nan)
        row = {"a": lead.a, "b": lead.b, "cells": {"n": sizes, "mean": means}}
        row |= {"corrected_p": lead.expected, "finding": lead.finding, "linked": lead.linked}
        yield row | lead.interaction.row() | _graphs(cells, cases[called])


def _of_unlinked(search: UnlinkedSearch, survivors: Records) -> Iterator[Row]:
    for a, b in search.leads(survivors):
        row = search.describe(a, b)
        n, expected = (_reordered(row.pop(it)).ravel() for it in ("table", "expected"))
        yield row | {"a": a, "b": b, "cells": {"n": n, "expected": expected}}


def _genotype(row: Row, end: str, copies: int) -> str:
    return "/".join([row[f"wild_{end}"]] * (2 - copies) + [row[f"mutant_{end}"]] * copies)


def _reordered(tables: Any) -> Floats:
    """From the order of copies to that of a graph's table, or back."""
    return np.ascontiguousarray(tables[..., GRAPH_ORDER[:, None], GRAPH_ORDER], float)


def _graphs(cells: Counts, cases: Flags) -> dict[str, str]:
    """The pooled search's missing edges, on each side of the trait."""
    tables = np.array([np.bincount(cells[side], minlength=9) for side in (cases, ~cases)])
    labels = select_models(_reordered(tables.reshape(2, 3, 3))).label
    return dict(zip(WITH_A_TRAIT[0], ((*MODELS, NO_MODEL)[at] for at in labels), strict=True))

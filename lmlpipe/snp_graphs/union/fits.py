"""Give each window or block of the union graph its verdict, and repair those that are rejected.

The test of the constraints takes a union of any size. The likelihood is fitted too where that is
cheap. That is estimated from the model's size, so a run gives the same results on any machine.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from lmlpipe.genotypes.pair_counting import JointCounter
from lmlpipe.lml.criterion import ALPHA, SMALL_EXPECTED, Verdict, verdict
from lmlpipe.lml.graphs import Edge, ExpandedGraph
from lmlpipe.lml.likelihood.fitting import estimable, fit_cost, fit_counts, fit_many
from lmlpipe.lml.searches.stepwise import put_edges_back
from lmlpipe.snp_graphs.union.constraints import (
    Outcome,
    Planes,
    TestedConstraints,
    UnionConstraints,
    describe_constraint,
)
from lmlpipe.snp_graphs.union.edges import MissingEdges, Union, describe_edges
from lmlpipe.stats.arrays import Floats, Integers, Words

TEXT, INTEGER, NUMBER = pa.string(), pa.int64(), pa.float64()
STATISTICS = {"deviance": NUMBER, "df": INTEGER, "p_value": NUMBER, "bic": NUMBER}
FIT_SCHEMA = pa.schema(
    {
        "snps": TEXT,
        "n": INTEGER,
        **STATISTICS,
        "verdict": TEXT,
        "chromosome": TEXT,
        "size": INTEGER,
        "missing_edges": TEXT,
        "min_expected": NUMBER,
        "edges_put_back": TEXT,
        **{f"best_{name}": kind for name, kind in STATISTICS.items()},
        "sparse": pa.bool_(),
        "constraint_p": NUMBER,
        "constraints": INTEGER,
        "constraints_failed": INTEGER,
        "failing_constraints": TEXT,
    }
)
# Enough for any model of four SNPs, however many there are.
LEAST_SECONDS = 0.003
SECONDS_FOR_REPAIR = 0.1
FITS_FOR_REPAIR = (20, 500)
MOST_CONSTRAINTS_NAMED = 10
SNPS_AT_ONCE = 4096
CELLS_AT_ONCE = 2**22
WORDS_HELD = 2**21

Row = dict[str, Any]


class UnionJudge:
    """Judges the union of the `missing` edges of SNPs with these names and chromosomes."""

    def __init__(
        self,
        counter: JointCounter,
        missing: MissingEdges,
        names: Sequence[str],
        chromosomes: Sequence[str],
    ) -> None:
        self.counter, self.missing = counter, missing
        self.names, self.chromosomes = names, chromosomes
        self.constraints = UnionConstraints(missing)
        self.snps_held = max(WORDS_HELD // counter.everyone.shape[1], 64)

    def batches(self, unions: Iterable[Union]) -> Iterator[list[Union]]:
        """Runs of unions whose genotypes and tables fit in memory together."""
        batch: list[Union] = []
        snps: set[int] = set()
        cells = 0
        for union in unions:
            batch.append(union)
            snps.update(union.members.tolist())
            cells += 3 ** len(union.snps) if union.graph else 0
            # Neighbouring windows share their constraints, so a batch holds many, however wide.
            most_snps = max(min(SNPS_AT_ONCE, self.snps_held // 2), 2 * len(union.members))
            if len(snps) >= most_snps or cells >= CELLS_AT_ONCE:
                yield batch
                batch, snps, cells = [], set(), 0
        if batch:
            yield batch

    def judge(self, unions: Sequence[Union], seconds: float) -> pa.Table:
        """Rows of `FIT_SCHEMA`. A likelihood is fitted if it should take at most `seconds`."""
        snps = np.unique(np.concatenate([union.members for union in unions]))
        planes = self._planes(snps)
        tested = TestedConstraints(self.constraints, snps, planes)
        seconds = max(seconds, LEAST_SECONDS)
        rows, tables = [], {}
        for index, union in enumerate(unions):
            complete = self._complete(union.members, planes)
            rows.append(self._description(union) | {"n": int(np.bitwise_count(complete).sum())})
            if union.graph and union.snps and rows[-1]["n"] and _cost(union.graph) <= seconds:
                own = planes(np.array(union.snps))
                own[0, 0] &= complete
                tables[index] = self.counter.joint(own, range(len(own)))
        fits = _fit_all(tables, unions)
        for index, (union, row) in enumerate(zip(unions, rows, strict=True)):
            if not union.snps:
                row |= {"deviance": 0.0, "df": 0, "p_value": 1.0, "bic": 0.0, "sparse": False}
            row |= fits.get(index, {})
            outcome = tested.within(union.members)
            trusted_p = row["p_value"] if row.get("sparse") is False else math.nan
            row |= self._findings(outcome) | {
                "verdict": verdict(outcome.tested, outcome.p, trusted_p)
            }
            if row["verdict"] == Verdict.REJECTED:
                row |= self._repair(
                    union, outcome, tables.get(index), row.get("p_value", 1), seconds
                )
        return pa.Table.from_pylist(rows, FIT_SCHEMA)

    def _planes(self, snps: Integers) -> Planes:
        if len(snps) > self.snps_held:
            return lambda rows: self.counter.planes(rows) & self.counter.everyone
        held = self.counter.planes(snps) & self.counter.everyone
        return lambda rows: held[np.searchsorted(snps, rows)]

    def _complete(self, members: Integers, planes: Planes) -> Words:
        """A bit for each sample that is called for all of them."""
        complete = self.counter.everyone[0].copy()
        for start in range(0, len(members), self.snps_held):
            complete &= np.bitwise_and.reduce(planes(members[start : start + self.snps_held])[:, 0])
        return complete

    def _description(self, union: Union) -> Row:
        row = {
            "snps": ",".join(self.names[snp] for snp in union.members.tolist()),
            "chromosome": self.chromosomes[union.members[0]],
            "size": len(union.members),
        }
        if union.graph is not None:
            names = [self.names[snp] for snp in union.snps]
            row["missing_edges"] = describe_edges(union.graph.missing, names) or "none"
        return row

    def _findings(self, outcome: Outcome) -> Row:
        worst = outcome.failing[:MOST_CONSTRAINTS_NAMED].tolist()
        named = "; ".join(describe_constraint(row, self.names) for row in worst)
        return {
            "constraint_p": outcome.p,
            "constraints": outcome.tested,
            "constraints_failed": len(outcome.failing),
            "failing_constraints": named or None,
        }

    def _repair(
        self, union: Union, outcome: Outcome, table: Floats | None, p_value: float, seconds: float
    ) -> Row:
        """The edges that satisfy chi-squared, if there is a fit, and lift each failure."""
        if table is None or union.graph is None:
            back = self.constraints.edges_to_put_back(outcome)
            return {"edges_put_back": describe_edges(back, self.names)}
        numbered = {
            ((a, i), (b, j)): ((union.snps[a], i), (union.snps[b], j))
            for (a, i), (b, j) in union.graph.missing
        }
        needed: frozenset[Edge] = frozenset()
        if p_value < ALPHA:
            most_fits = int(
                np.clip(max(seconds, SECONDS_FOR_REPAIR) / _cost(union.graph), *FITS_FOR_REPAIR)
            )
            found = put_edges_back(table, union.graph, most_fits)
            needed = estimable(union.graph, table).missing - found.graph.missing
        back = self.constraints.edges_to_put_back(outcome, map(numbered.__getitem__, needed))
        left = (edge for edge in numbered if numbered[edge] not in back)
        best = fit_counts(table, ExpandedGraph(table.shape, left))
        statistics = {f"best_{name}": getattr(best, name) for name in STATISTICS if best.converged}
        return {"edges_put_back": describe_edges(back, self.names)} | statistics


_cost = lru_cache(maxsize=8192)(fit_cost)


def _fit_all(tables: dict[int, Floats], unions: Sequence[Union]) -> dict[int, Row]:
    """The columns of each fit that converges; tables that share a graph are fitted together."""
    sharing: dict[Any, list[int]] = defaultdict(list)
    for index in tables:
        sharing[unions[index].graph].append(index)
    fits = {}
    for graph, indices in sharing.items():
        found = fit_many(np.stack([tables[index] for index in indices]), graph)
        for row in np.flatnonzero(~np.isnan(found.deviance)):
            least = float(found.min_expected[row].round(6))
            fits[indices[row]] = {name: getattr(found, name)[row].item() for name in STATISTICS} | {
                "min_expected": None if math.isnan(least) else least,
                "sparse": least < SMALL_EXPECTED,
            }
    return fits

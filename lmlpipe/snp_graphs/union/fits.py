"""Give each window or block of the union graph its verdicts, and repair those that are rejected.

The pooled graph is tested in all samples together, and the adjusted graph given the adjustment.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from lmlpipe.genotypes.pair_counting import JointCounter
from lmlpipe.io.arrow import text_array, to_arrow
from lmlpipe.lml.criterion import ALPHA, Verdict
from lmlpipe.snp_graphs.adjusted.adjustment import Adjustment
from lmlpipe.snp_graphs.union.constraints import (
    Outcome,
    TestedConstraints,
    UnionConstraints,
    Vertices,
    describe_constraint,
)
from lmlpipe.snp_graphs.union.edges import MissingEdges, SnpSets, describe_edges, joined
from lmlpipe.snp_graphs.union.events import adjusted_p, pooled_p
from lmlpipe.snp_graphs.union.likelihood import LikelihoodFits
from lmlpipe.stats.arrays import Floats, Integers, Words

TEXT, INTEGER, NUMBER = pa.string(), pa.int64(), pa.float64()
STATISTICS = {"deviance": NUMBER, "df": INTEGER, "p_value": NUMBER, "bic": NUMBER}
CONSTRAINTS = {
    "constraint_p": NUMBER,
    "constraints": INTEGER,
    "constraints_failed": INTEGER,
    "failing_constraints": TEXT,
}
FIT_SCHEMA = pa.schema(
    {
        "snps": TEXT,
        "n": INTEGER,
        **STATISTICS,
        "verdict": TEXT,
        "adjusted_verdict": TEXT,
        "chromosome": TEXT,
        "size": INTEGER,
        "missing_edges": TEXT,
        "min_expected": NUMBER,
        "edges_put_back": TEXT,
        **{f"best_{name}": kind for name, kind in STATISTICS.items()},
        "sparse": pa.bool_(),
        **CONSTRAINTS,
        "adjusted_missing_edges": TEXT,
        **{f"adjusted_{name}": kind for name, kind in CONSTRAINTS.items()},
        "adjusted_edges_put_back": TEXT,
    }
)
MOST_CONSTRAINTS_NAMED = 10
SNPS_AT_ONCE = 4096
WORDS_HELD = 2**21


class UnionJudge:
    """Judges the unions of the `pooled` and the `adjusted` graph's missing edges."""

    def __init__(
        self,
        counter: JointCounter,
        pooled: MissingEdges,
        adjusted: MissingEdges,
        adjustment: Adjustment,
        names: pa.Array,
        chromosomes: pa.Array,
    ) -> None:
        self.counter, self.names, self.chromosomes = counter, names, chromosomes
        self.pooled = _Graph(pooled, names, partial(pooled_p, counter))
        self.adjusted = _Graph(adjusted, names, partial(adjusted_p, counter, adjustment))
        self.snps_held = max(WORDS_HELD // counter.everyone.shape[1], 64)

    def batches(self, sets: SnpSets) -> Iterator[SnpSets]:
        return sets.batches(min(SNPS_AT_ONCE, self.snps_held))

    def judge(self, sets: SnpSets, seconds: float) -> pa.Table:
        """Rows of `FIT_SCHEMA`. A likelihood is fitted if it should take at most `seconds`."""
        complete = self._complete(sets)
        fits = LikelihoodFits(self.counter, self.pooled.missing, sets, complete, seconds)
        columns = {
            "snps": joined(self.names.take(to_arrow(sets.members)), sets.sizes, ","),
            "n": to_arrow(np.bitwise_count(complete).sum(axis=1, dtype=np.int64)),
            "chromosome": self.chromosomes.take(to_arrow(sets.members[sets.starts[:-1]])),
            "size": to_arrow(sets.sizes),
        }
        columns |= self.pooled.judge(sets, fits)
        columns |= {f"adjusted_{name}": it for name, it in self.adjusted.judge(sets).items()}
        for name in set(FIT_SCHEMA.names) - set(columns):
            cells = [row.get(name) for row in fits.rows]
            columns[name] = pa.array(cells, FIT_SCHEMA.field(name).type)
        return pa.Table.from_arrays([columns[it] for it in FIT_SCHEMA.names], schema=FIT_SCHEMA)

    def _complete(self, sets: SnpSets) -> Words:
        """(k, words) a bit for each sample that is called for all of a set."""
        complete, owners = np.repeat(self.counter.everyone, len(sets), axis=0), sets.owners
        for start in range(0, len(owners), self.snps_held):
            part = slice(start, start + self.snps_held)
            snps, places = np.unique(sets.members[part], return_inverse=True)
            own, borders = np.unique(owners[part], return_index=True)
            complete[own] &= np.bitwise_and.reduceat(self.counter.planes(snps)[places, 0], borders)
        return complete


class _Graph:
    """One of the two union graphs, with its test of constraints."""

    def __init__(
        self, missing: MissingEdges, names: pa.Array, test: Callable[[Vertices], Floats]
    ) -> None:
        self.missing, self.constraints, self.test = missing, UnionConstraints(missing), test
        self.names, self.listed_names = names, names.to_pylist()

    def judge(self, sets: SnpSets, fits: LikelihoodFits | None = None) -> dict[str, Any]:
        tested = TestedConstraints(self.constraints, sets, self.test)
        rejected = (tested.p < ALPHA) | (fits.rejected if fits else False)
        verdicts = text_array([Verdict.SATURATED, Verdict.ADEQUATE, Verdict.REJECTED])
        failed: Integers = np.zeros(len(sets), np.int64)
        failing: list[str | None] = [None] * len(sets)
        put_back = failing.copy()
        for index in np.flatnonzero(rejected).tolist():
            outcome = tested.outcome(index)
            failed[index], failing[index] = len(outcome.failing), self._worst(outcome)
            lifting = partial(self.constraints.edges_to_put_back, outcome)
            back = fits.repair(index, lifting) if fits else lifting(())
            put_back[index] = describe_edges(back, self.listed_names)
        return {
            "verdict": verdicts.take(to_arrow((tested.tested > 0) * (1 + rejected))),
            "missing_edges": self.missing.describe(self.missing.inside(sets), self.names),
            "edges_put_back": text_array(put_back),
            "constraint_p": to_arrow(tested.p),
            "constraints": to_arrow(tested.tested),
            "constraints_failed": to_arrow(failed),
            "failing_constraints": text_array(failing),
        }

    def _worst(self, outcome: Outcome) -> str | None:
        worst = outcome.failing[:MOST_CONSTRAINTS_NAMED].tolist()
        return "; ".join(describe_constraint(row, self.listed_names) for row in worst) or None

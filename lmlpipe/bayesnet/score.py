"""The BDeu score.

For a set S of variables whose margin has c cells, let h(S) be the sum over the occupied cells of
lgamma(n + ESS/c) - lgamma(ESS/c). A variable with parents P scores h(P + variable) - h(P).
"""

import math
from collections.abc import Sequence
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from lmlpipe.bayesnet.graph import Dag
from lmlpipe.compute.compiled import kernel
from lmlpipe.compute.intrinsics import scratch
from lmlpipe.errors import InputError, examples
from lmlpipe.settings.bayesnet import Bayesnet
from lmlpipe.stats.arrays import Floats, Integers
from lmlpipe.tables import CountTable, Data, as_table

DEFAULTS = Bayesnet()
DEFAULT_ESS = float(DEFAULTS.ess)
ESS_RANGE = (1e-6, 1e6)
MAX_FAMILY_CELLS = 2**20
REMEMBERED_COUNTS = 512


def check_ess(ess: float) -> None:
    """Refuse an equivalent sample size at which the score is undefined or all rounding error."""
    low, high = ESS_RANGE
    if not (isinstance(ess, Real) and low <= ess <= high):
        raise InputError(
            f"The equivalent sample size must be between {low:g} and {high:g}, not {ess!r}."
        )


def check_family(table: CountTable, family: Sequence[str]) -> None:
    """Refuse a variable and its parents if their probability table is too large to hold."""
    cells = math.prod(len(table.levels[table.axis(name)]) for name in family)
    if cells > MAX_FAMILY_CELLS:
        raise InputError(
            f"A probability table over {examples(family, 8)} has {cells:,} cells; the limit is "
            f"{MAX_FAMILY_CELLS:,}. Allow fewer parents, or merge levels."
        )


class Scorer:
    """h(S), less `cell_cost` for each occupied cell, for sets of variables given by their axes."""

    def __init__(self, table: CountTable, ess: float, cell_cost: float = 0.0) -> None:
        check_ess(ess)
        # In sorted rows, each addition waits for the one before it, which hit the same cell.
        rows = np.random.default_rng(0).permutation(len(table.counts))
        self._codes = np.ascontiguousarray(table.profiles.astype(np.uint32)[rows].T)
        self._weights = table.counts[rows]
        self._sizes = np.array(table.shape, dtype=np.int64)
        self._ess = float(ess)
        self._cell_cost = cell_cost
        self._of_empty_set = math.lgamma(table.n + ess) - math.lgamma(ess) - cell_cost
        # Scores closer than this are tied: they differ by rounding alone.
        self.tolerance = 1e-9 + 1e-13 * abs(self._of_empty_set)

    def margins(self, sets: Integers) -> Floats:
        """h of each row of a (k, size) array. Runs of rows that differ only at the end are fast."""
        if sets.size == 0:
            return np.full(len(sets), self._of_empty_set)
        scores = np.empty(len(sets))
        scratch = np.zeros(self._sizes[sets].prod(axis=1).max())
        data = self._codes, self._weights, self._sizes
        _score_margins(*data, sets, self._ess, self._cell_cost, scratch, scores)
        return scores

    def family(self, child: int, parents: Sequence[int]) -> float:
        """The score of one variable with these parents."""
        together = self.margins(np.array([[*parents, child]], dtype=np.int64))
        return float(together[0] - self.margins(np.array([parents], dtype=np.int64))[0])


def bdeu(table: Data, dag: Dag, ess: float = DEFAULT_ESS) -> float:
    """The natural log of the marginal likelihood of the DAG's variables under the BDeu prior."""
    table = as_table(table)
    scorer = Scorer(table, ess)
    scores = []
    for child in dag.variables:
        parents = dag.parents(child)
        check_family(table, [child, *parents])
        scores.append(scorer.family(table.axis(child), [table.axis(name) for name in parents]))
    return math.fsum(scores)


@kernel
def _score_margins(
    codes: NDArray[np.uint32],
    weights: Floats,
    sizes: Integers,
    sets: Integers,
    ess: float,
    cell_cost: float,
    counts: Floats,
    scores: Floats,
) -> None:
    rows = len(weights)
    last = sets.shape[1] - 1
    prefix = scratch(rows, np.uint32)
    prefix_cells = 1
    # lgamma would cost as much as the counting, so its values at small whole counts are kept.
    remembered = scratch(REMEMBERED_COUNTS)
    remembered_for_cells = scratch(REMEMBERED_COUNTS)
    for item in range(len(sets)):
        same_prefix = item > 0
        for place in range(last):
            same_prefix = same_prefix and sets[item, place] == sets[item - 1, place]
        if not same_prefix:
            prefix_cells = 1
            for row in range(rows):
                prefix[row] = 0
            for place in range(last):
                column = codes[sets[item, place]]
                stride = np.uint32(prefix_cells)
                for row in range(rows):
                    prefix[row] += column[row] * stride
                prefix_cells *= sizes[sets[item, place]]

        column = codes[sets[item, last]]
        stride = np.uint32(prefix_cells)
        for row in range(rows):
            counts[prefix[row] + column[row] * stride] += weights[row]

        cells = prefix_cells * sizes[sets[item, last]]
        prior = ess / cells
        offset = math.lgamma(prior) + cell_cost
        total = 0.0
        for visit in range(min(cells, rows)):
            cell = visit if cells <= rows else int(np.int64(prefix[visit] + column[visit] * stride))
            count = counts[cell]
            counts[cell] = 0.0
            whole = int(count)
            if whole == count and whole < REMEMBERED_COUNTS:
                if remembered_for_cells[whole] != cells:
                    remembered_for_cells[whole] = cells
                    remembered[whole] = math.lgamma(count + prior) - offset if whole else 0.0
                total += remembered[whole]
            else:
                total += math.lgamma(count + prior) - offset
        scores[item] = total

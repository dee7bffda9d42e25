"""Search the 16 expanded-graph models of 3x3 tables (Roverato 2013, section 5).

Each axis has the baseline, and then the vertices D and R. A model is numbered by its place in
`MODELS`, which is the sum of its missing edges with DD = 1, DR = 2, RD = 4 and RR = 8.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from lmlpipe.compute.parallel import shard_chunks
from lmlpipe.errors import InputError
from lmlpipe.lml import criterion
from lmlpipe.lml.three_by_three import closed_forms
from lmlpipe.lml.three_by_three.three_missing import fit_three_missing
from lmlpipe.lml.three_by_three.two_missing import fit_two_missing
from lmlpipe.stats.arrays import Floats, Integers

EDGES = ("DD", "DR", "RD", "RR")
MODELS = tuple(
    "+".join(edge for bit, edge in enumerate(EDGES) if model >> bit & 1) or "none"
    for model in range(16)
)
NO_MODEL = "not estimable"
ALL_EDGES = 15
DF = np.array(closed_forms.DF)
# Rounding error in a deviance is about 1e-14 n.
MAX_SAMPLES = 1e9
NEGLIGIBLE_COUNT = 1e-10
TABLES_AT_ONCE = 8192

_CELLS = np.arange(9).reshape(3, 3)
# Swapping D with R in rows or columns turns each iterative model into DD+RR or DD+DR+RD.
_SWAP_ROWS, _SWAP_COLUMNS = (13, 14), (6, 11, 14)
_RELABEL = np.array(
    [
        _CELLS[[0, 2, 1] if model in _SWAP_ROWS else [0, 1, 2]][
            :, [0, 2, 1] if model in _SWAP_COLUMNS else [0, 1, 2]
        ].ravel()
        for model in range(16)
    ]
)
_TWO_MISSING = np.isin(np.arange(16), (6, 9))
_THREE_MISSING = DF == 3
_ITERATIVE = _TWO_MISSING | _THREE_MISSING


@dataclass(frozen=True)
class Selection:
    """The selected model of each of k tables; every attribute has shape (k,).

    Attributes:
        model: its number; 0 where there is no model.
        not_estimable: the sum of those edges; `ALL_EDGES` where there is no model.
        deviance: against the saturated model; NaN where there is no model.
        n: the samples in the table.
        independence: the deviance with every estimable edge missing, G^2 of the table.
    """

    model: Integers
    not_estimable: Integers
    deviance: Floats
    n: Floats
    independence: Floats

    @property
    def df(self) -> Integers:
        return DF[self.model]

    @property
    def bic(self) -> Floats:
        return self.deviance - self.df * np.log(np.where(self.n > 0, self.n, 1))

    @property
    def p_value(self) -> Floats:
        return criterion.p_value(self.deviance, self.df)

    @property
    def label(self) -> Integers:
        """The index of the model's name in `(*MODELS, NO_MODEL)`."""
        return np.where(self.not_estimable == ALL_EDGES, len(MODELS), self.model)


def model_deviances(tables: Floats) -> Floats:
    """Checked (k, 3, 3) tables to the (k, 16) deviances of `MODELS`.

    A model that names an edge that is not estimable gets NaN.
    """
    cells = tables.reshape(-1, 9)
    deviances, not_estimable, _ = _bounds(cells)
    complete = np.flatnonzero(not_estimable == 0)
    for model in np.flatnonzero(_ITERATIVE):
        _refine(cells, deviances, complete, np.full(len(complete), model))
    return deviances


def checked_tables(counts: Any) -> Floats:
    """`counts` as a (k, 3, 3) float array, or an InputError."""
    if any(hasattr(it, "columns") for it in (counts if isinstance(counts, list) else [counts])):
        raise InputError("Give plain counts here. lmlpipe.pair_graph reads a table by its labels.")
    try:
        tables = np.ascontiguousarray(counts, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError("Pair counts must be an array of numbers of shape (k, 3, 3).") from error
    if tables.shape[1:] != (3, 3):
        raise InputError(
            f"Pair counts must have shape (k, 3, 3), not {tables.shape}; "
            "pass a single table as [table]."
        )
    if not (tables.min(initial=0) >= 0 and tables.max(initial=0) <= MAX_SAMPLES):
        raise InputError(f"Pair counts must be numbers from 0 to {MAX_SAMPLES:,.0f}, with no NaN.")
    # numba would compile every kernel again for a read-only array.
    return tables if tables.flags.writeable else tables.copy()


def select_models(tables: Floats) -> Selection:
    """For each of checked (k, 3, 3) tables, the lowest BIC among the models with p >= 0.05."""
    model, not_estimable = np.empty((2, len(tables)), dtype=np.int64)
    deviance, n, independence = np.empty((3, len(tables)))
    for chunk in shard_chunks(len(tables), TABLES_AT_ONCE):
        cells, chosen = tables[chunk].reshape(-1, 9), model[chunk]
        deviances, not_estimable[chunk], n[chunk] = _bounds(cells)
        every = pending = np.arange(len(cells))
        exact = np.tile(~_ITERATIVE, (len(cells), 1))
        # A model is fitted only when its lower bound would win, and then the choice is made again.
        while len(pending):
            closed_forms.choose(deviances, n[chunk], pending, chosen)
            pending = pending[~exact[pending, chosen[pending]]]
            _refine(cells, deviances, pending, chosen[pending])
            exact[pending, chosen[pending]] = True
        deviance[chunk] = deviances[every, chosen]
        independence[chunk] = deviances[every, ALL_EDGES ^ not_estimable[chunk]]
    deviance[not_estimable == ALL_EDGES] = independence[not_estimable == ALL_EDGES] = np.nan
    return Selection(model, not_estimable, deviance, n, independence)


def fitted_counts(tables: Floats, models: Integers) -> Floats:
    """The (k, 3, 3) fitted counts of checked tables, each under its own model."""
    cells = tables.reshape(-1, 9)
    fitted = np.empty_like(cells)
    closed_forms.fit_collapsed(cells, models, fitted)
    iterative = _ITERATIVE[models]
    fitted[iterative] = _iterate(cells[iterative], models[iterative])
    return fitted.reshape(-1, 3, 3)


def deviance_of(tables: Floats, fitted: Floats) -> Floats:
    """(k,) deviances of (k, 3, 3) or (k, cells) fitted counts."""
    seen = tables > NEGLIGIBLE_COUNT
    ratios = np.divide(tables, fitted, out=np.ones_like(fitted), where=seen)
    terms = tables * np.log(ratios) + (fitted - tables)
    return np.maximum(2 * np.einsum("kij->k" if terms.ndim == 3 else "ki->k", terms), 0)


def _bounds(cells: Floats) -> tuple[Floats, Integers, Floats]:
    results = np.empty((len(cells), 16)), np.empty(len(cells), np.int64), np.empty(len(cells))
    closed_forms.bound_deviances(cells, *results)
    return results


def _refine(cells: Floats, deviances: Floats, rows: Integers, models: Integers) -> None:
    """Replace lower bounds by exact deviances."""
    tables = cells[rows]
    exact = deviance_of(tables, _iterate(tables, models))
    deviances[rows, models] = np.maximum(exact, deviances[rows, models])


def _iterate(cells: Floats, models: Integers) -> Floats:
    fitted = np.empty_like(cells)
    for family, fit in ((_TWO_MISSING, fit_two_missing), (_THREE_MISSING, fit_three_missing)):
        rows = np.flatnonzero(family[models])
        if len(rows):
            places = 9 * rows[:, None] + _RELABEL[models[rows]]
            tables = cells.take(places)
            tables[tables < NEGLIGIBLE_COUNT] = 0
            results = np.empty_like(tables)
            fit(tables, results, np.empty((21, 9)))
            fitted.put(places, results)
    return fitted

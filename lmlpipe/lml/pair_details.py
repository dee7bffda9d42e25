"""Everything that one 3x3 table says: its model and its edges."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lmlpipe.lml.three_by_three.search import (
    ALL_EDGES,
    DF,
    Selection,
    checked_tables,
    fitted_counts,
    model_deviances,
    select_models,
)
from lmlpipe.lml.two_way import edge_gammas
from lmlpipe.stats.arrays import Floats
from lmlpipe.stats.tails import chi_squared_p, chi_squared_tail


@dataclass(frozen=True)
class PairDetails:
    """Results for k tables; arrays are (k,) unless stated, and NaN where there is no answer.

    Attributes:
        observed, fitted: (k, 3, 3) counts, and those of the selected model.
        min_expected: the smallest fitted count among the observed levels.
        gamma, gamma_low, gamma_high: (k, 4), each edge's saturated estimate with its 95% interval.
        neg_log10_p: the likelihood-ratio test of independence.
    """

    selection: Selection
    observed: Floats
    fitted: Floats
    min_expected: Floats
    gamma: Floats
    gamma_low: Floats
    gamma_high: Floats
    neg_log10_p: Floats

    def all_models(self) -> tuple[Floats, Floats, Floats]:
        """(k, 16) deviances, p-values and BICs of `MODELS`; NaN where not estimable."""
        deviances = model_deviances(self.observed)
        p_values = chi_squared_p(deviances, np.tile(DF, (len(deviances), 1)))
        p_values[:, 0] = 1
        return deviances, p_values, deviances - DF * np.log(np.fmax(self.selection.n, 1))[:, None]


def pair_details(counts: ArrayLike) -> PairDetails:
    """Select, fit and check each of (k, 3, 3) tables with the baseline first on each axis."""
    tables = checked_tables(counts)
    selection = select_models(tables)
    no_model = selection.not_estimable == ALL_EDGES
    fitted = fitted_counts(tables, selection.model)
    fitted[no_model] = np.nan
    rows, columns = np.einsum("kij->ki", tables), np.einsum("kij->kj", tables)
    observed = rows[:, :, None] * columns[:, None, :] > 0
    smallest = np.where(observed, fitted, np.inf).min(axis=(1, 2))
    unknown = selection.not_estimable[:, None] >> np.arange(4) & 1 == 1
    gamma, low, high = (np.where(unknown, np.nan, it.reshape(-1, 4)) for it in edge_gammas(tables))
    return PairDetails(
        selection,
        tables,
        fitted,
        # The fitters leave about 1e-10 in a cell that is exactly empty.
        np.where(no_model, np.nan, smallest.round(6)),
        gamma,
        low,
        high,
        chi_squared_tail(selection.independence, DF[ALL_EDGES ^ selection.not_estimable]),
    )

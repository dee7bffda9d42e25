"""What the graphs are adjusted for, as orthogonal predictors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from lmlpipe.lml.adjusted.sums import variance_factors
from lmlpipe.stats.arrays import Floats, Singles
from lmlpipe.stats.basis import extend_basis, intercept


class Predictor(Protocol):
    """(n,) values, NaN where unknown; with `levels`, they are indices into those."""

    @property
    def name(self) -> str: ...
    @property
    def values(self) -> Floats: ...
    @property
    def levels(self) -> Sequence[str] | None: ...


@dataclass(frozen=True)
class Design:
    """`basis` is (d, n): orthogonal rows of mean square 1, the intercept first."""

    basis: Singles
    given: tuple[str, ...]

    @cached_property
    def weights(self) -> Singles:
        return variance_factors(self.basis.astype(np.float64)).astype(np.float32)


def make_design(samples: int, predictors: Sequence[Predictor] = ()) -> Design:
    """An unknown value is a level of its own. Collinear columns are left out."""
    basis = extend_basis(intercept(samples), (row for it in predictors for row in _columns(it)))
    given = [predictor.name for predictor in predictors]
    return Design(basis.astype(np.float32), tuple(dict.fromkeys(given)))


def _columns(predictor: Predictor) -> Floats:
    values, unknown = predictor.values, np.isnan(predictor.values)
    if predictor.levels is None:
        return np.array([np.where(unknown, 0, values), unknown], dtype=np.float64)
    return (values == np.arange(len(predictor.levels))[:, None]).astype(np.float64)

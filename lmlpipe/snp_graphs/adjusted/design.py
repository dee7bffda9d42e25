"""What the graphs are adjusted for, as orthogonal predictors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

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
        """Each sample's share of a score's variance: n / (n - 1) in a group of n, as in the
        Cochran-Mantel-Haenszel test. A sample that is fitted exactly adds nothing."""
        samples = self.basis.shape[1]
        free = 1 - np.einsum("dn,dn->n", self.basis, self.basis, dtype=np.float64) / samples
        return np.where(free > 1e-5, 1 / np.maximum(free, 0.25), 0).astype(np.float32)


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

"""What the graphs are adjusted for, as orthogonal predictors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from lmlpipe.lml.adjusted.sums import variance_factors
from lmlpipe.stats.arrays import LINE, Floats, Singles, aligned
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
    def short_basis(self) -> tuple[NDArray[np.int16], Floats]:
        """Padded, as whole numbers with each row's unit. Fits are bound by reading the basis, and
        16 bits round it by far less than they converge to."""
        units = np.abs(self.basis).max(axis=1).astype(np.float64) / np.iinfo(np.int16).max
        return padded(np.rint(self.basis / units[:, None]).astype(np.int16), 0), units

    @cached_property
    def padded_weights(self) -> Singles:
        return padded(self.weights, 0)

    @cached_property
    def weights(self) -> Singles:
        return variance_factors(self.basis.astype(np.float64)).astype(np.float32)


def padded(values: NDArray[Any], filler: int) -> NDArray[Any]:
    """An aligned copy with rows of whole vectors, so that no compiled loop has a remainder."""
    samples = values.shape[-1]
    copy = aligned((*values.shape[:-1], -(-samples // LINE) * LINE), values.dtype)
    copy[..., :samples], copy[..., samples:] = values, filler
    return copy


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

"""What the model asks of a kind of trait. A design is (p, n), with the intercept first."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from lmlpipe.stats.arrays import Flags, Floats, Integers
from lmlpipe.stats.newton import Likelihood, Maximum

# Samples whose outcome the covariates all but determine carry no information.
LEAST_WEIGHT = 1e-8


class Working(NamedTuple):
    """One outcome as a weighted regression.

    Attributes:
        roots: (n,) of the weights.
        response: (scales, n) times `roots`. A ranked trait has its own units as a second scale.
        skew: the third cumulant of the samples' scores over their second.
    """

    roots: Floats
    response: Floats
    skew: float

    @classmethod
    def of_scores(cls, scores: Floats, weights: Floats, thirds: Floats) -> Self:
        used = weights > LEAST_WEIGHT
        roots = np.sqrt(weights * used)
        response = np.divide(scores, roots, out=np.zeros(len(roots)), where=used)
        return cls(roots, response[None], float(thirds.sum() / max(weights.sum(), LEAST_WEIGHT)))


@dataclass(frozen=True)
class Family:
    """`values` are (n,) numbers, or indices of levels with 0 for the control."""

    values: Floats
    # Whether its likelihood is conditional on any strata, which may then be of any size.
    conditional: ClassVar[bool] = False

    @property
    def outcomes(self) -> int:
        """How many effects a column has."""
        return 1

    @property
    def informative(self) -> float:
        """About how many samples, half of them cases, would tell as much."""
        return 2.0 * (len(self.values) - np.unique(self.values, return_counts=True)[1].max())

    def bias_power(self, sets: Integers) -> float:
        """A term for each of these (n,) small sets exaggerates effects by this power of the factor
        by which it inflates statistics."""
        return 1.0

    def for_mixed_model(self) -> Self:
        """With weights that do not depend on the trait's own values."""
        return self

    def among(self, rows: Flags) -> Self:
        own = {it.name: getattr(self, it.name) for it in fields(self)}
        return replace(
            self, **{name: it[rows] for name, it in own.items() if isinstance(it, np.ndarray)}
        )


@dataclass(frozen=True)
class LikelihoodFamily(Family, ABC):
    """A trait whose variance follows from its mean."""

    @abstractmethod
    def likelihood(self, design: Floats) -> Likelihood:
        """Its last coefficients are those of the design's last rows."""

    @abstractmethod
    def start(self, columns: int) -> Floats:
        """The coefficients of the intercept's fit, for a design with so many rows."""

    @abstractmethod
    def working(self, maximum: Maximum, design: Floats) -> list[Working]:
        """Uncorrelated outcomes."""

    def contrasts(self) -> Floats:
        """(outcomes, outcomes) takes the working outcomes' effects to those that users read."""
        return np.eye(1)

    def reported(self, values: Floats) -> Floats:
        """(d, outcomes) from the likelihood's own coefficients or variances of d columns."""
        return values.T


@dataclass(frozen=True)
class StratifiedFamily(LikelihoodFamily, ABC):
    """A trait whose distribution has a shape, which may differ between the (n,) `strata`."""

    strata: Integers | None = field(default=None, kw_only=True)

    @property
    def labels(self) -> Integers:
        return np.zeros(len(self.values), np.int64) if self.strata is None else self.strata

"""Ordered levels, by proportional odds (McCullagh 1980). A positive effect raises the level."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, log_expit, logit

from lmlpipe.model.families.family import StratifiedFamily, Working
from lmlpipe.stats.arrays import Floats, Integers
from lmlpipe.stats.counts import cross_counts
from lmlpipe.stats.information import weighted_products
from lmlpipe.stats.newton import Likelihood, Maximum, Point, bordered


@dataclass(frozen=True)
class Ordinal(StratifiedFamily):
    """Each stratum has thresholds of its own."""

    @cached_property
    def thresholds(self) -> "Thresholds":
        return Thresholds(self.values, self.labels)

    def bias_power(self, sets: Integers) -> float:
        """It is 1 for two levels, and a half for a continuous trait; between, it follows the share
        of a set's unlike pairs that are one level apart. The square comes from simulations."""
        levels = np.unique(self.values, return_inverse=True)[1]
        counts = cross_counts(sets, levels, (sets.max() + 1, levels.max() + 1))
        unlike = (np.square(counts.sum(axis=1)).sum() - np.square(counts).sum()) / 2
        return float(1 + ((counts[:, 1:] * counts[:, :-1]).sum() / max(unlike, 1)) ** 2) / 2

    def likelihood(self, design: Floats) -> Likelihood:
        return ProportionalOdds(design[1:], self.thresholds)

    def start(self, columns: int) -> Floats:
        return np.pad(logit(self.thresholds.shares_below), (0, columns - 1))[None]

    def working(self, maximum: Maximum, design: Floats) -> list[Working]:
        thresholds, point = self.thresholds, maximum.point
        below = expit(thresholds.table(point.coefficients[0])[self.labels].T - point.fitted)
        chances, scores = np.diff(below, axis=0), below[1:] + below[:-1] - 1
        own = scores[thresholds.codes, np.arange(len(self.values))]
        squares = chances * scores * scores
        return [Working.of_scores(own, squares.sum(axis=0), (squares * scores).sum(axis=0))]


class Thresholds:
    """A row for each stratum: minus infinity, the borders between its levels, then infinity.

    Attributes:
        codes: (n,) each sample's level among those that its stratum has.
        lower: (n,) the flat place of the border below it.
        free: the flat places of the finite borders.
    """

    def __init__(self, values: Floats, strata: Integers) -> None:
        self.codes = np.zeros(len(values), np.int64)
        for stratum in np.unique(strata):
            own = strata == stratum
            self.codes[own] = np.unique(values[own], return_inverse=True)[1]
        self._shape = int(strata.max()) + 1, int(self.codes.max()) + 2
        self.lower = strata * self._shape[1] + self.codes
        below = self._sums(self.lower + 1).reshape(self._shape).cumsum(axis=1)
        shares = (below / below[:, -1:].clip(1)).ravel()
        self.free = np.flatnonzero((shares > 0) & (shares < 1))
        self.shares_below = shares[self.free]

    def table(self, coefficients: Floats) -> Floats:
        table = np.full(self._shape, np.inf)
        table[:, 0], table.flat[self.free] = -np.inf, coefficients[: len(self.free)]
        return table

    def gather(self, from_above: Floats, from_below: Floats) -> Floats:
        """Each finite border's sum over the samples of the levels above it and below it."""
        sums = self._sums(self.lower, from_above) + self._sums(self.lower + 1, from_below)
        return sums[self.free]

    def _sums(self, places: Integers, values: Floats | None = None) -> Floats:
        return np.bincount(places, values, self._shape[0] * self._shape[1]).astype(float)


class ProportionalOdds(Likelihood):
    """The coefficients are the thresholds between the levels, and then the slopes."""

    def __init__(self, design: Floats, thresholds: Thresholds) -> None:
        self.design, self.thresholds = design, thresholds

    def _borders(self, coefficients: Floats, predictor: Floats) -> tuple[Floats, Floats]:
        table, lower = self.thresholds.table(coefficients[0]), self.thresholds.lower
        return table.take(lower) - predictor, table.take(lower + 1) - predictor

    def at(self, coefficients: Floats) -> Point:
        predictor = coefficients[0, len(self.thresholds.free) :] @ self.design
        low, high = self._borders(coefficients, predictor)
        # Thresholds out of order have no likelihood.
        width = np.log(np.maximum(-np.expm1(np.minimum(low - high, 0)), 1e-300))
        return Point(coefficients, predictor, log_expit(high) + log_expit(-low) + width)

    def equations(self, point: Point) -> Floats:
        low, high = self._borders(point.coefficients, point.fitted)
        under, over, push = expit(low), expit(high), 1 / np.expm1(np.minimum(high - low, 700))
        at_low, at_high, bend = under * (1 - under), over * (1 - over), push * (1 + push)
        gather = self.thresholds.gather
        beside = np.diag(gather(bend, 0 * bend)[:-1], 1)
        cuts = np.diag(gather(at_low + bend, at_high + bend)) - beside - beside.T
        crossed = -np.array([gather(at_low * row, at_high * row) for row in self.design])
        crossed = crossed.reshape(len(self.design), len(cuts))
        slopes = weighted_products(self.design, at_low + at_high)
        score = gather(-under - push, 1 - over + push), self.design @ (under + over - 1)
        return bordered(np.block([[cuts, crossed.T], [crossed, slopes]]), np.concatenate(score))

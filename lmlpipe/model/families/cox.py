"""Time to an event, by Cox's partial likelihood with Efron's (1977) rule for ties."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from lmlpipe.model.families.family import LikelihoodFamily, Working
from lmlpipe.stats.arrays import Flags, Floats
from lmlpipe.stats.information import weighted_products
from lmlpipe.stats.logit import Logit
from lmlpipe.stats.newton import Likelihood, Maximum, Point, bordered


@dataclass(frozen=True)
class Cox(LikelihoodFamily):
    """`values` are 1 where the event happened at `times`, and 0 where follow-up ended.

    A sample's weight is its expected number of events, given its follow-up, or else only its chance
    of an event `by_covariates`.
    """

    times: Floats
    by_covariates: bool = False

    def for_mixed_model(self) -> Self:
        return replace(self, by_covariates=True)

    @property
    def informative(self) -> float:
        return min(2 * float(self.values.sum()), len(self.values))

    @cached_property
    def risk_sets(self) -> "RiskSets":
        return RiskSets(self.times, self.values > 0)

    def likelihood(self, design: Floats) -> Likelihood:
        return PartialLikelihood(design[1:], self.risk_sets)

    def start(self, columns: int) -> Floats:
        return np.zeros((1, columns - 1))

    def working(self, maximum: Maximum, design: Floats) -> list[Working]:
        expected = self.risk_sets.expected(maximum.point.fitted)
        weights = expected
        if self.by_covariates:
            events = Logit(design, self.values.astype(np.int64), 1)
            weights = events.fit(events.at(np.zeros((1, len(design))))).point.fitted[0]
        return [Working.of_scores(self.values - expected, weights, weights)]


class RiskSets:
    """Who is at risk at each event. Among tied events, a growing share has already left."""

    def __init__(self, times: Floats, events: Flags) -> None:
        self.events, self.order = events, np.argsort(-times, kind="stable")
        self.ordered_events = self.order[events[self.order]]
        backwards, at = -times[self.order], -times[self.ordered_events]
        self.last_at_risk = np.searchsorted(backwards, at, "right") - 1
        # Each sample's first event at its own time, and the first that is earlier.
        self.first, self.earlier = (np.searchsorted(at, -times, side) for side in ("left", "right"))
        self.tied = self.first[self.ordered_events], self.earlier[self.ordered_events]
        self.gone = (np.arange(len(at)) - self.tied[0]) / (self.tied[1] - self.tied[0])

    def sums(self, values: Floats) -> Floats:
        """(..., events) sums of (..., n) values over those at risk."""
        sums = values.take(self.order, axis=-1).cumsum(axis=-1).take(self.last_at_risk, axis=-1)
        if self.gone.any():
            running = _running(values.take(self.ordered_events, axis=-1))
            sums -= self.gone * (running[..., self.tied[1]] - running[..., self.tied[0]])
        return sums

    def expected(self, hazards: Floats) -> Floats:
        """(n,) each sample's expected number of events, from its relative hazard."""
        steps = 1 / self.sums(hazards)
        # From the earliest event on, or its small step would be lost beside the last ones.
        whole, spared = (_running(it[::-1])[::-1] for it in (steps, steps * self.gone))
        own = whole[self.first] - self.events * (spared[self.first] - spared[self.earlier])
        return np.asarray(hazards * own)


class PartialLikelihood(Likelihood):
    # A lone carrier with the first event would otherwise leap beyond what floats can hold.
    longest_step = 5

    def __init__(self, design: Floats, risk_sets: RiskSets) -> None:
        self.design, self.risk_sets = design, risk_sets

    def at(self, coefficients: Floats) -> Point:
        predictor, events = coefficients[0] @ self.design, self.risk_sets.ordered_events
        hazards = np.exp(np.maximum(predictor - predictor.max(), -300))
        own = np.zeros(len(hazards))
        own[events] = np.log(hazards[events] / self.risk_sets.sums(hazards))
        return Point(coefficients, hazards, own)

    def equations(self, point: Point) -> Floats:
        sets, hazards = self.risk_sets, point.fitted
        means = sets.sums(self.design * hazards) / sets.sums(hazards)
        expected = sets.expected(hazards)
        information = weighted_products(self.design, expected) - means @ means.T
        return bordered(information, self.design @ (sets.events - expected))


def _running(values: Floats) -> Floats:
    return np.insert(values.cumsum(axis=-1), 0, 0, axis=-1)

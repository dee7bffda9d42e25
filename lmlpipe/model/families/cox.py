"""Time to an event, by Cox's partial likelihood with Efron's (1977) rule for ties."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from lmlpipe.model.families.family import StratifiedFamily, Working
from lmlpipe.stats.arrays import Flags, Floats, Integers
from lmlpipe.stats.information import weighted_products
from lmlpipe.stats.logit import Logit
from lmlpipe.stats.newton import Likelihood, Maximum, Point, bordered


@dataclass(frozen=True)
class Cox(StratifiedFamily):
    """`values` are 1 where the event happened at `times`, and 0 where follow-up ended.

    A sample's weight is about its expected number of events, given its follow-up, or else only its
    chance of an event `by_covariates`. Each stratum has a baseline hazard of its own.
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
        return RiskSets(self.times, self.values > 0, self.labels)

    def likelihood(self, design: Floats) -> Likelihood:
        return PartialLikelihood(design[1:], self.risk_sets)

    def start(self, columns: int) -> Floats:
        return np.zeros((1, columns - 1))

    def working(self, maximum: Maximum, design: Floats) -> list[Working]:
        expected = self.risk_sets.expected(maximum.point.fitted)
        if self.by_covariates:
            events = Logit(design, self.values.astype(np.int64), 1)
            weights = events.fit(events.at(np.zeros((1, len(design))))).point.fitted[0]
        else:
            # A large share of a small risk set has less variance than a Poisson count.
            weights = expected - self.risk_sets.expected(maximum.point.fitted, 2)
        return [Working.of_scores(self.values - expected, weights, weights)]


class RiskSets:
    """Who is at risk at each event: those of its stratum who have not yet left."""

    def __init__(self, times: Floats, events: Flags, strata: Integers) -> None:
        members = (np.flatnonzero(strata == it) for it in np.unique(strata[events]))
        self.events, self._strata = events, [_Stratum(times, events, it) for it in members]
        self.ordered_events = np.concatenate([it.ordered_events for it in self._strata])

    def sums(self, values: Floats) -> Floats:
        """(..., events) sums of (..., n) values over those at risk."""
        return np.concatenate([it.sums(values) for it in self._strata], axis=-1)

    def expected(self, hazards: Floats, power: int = 1) -> Floats:
        """(n,) each sample's expected events: its shares of the risk sets' hazards, added up."""
        baseline = np.zeros(len(hazards))
        for stratum in self._strata:
            baseline[stratum.order] = stratum.cumulative_hazard(hazards, power)
        return hazards**power * baseline


class _Stratum:
    """Its members in `order`, the latest first. Among tied events, a growing share has left."""

    def __init__(self, times: Floats, events: Flags, members: Integers) -> None:
        self.order = members[np.argsort(-times[members], kind="stable")]
        self.events, backwards = events[self.order], -times[self.order]
        self.ordered_events, at = self.order[self.events], backwards[self.events]
        self.last_at_risk = np.searchsorted(backwards, at, "right") - 1
        # Each member's first event at its own time, and the first that is earlier.
        self.first, self.earlier = (np.searchsorted(at, backwards, it) for it in ("left", "right"))
        self.tied = self.first[self.events], self.earlier[self.events]
        self.gone = (np.arange(len(at)) - self.tied[0]) / (self.tied[1] - self.tied[0])

    def sums(self, values: Floats) -> Floats:
        sums = values.take(self.order, axis=-1).cumsum(axis=-1).take(self.last_at_risk, axis=-1)
        if self.gone.any():
            running = _running(values.take(self.ordered_events, axis=-1))
            sums -= self.gone * (running[..., self.tied[1]] - running[..., self.tied[0]])
        return sums

    def cumulative_hazard(self, hazards: Floats, power: int) -> Floats:
        """The baseline's, at each member's time."""
        steps, gone = self.sums(hazards) ** -power, 1 - (1 - self.gone) ** power
        # From the earliest event on, or its small step would be lost beside the last ones.
        whole, spared = (_running(it[::-1])[::-1] for it in (steps, steps * gone))
        left_early = spared[self.first] - spared[self.earlier]
        return np.asarray(whole[self.first] - self.events * left_early)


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
    return np.concatenate([np.zeros((*values.shape[:-1], 1)), values.cumsum(axis=-1)], axis=-1)

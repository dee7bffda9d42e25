"""Time to an event, by Cox's partial likelihood with Efron's (1977) rule for ties."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from lmlpipe.compute.compiled import kernel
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
    conditional = True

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
    """Who is at risk at each event: those of its stratum who have not yet left.

    Samples are held by stratum, the latest first. Among tied events, a growing share has left.
    """

    def __init__(self, times: Floats, events: Flags, strata: Integers) -> None:
        keys = strata * len(times) + np.unique(-times, return_inverse=True)[1]
        self.events, self._order = events, np.argsort(keys, kind="stable")
        self.ordered_events, self._strata = self._order[events[self._order]], strata[self._order]
        keys, self._ties = keys[self._order], keys[self.ordered_events]
        self._last_at_risk = np.searchsorted(keys, self._ties, "right") - 1
        start, stop = (np.searchsorted(self._ties, self._ties, it) for it in ("left", "right"))
        self._last_tied, self._gone = stop - 1, (np.arange(len(start)) - start) / (stop - start)
        # Each sample's latest event at or before its own time, or -1 if its stratum has none.
        self._of_events, latest = strata[self.ordered_events], np.searchsorted(self._ties, keys)
        self._latest = np.where(np.r_[self._of_events, -1][latest] == self._strata, latest, -1)

    def sums(self, values: Floats) -> Floats:
        """(..., events) sums of (..., n) values over those at risk."""
        sums = _running(values.take(self._order, -1), self._strata).take(self._last_at_risk, -1)
        if self._gone.any():
            sums -= self._gone * self._over_ties(values.take(self.ordered_events, -1))
        return sums

    def expected(self, hazards: Floats, power: int = 1) -> Floats:
        """(n,) each sample's expected events: its shares of the risk sets' hazards, added up."""
        steps, baseline = self.sums(hazards) ** -power, np.empty(len(hazards))
        # From the earliest event on, or its small step would be lost beside the last ones.
        cumulative = _running(steps[::-1], self._of_events[::-1])[::-1]
        baseline[self._order] = np.r_[cumulative, 0][self._latest]
        baseline[self.ordered_events] -= self._over_ties(steps * (1 - (1 - self._gone) ** power))
        return hazards**power * baseline

    def _over_ties(self, values: Floats) -> Floats:
        return _running(values, self._ties).take(self._last_tied, -1)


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


def _running(values: Floats, labels: Integers) -> Floats:
    """Cumulative sums along the last axis, which begin again where the label changes."""
    sums = np.array(values, float, order="C")
    _accumulate(np.atleast_2d(sums), labels.copy())
    return sums


@kernel
def _accumulate(sums: Floats, labels: Integers) -> None:
    for row in sums:
        for at in range(1, len(labels)):
            if labels[at] == labels[at - 1]:
                row[at] += row[at - 1]

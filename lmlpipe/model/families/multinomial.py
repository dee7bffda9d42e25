"""Unordered levels; with two, cases and controls."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lmlpipe.model.families.family import LikelihoodFamily, Working
from lmlpipe.stats.arrays import Floats, Integers
from lmlpipe.stats.logit import Logit
from lmlpipe.stats.newton import Maximum


@dataclass(frozen=True)
class Multinomial(LikelihoodFamily):
    """Each level is set against the later ones and the control, among the samples of those.

    These binary outcomes are uncorrelated, so each has one weight a sample, and its own polygenic
    term, as a binary trait has.
    """

    levels: int = 2

    @property
    def outcomes(self) -> int:
        return self.levels - 1

    @cached_property
    def counts(self) -> Integers:
        return np.bincount(self.values.astype(np.int64), minlength=self.levels)

    @cached_property
    def present(self) -> Integers:
        """The levels that the likelihood knows; the first is its baseline."""
        return np.flatnonzero(self.counts)

    def likelihood(self, design: Floats) -> Logit:
        return Logit(design, np.searchsorted(self.present, self.values), len(self.present) - 1)

    def start(self, columns: int) -> Floats:
        counts = self.counts[self.present]
        return np.pad(np.log(counts[1:] / counts[0])[:, None], [(0, 0), (0, columns - 1)])

    def working(self, maximum: Maximum, design: Floats) -> list[Working]:
        chances = np.zeros((self.levels, len(self.values)))
        chances[self.present] = np.vstack([1 - maximum.point.fitted.sum(0), maximum.point.fitted])
        left, outcomes = np.maximum(chances[0], 0), []
        for level in range(self.levels - 1, 0, -1):
            left = left + chances[level]
            among = (self.values == 0) | (self.values >= level)
            risks = chances[level] / np.maximum(left, 1e-300) * among
            weights = risks * (1 - risks)
            scores = (self.values == level) - risks
            outcomes.append(Working.of_scores(scores, weights, weights * (1 - 2 * risks)))
        return outcomes[::-1]

    def contrasts(self) -> Floats:
        later = np.triu(np.tile(self.counts[1:], (self.outcomes, 1)), 1)
        shares = later / np.maximum(later.sum(axis=1, keepdims=True) + self.counts[0], 1)
        return np.linalg.inv(np.eye(self.outcomes) - shares)

    def reported(self, values: Floats) -> Floats:
        placed = np.full((values.shape[1], self.outcomes), np.nan)
        if self.counts[0]:
            placed[:, self.present[1:] - 1] = values.T
        return placed

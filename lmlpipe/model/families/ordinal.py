"""Ordered levels, by proportional odds (McCullagh 1980). A positive effect raises the level."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit, logit

from lmlpipe.model.families.family import LikelihoodFamily, Working
from lmlpipe.stats.arrays import Floats, Integers
from lmlpipe.stats.information import weighted_products
from lmlpipe.stats.newton import Likelihood, Maximum, Point, bordered


@dataclass(frozen=True)
class Ordinal(LikelihoodFamily):
    @property
    def codes(self) -> Integers:
        return np.unique(self.values, return_inverse=True)[1]

    def likelihood(self, design: Floats) -> Likelihood:
        return ProportionalOdds(design[1:], self.codes)

    def start(self, columns: int) -> Floats:
        below = np.cumsum(np.bincount(self.codes))[:-1] / len(self.values)
        return np.pad(logit(below), (0, columns - 1))[None]

    def working(self, maximum: Maximum, design: Floats) -> list[Working]:
        codes, point = self.codes, maximum.point
        below = expit(_with_ends(point.coefficients[0, : codes.max()])[:, None] - point.fitted)
        chances, scores = np.diff(below, axis=0), below[1:] + below[:-1] - 1
        own, squares = scores[codes, np.arange(len(codes))], chances * scores * scores
        return [Working.of_scores(own, squares.sum(axis=0), (squares * scores).sum(axis=0))]


class ProportionalOdds(Likelihood):
    """The coefficients are the thresholds between the levels, and then the slopes."""

    def __init__(self, design: Floats, codes: Integers) -> None:
        self.design, self.codes, self.cuts = design, codes, int(codes.max())

    def _borders(self, coefficients: Floats, predictor: Floats) -> tuple[Floats, Floats]:
        thresholds = _with_ends(coefficients[0, : self.cuts])
        return thresholds[self.codes] - predictor, thresholds[self.codes + 1] - predictor

    def at(self, coefficients: Floats) -> Point:
        predictor = coefficients[0, self.cuts :] @ self.design
        low, high = self._borders(coefficients, predictor)
        # Thresholds out of order have no likelihood.
        width = np.log(np.maximum(-np.expm1(np.minimum(low - high, 0)), 1e-300))
        return Point(coefficients, predictor, log_expit(high) + log_expit(-low) + width)

    def equations(self, point: Point) -> Floats:
        low, high = self._borders(point.coefficients, point.fitted)
        under, over, push = expit(low), expit(high), 1 / np.expm1(np.minimum(high - low, 700))
        lower, upper = (self.codes == np.arange(self.cuts)[:, None] + at for at in (1, 0))
        at_low, at_high, between = under * (1 - under), over * (1 - over), upper * 1.0 - lower
        curved = lower * at_low + upper * at_high
        cuts = np.diag(curved.sum(axis=1)) + (between * (push * (1 + push))) @ between.T
        crossed, slopes = -curved @ self.design.T, weighted_products(self.design, at_low + at_high)
        score = upper @ (1 - over + push) - lower @ (under + push), self.design @ (under + over - 1)
        return bordered(np.block([[cuts, crossed], [crossed.T, slopes]]), np.concatenate(score))


def _with_ends(thresholds: Floats) -> Floats:
    return np.concatenate([[-np.inf], thresholds, [np.inf]])

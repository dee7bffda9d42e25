"""Order the samples so that each word of bits holds samples of like residual and weight.

A population count of a word, times its class's mean, then stands for a sum over its samples.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmlpipe.stats.arrays import Floats, Integers

BITS = 32
# Counts are added up in bytes, which hold those of this many words.
LONGEST_RUN = 31
# Classes are cut in two until their means miss only this share of the residuals' variance.
ROUNDING, MOST_CLASSES = 0.025, 24
LEAST_WEIGHT = 0.05


class Layout(NamedTuple):
    """Each class is padded to whole words, and cut into runs of words.

    Attributes:
        samples: (words * BITS,) the sample of each bit, or -1.
        exact: (words * BITS, 2) its residual and weight.
        borders: (runs + 1,) where the runs begin and end.
        rounded: (runs, 2) the mean residual and weight of each run's class.
    """

    samples: Integers
    exact: Floats
    borders: Integers
    rounded: NDArray[np.float32]


def lay_out(residuals: Floats, weights: Floats) -> Layout:
    """The weights are the residuals' variances, with a mean of 1. A weight of 0 is no sample."""
    values = np.c_[residuals, weights]
    samples, borders, rounded = [], [0], []
    for members in _classes(residuals, weights):
        words = -(-len(members) // BITS)
        samples += [members, np.full(words * BITS - len(members), -1)]
        for start in range(0, words, LONGEST_RUN):
            borders.append(borders[-1] + min(LONGEST_RUN, words - start))
            rounded.append(values[members].mean(axis=0))
    order = np.concatenate(samples)
    exact = values[order] * (order >= 0)[:, None]
    return Layout(order, exact, np.array(borders), np.array(rounded, np.float32))


class _Cut(NamedTuple):
    gain: float
    error: float
    sides: tuple[Integers, Integers]


def _classes(residuals: Floats, weights: Floats) -> list[Integers]:
    points, precisions = np.c_[residuals, np.sqrt(weights)], 1 / np.maximum(weights, LEAST_WEIGHT)
    everyone = np.flatnonzero(weights > 0)
    cuts = [_best_cut(everyone, points, precisions)]
    while len(cuts) < MOST_CLASSES and sum(it.error for it in cuts) > ROUNDING * len(everyone):
        sides = cuts.pop(int(np.argmax([it.gain for it in cuts]))).sides
        cuts += [_best_cut(side, points, precisions) for side in sides]
    return [np.sort(np.concatenate(it.sides)) for it in cuts]


def _best_cut(members: Integers, points: Floats, precisions: Floats) -> _Cut:
    """Along either axis, by weighted squared error."""
    own = precisions[members]
    centred = points[members] - own @ points[members] / own.sum()
    best = _Cut(0.0, float(own @ (centred**2).sum(axis=1)), (members, members[:0]))
    for axis in centred.T if len(members) > 1 else ():
        order = np.argsort(axis, kind="stable")
        sums, masses = np.cumsum(own[order, None] * centred[order], 0), np.cumsum(own[order])
        gains = (sums[:-1] ** 2).sum(axis=1) * (1 / masses[:-1] + 1 / (masses[-1] - masses[:-1]))
        if gains[at := int(gains.argmax())] > best.gain:
            best = _Cut(gains[at], best.error, (members[order[: at + 1]], members[order[at + 1 :]]))
    return best

"""The density of one probability, as its mean between borders that divide 0 to 1 evenly."""

import math

import numpy as np
from scipy.special import betainc

from lmlpipe.bayesnet.inference import Answer
from lmlpipe.stats.arrays import Floats
from lmlpipe.tables import CountTable


def lone_densities(
    table: CountTable, variable: str, ess: float, index: int, borders: Floats
) -> tuple[Floats, Floats]:
    """Before and after the data, for a level of a variable that is joined to nothing."""
    counts = table.margin([variable]).dense()
    prior = np.full(len(counts), ess / len(counts))
    return beta_density(prior, index, borders), beta_density(prior + counts, index, borders)


def beta_density(dirichlet: Floats, index: int, borders: Floats) -> Floats:
    """The mean density between borders, which is finite even where the density is not."""
    below = betainc(dirichlet[index], dirichlet.sum() - dirichlet[index], borders)
    return np.diff(below) / np.diff(borders)


def answer_density(answer: Answer, index: int, borders: Floats) -> Floats:
    if answer.dirichlet is not None:
        return beta_density(answer.dirichlet, index, borders)
    assert answer.draws is not None
    draws = answer.draws[:, index]
    heights, _ = np.histogram(draws, borders, density=True)
    # A normal kernel of Scott's width, reflected at 0 and 1.
    width = max(1.06 * draws.std() * len(draws) ** -0.2 * (len(borders) - 1), 0.5)
    reach = math.ceil(4 * width)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
    padded = np.pad(heights, reach, mode="symmetric")
    return np.asarray(np.convolve(padded, weights / weights.sum(), mode="valid"), dtype=float)

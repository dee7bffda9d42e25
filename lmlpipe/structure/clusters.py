"""Divide samples into clusters within which ancestry varies little."""

import numpy as np

from lmlpipe.limits import FEWEST_TO_JUDGE
from lmlpipe.stats.arrays import Flags, Floats, Integers
from lmlpipe.structure.result import Structure

MOST_CLUSTERS = 24


def ancestry_clusters(structure: Structure, chosen: Flags) -> Integers:
    """The cluster of each chosen sample."""
    points = ancestry_points(structure.ancestry, structure.eigenvalues)[chosen]
    return clusters_of(points, len(points) // FEWEST_TO_JUDGE)


def ancestry_points(components: Floats, eigenvalues: Floats) -> Floats:
    """(n, k) components, scaled so that two populations' squared distance is four times Fst.

    That is times the share of unrelated samples, so that a herd's families count as no populations.
    """
    own = components[:, : len(eigenvalues)]
    return np.asarray(own * np.sqrt(eigenvalues[: own.shape[1]] / np.square(own).sum(axis=0)))


def clusters_of(points: Floats, most: int, fst: float = 0) -> Integers:
    """The most spread-out cluster is cut in two, repeatedly, if its halves differ by `fst`."""
    labels, spreads = np.zeros(len(points), dtype=np.int64), [float(points.size)]
    while len(spreads) < min(MOST_CLUSTERS, most) and max(spreads):
        members = np.flatnonzero(labels == (old := int(np.argmax(spreads))))
        near, far = _halves(points, members)
        spreads[old] = 0
        if np.square(points[near].mean(axis=0) - points[far].mean(axis=0)).sum() >= 4 * fst:
            labels[far], spreads[old] = len(spreads), _spread(points[near])
            spreads.append(_spread(points[far]))
    return labels


def _spread(points: Floats) -> float:
    return float(len(points) * points.var(axis=0).sum())


def _halves(points: Floats, members: Integers) -> list[Integers]:
    """The members on each side of the best cut across their main axis."""
    centred = points[members] - points[members].mean(axis=0)
    along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    order, sizes = np.argsort(along, kind="stable"), np.arange(1, len(members))
    between = np.cumsum(along[order])[:-1] ** 2 / (sizes * sizes[::-1])
    return np.split(members[order], [between.argmax() + 1])

"""Divide samples into clusters within which ancestry varies little."""

import numpy as np

from lmlpipe.limits import FEWEST_TO_JUDGE
from lmlpipe.stats.arrays import Flags, Floats, Integers
from lmlpipe.structure.result import Structure

MOST_CLUSTERS = 24


def ancestry_clusters(structure: Structure, chosen: Flags) -> Integers:
    """The cluster of each chosen sample. The most spread-out cluster is cut in two, repeatedly."""
    points = structure.ancestry[chosen] * np.sqrt(structure.eigenvalues[: structure.ancestry_pcs])
    labels = np.zeros(len(points), dtype=np.int64)
    spreads = [1.0]
    for new in range(1, min(MOST_CLUSTERS, len(points) // FEWEST_TO_JUDGE) * bool(points.size)):
        old = int(np.argmax(spreads))
        if not spreads[old]:
            break
        members = np.flatnonzero(labels == old)
        labels[members[_far_side(points[members])]] = new
        spreads[old], spread = (_spread(points[labels == at]) for at in (old, new))
        spreads.append(spread)
    return labels


def _spread(points: Floats) -> float:
    return float(len(points) * points.var(axis=0).sum())


def _far_side(points: Floats) -> Integers:
    """The points beyond the best cut across their main axis."""
    centred = points - points.mean(axis=0)
    along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    order, sizes = np.argsort(along, kind="stable"), np.arange(1, len(points))
    between = np.cumsum(along[order])[:-1] ** 2 / (sizes * sizes[::-1])
    return order[between.argmax() + 1 :]

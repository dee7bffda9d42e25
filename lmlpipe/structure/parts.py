"""The parts of the genome that are left out in turn, which must not be linked to each other."""

import numpy as np

from lmlpipe.limits import LARGEST_PART, LINKED_R2
from lmlpipe.stats.arrays import Flags, Integers
from lmlpipe.stats.counts import cross_counts
from lmlpipe.structure.marker_matrix import MarkerMatrix
from lmlpipe.structure.relatives import connected
from lmlpipe.structure.survey import evenly

# No part is left out.
WHOLE = -1
# Scaffolds are left out together, since each part that is left out costs a fit.
MOST_PARTS = 40
SEGMENTS = 8
# Linkage is sought among so many markers and samples. A group holds this share of the markers.
PROBES, SMALLEST_GROUP = 1024, 0.01


def parts_of(
    matrix: MarkerMatrix, chromosomes: Integers, positions: Integers
) -> tuple[Integers, Integers, Integers]:
    """Each marker's part, the (chromosomes, segments) parts to leave out, and where to cut."""
    sizes = np.bincount(chromosomes)
    is_cut = sizes > LARGEST_PART * len(chromosomes)
    cuts = np.unique(evenly(positions[is_cut[chromosomes]], SEGMENTS)[1:])
    segments = len(sizes) + np.arange(len(cuts) + 1)
    layout = np.where(is_cut[:, None], segments, np.arange(len(sizes))[:, None])
    pieces = layout[chromosomes, np.searchsorted(cuts, positions, "right")]
    labels = _relabelled(pieces, _linkage_groups(matrix), is_cut[chromosomes])
    _, parts, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(sizes) > MOST_PARTS:
        parts = ((sizes.cumsum() - sizes) * MOST_PARTS // len(parts))[parts]
    table = cross_counts(pieces, parts)
    own = table.argmax(axis=1)
    own[(np.bincount(parts)[own] > LARGEST_PART * len(parts)) | ~table.any(axis=1)] = WHOLE
    return parts, own[layout], cuts


def second_half(parts: Integers) -> Flags:
    """The markers cut in two, between parts where they can be."""
    borders, middle = np.bincount(parts).cumsum(), len(parts) // 2
    border = borders[np.abs(borders - middle).argmin()]
    ranks = np.argsort(np.argsort(parts, kind="stable"))
    return np.asarray(ranks >= (border if abs(border - middle) < len(parts) / 3 else middle))


def _linkage_groups(matrix: MarkerMatrix) -> Integers:
    """Each marker's group from 1, or 0. Only in crosses does LD reach far enough to make any."""
    markers, samples = np.arange(len(matrix)), evenly(np.arange(matrix.samples), PROBES)
    # Among few samples, the r² that some two probes would reach by chance.
    least = max(LINKED_R2, 4 * np.log(PROBES) / len(samples)) ** 0.5
    probes = matrix.take(evenly(markers, PROBES), samples).directions()
    a, b = np.nonzero(np.abs(probes @ probes.T) > least)
    groups = connected(a, b, len(probes))
    large = np.bincount(groups) >= max(SMALLEST_GROUP * len(groups), 2)
    groups, found = (large.cumsum() * large)[groups], np.zeros(len(matrix), np.int64)
    for rows in np.array_split(markers, 1 + len(markers) // PROBES) if large.any() else ():
        r = np.abs(matrix.take(rows, samples).directions() @ probes.T)
        found[rows] = groups[r.argmax(axis=1)] * (r.max(axis=1) > least)
    return found


def _relabelled(chromosomes: Integers, groups: Integers, is_cut: Flags) -> Integers:
    """Scaffolds and unplaced markers join their linkage group, or the chromosome that holds it.

    Ancestry can make a group too, but no chromosome holds most of that, so theirs stay apart.
    """
    table, sizes = cross_counts(chromosomes, groups), np.bincount(chromosomes)
    small, homes, likeliest = sizes * MOST_PARTS < sizes.sum(), table.argmax(0), table.argmax(1)
    held = (2 * table.max(axis=0) > table.sum(axis=0)) & ~small[homes]
    labels = np.where(held, homes, len(sizes) + np.arange(len(homes)))
    groups = np.where(small[chromosomes], likeliest[chromosomes], groups)
    moved = (groups > 0) & (held[groups] | small[chromosomes] | is_cut)
    return np.where(moved, labels[groups], chromosomes)

"""Ancestry and heterozygosity, as the genome shows them without each of its parts."""

import numpy as np

from lmlpipe.compute.parallel import shard_chunks
from lmlpipe.limits import LARGEST_SHARE, SMALL_FAMILY, STANDS_OUT
from lmlpipe.stats.arrays import Flags, Floats, Integers, Singles
from lmlpipe.structure.components import LOOSE, SPARE_VECTORS, leading, replicates
from lmlpipe.structure.marker_matrix import CALLED, HETEROZYGOUS, MarkerMatrix
from lmlpipe.structure.parts import second_half
from lmlpipe.structure.products import LANES
from lmlpipe.structure.relatives import FIRST_DEGREE, Relatives

MOST_COMPONENTS, POWER_STEPS = 8 * LANES, 2


def components(
    matrix: MarkerMatrix, parts: Integers, wanted: list[int], most: int, relatives: Relatives
) -> tuple[dict[int, Singles], int]:
    """At most `most` (k, n) components for each part `wanted`, and how many replicate.

    Eigenvectors of each half of the genome are checked on the other. Those of the half that lacks
    a part are then multiplied twice by the relationships of all the other parts, which brings
    them near to the eigenvectors of those. A large QTL thus never enters its own covariates.
    """
    second = second_half(parts)
    closest = relatives.take(relatives.best_kinship > FIRST_DEGREE).counts(matrix.samples)
    small = np.maximum(closest[relatives.a], closest[relatives.b]) < SMALL_FAMILY * matrix.samples
    # Linked markers must be neighbours for the errors of `replicates`.
    order = np.argsort(parts, kind="stable")
    halves = [matrix.take(order[half[order]]) for half in (second, ~second)]
    vectors, count = _replicating(halves, most, relatives.take(small))
    if not (kept := min(most, count)):
        return dict.fromkeys(wanted, np.zeros((0, matrix.samples), np.float32)), count
    found: dict[int, Singles] = {}
    # As many parts at once as fill the lanes of a product.
    for chunk in shard_chunks(len(wanted), max(1, 2 * LANES // kept)):
        own = wanted[chunk]
        scores = [vectors[int(second[parts == part].any())][:, :kept] for part in own]
        others = parts[:, None] != np.repeat(own, kept)
        for _ in range(POWER_STEPS):
            images = matrix.combine(matrix.dot(np.hstack(scores)) * others)
            scores = [np.linalg.qr(each).Q for each in np.hsplit(images, len(own))]
        for part, each in zip(own, scores, strict=True):
            found[part] = (each.T * np.sqrt(matrix.samples)).astype(np.float32)
    return found, count


def _replicating(halves: list[MarkerMatrix], most: int, kin: Relatives) -> tuple[list[Floats], int]:
    """Each half's leading eigenvectors, and how many it takes to hold all that replicate."""
    width, random = LANES, np.random.default_rng(0)
    while True:
        start, sought = random.standard_normal((halves[0].samples, width)), width - SPARE_VECTORS
        sought = min(sought, halves[0].samples // 2, *map(len, halves))
        values, vectors = zip(*(leading(it, start, sought, LOOSE) for it in halves), strict=True)
        found = min(sought, *map(len, values))
        pairs = zip(halves[::-1], vectors, strict=True)
        either = np.logical_or(*(replicates(other, own[:, :found], kin) for other, own in pairs))
        count = int(np.flatnonzero(either).max(initial=-1)) + 1
        if (own := values[0][:count]).sum() > LARGEST_SHARE * halves[0].total:
            return list(vectors), int(np.sum(own > STANDS_OUT * np.median(own)))
        if count < width - SPARE_VECTORS:
            return list(vectors), count
        if width >= MOST_COMPONENTS or count > 2 * most:
            return list(vectors), int(np.sum(values[0] > STANDS_OUT * values[0][count - 1]))
        width *= 2


def heterozygosity(matrix: MarkerMatrix, sets: list[Flags]) -> Floats:
    """(k, n) each sample's excess of heterozygous calls in k sets of the markers."""
    rates = matrix.counts @ HETEROZYGOUS / np.maximum(matrix.counts @ CALLED, 1)
    values = (CALLED * (HETEROZYGOUS - rates[:, None])).astype(np.float32)
    return matrix.sum_by_sample(values[..., None] * np.column_stack(sets)[:, None]).T

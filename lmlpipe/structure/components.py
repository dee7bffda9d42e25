"""Principal components by block Krylov iteration, and how many of them are ancestry."""

from typing import NamedTuple

import numpy as np

from lmlpipe.limits import LEAST_EXCESS, SHOWN
from lmlpipe.stats.arrays import Flags, Floats, Integers
from lmlpipe.stats.tails import deviate
from lmlpipe.structure.marker_matrix import CALLED, MarkerMatrix
from lmlpipe.structure.products import LANES
from lmlpipe.structure.relatives import Relatives

SPARE_VECTORS = 6
FEWEST_PASSES, MOST_PASSES = 3, 20
# Iteration ends once no eigenvalue grows by this share. Components that stand out from the noise
# settle long before that; those within it are worth settling only where that costs little.
LOOSE, TIGHT, FEW_CALLS = 2e-2, 1e-5, 2e7
# A direction's standard error comes from so many blocks of markers.
BLOCKS = 50
LEAST_OVERLAP = 0.2


class Components(NamedTuple):
    """As the fields from `pcs` to `ancestry_pcs` of a `Structure`."""

    scores: Floats
    eigenvalues: Floats
    variance_explained: Floats
    ancestry: int


def principal_components(
    matrix: MarkerMatrix, pruned: Flags, fitted: Flags, relatives: Relatives, count: int
) -> Components:
    """Fit `count` components on the `pruned` markers of the `fitted` samples; project the rest."""
    fit = matrix.take(pruned, fitted)
    count = min(count, fit.samples - 2)
    width = LANES * -(-(count + SPARE_VECTORS) // LANES)
    start = np.random.default_rng(0).standard_normal((fit.samples, width))
    first, second = fit.halves()
    trial = leading(first, start, count, LOOSE)[1]
    replicated = trial[:, replicates(second, trial)]

    # Also where they are only noise, the half's eigenvectors are nearer than random ones.
    start[:, : trial.shape[1]] = trial
    tolerance = TIGHT if len(fit) * fit.samples < FEW_CALLS else LOOSE
    eigenvalues, vectors = leading(fit, start, count, tolerance)
    eigenvalues, vectors = eigenvalues[:count], vectors[:, :count]
    vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])])
    # One stretch of strong LD can make a component that comes before a true one.
    overlapping = np.flatnonzero(((replicated.T @ vectors) ** 2).sum(axis=0) > LEAST_OVERLAP)
    ancestry = min(len(eigenvalues), max(replicated.shape[1], overlapping.max(initial=-1) + 1))

    lacking = np.outer(1 - _own_share(fitted, relatives), np.arange(len(eigenvalues)) < ancestry)
    # About 1 of an eigenvalue is a fitted sample's likeness to itself, which a projected one lacks.
    divisors = np.maximum(eigenvalues - lacking, eigenvalues / 2)
    scores = _project(matrix, pruned, fit, vectors) / divisors
    scores = (scores - scores[fitted].mean(axis=0)) / scores[fitted].std(axis=0)
    return Components(scores, eigenvalues, eigenvalues / fit.total, int(ancestry))


def leading(
    matrix: MarkerMatrix, start: Floats, count: int, tolerance: float
) -> tuple[Floats, Floats]:
    """The leading eigenvalues and eigenvectors of Z'Z / m, about as many as `start` has columns."""
    blocks = [_orthonormal(start - start.mean(axis=0), [])]
    projected, before = np.zeros((0, 0)), np.zeros(count)
    for done in range(1, MOST_PASSES + 1):
        image = matrix.combine(matrix.dot(blocks[-1])) / len(matrix)
        projected = np.pad(projected, (0, image.shape[1]))
        projected[-image.shape[1] :] = np.hstack([image.T @ block for block in blocks])
        values, vectors = np.linalg.eigh(projected)
        values, vectors = values[::-1][: start.shape[1]], vectors[:, ::-1][:, : start.shape[1]]
        settled = (values[:count] - before <= tolerance * values[:count]).all()
        if (settled and done >= FEWEST_PASSES) or done == MOST_PASSES:
            break
        if not (block := _orthonormal(image, blocks)).size:
            break
        blocks.append(block)
        before = values[:count]
    real = values > 1e-5 * values[0]
    parts = np.split(vectors[:, real], np.cumsum([block.shape[1] for block in blocks])[:-1])
    return values[real], np.sum([b @ part for b, part in zip(blocks, parts, strict=True)], axis=0)


def _orthonormal(block: Floats, earlier: list[Floats]) -> Floats:
    """A basis of what `block` adds to the `earlier` ones, beyond single-precision error."""
    block = block / np.maximum(np.linalg.norm(block, axis=0), 1e-30)
    for _ in range(2):
        for other in earlier:
            block -= other @ (other.T @ block)
        squares, turn = np.linalg.eigh(block.T @ block)
        block = block @ (turn[:, squares > 1e-10] / np.sqrt(squares[squares > 1e-10]))
    return block


def replicates(matrix: MarkerMatrix, vectors: Floats, kin: Relatives | None = None) -> Flags:
    """Whether markers that had no part in finding each direction vary along it.

    What the `kin` alone would give does not count.
    """
    by_chance = matrix.diagonal() @ vectors**2 * matrix.samples / (matrix.samples - 1)
    if kin is not None:
        by_chance *= np.maximum(1 + 4 * kin.best_kinship @ (vectors[kin.a] * vectors[kin.b]), 1)
    squares = matrix.dot(vectors) ** 2 * (len(matrix) / by_chance)
    # Blocks of neighbours, since pruning leaves some LD.
    means = np.array([part.mean(axis=0) for part in np.array_split(squares, BLOCKS) if len(part)])
    error = means.std(axis=0, ddof=1) / np.sqrt(len(means))
    return _beyond_chance(squares.mean(axis=0) - 1, error)


def shows_kinship(matrix: MarkerMatrix, chromosomes: Integers) -> bool:
    """Whether samples that are alike on the first chromosomes are alike on the others too.

    Markers of different chromosomes are then correlated beyond chance. It is for few markers.
    """
    first = chromosomes < chromosomes[len(chromosomes) // 2]
    if not first.any():
        return False
    rows = matrix.directions()
    squares = np.square(rows @ rows.T)
    error = np.sqrt(2 * squares[first][:, first].mean() * squares[~first][:, ~first].mean())
    excess = (matrix.samples - 1) * squares[first][:, ~first].mean() - 1
    return bool(_beyond_chance(excess, error))


def _beyond_chance(excess: Floats, error: Floats) -> Flags:
    """By Bonferroni's rule, if there are several."""
    return np.asarray(
        excess > np.maximum(LEAST_EXCESS, deviate(SHOWN / max(error.size, 1)) * error)
    )


def _own_share(fitted: Flags, relatives: Relatives) -> Floats:
    """How much of each sample's genome was in the fit, itself or through its relatives."""
    ends, others = np.r_[relatives.a, relatives.b], np.r_[relatives.b, relatives.a]
    shared = np.tile(np.fmax(2 * relatives.kinship, 0), 2) * fitted[others]
    return np.minimum(fitted + np.bincount(ends, shared, len(fitted)), 1)


def _project(matrix: MarkerMatrix, pruned: Flags, fit: MarkerMatrix, vectors: Floats) -> Floats:
    """Each sample's mean over its called markers, so that missing calls do not pull it to zero."""
    values = np.zeros((len(matrix), 4, vectors.shape[1] + 1), dtype=np.float32)
    values[pruned, :, :-1] = fit.values[..., None] * fit.dot(vectors)[:, None]
    values[pruned, :, -1] = CALLED
    sums = matrix.sum_by_sample(values)
    return np.asarray(sums[:, :-1] / np.maximum(sums[:, -1:], 1))

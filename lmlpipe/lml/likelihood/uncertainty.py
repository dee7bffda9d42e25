"""Large-sample variances of gamma and of the residuals under a fitted model.

The fitted probabilities vary as the observed ones do, less their projection on the gradients of
the constraints (Aitchison and Silvey). That projection is added up a few gradients at a time, so
no cells-by-cells matrix is formed. A cell that is fitted as 0 is taken to be fixed.
"""

import numpy as np

from lmlpipe.compute.compiled import kernel
from lmlpipe.compute.intrinsics import scratch
from lmlpipe.lml.likelihood.constraints import Constraints
from lmlpipe.lml.parameters import mu_from_probabilities
from lmlpipe.stats.arrays import Floats, Integers

CELLS_AT_ONCE = 2**21
DEPENDENT = 1e-10


def unit_variances(probabilities: Floats, model: Constraints) -> tuple[Floats, Floats]:
    """n times the variance of each gamma, and of each observed less fitted probability.

    Both have the shape of `probabilities`. The first is NaN where gamma is undefined.
    """
    shape, mu = probabilities.shape, mu_from_probabilities(probabilities)
    gamma, residual = np.full(shape, np.nan), -(probabilities**2)
    _mean_squared_gradients(mu.ravel(), np.array(shape, dtype=np.int64), gamma.reshape(-1))
    basis = _orthonormal_gradients(mu.ravel(), model)
    batch = max(CELLS_AT_ONCE // mu.size, 1)
    for rows in np.split(basis, range(batch, len(basis), batch)):
        change = np.zeros((*shape, len(rows)))
        change.reshape(mu.size, -1)[model.involved] = rows.T
        along_axes = [np.moveaxis(change, axis, 0) for axis in range(len(shape))]
        # The gradient in each cell, then the change that it makes in p, in mu and in gamma.
        for levels in along_axes:
            levels[1:] += levels[0]
        change *= probabilities[..., None]
        residual += (change**2).sum(axis=-1)
        for levels in along_axes:
            levels[0] += levels[1:].sum(axis=0)
        change /= np.where(mu > 0, mu, 1)[..., None]
        for levels in along_axes:
            levels[1:] -= levels[0]
        gamma -= (change**2).sum(axis=-1)
    return np.maximum(gamma, 0), np.maximum(residual, 0)


def _orthonormal_gradients(mu: Floats, model: Constraints) -> Floats:
    """(rank, involved) gradients in mu that span the constraints' and are orthonormal under p."""
    rows, values = len(model.starts) - 1, mu[model.involved]
    row_of_term = np.repeat(np.arange(rows), np.diff(model.starts))
    values_or_one = np.where(values > 0, values, 1)
    gradients = np.eye(rows, len(values))
    slopes = model.powers * values[row_of_term] / values_or_one[model.factors]
    gradients[row_of_term, model.factors] = -slopes
    gradients /= np.sqrt(values_or_one[:rows, None])
    variances, directions = np.linalg.eigh(gradients @ np.r_[mu, 0][model.unions] @ gradients.T)
    kept = variances > DEPENDENT
    return (directions[:, kept] / np.sqrt(variances[kept])).T @ gradients


@kernel
def _mean_squared_gradients(mu: Floats, shape: Integers, out: Floats) -> None:
    """For each cell with mu > 0, the mean over subjects of the squared gradient of its gamma."""
    subsets = scratch(1 << len(shape), np.int64)
    chances, gradients = scratch(len(subsets)), scratch(len(subsets))
    for cell in range(len(mu)):
        if mu[cell] <= 0:
            continue
        count, stride = 1, 1
        for axis in range(len(shape) - 1, -1, -1):
            share = cell // stride % shape[axis] * stride
            if share > 0:
                for subset in range(count):
                    subsets[count + subset] = subsets[subset] + share
                count *= 2
            stride *= shape[axis]
        for subset in range(count):
            chances[subset], gradients[subset] = mu[subsets[subset]], 1 / mu[subsets[subset]]
        # To the chance of having exactly each subset of the levels, and the gradient there.
        bit = 1
        while bit < count:
            for subset in range(count):
                if subset & bit:
                    chances[subset - bit] -= chances[subset]
                    gradients[subset] -= gradients[subset - bit]
            bit *= 2
        out[cell] = 0.0
        for subset in range(count):
            out[cell] += chances[subset] * gradients[subset] ** 2

"""How much heavier than the normal's the tail of a score is."""

from dataclasses import dataclass, replace

import numpy as np

from lmlpipe.limits import NEGLIGIBLE_FACTOR
from lmlpipe.model.score import Products
from lmlpipe.stats.arrays import Floats
from lmlpipe.stats.newton import Likelihood, NotConvergedError, Point, bordered

# This much normal variance is added to the residuals', so that no sum is beyond their reach.
SMOOTHING = 0.02
# Tilts lie evenly on a scale of their inverse hyperbolic sine, and none is 0.
STEP, STEPS = 0.04, 300
TILTS = np.sinh((np.arange(STEPS) - (STEPS - 1) / 2) * STEP)
# The indicators of WW, WM and MM in terms of those of WM and MM, given an intercept.
CLASSES = np.array([[-1.0, -1.0], [1.0, 0.0], [0.0, 1.0]])


class Tilting:
    """The exponential family that passes through the distribution of the errors.

    `free` is 1 less each sample's leverage: an outlying covariate pulls the fit to its sample, and
    so hides a part of its error. A sample counts as far as its variance is `seen`.
    """

    def __init__(self, residuals: Floats, free: Floats, seen: Floats | None = None) -> None:
        variance = residuals.var() / free.mean() / (1 if seen is None else seen.mean())
        self.residuals = (residuals - residuals.mean()) / np.sqrt(variance)
        errors = self.residuals / free * np.sqrt(free.mean())
        values, places = np.unique(errors.round(2), return_inverse=True)
        shares = (counts := np.bincount(places, seen)) / counts.sum()
        values = values - shares @ values
        exponents = TILTS[:, None] * values
        largest = exponents.max(axis=1)
        weights = shares * np.exp(exponents - largest[:, None])
        total = weights.sum(axis=1)
        mean = weights @ values / total
        variance = np.einsum("tv,tv->t", weights, (values - mean[:, None]) ** 2) / total
        # The cumulant function and its first two derivatives, each over that of the normal.
        self.table = np.array([2 * (np.log(total) + largest) / TILTS**2, mean / TILTS, variance])
        self.table += SMOOTHING

    def share(self, terms: Floats) -> float:
        """The likelihood ratio of (d, n) orthonormal terms over their score statistic."""
        tilted, scores = _Tilted(self.residuals, self.table, terms), terms @ self.residuals
        point = tilted.at(np.zeros((1, len(terms))))
        # The table is too coarse for the last digits, at which `fit` would aim.
        for _ in range(30):
            matrix = tilted.equations(point)[0]
            step = np.linalg.solve(matrix[:-1, :-1], matrix[-1, :-1])
            if (gain := step @ matrix[-1, :-1] / 2) < 1e-3:
                break
            try:
                point = tilted.climb(point, step, gain)
            except NotConvergedError:
                break
        ratio = max(2 * float(point.log_likelihoods.sum()), 1e-9)
        # Barndorff-Nielsen's correction, where a few samples make the sum nearly discrete.
        curvature = matrix[:-1, :-1] * (np.square(point.coefficients).sum() / ratio)
        correction = np.clip(np.linalg.slogdet(curvature).logabsdet, -ratio / 4, 0)
        return float((ratio + correction) / (scores @ scores))


@dataclass(frozen=True)
class _Tilted(Likelihood):
    residuals: Floats
    table: Floats
    terms: Floats

    def at(self, coefficients: Floats) -> Point:
        tilts = coefficients[0] @ self.terms
        places = np.clip(np.arcsinh(tilts) / STEP + (STEPS - 1) / 2, 0, STEPS - 1.001)
        below = places.astype(np.int64)
        low = self.table.take(below, axis=1)
        own = low + (self.table.take(below + 1, axis=1) - low) * (places - below)
        own[1] *= tilts
        return Point(coefficients, own, tilts * (self.residuals - own[0] * tilts / 2))

    def equations(self, point: Point) -> Floats:
        _, means, variances = point.fitted
        score = self.terms @ (self.residuals - means)
        return bordered((self.terms * variances) @ self.terms.T, score)


def without_skew(products: Products, counts: Floats, skews: Floats) -> Products:
    """The products of WM and MM, with scores that are nearer to normal.

    A lone case where few are expected has a huge score and a modest likelihood ratio. This cheap
    saddlepoint knows only the (k, 3) genotype `counts` and each outcome's skew, and spares the scan
    most exact fits. A SNP's scores have two independent parts: its rarest genotype against the
    rest, and the other two against each other. Each is taken for a scaled Poisson count.
    """
    matrices, units = products.matrices.copy(), products.units
    left, scores = matrices[..., :2, :2].copy(), matrices[..., :2, 2].copy()
    ranked = np.argsort(counts, axis=1, kind="stable")
    sizes = np.take_along_axis(counts, ranked, axis=1)
    least = products.tolerance * products.sizes.sum(axis=2)
    for part in range(2):
        contrast = CLASSES[ranked[:, part]]
        pull = np.einsum("okij,kj->oki", left, contrast)
        size = np.einsum("oki,ki->ok", pull, contrast)
        size[size <= least] = np.inf
        slope = np.einsum("oki,ki->ok", scores, contrast) / size
        own, others = sizes[:, part], sizes[:, part + 1 :].sum(axis=1)
        excess = slope / units * skews[:, None] * (others - own) / np.maximum(own + others, 1)
        excess = np.maximum(excess, 1e-3)
        share = 2 * ((1 + excess) * np.log1p(excess) - excess) / excess**2
        shrunk = np.log1p(excess) / excess
        kept = (share * NEGLIGIBLE_FACTOR > 1) | (own == 0)
        share[kept] = shrunk[kept] = 1
        # The effect becomes the Poisson count's estimate, and the statistic its likelihood ratio.
        held = pull[..., None] * pull[..., None, :] / size[..., None, None]
        matrices[..., :2, 2] += pull * (slope * (share / shrunk - 1))[..., None]
        matrices[..., :2, :2] += held * (share / shrunk**2 - 1)[..., None, None]
        scores -= pull * slope[..., None]
        left -= held
    matrices[..., 2, :2] = matrices[..., :2, 2]
    return replace(products, matrices=matrices)

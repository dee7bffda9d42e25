"""Keep the F test's far tail right for a trait that is not normal."""

import math

import numpy as np
from scipy.special import ndtri

from lmlpipe.stats.arrays import Counts, Floats

# Each of the three signs of `looks_normal` is seen in a normal sample about this often.
FALSE_ALARM = 0.002
FEWEST_TO_JUDGE = 20
# This much normal variance is added to the residuals', so that no sum is beyond their reach.
SMOOTHING = 0.02
TILTS = np.geomspace(1e-3, 300, 160)
# The indicator of WW, WM and MM in terms of those of WM and MM, given an intercept.
CLASSES = np.array([[-1.0, -1.0], [1.0, 0.0], [0.0, 1.0]])


def normal_scores(values: Floats) -> Floats:
    """The rank inverse-normal transform, with Blom's offset; ties share their mean rank."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = np.cumsum(counts) - (counts - 1) / 2
    return np.asarray(ndtri((ranks - 3 / 8) / (len(values) + 1 / 4))[places])


def looks_normal(residuals: Floats) -> bool:
    """No skew, heavy tails or outlier, beyond what chance gives. Light tails do no harm."""
    n = len(residuals)
    if n < FEWEST_TO_JUDGE or not residuals.std():
        return True
    z = (residuals - residuals.mean()) / residuals.std()
    # The kurtosis of a normal sample is itself skewed; its logarithm much less so.
    return bool(
        abs(np.mean(z**3)) < -ndtri(FALSE_ALARM / 2) * math.sqrt(6 / n)
        and 3 * math.log(np.mean(z**4) / 3) < -ndtri(FALSE_ALARM) * math.sqrt(24 / n)
        and np.abs(z).max() < -ndtri(FALSE_ALARM / 2 / n)
    )


class ClassSums:
    """The saddlepoint distribution of the sum of the residuals of a genotype's samples.

    A SNP's scores have two independent parts: its rarest genotype against the rest, and the other
    two against each other. Each is replaced by the normal deviate that has its tail probability
    (Barndorff-Nielsen's r*), if that is smaller. Every genetic model is a function of those two.
    """

    def __init__(self, residuals: Floats, information: float = 1.0) -> None:
        """`information` is that of the average sample's indicator."""
        self._information = information
        z = (residuals - residuals.mean()) / residuals.std()
        values, counts = np.unique(z.round(3), return_counts=True)
        self._sides = [_tilted(sign * values, counts / len(z)) for sign in (1, -1)]

    def normalised(self, products: Floats, counts: Counts, variance: Floats) -> Floats:
        """(k, 3, 3) cross-products of WM, MM and a residual of (k,) `variance`, with new scores."""
        information, scores = products[:, :2, :2], products[:, :2, 2]
        ranked = np.argsort(counts, axis=1, kind="stable")
        sizes = np.take_along_axis(counts, ranked, axis=1).astype(float)
        result, left = products.copy(), information.copy()
        for part in range(2):
            contrast = CLASSES[ranked[:, part]]
            pull = np.einsum("kij,kj->ki", left, contrast)
            size = np.einsum("ki,ki->k", pull, contrast)
            size = np.where(
                size > 1e-9 * np.abs(information).sum(axis=(1, 2)) + 1e-12, size, np.inf
            )
            score = np.einsum("ki,ki->k", scores, contrast)
            own, others = sizes[:, part], sizes[:, part + 1 :].sum(axis=1)
            # A sample with an outlying covariate takes its own share out of `size`, and would put
            # a rare genotype's deviate beyond any sum of the residuals.
            plain = self._information * own * others / np.maximum(own + others, 1)
            restored = 1 + np.clip(plain - size, 0, self._information) / size
            z = score / np.sqrt(size * restored * variance)
            kept = self._kept(z, own, others) / np.sqrt(restored)
            along = pull * (score / size)[:, None]
            result[:, :2, 2] -= along * (1 - kept)[:, None]
            scores = scores - along
            left -= pull[:, :, None] * pull[:, None] / size[:, None, None]
        result[:, 2, :2] = result[:, :2, 2]
        return result

    def _kept(self, z: Floats, own: Floats, others: Floats) -> Floats:
        """The share of each deviate that is left, for the mean of `own` against `others`."""
        # So many independent draws have the skew of that difference; ten times `own` at most,
        # since the kurtosis does not vanish when the two sets are equal.
        total = np.maximum(own + others, 1)
        draws = own * others * total / np.maximum((others - own) ** 2, others * total / 10 + 1e-9)
        kept = np.ones(len(z))
        for sign, (means, deviates, corrections) in zip((1, -1), self._sides, strict=True):
            rows = np.flatnonzero(sign * z > 1)
            root = np.sqrt(np.maximum(draws[rows], 1))
            mean = np.abs(z[rows]) / root
            deviate = np.interp(mean, means, deviates) * root
            deviate += np.interp(mean, means, corrections) / root
            kept[rows] = np.clip(deviate / np.abs(z[rows]), 0, 1)
        return kept


def _tilted(values: Floats, shares: Floats) -> tuple[Floats, Floats, Floats]:
    """For each tilt of one draw: its mean, its signed root r, and the term that makes that r*."""
    values = values - shares @ values
    weights = shares * np.exp(TILTS[:, None] * (values - values.max()))
    total = weights.sum(axis=1)
    mean = weights @ values / total
    variance = np.einsum("tv,tv->t", weights, (values - mean[:, None]) ** 2) / total + SMOOTHING
    generating = np.log(total) + TILTS * values.max() + SMOOTHING * TILTS**2 / 2
    mean += SMOOTHING * TILTS
    root = np.sqrt(2 * (TILTS * mean - generating))
    return mean, root, np.log(TILTS * np.sqrt(variance) / root) / root
